"""A person moves a sum's weights by one unit at most, and pandas and DuckDB weigh them alike."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from diffgen.methods.sums.person_clips import TotalRange
from diffgen.privacy.frame import FrameCounter
from diffgen.privacy.knot_weights import knot_weights, person_knot_weights
from diffgen.schema.axes import Axis
from diffgen.schema.knots import ROW_WEIGHT, Knots
from tests.ruled import spec_of
from tests.warehouse.sources.test_counting import sql_counter

BOUND, GROUPS = 10**15, 40
SPEC = spec_of(
    {
        "x": {"type": "integer", "min": -BOUND, "max": BOUND, "missing": []},
        "g": {"values": list(range(GROUPS))},
    },
    unit={"column": "person", "max_rows": 2},
    totals=["x"],
)
BY, EVEN_GROUPS = (SPEC.domain.leaves("g"),), (Axis(1, (1, 0) * (GROUPS // 2)),)
KNOTS = Knots((-(2**62), -(10**9), -7, -1, 0, 1, 30, 60, 10**15 + 1, 2**62))
VALUES = st.integers(-50, 50) | st.integers(-BOUND, BOUND) | st.sampled_from([None, BOUND, -BOUND])


def counters(frame):
    return FrameCounter.of(frame, SPEC.schema), sql_counter(frame, SPEC)


@given(
    st.lists(st.tuples(VALUES, st.integers(0, GROUPS - 1), st.integers(0, 2)), max_size=60),
    st.sampled_from([KNOTS, Knots((-3, 20)), TotalRange(-BOUND, BOUND, 1).bins]),
    st.sampled_from([(), BY]),
    st.sampled_from([(), EVEN_GROUPS]),
)
def test_a_whole_person_moves_the_weights_by_one_unit(rows, knots, by, where):
    frame = pd.DataFrame(rows, columns=["x", "g", "person"], dtype="Int64")
    ours, theirs = (person_knot_weights(c, by, 0, knots, where) for c in counters(frame))
    assert ours.tolist() == theirs.tolist()
    for person in range(3):
        others = FrameCounter.of(frame[frame.person != person], SPEC.schema)
        moved = ours - person_knot_weights(others, by, 0, knots, where)
        assert moved.min() >= 0
        assert moved.sum() <= ROW_WEIGHT


@pytest.mark.parametrize("rows", [20_000, pytest.param(1_000_000, marks=pytest.mark.slow)])
def test_a_total_past_64_bits_weighs_one_unit(rows):
    rng = np.random.default_rng(0)
    x = rng.integers(BOUND - 10**6, BOUND, rows) * rng.choice([-1, 1], rows)
    frame = pd.DataFrame({"x": x, "g": rng.integers(0, GROUPS, rows), "person": 1})
    found = counters(frame)
    ours, theirs = (person_knot_weights(counter, BY, 0, KNOTS) for counter in found)
    assert ours.tolist() == theirs.tolist()
    assert ROW_WEIGHT - 2 * GROUPS <= np.abs(ours).sum() == ours[:, [0, -1]].sum() <= ROW_WEIGHT
    # The control weighs each row.
    assert knot_weights(found[0], BY, 0, KNOTS).sum() > ROW_WEIGHT


def test_weights_times_knots_are_the_sums_of_all_rows():
    rng = np.random.default_rng(1)
    columns = {"x": (-40, 90), "g": (0, GROUPS), "person": (0, 25)}
    frame = pd.DataFrame({name: rng.integers(*ends, 3000) for name, ends in columns.items()})
    knots, true = Knots((-20_000, -900, 0, 1, 3000, 5000, 20_000)), frame.groupby("g").x.sum()
    for counter in counters(frame):
        for where, wanted in (((), true), (EVEN_GROUPS, true * (true.index % 2 == 0))):
            weights = person_knot_weights(counter, BY, 0, knots, where)
            assert np.rint(weights / ROW_WEIGHT @ knots.ticks).tolist() == wanted.tolist()
