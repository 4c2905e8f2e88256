"""One release of a series spends its part of ρ, and no δ of its own."""

import math
from fractions import Fraction

import pytest
from opendp.combinators import make_fix_delta, make_zCDP_to_approxDP

from diffgen import anonymize
from diffgen.errors import SpecError
from diffgen.methods.readiness import ReadinessTest
from diffgen.methods.release_steps import plan_steps
from diffgen.privacy.budget import Cost, fit_part, release_budget, with_budget
from diffgen.privacy.mechanisms import integer_gaussian
from tests.support import make_spec, people

SERIES = {"epsilon": 3, "delta": "1e-7", "series": 12}
EVERY_STEP = {"unit": {"column": "person"}, "keep": ["job"], "totals": ["gain"]}


def epsilon_by_opendp(rho, delta):
    gaussian = make_zCDP_to_approxDP(integer_gaussian(1 / math.sqrt(2 * rho)))
    return make_fix_delta(gaussian, delta).map(1)[0]


def test_all_the_parts_are_private_at_the_series_terms_and_one_more_is_not():
    part = release_budget(make_spec(**SERIES))
    assert (
        2.99 < epsilon_by_opendp(12 * part.rho, 1e-7) <= 3 < epsilon_by_opendp(13 * part.rho, 1e-7)
    )


def test_with_no_delta_a_part_is_an_even_split():
    assert release_budget(make_spec(epsilon=3, series=12)) == Cost(Fraction(1, 4))


def test_a_part_has_no_delta_left_to_convert():
    spec = make_spec(**SERIES)
    single = with_budget(spec, release_budget(spec) / 2)
    assert (single.delta, single.series) == (0, None)
    assert release_budget(single) == release_budget(spec) / 2


def test_every_step_of_a_release_is_under_zcdp_and_they_spend_the_part(hasty_fits):
    spec = make_spec(**SERIES | EVERY_STEP | {"epsilon": 30})
    steps = anonymize(people(), spec).steps
    assert {step.mechanism for step in steps} == {"discrete Gaussian", "exponential"}
    assert sum(step.rho for step in steps) == release_budget(spec).rho
    assert Cost.total(step.cost for step in plan_steps(spec, 3000)) == release_budget(spec)


def test_a_readiness_test_is_paid_for_as_one_pure_mechanism():
    cost = release_budget(make_spec(**SERIES)) / 20
    steps = ReadinessTest(cost).steps
    epsilon = sum(step.sensitivity / step.scale for step in steps)
    assert sum(step.rho for step in steps) == cost.rho
    assert 0.9999 * cost.rho < epsilon**2 / 2 <= cost.rho


def test_a_pure_step_does_not_fit_a_part_of_rho():
    part = release_budget(make_spec(**SERIES))
    assert fit_part([part / 2, part / 2], part)
    assert not fit_part([part / 2, Cost(part.epsilon / 2)], part)
    assert not fit_part([part, part, part * -1], part)


@pytest.mark.parametrize("size", [0, -1, "twelve", 1.5, 4000])
def test_a_size_that_is_no_number_of_releases(size):
    with pytest.raises(SpecError, match="series"):
        make_spec(series=size)
