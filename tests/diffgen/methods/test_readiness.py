"""The readiness test's noise, its privacy over many tries, and the sizes that it lets through."""

import math
from dataclasses import replace
from fractions import Fraction
from functools import cache, partial
from itertools import product

import numpy as np
import pytest

from diffgen.errors import DiffgenError
from diffgen.methods.readiness import PARTS, TEST_SHARE, ReadinessTest, SizeRequirements, UnitCounts
from diffgen.privacy.budget import Cost
from diffgen.privacy.mechanisms import SparseVector
from diffgen.privacy.meter import Meter

DEFAULT = SizeRequirements(has_floor=True, min_rows=0, max_rows=1)


def clean(rows):
    return UnitCounts(rows, rows, rows, 0)


def chance(mechanism, scores):
    """That every try but the last falls short, summed over all thresholds that matter."""
    thresholds = np.arange(int(60 * mechanism.threshold_scale))
    ratio = math.exp(-1 / mechanism.threshold_scale)
    weights = (1 - ratio) * ratio**thresholds
    reaching = [np.exp(-np.maximum(thresholds - s, 0) / mechanism.try_scale) for s in scores]
    return float(weights @ (np.prod([1 - p for p in reaching[:-1]], axis=0) * reaching[-1]))


def worst_loss(mechanism):
    """Over sources that change between tries, and a unit that moves each score either way."""
    losses, chance_of = [], cache(partial(chance, mechanism))
    for scores in product((-9, 0, 4), repeat=3):
        for moves in product((-1, 0, 1), repeat=3):
            for stops in (1, 30):
                own, other = (
                    chance_of((*tries[:2],) * stops + (tries[2],))
                    for tries in (scores, np.add(scores, moves))
                )
                losses.append(abs(math.log(own / other)))
    return max(losses)


def test_all_tries_together_cost_what_was_paid_however_the_source_changes():
    meter = Meter(Cost(Fraction(1))).with_bound(1)
    costs = Cost(Fraction(2, 5)), Cost(Fraction(3, 5))
    mechanism = meter.sparse_vector(*costs, "test", sensitivity=1)
    assert [step.epsilon for step in meter.steps] == [cost.epsilon for cost in costs]
    assert 0.9 < worst_loss(mechanism) <= 1 + 1e-9
    for narrowed in ("threshold_scale", "try_scale"):
        control = replace(mechanism, **{narrowed: 0.7 * getattr(mechanism, narrowed)})
        assert worst_loss(control) > 1.05
    with pytest.raises(DiffgenError, match="the meter holds 0"):
        meter.sparse_vector(*costs, "again", sensitivity=1)


def test_the_draws_follow_the_chances_that_the_proof_uses():
    """By Hoeffding's inequality each share is off by 0.06 with a chance below 1e-7."""
    draws, claimed = 2400, SparseVector(threshold_scale=20, try_scale=30)

    def errors(mechanism):
        high = np.mean([mechanism.draw_threshold() >= 20 for _ in range(draws)])
        passed = np.mean([mechanism.reaches(-10, 20) for _ in range(draws)])
        return abs(high - math.exp(-1)), abs(passed - math.exp(-1))

    assert max(errors(claimed)) < 0.06
    assert min(errors(SparseVector(14, 21))) > 0.06


def mechanism_of(test):
    return SparseVector(*(step.scale * PARTS for step in test.steps))


@pytest.mark.parametrize("epsilon", [1, 10, 1000])
def test_clean_data_of_the_documented_size_passes_and_none_does_not(epsilon):
    test = ReadinessTest(Cost(epsilon * TEST_SHARE))
    rows = math.ceil(1100 / epsilon)
    assert sum(step.epsilon for step in test.steps) == Fraction(epsilon, 20)
    assert test.useful_units(DEFAULT) <= rows
    useful, empty = (test.score(clean(n), DEFAULT, 0) for n in (rows, 0))
    assert chance(mechanism_of(test), [useful]) > 1 - 0.51e-4
    assert chance(mechanism_of(test), [empty]) < 1e-4
    for score in (useful, empty, 0, -1):
        assert test.chance_of_passing(score) == pytest.approx(chance(mechanism_of(test), [score]))


def test_retries_do_not_wear_the_floor_down_nor_count_against_clean_data():
    test = ReadinessTest(Cost(TEST_SHARE))
    scores = [test.score(clean(0), DEFAULT, tries) for tries in range(1000)]
    assert sum(map(test.chance_of_passing, scores)) < 1e-3
    assert test.chance_of_passing(test.score(clean(1600), DEFAULT, 1000)) > 1 - 1e-4


@pytest.mark.parametrize(("faulty", "passes"), [(1, True), (50, True), (1100, False)])
def test_a_few_faulty_rows_pass_and_many_do_not(faulty, passes):
    test = ReadinessTest(Cost(TEST_SHARE))
    counts = UnitCounts(5000, 5000 - faulty, 5000, PARTS * faulty)
    assert abs(test.chance_of_passing(test.score(counts, DEFAULT, 0)) - passes) < 1e-4


def test_with_next_to_no_noise_min_rows_are_just_enough():
    test = ReadinessTest(Cost(10**6 * TEST_SHARE))
    demands = SizeRequirements(has_floor=True, min_rows=100, max_rows=3)
    verdicts = [
        test.passes(UnitCounts(40, 40, rows, 0), demands, test.draw_threshold(), 0)
        for rows in (99, 100)
    ]
    assert verdicts == [False, True]
