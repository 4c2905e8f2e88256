"""A release of people, from the warehouse to the analyst: ids, order, periods and export."""

import json

import duckdb
import numpy as np
import pandas as pd
import pytest

from diffgen import Spec
from flows.run.jobs import release_job
from tests.stays import FIRST_REAL_ID, FIRST_SEQUENCE, stays, stays_document
from tests.support import Site
from warehouse.releases.export import export_rows, export_table
from warehouse.releases.package import export_package
from warehouse.releases.versions import find_release
from warehouse.storage import packing
from warehouse.storage.public_file import open_public

QUARTERS = ("2024-Q1", "2024-Q2", "2024-Q3")
PERIOD = {"column": "admitted", "every": "quarter", "dates_never_change": True}


@pytest.fixture(scope="module")
def quarters(tmp_path_factory):
    """Three quarters, of which the last two lie in a pack."""
    site = Site.create(tmp_path_factory.mktemp("quarters"), stays(), cap=100)
    spec = Spec.from_dict(stays_document(period=PERIOD))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(packing, "PLAIN_VERSIONS", 1)
        patch.setattr("diffgen.synthesis.release.ROWS_A_CHUNK", 700)
        for quarter in QUARTERS:
            site.run(release_job(spec), period=quarter)
    return site


def assert_people(rows):
    """As they lie, and with no sorting."""
    assert rows.stay.is_unique
    assert (rows.patient != rows.patient.shift()).sum() == rows.patient.nunique() < len(rows) / 1.3
    people = rows.groupby("patient")
    assert (people.stay.diff().dropna() == 1).all()
    assert (people.sex.nunique() == 1).all()
    assert not (rows.admitted < people.left.shift()).any()
    assert not (people.outcome.shift() == "died").any()


@pytest.mark.parametrize("view", ["v1_rows", "v2_rows", "rows", "periods_rows"])
def test_every_view_has_each_persons_rows_together_and_in_order(quarters, view):
    numbered = f"SELECT row_number() OVER () AS place, * FROM released.stays_{view}"
    assert_people(pd.DataFrame(quarters.public(f"FROM ({numbered}) ORDER BY place")))


def test_no_id_is_in_two_periods(quarters):
    rows = pd.DataFrame(quarters.public("FROM released.stays_periods_rows"))
    assert tuple(rows["_period"].unique()) == QUARTERS
    assert (rows.groupby("patient")["_period"].nunique() == 1).all()
    assert list(rows)[2:-1] == list(stays_document()["columns"])
    assert quarters.problems() == []


def test_no_real_id_or_order_value_is_in_the_public_file(quarters):
    tables = quarters.public("SELECT table_schema, table_name FROM information_schema.tables")
    real = rf"\b({FIRST_REAL_ID // 10**5}|{FIRST_SEQUENCE // 10**5})\d{{5}}\b"
    holding = "SELECT 1 FROM {} t WHERE regexp_matches(CAST(t AS VARCHAR), '[ :]" + "{}')"
    assert quarters.sql(holding.format("people", real))
    for schema, name in map(dict.values, tables):
        assert not quarters.public(holding.format(f'{schema}."{name}"', real))


def test_published_figures_stand_for_all_rows(quarters):
    real = stays().query("admitted < '2024-04-01'")
    kept = pd.DataFrame(quarters.public("FROM released.stays_v1_by_outcome")).set_index("outcome")
    off = (kept["_noisy_count"] - real.outcome.value_counts()).abs()
    assert (off <= 5 * kept["_margin"] + 5).all()
    assert 5 * kept["_margin"].max() + 5 < len(real) - real.patient.nunique()
    (total,) = quarters.public("FROM released.stays_v1_sum_cost")
    assert abs(total["_noisy_sum"] - real.cost.sum()) < 5 * total["_sum_margin"]
    with open_public(quarters.public_file) as public:
        assert find_release(public, "stays").capped_at is None


def test_exports_keep_people(quarters, tmp_path):
    with open_public(quarters.public_file) as public:
        stored = find_release(public, "stays", 2)
        export_table(public, "stays_periods_rows", None, tmp_path / "all.csv")
        export_rows(stored, 1500, tmp_path / "drawn.parquet")
        export_package(stored, tmp_path / "package")
        first = public.sql("SELECT min(patient) FROM released.stays_v2_rows").fetchall()[0][0]
    for file in ("all.csv", "drawn.parquet", "package/stays_rows.parquet"):
        assert_people(duckdb.sql(f"FROM '{tmp_path / file}'").df())
    drawn = pd.read_parquet(tmp_path / "drawn.parquet")
    assert (len(drawn), drawn.patient.min(), drawn.patient.dtype) == (1500, first, np.int64)
    package = json.loads((tmp_path / "package" / "datapackage.json").read_text())
    assert "with all of their rows" in package["privacy"]["guarantee"]
    (rows,) = (own for own in package["resources"] if own["name"] == "stays_rows")
    assert rows["schema"]["primaryKey"] == ["stay"]
