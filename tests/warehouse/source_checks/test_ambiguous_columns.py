"""A loaded column is refused where one row decided what the others count as, and has a way out."""

import pandas as pd
import pytest

from diffgen.errors import DataError
from tests.support import COLUMNS

AMOUNT = {"type": "real", "min": 0, "max": 2000, "otherwise": "missing"}
DAYS = {"type": "date", "min": "2025-01-01", "max": "2025-12-31", "otherwise": "missing"}


def release(site, cells, column, **options):
    site.load("x;rich\n" + "".join(f"{cell};no\n" for cell in cells), **options)
    columns = {"rich": COLUMNS["rich"]}
    if column == "person":
        return site.release(
            name="t", source="t", columns=columns, unit={"column": "x", "max_rows": 1}
        )
    return site.release(name="t", source="t", columns={"x": column} | columns)


@pytest.mark.parametrize(
    ("cells", "column", "remedy", "options"),
    [
        (["$1", "$2", "€3"], AMOUNT, "--text x", {"text": ("x",)}),
        (["1.10", "2.5"], {"values": ["1.1", "1.10", "2.5"]}, "--text x", {"text": ("x",)}),
        (["1,000", "2,000,000"], "person", "--text x", {"text": ("x",)}),
    ],
)
def test_a_doubt_is_refused_for_free_and_an_option_settles_it(site, cells, column, remedy, options):
    with pytest.raises(DataError, match=f"depends on the other rows.*{remedy}"):
        release(site, cells, column)
    assert site.charges() == []
    assert release(site, cells, column, **options)["charged"]


@pytest.mark.parametrize(
    ("cells", "column"),
    [
        (["$1,200.50", "$2", "N"], AMOUNT),
        (["1.234,5", "2,5"], AMOUNT),
        (["14/03/2025", "03/04/2025", "?"], DAYS),
        (["02116", "2116", "E11.9"], {"values": ["02116", "2116", "E11.9"]}),
        (["17", "18.0"], "person"),
        (["P-001", "P-002"], "person"),
    ],
)
@pytest.mark.slow
def test_ordinary_columns_raise_no_doubt(site, cells, column):
    assert release(site, cells, column)["charged"]


@pytest.mark.parametrize(
    "query",
    [
        "FROM t JOIN (SELECT 'no' AS rich) USING (rich)",
        "SELECT COLUMNS('x|rich') FROM inner_view",
        "FROM rows_of_t()",
    ],
)
def test_a_doubt_is_followed_through_views(site, query):
    site.load("x;rich\n$1;no\n$2;no\n€3;no\n")
    site.sql("CREATE VIEW inner_view AS FROM T; CREATE MACRO rows_of_t() AS TABLE FROM main.t")
    site.sql(f"CREATE VIEW v AS {query}")
    site.cli("budget", "set", "v", "--shares", "t")
    with pytest.raises(DataError, match="depends on the other rows"):
        site.release(source="v", columns={"x": AMOUNT, "rich": COLUMNS["rich"]})


def test_two_date_orders_are_released_through_a_view_of_the_text(site):
    content = "a;b;rich\n04/03/2025;04/03/2025;no\n14/03/2025;03/14/2025;no\n"
    columns = {"a": DAYS, "b": DAYS, "rich": COLUMNS["rich"]}
    site.load(content)
    with pytest.raises(DataError, match="--date-order"):
        site.release(source="t", columns=columns)
    site.load(content, text=("b",))
    site.sql("CREATE VIEW v AS SELECT * REPLACE (try_strptime(b, '%m/%d/%Y') AS b) FROM t")
    site.cli("budget", "set", "v", "--shares", "t")
    assert site.release(source="v", columns=columns)["charged"]


def test_what_a_number_type_lost_is_still_in_doubt_once_the_column_is_text(site, tmp_path):
    site.load("x;rich\n1.10;no\n2.5;no\n")
    (tmp_path / "more.csv").write_text("x;rich\n?;no\n")
    site.cli("load", str(tmp_path / "more.csv"), "--table", "t", "--append")
    x = {"values": ["1.1", "1.10", "2.5"], "missing": ["?"]}
    with pytest.raises(DataError, match="depends on the other rows"):
        site.release(source="t", columns={"x": x, "rich": COLUMNS["rich"]})
    assert site.release(source="t", columns={"x": AMOUNT, "rich": COLUMNS["rich"]})["charged"]


def test_long_codes_that_a_blank_turned_into_floats(site):
    columns = {"x": {"values": [2**53, 2**53 + 1], "missing": []}, "rich": COLUMNS["rich"]}
    site.load(pd.DataFrame({"x": [2**53 + 1], "rich": "no"}))
    assert site.release(source="t", columns=columns)["charged"]
    site.load(pd.DataFrame({"x": [2**53 + 1, None], "rich": "no"}))
    with pytest.raises(DataError, match="floating-point"):
        site.release(source="t", columns=columns)


@pytest.mark.parametrize(
    "keys", [{"totals": ["x"]}, {"rules": [{"check": "x > 5", "otherwise": "drop"}]}]
)
def test_a_sum_or_a_rule_needs_the_same_value_and_not_just_the_same_band(site, keys):
    """Kept as text, $900 is clamped to 0."""
    x = {"type": "integer", "min": 0, "max": 5000, "bands": 1000, "otherwise": "clamp"}
    plain = {"name": "t", "source": "t", "columns": {"x": x, "rich": COLUMNS["rich"]}}
    assert release(site, ["$900", "$900", "€5"], x)["charged"]
    with pytest.raises(DataError, match="depends on the other rows"):
        site.release(**plain, **keys)
