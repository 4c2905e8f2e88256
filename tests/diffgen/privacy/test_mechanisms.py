"""Noise and selection follow their laws. Each test takes the true scale, and not one 30% off."""

import math
from fractions import Fraction

import numpy as np
import pytest
from scipy import stats

from diffgen.domain.cost import Cost
from diffgen.domain.noise import Noise
from diffgen.errors import DiffgenError
from diffgen.privacy.mechanisms import Meter, coin_flips

FALSE_ALARM = 1e-8


def fits_laplace(noise, scale):
    """The Dvoretzky-Kiefer-Wolfowitz bound, which holds exactly at any sample size."""
    points = np.arange(-60, 61)
    seen = np.searchsorted(np.sort(noise), points, side="right") / len(noise)
    gap = np.abs(seen - stats.dlaplace(1 / scale).cdf(points)).max()
    return gap <= math.sqrt(math.log(2 / FALSE_ALARM) / (2 * len(noise)))


def fits_rate(hits, trials, rate):
    return stats.binomtest(int(hits), trials, rate).pvalue > FALSE_ALARM


@pytest.mark.parametrize(("epsilon", "max_rows", "scale"), [("0.25", 1, 4), ("1", 3, 3)])
def test_laplace_noise(epsilon, max_rows, scale):
    meter = Meter(Cost(Fraction(epsilon)), max_rows)
    noisy, told = meter.count(np.full((200, 200), 7), meter.left, "test")
    assert told.scale == pytest.approx(scale)
    assert fits_laplace(noisy.ravel() - 7, scale)
    assert not fits_laplace(noisy.ravel() - 7, scale * 1.3)
    assert not fits_laplace(noisy.ravel() - 7, scale / 1.3)


@pytest.mark.parametrize("monotonic", [True, False])
@pytest.mark.parametrize("exponential", [True, False])
@pytest.mark.slow
def test_selection(monotonic, exponential):
    trials, scale = 14_000, 6 if monotonic else 12
    picks = Meter(Cost(Fraction(1)), 2).choose(
        [np.array([3 * scale // 2, 0])] * trials,
        Cost(Fraction(1)),
        "test",
        sensitivity=3,
        monotonic=monotonic,
        exponential=exponential,
    )

    def loser_wins(gap):
        return 1 / (1 + math.exp(gap)) if exponential else math.exp(-gap) / 2

    assert fits_rate(sum(picks), trials, loser_wins(1.5))
    assert not fits_rate(sum(picks), trials, loser_wins(1.5 / 1.3))


def test_coin_flips():
    heads = coin_flips(50_000, 0.2).sum()
    assert fits_rate(heads, 50_000, 0.2)
    assert not fits_rate(heads, 50_000, 0.26)


def test_the_meter_is_exact_and_refuses_more():
    meter = Meter(Cost(Fraction(1)))
    for _ in range(10):
        meter.count(np.zeros(1, dtype=int), Cost(Fraction("0.1")), "test")
    assert (meter.left.epsilon, len(meter.steps)) == (0, 10)
    with pytest.raises(DiffgenError, match="meter holds 0"):
        meter.count(np.zeros(1, dtype=int), Cost(Fraction(1, 10**9)), "test")


def test_a_cost_is_never_a_float():
    with pytest.raises(TypeError, match="exact"):
        Cost(Fraction(1)) * 0.5


def test_the_scale_is_never_rounded_down():
    for hundredths in range(1, 101):
        epsilon = Fraction(hundredths, 100)
        _, noise = Meter(Cost(epsilon)).count(np.zeros(1, dtype=int), Cost(epsilon), "test")
        assert 1 / Fraction(noise.scale) <= epsilon


def test_scores_must_be_integers():
    with pytest.raises(DiffgenError, match="integers"):
        Meter(Cost(Fraction(1))).choose(
            [np.zeros(2)], Cost(Fraction(1)), "", sensitivity=1, monotonic=True
        )


@pytest.mark.parametrize("scale", [0.15, 0.25, 0.33, 0.5, 0.7, 1, 1.4, 2, 3.3, 10, 40])
def test_margins_cover_95_percent_exactly_computed(scale):
    reach = int(30 * scale) + 5
    one = stats.dlaplace(1 / scale).pmf(np.arange(-reach, reach + 1))
    assert Noise(scale).sd == pytest.approx(stats.dlaplace(1 / scale).std())
    total = np.ones(1)
    for cells in range(1, 65):
        total = np.convolve(total, one)
        middle, width = len(total) // 2, Noise(scale).margin(cells)
        assert total[middle - width : middle + width + 1].sum() >= 0.95
        if width > 10:
            tighter = int(width / 1.3)
            assert total[middle - tighter : middle + tighter + 1].sum() < 0.95
