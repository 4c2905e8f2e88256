"""The quick form of benchmarks/privacy_audit. Each false alarm has a chance below 3e-8."""

import math

import numpy as np
import pytest

from benchmarks.privacy_audit import chances
from benchmarks.privacy_audit.__main__ import main
from benchmarks.privacy_audit.discovery import experiment_on
from benchmarks.privacy_audit.experiment import Experiment, bound, flawless, trials
from benchmarks.privacy_audit.subjects import EPSILON, FAMILY, HEAVIEST, NEAR_TIE

# A model sees only noisy counts, so no fit bears on privacy.
pytestmark = pytest.mark.usefixtures("hasty_fits")

# Fewer runs than this could not show a bound above the claim at all.
RUNS = 200
# The default method is slow. With a δ it differs only where there are many tables to count.
TRIALS = [trial for trial in trials() if trial[0] != "adaptive, delta" or trial[1] == NEAR_TIE]


def runs_for(subject, pair):
    """On wide, ordered or related tables, that method takes just enough runs to weigh its noise."""
    fewer = {NEAR_TIE: 24, HEAVIEST: 8, FAMILY: 8}
    return fewer.get(pair, RUNS) if subject.startswith("adaptive") else RUNS


@pytest.mark.parametrize(("subject", "pair"), [t[:2] for t in TRIALS if t[2] == "none"])
@pytest.mark.slow
def test_nothing_leaks_more_than_it_claims(subject, pair):
    assert not experiment_on(subject, pair).finds_a_fault(runs_for(subject, pair))


@pytest.mark.parametrize(("subject", "pair", "fault"), [t for t in TRIALS if t[2] != "none"])
@pytest.mark.slow
def test_as_many_runs_catch_each_planted_fault(subject, pair, fault):
    experiment = experiment_on(subject, pair, fault)
    assert experiment.finds_a_fault(runs_for(subject, pair)), experiment.drawn


@pytest.mark.parametrize(
    "trial",
    [
        ("counts, delta", "a rare class", "a tenth of the noise"),
        ("a choice, delta", NEAR_TIE, "a choice with no noise"),
    ],
)
@pytest.mark.slow
def test_with_a_delta_each_check_catches_a_gross_fault_by_itself(trial):
    experiment = Experiment(*trial)
    assert experiment.lower_bound(RUNS) > EPSILON
    assert experiment.noise_is_wrong()


@pytest.mark.slow
def test_the_few_runs_on_a_whole_tree_catch_noise_that_is_too_narrow():
    trial = "adaptive, related", FAMILY
    assert Experiment(*trial, "half the noise").finds_a_fault(runs_for(*trial))


def test_an_event_no_likelier_than_delta_bounds_nothing():
    seen = [np.zeros((10**6, 1)), np.zeros((10**6, 1))]
    seen[1][:1000] = 1
    assert bound((0, 1, 1, 1), seen, 1e-3) < 0 < EPSILON < bound((0, 1, 1, 1), seen, 0)


@pytest.mark.parametrize("delta", [0, 1e-3])
def test_no_event_that_keeps_the_claim_is_flawless_for_that_long(delta):
    q, odds = np.linspace(0, 1, 100_001), math.exp(EPSILON)
    p = np.minimum(odds * q + delta, 1 - (1 - q - delta) / odds).clip(0, 1)
    likeliest = (p * (1 - q)).max()
    assert likeliest ** flawless(delta) <= 1e-8 < likeliest ** (flawless(delta) - 1)


@pytest.mark.parametrize("scale", [0.3, 1.9, 2, 7])
@pytest.mark.parametrize("other", [False, True])
def test_the_chances_add_up_to_one(scale, other):
    noises = (chances.of_noise(np.array([k]), scale, other) for k in range(-300, 301))
    scores = np.array([3, 0, 3, 1, -4])
    picks = (chances.of_pick(scores, pick, scale, other) for pick in range(len(scores)))
    assert [sum(map(math.exp, logs)) for logs in (noises, picks)] == pytest.approx([1, 1])


def test_chosen_rows_can_be_run_alone(capsys):
    main(["8", "--subject", "a choice", "--fault", "none"])
    assert "| a near tie | none | 0.00 |\n\n" in capsys.readouterr().out
