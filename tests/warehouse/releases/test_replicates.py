"""Replicates are stored as weights, and plain SQL sees each one as a table like the rows."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest

from diffgen import Release, Spec
from diffgen.schema import limits
from flows.run.jobs import release_job
from tests.stays import stays, stays_document
from tests.support import COLUMNS, MONTHLY, Site
from warehouse.storage import packing, views

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("hasty_fits")]

KEYED = {"n": {"type": "key"}, "rich": {"values": ["no", "yes"]}}
TYPED = COLUMNS | {
    "gain": COLUMNS["gain"] | {"sql_type": "DECIMAL(12,2)", "decimals": 2},
    "age": COLUMNS["age"] | {"sql_type": "UTINYINT"},
    "seen_on": {"type": "date", "min": "2024-01-01", "max": "2024-12-31"},
}


@pytest.fixture(scope="module")
def site_template(tmp_path_factory):
    return Site.create(tmp_path_factory.mktemp("site"), cap=10**8)


@pytest.fixture
def drawn(monkeypatch, tmp_path):
    """The releases that were stored, in turn."""
    monkeypatch.chdir(tmp_path)
    releases, stored_chunks = [], Release.stored_chunks

    def spy(release):
        releases.append(release)
        return stored_chunks(release)

    monkeypatch.setattr(Release, "stored_chunks", spy)
    return releases


def frame(site, query):
    return pd.DataFrame(site.public(query))


def sizes(site, table):
    in_turn = "GROUP BY _replicate ORDER BY _replicate"
    found = site.public(f"SELECT count(*) AS n FROM released.{table} {in_turn}")
    return [row["n"] for row in found]


def drawn_sizes(release):
    return sum(chunk.copies.sum(0) for chunk in list(release.stored_chunks())).tolist()


def types(site, table):
    return [(c["column_name"], c["column_type"]) for c in site.public(f"DESCRIBE released.{table}")]


@pytest.mark.parametrize("is_huge", [False, True])
def test_each_replicate_has_the_rows_that_python_gives(site, drawn, monkeypatch, is_huge):
    if is_huge:
        monkeypatch.setattr(limits, "STORED_ROWS", 450)
        monkeypatch.setattr(limits, "SAMPLE_ROWS", 450)
    site.release(method="adaptive", columns={"n": {"type": "key"}} | TYPED, replicates=5)
    release = drawn[0]
    assert (release.copies > 1) == is_huge
    for name in ("people_replicates", "people_v1_replicates"):
        assert types(site, name) == [*types(site, "people_rows"), ("_replicate", "BIGINT")]
        assert sizes(site, name) == drawn_sizes(release)
    for number, expected in enumerate(release.replicates(), 1):
        rows = frame(site, f"FROM released.people_replicates WHERE _replicate = {number}")
        assert rows.n.is_unique
        assert set(rows["_weight"]) == {1}
        assert Counter(zip(rows.age, rows.job, strict=True)) == Counter(
            zip(expected.age, expected.job, strict=True)
        )
        assert float(rows.gain.sum()) == pytest.approx(expected.gain.sum())
    assert site.public("SELECT margin_factor, empty_margin, verdict FROM audit.releases") == [
        {name: getattr(release, name) for name in ("margin_factor", "empty_margin", "verdict")}
    ]
    assert site.problems() == []


@pytest.mark.parametrize("is_huge", [False, True])
def test_people_are_copied_whole_and_in_order_with_ids_of_their_own(
    tmp_path, drawn, monkeypatch, is_huge
):
    if is_huge:
        monkeypatch.setattr(limits, "STORED_ROWS", 450)
        monkeypatch.setattr(limits, "SAMPLE_ROWS", 450)
    site = Site.create(tmp_path, stays(1000), cap=100)
    site.run(release_job(Spec.from_dict(stays_document(replicates=3))))
    assert types(site, "stays_replicates")[:-1] == types(site, "stays_rows")

    def histories(rows):
        values = pd.Series(
            zip(rows.sex, rows.outcome, rows.cost, pd.to_datetime(rows.left), strict=True)
        )
        return sorted(values.groupby(rows.patient.to_numpy()).agg(tuple))

    for number, expected in enumerate(drawn[0].replicates(), 1):
        rows = frame(site, f"FROM released.stays_replicates WHERE _replicate = {number}")
        assert histories(rows) == histories(expected)
        assert rows.stay.is_unique
        assert set(np.diff(rows.stay)[np.diff(rows.patient) == 0]) == {1}
        assert np.count_nonzero(np.diff(rows.patient)) == rows.patient.nunique() - 1
    assert_audited_without_reading(site, monkeypatch)


def assert_audited_without_reading(site, monkeypatch):
    """Replicates may be billions of rows, so their views must be known by their SQL."""
    read, summary = [], vars(views)["_summary"]
    monkeypatch.setattr(views, "_summary", lambda c, query: read.append(query) or summary(c, query))
    assert site.problems() == []
    assert [query for query in read if "_replicate" in query] == []


def test_periods_of_every_form_have_as_many_replicates_and_no_id_twice(site, drawn, monkeypatch):
    monkeypatch.setattr(packing, "PLAIN_VERSIONS", 1)
    keys = {"period": MONTHLY, "columns": KEYED, "min_rows": 0}
    for month, count in (("01", 3), ("02", 3), ("03", 4), ("02", 2)):
        site.release(on=f"2024-{month}", replicates=count, **keys)
    first, _, third, fourth = map(drawn_sizes, drawn[:4])
    expected = np.sum([first + first[:1], third, fourth * 2], axis=0).tolist()
    assert sizes(site, "people_periods_replicates") == expected
    assert types(site, "people_periods_replicates")[:-1] == types(site, "people_periods_rows")
    rows = frame(site, "FROM released.people_periods_replicates")
    assert not rows.duplicated(["_replicate", "n"]).any()
    shown = {("2024-01", 1), ("2024-03", 3), ("2024-02", 4)}
    assert set(zip(rows["_period"], rows["_version"], strict=True)) == shown
    assert sizes(site, "people_v4_replicates") == fourth
    assert_audited_without_reading(site, monkeypatch)
