"""People's numbers of rows, and the counts that are scaled up by them."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

from diffgen import Spec
from diffgen.methods.whole_counts import measure_sizes, measure_whole
from diffgen.model.rows_per_person import RowsPerPerson
from diffgen.privacy.budget import Cost
from diffgen.privacy.frame import FrameCounter
from diffgen.privacy.meter import Meter

SPEC = Spec.from_dict(
    {"name": "t", "source": "t", "epsilon": 1, "unit": {"column": "who"}}
    | {"columns": {"kind": {"values": ["light", "heavy"]}}}
)
AXES = (SPEC.domain.leaves("kind"),)
RNG = np.random.default_rng(0)
SHAPES = {
    "a tail": RNG.geometric(0.25, 20_000),
    "a panel": np.full(2000, 52),
    "one row each": np.ones(5000, dtype=int),
}


def counter_of(sizes):
    """The rows that a bound leaves unread are all in one cell, which is the worst case."""
    who = np.repeat(np.arange(len(sizes)), sizes)
    kind = np.where(sizes[who] > 8, "heavy", "light")
    counter = FrameCounter.of(pd.DataFrame({"who": who, "kind": kind}), SPEC.schema)
    return counter, np.array([(kind == "light").sum(), (kind == "heavy").sum()])


def sizes_of(counter, epsilon):
    meter = Meter(Cost(Fraction(epsilon)))
    return RowsPerPerson.of(
        SPEC.table, measure_sizes(SPEC.table, counter, meter, meter.left)
    ), meter


@pytest.mark.parametrize("shape", SHAPES)
def test_with_no_noise_the_sizes_and_the_counts_are_exact(shape):
    counter, true = counter_of(SHAPES[shape])
    sizes, meter = sizes_of(counter, 10**6)
    assert sizes.people[:100] == pytest.approx(np.bincount(SHAPES[shape], minlength=101)[1:])
    counted = measure_whole(SPEC.table, counter, meter, "keep", AXES, meter.left, sizes)
    assert (counted.counts.tolist(), counted.noise.margin()) == (true.tolist(), 0)
    assert meter.steps[-1].sensitivity >= sizes.reach == SHAPES[shape].max()


def test_one_stray_count_of_very_narrow_noise_invents_no_person():
    """Such noise is nearly always 0, so a 1 lies many deviations out."""
    counter, true = counter_of(SHAPES["a tail"])
    meter = Meter(Cost(Fraction(100)))
    counted = measure_sizes(SPEC.table, counter, meter, meter.left)
    stray = np.arange(len(counted[1].counts)) == len(counted[1].counts) - 1
    counted[1] = replace(counted[1], counts=np.where(stray, 1, counted[1].counts))
    assert RowsPerPerson.of(SPEC.table, counted).total == pytest.approx(true.sum(), rel=0.01)


def test_a_margin_covers_the_unread_rows_and_that_of_the_noise_alone_does_not():
    """Coverage of 95% falls below 75 of 100 less than once in 10⁹."""
    (counter, true), covered = counter_of(SHAPES["a tail"]), np.zeros(2)
    for _ in range(100):
        sizes, meter = sizes_of(counter, 1)
        cost = meter.left / 10
        whole = measure_whole(SPEC.table, counter, meter, "cut", AXES, cost, sizes, noise_weight=30)
        plain = replace(whole.noise, scale=meter.steps[-1].scale)
        covered += [abs(whole.counts - true)[1] <= own.margin() for own in (whole.noise, plain)]
    assert covered[0] >= 75 > covered[1]


def test_noise_in_the_far_octaves_seldom_becomes_people():
    """Under one run in 100 is off by a tenth, so 8 of 50 are less than once in 10⁷."""
    counter, true = counter_of(SHAPES["a tail"])
    wrong = np.zeros(2)
    for _ in range(50):
        meter = Meter(Cost(Fraction(1)))
        counted = measure_sizes(SPEC.table, counter, meter, meter.left)
        raw = np.maximum(counted[0].counts, 0) @ 2.0 ** np.arange(len(counted[0].counts))
        totals = np.array([RowsPerPerson.of(SPEC.table, counted).total, raw])
        wrong += abs(totals / true.sum() - 1) > 0.1
    assert wrong[0] < 8 < wrong[1]
