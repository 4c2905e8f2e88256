"""Keys in a request's digest and in the views of periods, and versions that had a cap on people."""

import json
from dataclasses import replace

import pytest

from diffgen.errors import SpecError
from flows.report.page import render
from flows.run.jobs.release import ReleaseJob
from tests.support import COLUMNS, MONTHLY, Site, make_spec, people
from warehouse.ledger.requests import request_digest
from warehouse.releases.versions import find_release
from warehouse.storage.public_file import open_public

KEY = {"type": "key"}


def release_month(site, month, **columns):
    """With no readiness test, for which `make_spec` would give a key an `otherwise`."""
    failing = {name: entry | {"otherwise": "fail"} for name, entry in COLUMNS.items()}
    spec = make_spec(method="paper", period=MONTHLY, min_rows=0, columns=failing | columns)
    return site.run(ReleaseJob(spec), period=month)


def test_the_place_of_a_key_is_a_part_of_the_request():
    layouts = (COLUMNS, {"id": KEY} | COLUMNS, COLUMNS | {"id": KEY})
    specs = (make_spec(columns=columns) for columns in layouts)
    assert len({request_digest(spec, "people", None, None, None) for spec in specs}) == 3


def test_periods_with_and_without_a_key_share_a_view_unless_types_clash(tmp_path):
    site = Site.create(tmp_path, people().assign(id="2024-01-01"))
    release_month(site, "2024-01")
    release_month(site, "2024-02", id=KEY)
    day = {"type": "date", "min": "2024-01-01", "max": "2024-01-31", "otherwise": "fail"}
    with pytest.raises(SpecError, match=r"'id' would be DATE for 2024-03, and is BIGINT"):
        release_month(site, "2024-03", id=day)
    found = site.public(
        "SELECT count(DISTINCT id) = count(*) AS has_ids, any_value(typeof(id)) AS type "
        "FROM released.people_periods_rows GROUP BY _period ORDER BY _period"
    )
    assert found == [{"has_ids": has, "type": "BIGINT"} for has in (False, True)]


@pytest.mark.parametrize("version", [1, 2])
def test_an_earlier_format_still_says_that_it_capped_people(tmp_path, version):
    """Its layout was the same whatever the unit, so only the stored spec is changed."""
    site = Site.of_format(tmp_path, version)
    with open_public(site.public_file) as public:
        stored = find_release(public, "people")
        spec = json.loads(stored.row["spec"]) | {"unit": {"column": "person", "max_rows": 2}}
        capped = replace(stored, row=stored.row | {"spec": json.dumps(spec)})
        assert (stored.capped_at, capped.capped_at) == (None, 2)
        assert {table.marginal.weights.cap for table in capped.measurements()} == {2}
        assert "at most 2 rows of each were counted" in render(capped, site.public_file.name)
        assert "at most 2 of each person's rows" in ReleaseJob.describe_accuracy(capped)[0]
