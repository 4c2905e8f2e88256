"""Which rules, totals and decimals a spec accepts, and what it says of the others."""

import pytest

from diffgen import Spec
from diffgen.errors import SpecError
from diffgen.schema.calendar import Span
from tests.ruled import COLUMNS, DAYS, spec_of


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        ("age * 2 > band", r"`age \* 2` is not supported"),
        ("abs(age) < 3", r"`ABS\(age\)` is not supported"),
        ("\"to\" LIKE 'a%'", "LIKE 'a%'` is not supported"),
        ("age IN (SELECT 1)", "is not supported"),
        ("age > (SELECT 1)", "is not supported"),
        ("start < current_date", "is not supported"),
        ("age > 1; DROP TABLE people", "no SQL condition"),
        ("age > 1; age < 9", "one SQL condition"),
        ("", "one SQL condition"),
        ("age >", "no SQL condition"),
        ("y = 'no", "no SQL condition"),
        ("aeg > 1", "`aeg` is not in `columns`"),
        ("people.age > 1", "is not in `columns`"),
        ("y = 'nope'", "y has no value 'nope'"),
        ("kids = 3", "kids has no value '3'"),
        ("kids < '9'", "without quotes"),
        ("y + 1 > 2", "categories that are not numbers"),
        ("1 < age < band", "do not chain"),
        ("y = 'no' || y = 'yes'", "is not supported"),
        ("age = NULL", "IS NULL"),
        ("age", "not true or false"),
        ("start > 3", "only one of them is a date"),
        ("start > '3/4/2024'", "neither a number nor a date"),
        ("end < start + INTERVAL 1 MONTH", "days or weeks"),
        ("1 < 2", "neither is a column"),
        ("age < 1e999999999", "too large"),
        ("age" + " + 1" * 4000 + " > 1", "nested too deeply"),
        ("age > 1 " * 3000, "20,000 characters"),
        (f"age IN ({', '.join(map(str, range(101)))})", "100 comparisons"),
    ],
    ids=lambda value: value[:24],
)
def test_a_rule_is_refused_by_name(rule, words):
    with pytest.raises(SpecError, match=f"(?s)rules.1: .*{words}"):
        spec_of(rules=["age > 0", rule])


@pytest.mark.parametrize(
    "rules",
    [
        ["band > 30"],
        ["band > 3 AND band < 4"],
        ["y = 'no'", "y <> 'no' OR band < 3", "band >= 3"],
        ["end IS NOT NULL", "end > start", "start > end"],
        ["age IS NOT NULL AND cost IS NOT NULL", "age < band", "band < cost", "cost < age"],
    ],
)
def test_rules_that_no_row_can_meet_are_named_and_no_others(rules):
    with pytest.raises(SpecError, match="no row") as refusal:
        spec_of(rules=["kids < 5", *rules])
    assert all(f"`{rule}`" in str(refusal.value) for rule in rules)
    assert "kids" not in str(refusal.value)
    assert spec_of(rules=rules[:-1]).columns


def test_a_rule_that_yaml_misreads_gets_a_hint(tmp_path):
    for text, hinted in (('rules:\n  - a > 0\n  - "a b" > 0', True), ("rules: []\nname: [", False)):
        (tmp_path / "spec.yaml").write_text(text)
        with pytest.raises(SpecError, match="not valid YAML") as refusal:
            Spec.from_file(tmp_path / "spec.yaml")
        assert ("`- >-`" in str(refusal.value)) == hinted


def test_a_missing_marker_is_no_value():
    columns = {"n": {"type": "integer", "min": 0, "max": 9, "missing": [-1]}}
    columns |= {"c": {"values": ["a"], "missing": ["?"]}}
    for rule in ("n <> -1", "c = '?'"):
        with pytest.raises(SpecError, match="Write IS NULL"):
            spec_of(columns, rules=[rule])


def test_names_may_be_words_of_sql_or_hold_spaces():
    columns = {"order": COLUMNS["band"], "date": DAYS, "Âge réel": COLUMNS["age"]}
    columns |= {"in": {"values": ["true", "false"]}}
    rules = ['ORDER <= "âge réel"', "date > DATE '2024-02-01' OR date = '2024-01-05'::date", '"in"']
    assert spec_of(columns, rules=rules).domain.rulebook.ruled == [0, 1, 2, 3]


def test_a_grid_gets_an_edge_at_each_constant_and_bands_do_not():
    plain, ruled = spec_of(), spec_of(rules=["age < 333 OR cost > 17.3 OR band = 15"])
    new = [
        {*b.tick_edges} - {*a.tick_edges} for a, b in zip(plain.columns, ruled.columns, strict=True)
    ]
    assert new[:2] == [{333}, set()]
    assert 174 in ruled.columns[2].tick_edges


def test_a_spec_with_rules_and_totals_reads_back_from_its_json():
    keys = {
        "rules": ["end >= start", {"check": "age > 0", "otherwise": "drop"}],
        "totals": ["cost"],
    }
    spec = spec_of(**keys)
    assert Spec.from_dict(spec.to_dict()).domain == spec.domain
    assert spec.domain.view.names[-1] == "end - start"
    assert spec_of(rules=[], totals=[]).to_json() == spec_of().to_json()


@pytest.mark.parametrize(
    "rules",
    [
        ["a <= c", "a <= b", "b <= c"],
        ["b - a <= 90", "NOT (c < b)", "c >= a"],
        ["b - a = n", "n >= c - b"],
    ],
)
def test_gaps_run_forwards_between_neighbours_however_the_rules_are_written(rules):
    columns = dict.fromkeys("cab", DAYS) | {"n": COLUMNS["band"]}
    for order in (1, -1):
        assert spec_of(columns, rules=rules[::order]).domain.view.names[4:] == [
            "b - a",
            "c - b",
        ]


def test_a_real_is_not_cut_to_a_few_digits_for_a_wider_one():
    columns = {n: {"type": "real", "min": 0, "max": top} for n, top in (("fee", 10), ("sum", 1e10))}
    with pytest.raises(SpecError, match=r"columns\.fee: .*`decimals`"):
        spec_of(columns, rules=["fee <= sum"])
    columns["fee"]["decimals"] = 2
    assert spec_of(columns, rules=["fee <= sum"]).columns[0].scale.decimals == 2


def test_a_period_outside_the_bounds_is_refused():
    spec = spec_of(period={"column": "start", "every": "month", "dates_never_change": True})
    assert len(spec.within(Span.parse("2024-03", "month")).domain.rules) == 1
    with pytest.raises(SpecError, match="allows no row in 2024-04"):
        spec.within(Span.parse("2024-04", "month"))


@pytest.mark.parametrize(
    ("totals", "words"),
    [
        ([{"of": "cots"}], "not in `columns`.*cost"),
        ([{"of": "kids"}], "only an `integer` or a `real`"),
        ([{"of": "start"}], "only an `integer` or a `real`"),
        ([{"of": "cost", "by": ["cost"]}], "by itself"),
        ([{"of": "cost", "by": ["y"]}, {"of": "cost", "by": "y"}], "one name"),
        ([{"of": "cost", "by": ["start", "age", "kids", "from"]}], "20,000"),
        ([{"by": ["y"]}], "required"),
        ([{"of": "cost", "clip": 31}], "within the bounds"),
        ([{"of": "cost", "clip": "all"}], "positive number"),
    ],
)
def test_a_total_is_refused(totals, words):
    with pytest.raises(SpecError, match=words):
        spec_of(totals=totals)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"type": "integer"}, "does not apply"),
        ({"max": "9.999"}, "more than 2 `decimals`"),
        ({"sql_type": "DECIMAL(5,1)"}, "cannot hold 2"),
        ({"max": 10**6, "sql_type": "FLOAT"}, "every one of its `decimals`"),
    ],
)
def test_decimals_are_refused(keys, words):
    with pytest.raises(SpecError, match=words):
        spec_of({"x": {"type": "real", "min": 0, "max": 9, "decimals": 2} | keys})
