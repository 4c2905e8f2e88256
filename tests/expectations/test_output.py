"""The output check holds each kind of step to its cost, and a run's steps to its charge."""

from dataclasses import replace
from fractions import Fraction

import pytest

from diffgen.errors import DiffgenError
from diffgen.measurements.steps import SPARSE_VECTOR, THRESHOLD, Step
from expectations.output import check_output
from flows.run.jobs.counting import CountingJob
from tests.support import make_spec
from warehouse.releases.output import Output

DELTA, RHO = Fraction("1e-6"), Fraction(1, 200)


def check(*steps):
    verdicts = check_output("people", make_spec().schema, Output([], steps), Fraction(1), DELTA)
    return all(verdict.passed for verdict in verdicts)


@pytest.mark.parametrize(
    ("mechanism", "rho", "least_scale"),
    [
        ("discrete Laplace", Fraction(0), 2),
        ("discrete Laplace", RHO, 10),
        ("discrete Gaussian", RHO, 10),
        (THRESHOLD, RHO, 10),
        ("exponential", RHO, 5),
    ],
)
def test_each_mechanism_passes_at_its_least_scale_and_not_below(mechanism, rho, least_scale):
    step = Step("counts", mechanism, Fraction(1, 2), 3, 3 * least_scale, rho)
    assert check(step)
    with pytest.raises(DiffgenError, match="wide enough"):
        check(replace(step, scale=0.999 * step.scale))


def test_the_delta_of_thresholds_is_not_spent_again_on_rho():
    step = Step("values", THRESHOLD, Fraction(1, 2), 1, 10, RHO, DELTA / 2)
    assert check(step)
    with pytest.raises(DiffgenError, match="fit the charge"):
        check(replace(step, delta=DELTA))


def test_the_halves_of_a_sparse_vector_are_held_to_their_rho_together():
    def halves(scale):
        return [Step(half, SPARSE_VECTOR, Fraction(1, 4), 1, scale, RHO / 2) for half in "ab"]

    assert check(*halves(20))
    # Each would pass by itself.
    with pytest.raises(DiffgenError, match="wide enough"):
        check(*halves(15))


def test_a_run_in_a_series_is_held_to_its_part(site, monkeypatch):
    def overspend(job, spec, data):
        return job.measure(replace(spec, epsilon=spec.epsilon * Fraction("1.001")), data)

    monkeypatch.setattr(CountingJob, "draw", overspend)
    with pytest.raises(DiffgenError, match="fit the charge"):
        site.release(specializations=1, series=2)


def test_an_output_that_took_no_step_is_stopped():
    with pytest.raises(DiffgenError, match="fit the charge"):
        check()


def test_a_run_that_draws_past_its_charge_stores_nothing(site, monkeypatch):
    def overspend(job, spec, data):
        return job.measure(replace(spec, epsilon=spec.epsilon * Fraction("1.001")), data)

    monkeypatch.setattr(CountingJob, "draw", overspend)
    with pytest.raises(DiffgenError, match="fit the charge"):
        site.release(specializations=1)
    assert (site.charges(), site.sql("FROM audit.releases")) == (["1"], [])
