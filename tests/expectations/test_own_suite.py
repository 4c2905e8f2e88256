"""`expectations`: the steward's own suite, on the real source, before the charge."""

import json
import logging

import pytest

from diffgen.errors import DataError, DiffgenError, SpecError, UsageError
from expectations.library import library
from flows import steward
from tests.support import MONTHLY, make_spec, people
from warehouse.sources import raw_rows

ADULTS = "column_values_to_be_between", {"column": "age", "min_value": 18}
YOUNG = "column_values_to_be_between", {"column": "age", "max_value": 47.5}
OF_COOKS = [
    {"row_condition": 'job == "cook" and `gain` > 0', "condition_parser": "pandas"},
    {"row_condition": 'col("job") == "cook"', "condition_parser": "great_expectations"},
    {
        "row_condition": {
            "type": "and",
            "conditions": [
                {
                    "type": "comparison",
                    "column": {"name": "job"},
                    "operator": "==",
                    "parameter": "cook",
                },
                {"type": "nullity", "column": {"name": "gain"}, "is_null": False},
            ],
        }
    },
]


def listing(kind, **keys):
    return json.dumps({"expectations": [{"type": kind, "kwargs": keys}]})


def check(site, *expectations, **keys):
    spec = make_spec(expectations=site.write_suite(*expectations), **keys)
    return steward.check(spec, warehouse=site.path).verdicts


def test_a_suite_that_passes_is_listed_and_is_not_published(site):
    result = site.release(expectations=site.write_suite(ADULTS))
    words = "1. expect_column_values_to_be_between on age"
    assert {"suite": "suite.json", "check": words, "passed": True} in result["checks"]
    assert "suite.json" not in str(site.public("FROM audit.releases"))


def test_a_failure_is_free_and_only_its_verdict_leaves(site):
    mean = "column_mean_to_be_between", {"column": "age", "max_value": 20}
    with pytest.raises(DataError) as raised:
        site.release(expectations=site.write_suite(ADULTS, YOUNG, mean))
    assert str(raised.value) == (
        "people failed suite.json: 2. expect_column_values_to_be_between on age; "
        "3. expect_column_mean_to_be_between on age. No ε was spent."
    )
    assert f"{(people()['age'] > 47.5).sum():,} unexpected" in raised.value.details
    assert f"observed {people()['age'].mean()}" in raised.value.details
    assert site.charges() == []


@pytest.mark.slow
def test_the_command_exits_3(site):
    site.write_suite(YOUNG)
    assert "failed suite.json" in site.cli(
        "check", site.write_spec(expectations="suite.json"), code=3
    )


def test_adding_a_suite_keeps_a_keys_release(site):
    site.release(key="k")
    assert not site.release(key="k", expectations=site.write_suite(YOUNG))["charged"]


def test_only_the_columns_that_it_names_are_read(site):
    site.sql(
        "ALTER TABLE people RENAME TO base; "
        "CREATE VIEW people AS SELECT *, CAST(job AS INT) AS cook FROM base"
    )
    names = [*people().columns, "cook"]
    check(
        site,
        ("column_values_to_not_be_null", {"column": "PERSON"} | OF_COOKS[0]),
        ("table_columns_to_match_ordered_list", {"column_list": names}),
        ("column_to_exist", {"column": "cook"}),
        ("table_row_count_to_equal", {"value": 3000}),
    )
    with pytest.raises(DataError, match="raised an error as it was read"):
        check(site, ("column_values_to_not_be_null", {"column": "cook"}))


@pytest.mark.parametrize("condition", OF_COOKS)
def test_a_row_condition_reads_its_own_columns(site, condition):
    site.sql("UPDATE people SET age = 30 WHERE job = 'cook'")
    check(site, (YOUNG[0], YOUNG[1] | condition))
    site.sql("UPDATE people SET age = 60 WHERE job = 'cook' AND gain > 0")
    with pytest.raises(DataError, match="failed suite"):
        check(site, (YOUNG[0], YOUNG[1] | condition))


@pytest.mark.parametrize(
    ("kind", "keys", "spoiled"),
    [
        ("table_row_count_to_be_between", {"min_value": 10}, {"min_value": 3001}),
        (
            "column_values_to_not_be_in_set",
            {"column": "seen_on", "value_set": ["1999-01-01"]},
            {"value_set": ["2024-01-02"]},
        ),
        ("table_column_count_to_equal", {"value": 6}, {"value": 4}),
        ("column_to_exist", {"column": "seen_on"}, {"column": "seen"}),
        ("column_values_to_not_be_null", {"column": "job"}, {"column": "jobs"}),
        ("column_values_to_not_be_null", {"column": "gain", "mostly": 0.8}, {"mostly": 0.95}),
        ("column_values_to_match_regex", {"column": "job", "regex": "^[a-z]+$"}, {"regex": "^c"}),
        (
            "column_values_to_be_between",
            {"column": "seen_on", "min_value": "2024-01-01"},
            {"min_value": "2024-01-02"},
        ),
        (
            "column_max_to_be_between",
            {"column": "seen_on", "max_value": "2024-06-30"},
            {"max_value": "2024-06-29"},
        ),
        (
            "column_pair_values_a_to_be_greater_than_b",
            {"column_A": "age", "column_B": "age", "or_equal": True},
            {"column_B": "person"},
        ),
        (
            "compound_columns_to_be_unique",
            {"column_list": ["person", "seen_on", "age", "job", "gain"]},
            {"column_list": ["job", "rich"]},
        ),
    ],
)
@pytest.mark.slow
def test_each_kind_of_expectation_passes_and_fails(site, kind, keys, spoiled):
    assert check(site, (kind, keys))[-1].suite == "suite.json"
    with pytest.raises(DataError, match="failed suite"):
        check(site, (kind, keys | spoiled))


@pytest.mark.parametrize("sql_type", ["DATE", "TIMESTAMP", "TIMESTAMPTZ"])
@pytest.mark.slow
def test_days_in_a_suite_match_any_type_of_time(site, sql_type):
    day = f"'2024-03-04 00:00:00Z'::{sql_type}"
    site.sql(f"ALTER TABLE people ALTER seen_on TYPE {sql_type} USING {day}")
    for kind, key, right, wrong in (
        ("column_values_to_be_in_set", "value_set", ["2024-03-04"], ["2024-03-05"]),
        ("column_values_to_not_be_in_set", "value_set", ["2024-03-05"], ["2024-03-04T00:00:00"]),
        ("column_values_to_be_between", "min_value", "2024-03-04", "2024-03-04T00:00:01"),
    ):
        check(site, (kind, {"column": "seen_on", key: right}))
        with pytest.raises(DataError, match="failed suite"):
            check(site, (kind, {"column": "seen_on", key: wrong}))


@pytest.mark.parametrize(
    ("parser", "text"),
    [
        ("pandas", 'seen_on == "2024-01-05"'),
        ("pandas", "'2024-01-05' != `seen_on`"),
        ("pandas", 'seen_on in ["2024-01-05"]'),
        ("great_expectations", 'col("seen_on") == date("2024-01-05")'),
    ],
)
def test_a_condition_that_could_match_no_day_is_refused(site, parser, text):
    with pytest.raises(SpecError, match="Write it with >= and <"):
        check(site, (YOUNG[0], YOUNG[1] | {"row_condition": text, "condition_parser": parser}))
    ranged = {
        "row_condition": 'seen_on >= "2024-01-05" and job == "cook"',
        "condition_parser": "pandas",
    }
    with pytest.raises(DataError, match="failed suite"):
        check(site, (YOUNG[0], YOUNG[1] | ranged))


def test_nulls_long_integers_and_floats_keep_their_values(site):
    site.sql(
        "CREATE OR REPLACE TABLE people AS SELECT *, nullif(age, 30) AS n, 0.1::FLOAT AS f, "
        f"nullif(rowid, 0) + {2**60} AS id FROM people"
    )
    check(
        site,
        ("column_values_to_be_unique", {"column": "id"}),
        ("column_values_to_be_between", {"column": "f", "max_value": 0.1}),
    )
    with pytest.raises(DataError, match="failed suite"):
        check(site, ("column_pair_values_to_be_equal", {"column_A": "age", "column_B": "n"}))


def test_it_sees_the_periods_rows_alone(site):
    rows = int((people()["seen_on"].dt.month == 2).sum())
    spec = make_spec(
        period=MONTHLY, expectations=site.write_suite(("table_row_count_to_equal", {"value": rows}))
    )
    steward.check(spec, period="2024-02", warehouse=site.path)
    with pytest.raises(DataError, match="failed suite"):
        steward.check(spec, period="2024-04", warehouse=site.path)


def test_a_folder_gives_columns_that_the_spec_leaves_out(site):
    (site.folder / "lake" / "site=north").mkdir(parents=True)
    people().to_parquet(site.folder / "lake" / "site=north" / "0.parquet")
    lake = {"source": "lake", "read": {"parquet": str(site.folder / "lake")}}
    filled = [("column_values_to_not_be_null", {"column": name}) for name in ("person", "site")]
    check(site, *filled, **lake)
    with pytest.raises(DataError, match="failed suite"):
        check(site, ("column_values_to_be_unique", {"column": "person"}), **lake)


@pytest.mark.parametrize(
    ("limit", "enough", "said"),
    [
        ("MAX_VALUES", 6000, "2,999 rows"),
        ("MAX_CHARACTERS", people()["job"].str.len().sum(), "characters"),
    ],
)
def test_past_the_limit_it_is_refused(site, monkeypatch, limit, enough, said):
    suite = ADULTS, ("column_values_to_not_be_null", {"column": "job"})
    monkeypatch.setattr(raw_rows, limit, enough)
    check(site, *suite)
    monkeypatch.setattr(raw_rows, limit, enough - 1)
    with pytest.raises(UsageError, match=f"too large for suite.json.*{said}"):
        site.release(expectations=site.write_suite(*suite))
    assert site.charges() == []


def test_a_crash_is_a_fault_whose_text_stays_private(site, caplog):
    caplog.set_level(logging.DEBUG, "great_expectations")
    with pytest.raises(DiffgenError, match="crashed") as raised:
        check(site, ("column_mean_to_be_between", {"column": "job", "min_value": 1}))
    assert raised.value.exit_code == 1
    assert raised.value.details
    assert caplog.text == ""


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("{", "not JSON"),
        ("[]", "lists no `expectations`"),
        ('{"expectations": []}', "lists no `expectations`"),
        ('{"expectations": [7]}', "Expectation 1 of suite.json is not one"),
        ('{"expectations": [{"type": "expect_magic", "kwargs": {}}]}', "is not one"),
        ('{"expectations": [{"type": "expect_column_to_exist", "kwargs": {}}]}', "is not one"),
        (listing("unexpected_rows_expectation", unexpected_rows_query="FROM {batch}"), "a SQL"),
        (
            listing("expect_column_values_to_match_like_pattern", column="job", like_pattern="c%"),
            "a SQL",
        ),
        (listing("expect_table_row_count_to_equal", value={"$PARAMETER": "n"}), "PARAMETER"),
    ],
)
def test_a_bad_suite_is_named(site, text, said):
    (site.folder / "suite.json").write_text(text)
    with pytest.raises(SpecError, match=said):
        site.release(expectations=str(site.folder / "suite.json"))
    assert site.charges() == []


def test_a_suite_that_is_not_there():
    with pytest.raises(SpecError, match="expectations: there is no file"):
        make_spec(expectations="absent.json")


def test_a_suite_from_the_stewards_project_runs_and_leaves_that_project_current(site):
    gx = library()
    project = gx.get_context(mode="file", project_root_dir=site.folder)
    try:
        suite = project.suites.add(gx.ExpectationSuite("mine"))
        suite.add_expectation(gx.expectations.ExpectColumnValuesToNotBeNull(column="job"))
        file = site.folder / "gx" / "expectations" / "mine.json"
        assert site.release(expectations=str(file))["charged"]
        suite.add_expectation(gx.expectations.ExpectColumnValuesToNotBeNull(column="age"))
        assert len(json.loads(file.read_text())["expectations"]) == 2
    finally:
        gx.data_context.project_manager.set_project(None)
