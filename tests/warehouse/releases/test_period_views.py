"""`NAME_periods` has each day once, and types that every period's rows keep their meaning in."""

import random
from datetime import date, timedelta
from itertools import combinations

import duckdb
import pandas as pd
import pytest

from diffgen.errors import SpecError, UsageError
from diffgen.schema.calendar import Span
from flows import steward
from tests.support import COLUMNS, MONTHLY, Site, make_spec, people
from warehouse.storage import packing, periods

LABEL = {"rich": COLUMNS["rich"]}
WHOLE, REAL = ({"type": kind, "min": 0, "max": 9} for kind in ("integer", "real"))
DAY = {"type": "date", "min": "2024-01-01", "max": "2024-12-31"}
CODES, WORDS = {"values": [1, 2]}, {"values": [1, 2, "refused"]}
FLAG = {"values": ["true", "false"], "sql_type": "BOOLEAN"}


@pytest.fixture(scope="module")
def site_template(tmp_path_factory):
    """A month has so many rows that noise never takes its total to zero, which releases none."""
    return Site.create(tmp_path_factory.mktemp("site"), people(3000).assign(x="1"), cap=100)


@pytest.fixture
def site(site, monkeypatch):
    monkeypatch.chdir(site.folder)
    return site


def release(site, on, every="month", since=None, x=None, **keys):
    columns = LABEL | ({"x": x | {"otherwise": "missing", "missing": []}} if x else {})
    period = MONTHLY | {"every": every, "since": since}
    return site.release(**{"columns": columns, "period": period, "on": on} | keys)


def shown(site, name="people"):
    listed = site.public(f"SELECT period FROM audit.periods WHERE name = '{name}' ORDER BY 1")
    for suffix in ("", "_rows", "_cut"):
        query = f"SELECT DISTINCT _period AS period FROM released.{name}_periods{suffix} ORDER BY 1"
        assert site.public(query) == site.sql(query) == listed
    return [row["period"] for row in listed]


def row_types(site, table):
    described = site.public(f"DESCRIBE released.{table}")
    return {row["column_name"]: row["column_type"] for row in described}


def test_the_choice_is_the_best_of_all_that_have_no_day_twice():
    rng = random.Random(0)

    def days(chosen):
        return [c.first + timedelta(n) for c in chosen for n in range((c.end - c.first).days)]

    for _ in range(30):
        found = []
        for version in range(1, 8):
            day = date(2024, 1, 1) + timedelta(rng.randrange(120))
            span = Span.around(day, rng.choice(["quarter", "month", "month", "week", "day"]))
            found.append(periods.coverage(version, span.label, rng.choice([None, day])))
        subsets = (s for size in range(8) for s in combinations(found[::-1], size))
        best = max(
            (len(covered), [c.version for c in subset])
            for subset in subsets
            if len(covered := days(subset)) == len(set(covered))
        )
        assert sorted((c.version for c in periods.disjoint(found)), reverse=True) == best[1]


def test_months_and_a_quarter_take_turns(site, monkeypatch):
    monkeypatch.setattr(packing, "PLAIN_VERSIONS", 2)
    release(site, "2024-01", epsilon=2)
    assert "leaves those out" in release(site, "2024-Q1", "quarter", epsilon=9)["advice"][0]
    assert "leaves it out" in release(site, "2024-02", epsilon=3)["advice"][0]
    assert shown(site) == ["2024-Q1"]
    margins = [f"SELECT released.margin('people_{name}', 9) AS m" for name in ("periods", "v2")]
    assert site.public(margins[0]) == site.public(margins[1])
    release(site, "2024-03", epsilon=3)
    assert shown(site) == ["2024-01", "2024-02", "2024-03"]
    steward.withdraw("people", by="o")
    assert shown(site) == ["2024-Q1"]
    release(site, "2024-Q1", "quarter", since="2024-03-01", epsilon=9)
    assert (shown(site), site.problems()) == (["2024-01", "2024-02", "2024-Q1"], [])


@pytest.mark.parametrize(
    ("first", "refused", "allowed"),
    [
        (WHOLE, [DAY, FLAG, WORDS], REAL),
        (WHOLE | {"max": 10**15}, [REAL | {"sql_type": "FLOAT"}], WHOLE | {"sql_type": "TINYINT"}),
        (REAL, [REAL | {"sql_type": "FLOAT"}], REAL | {"sql_type": "DECIMAL(4,2)"}),
        (DAY, [WHOLE, WORDS], DAY | {"sql_type": "TIMESTAMP"}),
        (CODES, [FLAG, DAY], WORDS),
    ],
)
def test_a_change_of_type_is_refused_before_the_charge(site, first, refused, allowed):
    release(site, "2024-01", x=first)
    for second in refused:
        with pytest.raises(SpecError, match=r"'x' would be .* in people v1 for 2024-01.*No ε"):
            release(site, "2024-02", x=second)
    assert site.charges() == ["1"]
    release(site, "2024-02", x=allowed)
    assert shown(site) == ["2024-01", "2024-02"]


def test_a_held_version_counts_until_it_is_rejected_or_replaced(site):
    release(site, "2024-01", x=WHOLE, approval="required")
    with pytest.raises(SpecError, match="cannot hold both"):
        steward.check(make_spec(columns=LABEL | {"X": DAY}, period=MONTHLY), period="2024-02")
    release(site, "2024-01", x=DAY)
    release(site, "2024-02", x=DAY)
    steward.withdraw("people", version=2, by="o")
    with pytest.raises(UsageError, match=r"v1 cannot be approved\. 'x' would be BIGINT"):
        steward.approve("people", version=1, by="o")


def test_one_cell_changes_no_type_of_a_table_made_by_hand(site):
    for name, more in (("without", []), ("within", ["refused"])):
        pd.DataFrame({"x": [1, 2, *more], "rich": "no"}).to_csv("t.csv", index=False)
        site.sql(f"CREATE TABLE {name} AS FROM read_csv('t.csv', types = {{'rich': 'VARCHAR'}})")
        steward.set_budget(name, 1)
        site.release(name=name, source=name, columns=LABEL | {"x": CODES | {"otherwise": "drop"}})
        assert site.sql(f"DESCRIBE {name}")[0]["column_type"] == ("VARCHAR" if more else "BIGINT")
        assert row_types(site, f"{name}_rows")["x"] == "BIGINT"


def test_a_version_that_is_not_published_passes_on_no_type(site):
    release(site, "2024-01", x=WORDS, approval="required")
    release(site, "2024-02", x=CODES)
    assert row_types(site, "people_rows")["x"] == "BIGINT"


@pytest.fixture
def old(tmp_path, monkeypatch):
    """`mixed` has an integer in January and a date in February. `twice` has January and Q1."""
    monkeypatch.chdir(tmp_path)
    return Site.of_format(tmp_path, 2, "faults")


def test_an_old_name_keeps_its_types_while_its_values_fit(old):
    columns = {"code": CODES, "flag": {"values": ["true", "false"]}, "digit": CODES} | LABEL
    old.release(name="typed", columns=columns)
    assert row_types(old, "typed_v2_rows") == row_types(old, "typed_v1_rows")
    assert list(row_types(old, "typed_rows").values())[:3] == ["SMALLINT", "BOOLEAN", "VARCHAR"]
    old.release(name="typed", columns=columns | {"code": {"values": [1, 100_000]}})
    assert row_types(old, "typed_rows")["code"] == "BIGINT"


def test_old_views_that_are_wrong_are_exported_rightly_from_the_public_file_alone(old):
    old.path.unlink()
    with pytest.raises(duckdb.ConversionException):
        old.public("FROM released.mixed_periods_rows")
    assert steward.audit(warehouse=old.public_file).problems == []
    for name, labels in (("mixed", {"2024-01", "2024-02"}), ("twice", {"2024-Q1"})):
        steward.export(f"{name}_periods_rows", "out.parquet")
        assert set(pd.read_parquet("out.parquet")["_period"]) == labels


@pytest.mark.parametrize("command", ["recover", "recover all", "budget"])
def test_old_views_that_are_wrong_are_mended(old, command):
    assert steward.audit().problems == []
    if command == "recover all":
        old.path.unlink()
    steward.set_budget("people", 101) if command == "budget" else steward.recover()
    assert (shown(old, "mixed"), shown(old, "twice")) == (["2024-01", "2024-02"], ["2024-Q1"])
    values = old.public("SELECT DISTINCT _period, length(x) AS n FROM released.mixed_periods_rows")
    assert {tuple(row.values()) for row in values} == {("2024-01", 1), ("2024-02", 10)}
    assert old.problems() == []
