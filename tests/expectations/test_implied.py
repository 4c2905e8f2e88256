"""`check --suite` writes ordinary expectations, which agree with the checks made in SQL."""

import json

import duckdb
import pytest

from diffgen.errors import DataError, UsageError
from expectations.library import library, own_context, whole_frame
from flows import steward
from tests.support import make_spec

LETTERS, AGE = {"values": ["a", "b"]}, {"type": "integer", "min": 18, "max": 90}
WIDE, PRICE = {"type": "integer", "min": 0, "max": 10**6}, {"type": "real", "min": 0, "max": 9.5}
DAYS = {"type": "date", "min": "2024-01-01", "max": "2024-12-31"}
# A column's keys and SQL type, then cells that fit it and cells that do not.
CASES = [
    (LETTERS, "VARCHAR", ["a", "b"], ["c", "", None]),
    (LETTERS | {"missing": ["?"]}, "VARCHAR", ["a", "?", "", None], ["c"]),
    (LETTERS | {"otherwise": "drop"}, "VARCHAR", ["a", "c", None], []),
    (LETTERS, "ENUM('a', 'b', 'c')", ["a"], ["c", None]),
    ({"values": [1, 2], "missing": [-1]}, "INTEGER", [1, -1, None], [3]),
    ({"values": [1, 2.5]}, "DOUBLE", [1, 2.5], [2, "nan", None]),
    ({"values": [2**60, 1]}, "BIGINT", [2**60], [2**60 + 1]),
    ({"values": ["true", "false"]}, "BOOLEAN", [True, False], [None]),
    ({"values": ["true", "maybe"]}, "BOOLEAN", [True], [False]),
    (AGE, "INTEGER", [18, 90], [17, 91, None]),
    (AGE | {"missing": [-1]}, "INTEGER", [18, -1, None], [-2, 91]),
    (AGE | {"bands": 10}, "DOUBLE", [18, 90], [18.5, 91, "inf", "nan"]),
    (AGE | {"missing": ["N"]}, "VARCHAR", ["18", "N", None], ["17", "18.5", "x"]),
    (AGE | {"otherwise": "clamp"}, "INTEGER", [5, 200], []),
    (WIDE, "VARCHAR", ["7", "1000000"], ["7.5", "x", ""]),
    (PRICE, "DOUBLE", [0, 9.5], [-0.01, 9.51, "nan", "inf"]),
    (PRICE | {"missing": [99]}, "DECIMAL(8,2)", [9.5, 99, None], [9.51]),
    (PRICE | {"missing": ["n/a"]}, "VARCHAR", ["1.5", "N/A", None], ["x"]),
    (DAYS, "DATE", ["2024-01-01", "2024-12-31"], ["2023-12-31", "2025-01-01", None]),
    (
        DAYS,
        "TIMESTAMP",
        ["2024-01-01", "2024-12-31 23:59:59"],
        ["2023-12-31 23:59:59", "2025-01-01"],
    ),
    (
        DAYS | {"timezone": "Asia/Tokyo"},
        "TIMESTAMPTZ",
        ["2023-12-31 15:00:00Z"],
        ["2024-12-31 15:00:00Z"],
    ),
    (DAYS, "VARCHAR", ["2024-03-04", "2024-03-04T10:00"], ["04/03/2024", None]),
]


def upstream(site, file):
    """As the steward's own project would run the file, on its own frame."""
    with duckdb.connect(site.path) as connection:
        frame = connection.execute("SET TimeZone = 'UTC'; FROM t").df()
    with own_context() as context:
        suite = library().ExpectationSuite(**json.loads(file.read_text()))
        result = whole_frame(context, "t").get_batch({"dataframe": frame}).validate(suite)
    assert "'raised_exception': True" not in str([each.exception_info for each in result.results])
    return result.success


def in_sql(site, spec):
    try:
        return bool(steward.check(spec, warehouse=site.path))
    except DataError:
        return False


def fill(site, sql_type, cells):
    with duckdb.connect(site.path) as connection:
        connection.execute(f"CREATE OR REPLACE TABLE t (x {sql_type}, y VARCHAR)")
        for cell in cells:
            connection.execute("INSERT INTO t VALUES (?, 'a')", [cell])


@pytest.mark.parametrize(("keys", "sql_type", "fitting", "strays"), CASES)
@pytest.mark.slow
def test_the_suite_and_sql_agree(site, keys, sql_type, fitting, strays):
    spec = make_spec(source="t", label="y", columns={"x": keys, "y": LETTERS})
    file = site.folder / "implied.json"
    fill(site, sql_type, [])
    steward.write_suite(spec, file, warehouse=site.path)
    for cells in [fitting, *([*fitting, stray] for stray in strays)]:
        fill(site, sql_type, cells)
        assert upstream(site, file) == in_sql(site, spec) == (cells == fitting), cells


@pytest.mark.parametrize(
    ("keys", "sql_type", "cells"),
    [
        ({"unit": {"column": "x", "max_rows": 1}}, "VARCHAR", ["7", " ", None]),
        (
            {"period": {"column": "x", "every": "month", "dates_never_change": True}},
            "VARCHAR",
            ["2024-01-05", "soon", None],
        ),
    ],
)
def test_they_agree_on_a_person_and_a_period(site, keys, sql_type, cells):
    spec, file = (
        make_spec(source="t", label="y", columns={"y": LETTERS}, **keys),
        site.folder / "s.json",
    )
    for cell in cells:
        fill(site, sql_type, [cell])
        steward.write_suite(spec, file, warehouse=site.path)
        assert upstream(site, file) == in_sql(site, spec) == (cell == cells[0])


@pytest.mark.parametrize(
    ("keys", "sql_type", "stray"),
    [
        (WIDE, "VARCHAR", "-1"),
        (WIDE, "DOUBLE", 0.5),
        ({"values": ["2024-01-01", "2024-07-01"]}, "DATE", "2024-07-02"),
        (DAYS, "VARCHAR", "2030-01-01"),
        (DAYS | {"missing": ["9999-12-31"]}, "DATE", "2030-01-01"),
    ],
)
def test_where_the_suite_asks_less_it_says_so(site, keys, sql_type, stray):
    spec = make_spec(source="t", label="y", columns={"x": keys, "y": LETTERS})
    fill(site, sql_type, [stray])
    (gap,) = steward.write_suite(spec, site.folder / "s.json", warehouse=site.path)
    assert gap.startswith("x: the suite cannot check")
    assert upstream(site, site.folder / "s.json")
    assert not in_sql(site, spec)


@pytest.mark.slow
def test_the_command_writes_it_for_a_failing_source_and_it_holds_no_cell(site):
    site.cli("check", site.write_spec(), "--suite", "clean.json")
    site.sql("UPDATE people SET job = 'astronaut' WHERE rowid = 1")
    site.cli("check", "spec.yaml", "--suite", "implied.json", code=3)
    written = (site.folder / "implied.json").read_text()
    assert written == (site.folder / "clean.json").read_text()
    assert all(e["type"].startswith("expect_column_") for e in json.loads(written)["expectations"])


def test_it_overwrites_neither_the_stewards_suite_nor_another_kind_of_file(site):
    own = site.write_suite(("column_to_exist", {"column": "age"}))
    for file, said in ((own, "spec's own"), (site.path, "must end in .json")):
        with pytest.raises(UsageError, match=said):
            steward.write_suite(make_spec(expectations=own), file, warehouse=site.path)
