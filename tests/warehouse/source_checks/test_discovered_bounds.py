"""A date past a discovered bound is a stray: a few may be, and most may not."""

import numpy as np
import pandas as pd
import pytest
import yaml

from diffgen import Spec
from diffgen.errors import DataError, SpecError
from flows import steward
from flows.run.jobs import discovery_job, query_job, release_job
from tests.support import Site

ROWS = 2000
DAYS = np.datetime64("2025-01-01") + np.arange(ROWS) % 365


def rows(later):
    days = DAYS + 365 * (np.arange(ROWS) < later)
    return pd.DataFrame({"seen": days.astype(str), "sex": ["f", "m"] * (ROWS // 2)})


@pytest.fixture(scope="module")
def site_template(tmp_path_factory):
    site = Site.create(tmp_path_factory.mktemp("site"), cap=1000)
    site.load(rows(later=2))
    steward.set_budget("t", 1000, delta="1e-9", warehouse=site.path)
    return site


def discovered(site):
    spec = site.run(discovery_job("t", 200, "1e-12", unit="row"))["spec"]
    keys = yaml.load(spec, yaml.BaseLoader)
    assert keys["columns"]["seen"]["max"] == "2025-12-31"
    return keys | {"epsilon": "100"}


def release(site, keys):
    return site.run(release_job(Spec.from_dict(keys)))


def test_a_few_later_dates_are_missing_and_many_stop_the_run(site):
    keys = discovered(site)
    assert release(site, keys)["charged"]
    site.load(rows(later=300))
    release(site, keys)
    (counts,) = site.public(
        "SELECT count(*) - count(seen) AS missing, countif(seen = '2025-12-31') AS last "
        "FROM released.t_rows"
    )
    assert counts == {"missing": pytest.approx(300, abs=50), "last": pytest.approx(5, abs=50)}
    site.load(rows(later=ROWS))
    with pytest.raises(DataError, match=r"past the bounds that a discovery found\. Widen"):
        release(site, keys)
    assert len(site.charges()) == 3
    keys["columns"]["seen"]["max"] = "2026-12-31"
    assert release(site, keys)["charged"]


def test_a_scheduled_release_stops_by_its_noisy_test(site):
    keys = discovered(site) | {"schedule": "@monthly"}
    assert release(site, keys)["charged"]
    site.load(rows(later=ROWS))
    with pytest.raises(DataError):
        release(site, keys)
    assert steward.audit(warehouse=site.path).charges[-1]["status"] == "stopped"
    assert site.public("SELECT version FROM audit.releases WHERE name = 't'") == [{"version": 1}]


def test_a_folder_is_held_to_the_same(site):
    keys = discovered(site) | {"name": "lake", "source": "lake"}
    rows(later=ROWS).to_parquet(site.folder / "lake.parquet")
    steward.set_budget("lake", 1000, external=True, warehouse=site.path)
    with pytest.raises(DataError, match="past the bounds"):
        release(site, keys | {"read": {"parquet": str(site.folder / "lake.parquet")}})


def test_the_clamp_that_format_2_discovered_clamps_no_date(tmp_path):
    site = Site.of_format(tmp_path, 2, "discovery")
    (stored,) = site.public("FROM released.people_query_domains_spec")
    keys = yaml.load(stored["yaml"], yaml.BaseLoader) | {"epsilon": "0.5"}
    assert keys["columns"]["seen_on"]["otherwise"] == "clamp"
    assert release(site, keys)["charged"]
    with pytest.raises(SpecError, match="put `discovered: true` in place"):
        release(site, keys | {"schedule": "@monthly"})
    site.sql("UPDATE people SET seen_on = seen_on + INTERVAL 30 YEAR WHERE person = 0")
    with pytest.raises(DataError, match="put `discovered: true` in place"):
        release(site, keys)


def test_a_sum_is_not_published_where_discovered_bounds_cut_it(tmp_path):
    costs = np.random.default_rng(0).uniform(100, 900, 2000).round()
    site = Site.create(tmp_path, pd.DataFrame({"cost": costs}), cap=1000)
    found = site.run(discovery_job("people", 20, unit="row"))["spec"]
    keys = yaml.load(found, yaml.BaseLoader) | {"totals": ["cost"]}
    assert release(site, keys)["charged"]
    with pytest.raises(SpecError, match="A discovery found the bounds of 'cost'"):
        release(site, keys | {"schedule": "@monthly"})
    site.sql("UPDATE people SET cost = 90000 WHERE rowid < 30")
    for job in (release_job, lambda spec: query_job(spec, sum="cost")):
        with pytest.raises(DataError, match="wrong by more than its margin"):
            site.run(job(Spec.from_dict(keys)))
    assert len(site.charges()) == 2
    keys["columns"]["cost"]["max"] = "200000"
    assert release(site, keys)["charged"]
