"""What a source is checked for when its rows have an order, and what the steward is told."""

import pandas as pd
import pytest

from diffgen import Spec
from diffgen.errors import DataError
from diffgen.methods.readiness import PARTS
from diffgen.schema.calendar import Span
from expectations.implied import implied_suite
from expectations.rows import Leniency, describe_faults
from expectations.source import check_source
from flows.run.jobs import release_job
from tests.support import STAGES
from tests.warehouse.sources.test_people_view import engine_of
from warehouse.sources.request import ReadRequest

RISES = "x >= previous(x)"
COLUMNS = {
    "person": {"type": "key"},
    "row_id": {"type": "key"},
    "sex": {"values": ["f", "m"], "constant": True},
    "x": {"type": "integer", "min": 0, "max": 9},
}
MONTHLY = {"period": {"column": "day", "every": "month"}}
# The second person's x falls twice. Each person's sex disagrees, and no row has a `row_id`.
FRAME = pd.DataFrame(
    {
        "person": ["p"] * 3 + ["q"] * 4,
        "seq": [101, 102, 103, 104, 105, 106, 107],
        "sex": ["f", "m", "f", "m", "m", "f", "m"],
        "x": [1, 1, 2, 5, 4, 4, 3],
        "day": "2024-01-15",
    }
)


def spec_of(**keys):
    plain = {"name": "t", "source": "t", "epsilon": 1, "unit": {"column": "person"}}
    return Spec.from_dict(plain | {"columns": COLUMNS, "order_by": "seq"} | keys)


def check(frame, spec):
    span = Span.parse("2024-01", "month") if spec.period else None
    leniency = Leniency(spec.lenient_columns, spec.lenient_rules) if spec.is_recurring else None
    return check_source(engine_of(frame), ReadRequest.of(spec, span), leniency=leniency)


def validate(site, **keys):
    return site.run(release_job(spec_of(**keys)), STAGES[:2])


@pytest.mark.parametrize(
    "keys", [{"rules": [RISES]}, {"rules": [{"check": RISES, "otherwise": "fail"}]} | MONTHLY]
)
def test_a_broken_rule_stops_the_check_and_its_count_stays_private(keys):
    assert check(FRAME[:4], spec_of(**keys)).notes == []
    with pytest.raises(DataError, match=r"`x >= previous\(x\)`") as refusal:
        check(FRAME, spec_of(**keys))
    assert "2 rows" in refusal.value.details
    assert "2" not in str(refusal.value)


def test_rows_that_are_dropped_for_it_are_no_fault():
    checked = check(FRAME, spec_of(rules=[{"check": RISES, "otherwise": "drop"}]))
    assert checked.notes == [f"`{RISES}`: 2 rows broke it, and were dropped."]
    assert (checked.snapshot.kept_rows(), checked.snapshot.faulty_rows()) == (5, 0)


def test_a_recurring_spec_judges_only_rows_that_are_otherwise_kept():
    """Each added row would make the next one fall, were it judged."""
    others = [
        {"person": None},
        {"person": None, "x": 0, "seq": 102},
        {"sex": "stray"},
        {"day": None},
        {"day": "2023-12-31"},
    ]
    added = pd.DataFrame([FRAME.iloc[0].to_dict() | {"x": 9, "seq": 100} | row for row in others])
    spec = spec_of(rules=[RISES], **MONTHLY)
    checked = check(pd.concat([FRAME, added]), spec)
    snapshot = checked.snapshot
    assert f"  `{RISES}`: 2 rows" in describe_faults(snapshot, checked.faults)
    assert (snapshot.size(), snapshot.kept_rows(), snapshot.faulty_rows()) == (11, 5, 6)
    assert len(snapshot.counter().capped(9).sample(1)) == 5


def test_a_person_whose_every_row_falls_is_at_most_one_faulty_unit():
    spec = spec_of(rules=["x > previous(x)"], **MONTHLY)
    crowd = pd.concat([FRAME[:1]] * 5000).assign(person="r")
    without, added = (
        vars(check(frame, spec).snapshot.unit_counts()).values()
        for frame in (FRAME, pd.concat([FRAME, crowd]))
    )
    assert [b - a for a, b in zip(without, added, strict=True)] == [1, 1, 1, PARTS]


@pytest.mark.parametrize(
    ("frame", "detail"),
    [
        (FRAME.rename(columns={"seq": "seqs"}), "seq: no such column"),
        (FRAME.assign(seq=[[1]] * 7), "seq: its type is"),
    ],
)
def test_the_order_must_be_there_and_readable(frame, detail):
    with pytest.raises(DataError, match="seq") as refusal:
        check(frame, spec_of())
    assert detail in refusal.value.details


def test_the_implied_suite_asks_for_the_order_and_admits_to_the_rule():
    implied = implied_suite("t", ReadRequest.of(spec_of(rules=[RISES])), {})
    assert {e.column for e in implied.suite.expectations} == {"person", "sex", "x", "seq"}
    assert implied.gaps == [f"`{RISES}`: the suite cannot check a rule."]


def test_the_steward_hears_of_an_order_that_goes_letter_by_letter():
    frame = FRAME.assign(seq=["1", "2024-01-01", "9:30", "", "visit 9", "visit 10", None])
    (note,) = check(frame, spec_of()).notes
    assert note.startswith("seq: in 2 rows it is neither")


def content(*cells):
    return "person;sex;x;seq\n" + "".join(f"p;f;1;{cell}\n" for cell in cells)


@pytest.mark.parametrize("cells", [("14/03/2025", "1", "2", "3"), ("$9", "$10", "€3")])
def test_an_order_that_load_could_not_read_is_refused(site, cells):
    site.load(content(*cells))
    with pytest.raises(DataError, match="'seq' depends on the other rows") as refusal:
        validate(site)
    assert not any(cell in str(refusal.value) for cell in cells)
    site.load(content(*cells), text=("seq",))
    validate(site)


def test_an_order_that_load_read_as_dates_passes(site):
    site.load(content("14/03/2025", "15/01/2025"))
    validate(site)


@pytest.mark.parametrize(
    ("cells", "refusal"),
    [
        ("['14/03/2025', '15/01/2025', 'unknown']", "one row may have decided that type"),
        ("[1e18, NULL]", "too long to tell rows apart"),
    ],
)
def test_an_order_whose_type_one_row_decided_is_refused(site, cells, refusal):
    site.load(content(1))
    site.sql(
        "CREATE TABLE u AS SELECT 'p' AS person, 'f' AS sex, 1 AS x, unnest(" + cells + ") seq"
    )
    site.cli("budget", "set", "u", "10")
    with pytest.raises(DataError, match=refusal):
        validate(site, source="u")
