"""A published type or day follows from the spec, and from no cell."""

from datetime import date
from decimal import Decimal

import duckdb
import pandas as pd
import pytest

from diffgen import CutTransformer, anonymize
from diffgen.errors import DataError, SpecError
from tests.awkward import HANOI
from tests.support import COLUMNS, make_spec, people

pytestmark = pytest.mark.slow

LABEL = {"rich": COLUMNS["rich"]}
DAYS = {"type": "date", "min": "2024-02-29", "max": "2024-03-01", "calendar": ["day"]}
TYPED = {
    "age": COLUMNS["age"] | {"sql_type": "UTINYINT"},
    "gain": COLUMNS["gain"] | {"sql_type": "DECIMAL(8,2)"},
    "seen_on": {"type": "date", "min": "2024-01-01", "max": "2024-12-31", "sql_type": "TIMESTAMP"},
    "flag": {"values": ["true", "false"], "missing": [], "sql_type": "BOOLEAN"},
    "digit": {"values": [1, 2], "sql_type": "VARCHAR"},
    "rich": {"values": [0, 1], "sql_type": "SMALLINT"},
}


def typed_people():
    frame = people()
    return frame.assign(flag=frame["age"] > 40, digit=1, rich=(frame["rich"] == "yes").astype(int))


def types(site, name):
    return [row["column_type"] for row in site.public(f"DESCRIBE released.{name}_rows")][:-1]


@pytest.mark.parametrize("method", ["paper", "adaptive"])
@pytest.mark.usefixtures("hasty_fits")
def test_sql_type_holds_in_stored_and_exported_rows(site, method):
    site.load(typed_people())
    site.release(name="t", source="t", columns=TYPED, method=method)
    wanted = [keys["sql_type"] for keys in TYPED.values()]
    assert types(site, "t") == wanted
    site.cli("export", "t", "rows.parquet", "--rows", 100)
    exported = duckdb.sql(f"FROM '{site.folder}/rows.parquet'")
    assert list(map(str, exported.types))[:-1] == wanted


def test_sql_type_holds_in_anonymize_and_without_it_a_category_is_text():
    rows = anonymize(typed_people(), make_spec(columns=TYPED, epsilon=1000)).rows()
    assert (rows["rich"] == 1).mean() == pytest.approx(typed_people()["rich"].mean(), abs=0.02)
    assert set(rows["flag"].dropna()) == {True, False}
    plain = anonymize(typed_people(), make_spec(columns={"rich": {"values": [0, 1]}})).rows()
    assert set(plain["rich"]) == {"0", "1"}


@pytest.mark.parametrize("sql_type", ["DECIMAL(3,2)", None], ids=["typed", "control"])
@pytest.mark.usefixtures("hasty_fits")
def test_a_decimal_type_rounds_the_rows_of_anonymize(sql_type):
    columns = {"share": {"type": "real", "min": 0, "max": 1, "sql_type": sql_type}} | LABEL
    frame = people().assign(share=lambda frame: frame["age"] / 97)
    shares = anonymize(frame, make_spec(columns=columns)).rows(1000)["share"]
    assert all(Decimal(str(share)).as_tuple().exponent >= -2 for share in shares) == bool(sql_type)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"type": "integer", "min": 0, "max": 200, "sql_type": "TINYINT"}, "the bound 200"),
        (COLUMNS["gain"] | {"sql_type": "DECIMAL(6,2)"}, "the bound 10000"),
        (COLUMNS["gain"] | {"sql_type": "INTEGER"}, "fractions"),
        ({"values": ["02116"], "sql_type": "INTEGER"}, "'02116'"),
        ({"values": ["1.1", "1.10"], "sql_type": "DOUBLE"}, "a value of its own"),
        ({"values": ["yes"], "sql_type": "BOOLEAN"}, "'yes'"),
        (DAYS | {"sql_type": "BIGINT"}, "dates"),
        ({"values": ["a"], "sql_type": "INT); DROP TABLE t"}, "is not one of"),
        (DAYS | {"timezone": "Berlin"}, "unknown time zone"),
        (COLUMNS["age"] | {"timezone": "UTC"}, "timezone"),
    ],
)
def test_what_could_fail_after_the_charge_is_refused_with_the_spec(keys, words):
    with pytest.raises(SpecError, match=words):
        make_spec(columns={"x": keys} | LABEL)


@pytest.mark.parametrize("way", ["parquet", "renamed"])
def test_one_blank_changes_no_published_type(site, way):
    columns = {"code": {"values": [1, 2], "missing": []}} | LABEL
    for name, codes in (("without", [1, 2]), ("within", [1, 2, None])):
        frame = pd.DataFrame({"code": codes, "rich": "no"})
        site.load(frame if way == "parquet" else frame.to_csv(index=False), name)
        if way == "renamed":
            site.sql(f"ALTER TABLE {name} RENAME TO new_{name}")
            site.cli("budget", "set", f"new_{name}", 1)
        source = name if way == "parquet" else f"new_{name}"
        assert site.sql(f"DESCRIBE {source}")[0]["column_type"] == (
            "DOUBLE" if None in codes else "BIGINT"
        )
        site.release(name=name, source=source, columns=columns)
    assert types(site, "without") == types(site, "within") == ["BIGINT", "VARCHAR"]


@pytest.mark.parametrize(("zone", "day"), [("Europe/Berlin", "2024-03-01"), (None, "2024-02-29")])
def test_timezone_gives_text_and_typed_instants_one_day(site, zone, day):
    columns = {"at": DAYS | {"timezone": zone}} | LABEL
    keys = {"columns": columns, "epsilon": 400, "method": "paper"}
    text = pd.DataFrame({"at": ["2024-03-01T00:00:00+01:00"] * 20, "rich": "no"})
    typed = text.assign(at=pd.to_datetime(text["at"]).dt.tz_convert("Europe/Berlin"))
    for frame in (text, typed):
        assert set(anonymize(frame, make_spec(**keys)).rows()["at"]) == {pd.Timestamp(day)}
        site.load(frame)
        site.release(name="t", source="t", **keys)
        days = site.public('SELECT DISTINCT "at" FROM released.t_rows')
        assert days == [{"at": date.fromisoformat(day)}]
        cut = pd.DataFrame(site.public("FROM released.t_cut"))
        assert set(CutTransformer(cut).fit_transform(frame)["at"]) == {day}


def test_an_instant_outside_the_bounds_points_to_timezone(site):
    site.load("at,rich\n2024-02-29T00:30:00+01:00,no\n2024-03-01T12:00:00+01:00,no\n")
    with pytest.raises(DataError) as raised:
        site.release(name="t", source="t", columns={"at": DAYS} | LABEL)
    assert "the day in UTC unless `timezone`" in raised.value.details


@pytest.mark.parametrize("method", ["paper", "adaptive"])
def test_a_category_named_any_is_told_from_the_root(site, method):
    site.sql("UPDATE people SET job = 'Any' WHERE job = 'cook'")
    columns = COLUMNS | {"job": {"values": ["clerk", "manager", "driver", "Any"]}}
    site.cli("budget", "set", "people", 1000)
    site.release(columns=columns, method=method, epsilon=1000, keep=["job", "rich"])
    true = site.sql("SELECT count(*) AS n FROM people WHERE job = 'Any'")
    kept = "SELECT sum(_noisy_count) AS n FROM released.people_by_job WHERE job = 'Any'"
    assert site.public(kept) == true
    whole = site.public("SELECT DISTINCT job FROM released.people_counts WHERE _table = 'rich'")
    assert whole == [{"job": "Any (all)"}]
    assert len(site.public("SELECT DISTINCT job FROM released.people_rows")) == 4
    cut = pd.DataFrame(site.public("FROM released.people_cut"))
    frame = people().replace({"job": {"cook": "Any"}})
    generalized = CutTransformer(cut).fit_transform(frame)["job"]
    assert set(frame["job"][generalized == "Any"]) <= {"Any"}


@pytest.mark.parametrize(
    ("declared", "written"), [HANOI[:2], HANOI[1::-1], HANOI[::2], ("Άνδρας", "ΆΝΔΡΑΣ")]
)
def test_another_spelling_is_released_as_the_declared_one(site, declared, written):
    site.load("x,rich\n" + f"{written},no\n" * 20)
    columns = {"x": {"values": [declared, "other"]}} | LABEL
    site.release(name="t", source="t", columns=columns, epsilon=400, method="paper")
    assert site.public("SELECT DISTINCT x FROM released.t_rows") == [{"x": declared}]
