"""The meter's own accounts. test_mechanisms.py has the laws of what it draws."""

from fractions import Fraction

import numpy as np
import pytest

from diffgen.errors import DiffgenError
from diffgen.privacy.budget import Cost
from diffgen.privacy.mechanisms import sample_key
from diffgen.privacy.meter import Meter

ONE, DELTA, ONE_CELL = Cost(Fraction(1)), Fraction("1e-9"), np.zeros(1, dtype=int)


def test_what_is_set_aside_is_paid_for_at_once_and_stays_pure():
    meter = Meter(ONE, delta=DELTA)
    aside = meter.set_aside(ONE / 4).with_bound(1)
    assert meter.left == ONE * Fraction(3, 4)
    with pytest.raises(DiffgenError, match="the meter holds 3/4"):
        meter.set_aside(ONE)
    for own in (meter, aside):
        own.concentrate()
    assert not aside.count(ONE_CELL, aside.left, "aside")[1].gaussian
    assert [(step.purpose, step.epsilon) for step in meter.steps] == [("aside", Fraction(1, 4))]


def test_counts_must_be_integers():
    with pytest.raises(DiffgenError, match="integers"):
        Meter(ONE).with_bound(1).count(np.array([0.5]), ONE, "half a row")


def test_the_delta_that_is_kept_for_thresholds_buys_no_rho():
    meter = Meter(ONE, delta=DELTA)
    meter.concentrate(keeping=DELTA / 2)
    assert meter.left == ONE.concentrated(DELTA / 2) != ONE.concentrated(DELTA)


def test_a_key_that_one_unit_gave_all_its_weight_is_not_selected():
    """With next to no noise, only the threshold's own allowance for that weight hides it."""
    meter = Meter(ONE * 10**6, delta=2 * DELTA).with_bound(1)
    meter.concentrate(keeping=DELTA)
    counts = {"one unit's": 200, "two units'": 400}
    assert list(meter.select_keys(counts, meter.left, DELTA, "", sensitivity=200)) == ["two units'"]


def test_each_sample_has_a_long_key_of_its_own():
    keys = [sample_key() for _ in range(100)]
    assert (len(set(keys)), {len(key) for key in keys}) == (100, {64})
