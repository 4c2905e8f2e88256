"""pandas and DuckDB read rules, gaps and amounts alike, and as the rule's own SQL would."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from diffgen.errors import DataError, SpecError
from diffgen.privacy.frame import FrameCounter
from diffgen.privacy.knot_weights import knot_weights
from diffgen.schema.axes import Axis
from diffgen.schema.knots import ROW_WEIGHT, Knots
from tests.ruled import RULES, breaking, spec_of, table
from tests.warehouse.sources.test_counting import rows_of, sql_counter

PERSON = {"column": "person", "max_rows": 2}
FRAME = table()


def counters(frame, spec):
    return FrameCounter.of(frame, spec.schema), sql_counter(frame, spec)


@pytest.mark.slow
@settings(max_examples=100)
@given(RULES)
def test_a_rule_drops_the_rows_that_duckdb_finds_false(rule):
    broken = breaking(FRAME, rule)
    try:
        spec = spec_of(rules=[{"check": rule, "otherwise": "drop"}])
    except SpecError:
        assert broken.all()
        assume(False)
    ours, theirs = counters(FRAME, spec)
    assert rows_of(ours) == rows_of(theirs) == rows_of(counters(FRAME[~broken], spec)[0])
    assert len(ours.codes) == (~broken).sum()


def test_a_broken_rule_fails_and_keeps_its_count_private():
    with pytest.raises(DataError, match="`end >= start`") as refusal:
        FrameCounter.of(FRAME, spec_of(rules=["end >= start"]).schema)
    rows = str(breaking(FRAME, '"end" >= start').sum())
    assert rows in refusal.value.details
    assert rows not in str(refusal.value)


def test_equal_reals_stay_equal_under_other_bounds():
    columns = {n: {"type": "real", "min": 0, "max": top} for n, top in (("a", 10**5), ("b", 9))}
    frame = pd.DataFrame({"a": np.arange(9) / 7, "b": np.arange(9) / 7})
    spec = spec_of(columns, rules=[{"check": "a = b", "otherwise": "drop"}])
    assert [len(rows_of(counter)) for counter in counters(frame, spec)] == [9, 9]


CELLS = st.floats(-1e16, 1e16) | st.floats(-200, 200) | st.sampled_from([None, np.inf, -np.inf, -1])


@given(
    st.lists(st.tuples(CELLS, st.integers(0, 2)), min_size=1, max_size=12),
    st.sampled_from([{"type": "integer"}, {"type": "real"}, {"type": "real", "decimals": 2}]),
    st.sampled_from([(0, 100), (-100, 7), (-(10**15), 10**15), (20, 30)]),
    st.sampled_from(["drop", "clamp", "missing"]),
    st.sampled_from([float, str]),
)
def test_one_person_moves_weights_by_their_rows(rows, kind, bounds, otherwise, typed):
    x = kind | {"min": bounds[0], "max": bounds[1], "otherwise": otherwise, "missing": [-1]}
    spec = spec_of({"x": x, "g": {"values": [0, 1, 2]}}, unit=PERSON, totals=["x"])
    frame = pd.DataFrame(rows, columns=["x", "g"]).astype({"x": float}).astype({"x": typed})
    frame["person"] = np.arange(len(frame)) % 3
    edges, by = spec.columns[0].scale.edges, (spec.domain.leaves("g"),)
    knots = Knots((edges[0], edges[1], (edges[0] + edges[-1]) // 2 + 3, edges[-1] - 1))
    ours, theirs = (knot_weights(counter, by, 0, knots) for counter in counters(frame, spec))
    assert ours.tolist() == theirs.tolist()
    without = knot_weights(FrameCounter.of(frame[frame.person > 0], spec.schema), by, 0, knots)
    assert np.abs(ours - without).sum() <= 2 * ROW_WEIGHT


def added_up(counter, column, ticks, by=(), where=()):
    weights = knot_weights(counter, by, column, Knots(ticks), where)[..., :-1]
    return np.rint(weights / ROW_WEIGHT @ ticks).tolist()


def test_sums_are_exact_and_filtered():
    spec, ticks = spec_of(totals=["cost"]), (-50, 0, 7, 200)
    yes = (Axis(8, (0, 1)),)
    clipped = FRAME.cost.clip(-5, 20) * 10
    for counter in counters(FRAME, spec):
        assert added_up(counter, 2, ticks) == clipped.sum()
        found = added_up(counter, 2, ticks, (spec.domain.leaves("from"),), yes)
        assert found == clipped[FRAME.y == "yes"].groupby(FRAME["from"]).sum().tolist()


def test_which_rows_a_person_keeps_is_not_up_to_their_order():
    """These values share a leaf, so only the amounts tell the rows apart."""
    spec = spec_of({"x": {"type": "real", "min": 0, "max": 1e6}}, unit=PERSON, totals=["x"])
    frame = pd.DataFrame({"x": 500_001.0 + np.arange(60), "person": np.arange(60) % 4})
    ticks = (0, spec.columns[0].null_tick)
    found = {added_up(c, 0, ticks) for rows in (frame, frame[::-1]) for c in counters(rows, spec)}
    assert len(found) == 1


def test_declared_decimals_round_to_the_nearest():
    spec = spec_of({"x": {"type": "real", "min": 0, "max": 9, "decimals": 1}}, totals=["x"])
    for counter in counters(pd.DataFrame({"x": [0.04, 0.15, 2.96]}), spec):
        assert added_up(counter, 0, (0, 90)) == 0 + 2 + 30
