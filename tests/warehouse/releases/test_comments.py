"""The public file explains itself, through SQL comments."""

import numpy as np
import pytest

from flows import steward
from tests.support import COLUMNS, MONTHLY, Site, people
from warehouse.storage import packing

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("hasty_fits")]

OURS = "WHERE database_name = current_database() AND schema_name IN ('audit', 'released')"


def comments(site):
    """By `schema.table`, and by `schema.table.column`."""
    found = site.public(
        f"""SELECT concat_ws('.', schema_name, table_name) AS name, comment
        FROM duckdb_tables() {OURS}
        UNION ALL SELECT concat_ws('.', schema_name, view_name), comment FROM duckdb_views() {OURS}
        UNION ALL SELECT concat_ws('.', schema_name, table_name, column_name), comment
        FROM duckdb_columns() {OURS}"""
    )
    return {row["name"]: row["comment"] for row in found}


def test_everything_has_a_comment_that_outlasts_each_new_public_file(site):
    keys = {"period": MONTHLY, "min_rows": 0, "keep": ["job"], "totals": ["gain"]}
    site.release(on="2024-01", method="adaptive", **keys)
    site.release(on="2024-02", **keys)
    site.release(name="other", on="2024-02", **keys)
    before = comments(site)
    assert [name for name, text in before.items() if not text] == []
    assert "latest published version, v2" in before["released.people_rows"]
    steward.publish(warehouse=site.path)
    assert comments(site) == before
    steward.withdraw("people", by="The officer", warehouse=site.path)
    after = comments(site)
    assert all(after.values())
    assert "latest published version, v1" in after["released.people_rows"]


@pytest.mark.parametrize("stem", ["people_v2", "people", "people_periods"])
def test_the_query_in_the_replicates_comment_gives_the_margin(site, start_with, stem):
    start_with(*({"on": on, "period": MONTHLY, "min_rows": 0} for on in ("2024-01", "2024-02")))
    query = comments(site)[f"released.{stem}_replicates"].partition("For example: ")[2]
    rows = len(site.public(f"FROM released.{stem}_rows"))
    sizes = site.public(f"SELECT count(*) AS n FROM released.{stem}_replicates GROUP BY _replicate")
    factors = [row["margin_factor"] for row in site.public("FROM audit.releases ORDER BY version")]
    factor = max(factors) if stem == "people_periods" else factors[-1]
    margin = factor * np.sqrt(np.mean([(size["n"] - rows) ** 2 for size in sizes]))
    assert site.public(query) == [{"t": rows, "margin": pytest.approx(margin)}]


def test_a_users_text_stays_text(tmp_path):
    name = "it's\"; DROP VIEW released.people_rows; --"
    site = Site.create(tmp_path, people().rename(columns={"age": name}))
    site.release(
        method="adaptive",
        unit={"column": "person"},
        order_by=name,
        columns={"person": {"type": "key"}, name: COLUMNS["age"], "rich": COLUMNS["rich"]},
    )
    found = comments(site)
    assert found["released.people_rows.person"].endswith(f"in the order of {name}.")
    assert found[f"released.people_replicates.{name}"]
    assert site.problems() == []


def test_a_late_version_of_a_series_has_one_line_for_each_table(site, monkeypatch):
    monkeypatch.setattr(packing, "PLAIN_VERSIONS", 0)
    site.release()
    found = comments(site)
    assert all(text for name, text in found.items() if name.count(".") == 1)
    assert not found["released.people_v1_rows.age"]
    assert found["released.people_rows.age"]


@pytest.mark.parametrize("version", [1, 2])
def test_the_file_of_an_earlier_format_gains_them_with_its_next_release(tmp_path, version):
    site = Site.of_format(tmp_path, version)
    steward.set_budget("people", 10**6, warehouse=site.path)
    site.release(name="new")
    found = comments(site)
    assert all(text for name, text in found.items() if name.count(".") == 1)
    assert "no margin of error" in found["released.people_rows"]
