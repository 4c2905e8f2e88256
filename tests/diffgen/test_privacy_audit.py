"""The quick form of benchmarks/privacy_audit.py."""

import pytest

from benchmarks.privacy_audit import EPSILON, FAULTS, METHODS, PAIRS, Experiment


@pytest.mark.parametrize("pair", PAIRS)
@pytest.mark.parametrize("method", METHODS)
def test_no_method_leaks_more_than_it_claims(method, pair):
    """Fewer runs than this could not show a bound above the claim at all."""
    assert Experiment(method, pair).lower_bound(200) <= EPSILON


@pytest.mark.parametrize(("fault", "pair"), FAULTS.items())
def test_the_audit_catches_a_broken_method(fault, pair):
    runs = 3000 if fault == "half the noise" else 400
    assert Experiment("paper, max", pair, fault).lower_bound(runs) > EPSILON


def test_the_audit_catches_a_broken_adaptive_method_in_as_few_runs():
    assert Experiment("adaptive", "an outlier", "bounds from the data").lower_bound(200) > EPSILON
