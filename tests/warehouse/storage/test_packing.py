"""Many versions share their tables, and every name still answers as a plain table would."""

import pytest

from flows import steward
from tests.support import COLUMNS, MONTHLY, Site
from warehouse.releases.versions import find_release
from warehouse.storage import packing
from warehouse.storage.connection import fetch
from warehouse.storage.public_file import open_public

PLAIN = 1
# Version 3 has other columns, and version 5 stands in for version 2.
SERIES = (
    ("2024-01", COLUMNS),
    ("2024-02", COLUMNS),
    ("2024-03", {name: COLUMNS[name] for name in ("job", "rich")}),
    ("2024-04", COLUMNS),
    ("2024-02", COLUMNS),
)


@pytest.fixture(scope="module", autouse=True)
def _packing_early():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(packing, "PLAIN_VERSIONS", PLAIN)
        yield


@pytest.fixture(scope="module")
def series(tmp_path_factory):
    site = Site.create(tmp_path_factory.mktemp("series"))
    for month, columns in SERIES:
        site.release(
            period=MONTHLY, on=month, columns=columns, keep=["job"], epsilon=4, replicates=2
        )
    return site


@pytest.fixture
def site(series, copy_site, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return copy_site(series, tmp_path)


@pytest.fixture(scope="module")
def with_one_held(series, copy_site, tmp_path_factory):
    site = copy_site(series, tmp_path_factory.mktemp("held"))
    site.release(period=MONTHLY, on="2024-05", keep=["job"], approval="required")
    assert site.problems() == []
    return site


def everything(site):
    with open_public(site.public_file) as public:
        names = [row["table_name"] for row in fetch(public, "FROM audit.tables")]
        return {name: fetch(public, rows_of(name)) for name in names}


def rows_of(name):
    """The order of rows is data, but for replicates with no `order_by`."""
    return f"FROM released.{name}" + " ORDER BY ALL" * name.endswith("_replicates")


def test_every_name_answers_alike_packed_or_not(site, monkeypatch):
    periods = "FROM released.people_periods_by_job ORDER BY ALL"
    packed, together = everything(site), site.public(periods)
    assert site.public("FROM duckdb_views() WHERE view_name = 'people_v2_rows'")
    assert {row["_version"] for row in together} == {1, 3, 4, 5}
    with site.opened() as warehouse:
        assert {name: warehouse.rows(rows_of(name)) for name in packed} == packed
    with open_public(site.public_file) as public:
        counts = [m.counts.tolist() for m in find_release(public, "people").measurements()]
    monkeypatch.setattr(packing, "PLAIN_VERSIONS", len(SERIES))
    steward.publish()
    assert not site.public("FROM duckdb_tables() WHERE table_name LIKE '%pack%'")
    assert (everything(site), site.public(periods), site.problems()) == (packed, together, [])
    with open_public(site.public_file) as public:
        assert [m.counts.tolist() for m in find_release(public, "people").measurements()] == counts


def test_a_held_or_withdrawn_version_is_in_no_public_pack(site):
    site.release(period=MONTHLY, on="2024-05", approval="required")
    steward.withdraw("people", version=5, by="o")
    packs = site.public("FROM duckdb_tables() WHERE table_name LIKE '%pack%'")
    versions = " UNION ".join(f"SELECT _version FROM released.{p['table_name']}" for p in packs)
    assert {row["_version"] for row in site.public(versions)} == {2, 3, 4}
    shown = site.sql("SELECT DISTINCT _version FROM released.people_periods_rows")
    assert ({row["_version"] for row in shown}, site.problems()) == ({1, 2, 3, 4}, [])


@pytest.mark.parametrize(
    "edit",
    [
        "UPDATE {pack} SET _count = _count + 1",
        "UPDATE {pack} SET _version = 5",
        "DELETE FROM {pack} WHERE _version = 4",
        "ALTER TABLE {pack} DROP COLUMN _count",
        "DROP TABLE {pack}",
        "DROP VIEW released.people_v4",
        "DROP SCHEMA released CASCADE",
    ],
)
def test_damage_to_a_pack_is_seen_and_mended(series, with_one_held, copy_site, tmp_path, edit):
    site = copy_site(with_one_held, tmp_path)
    before = series.sql("FROM released.people_periods ORDER BY ALL")
    with site.opened() as warehouse:
        pack = packing.packs_of(warehouse.connection, "people", [""])[""][4]
    site.sql(edit.format(pack=pack))
    assert site.problems()
    steward.recover(warehouse=site.path)
    assert (site.problems(), site.sql("FROM released.people_periods ORDER BY ALL")) == ([], before)


def test_a_lost_warehouse_is_packed_again(site):
    before = everything(site)
    site.path.unlink()
    steward.recover()
    steward.publish()
    assert (everything(site), site.problems()) == (before, [])
    assert site.sql("FROM duckdb_views() WHERE view_name = 'people_v5_rows'")
