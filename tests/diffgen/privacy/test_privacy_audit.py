"""The quick form of benchmarks/privacy_audit.py. Each false alarm has a chance below 2e-8."""

import pytest

from benchmarks.privacy_audit import FAULTS, METHODS, PAIRS, Experiment

pytestmark = pytest.mark.slow

# Fewer runs than this could not show a bound above the claim at all.
RUNS = 200


@pytest.mark.parametrize("pair", PAIRS)
@pytest.mark.parametrize("method", METHODS)
def test_no_method_leaks_more_than_it_claims(method, pair):
    assert not Experiment(method, pair).finds_a_fault(RUNS)


@pytest.mark.parametrize(("fault", "pair"), FAULTS.items())
@pytest.mark.parametrize("method", METHODS)
def test_as_many_runs_catch_each_planted_fault(method, fault, pair):
    assert Experiment(method, pair, fault).finds_a_fault(RUNS)
