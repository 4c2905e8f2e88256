"""Noise and selection follow their laws. Each test takes the true scale, and not one 30% off."""

import math
from fractions import Fraction

import numpy as np
import pytest
from opendp.combinators import make_zCDP_to_approxDP
from scipy import signal, special, stats

from diffgen.errors import DiffgenError
from diffgen.measurements.noise import Noise
from diffgen.privacy.budget import Cost, fit_charge
from diffgen.privacy.mechanisms import coin_flips, integer_gaussian
from diffgen.privacy.meter import Meter

FALSE_ALARM = 1e-8
DELTA = Fraction("1e-9")
ONE_CELL = np.zeros(1, dtype=int)


def chances(noise, reach):
    """Of each whole number from -reach to reach."""
    points = np.arange(-reach, reach + 1)
    if not noise.gaussian:
        return stats.dlaplace(1 / noise.scale).pmf(points)
    weights = np.exp(-((points / noise.scale) ** 2) / 2)
    return weights / weights.sum()


def concentrated(epsilon=1, max_rows=1):
    meter = Meter(Cost(Fraction(epsilon)), delta=DELTA).with_bound(max_rows)
    meter.concentrate()
    return meter


def fits(noise, law):
    """The Dvoretzky-Kiefer-Wolfowitz bound, which holds exactly at any sample size."""
    reach = int(40 * law.scale) + 5
    seen = np.searchsorted(np.sort(noise), np.arange(-reach, reach + 1), side="right") / len(noise)
    gap = np.abs(seen - chances(law, reach).cumsum()).max()
    return gap <= math.sqrt(math.log(2 / FALSE_ALARM) / (2 * len(noise)))


def fits_rate(hits, trials, rate):
    return stats.binomtest(int(hits), trials, rate).pvalue > FALSE_ALARM


@pytest.mark.parametrize(("epsilon", "max_rows", "scale"), [("0.25", 1, 4), ("1", 3, 3)])
def test_laplace_noise(epsilon, max_rows, scale):
    meter = Meter(Cost(Fraction(epsilon))).with_bound(max_rows)
    noisy, told = meter.count(np.full((200, 200), 7), meter.left, "test")
    assert told.scale == pytest.approx(scale)
    assert fits(noisy.ravel() - 7, Noise(scale))
    assert not fits(noisy.ravel() - 7, Noise(scale * 1.3))
    assert not fits(noisy.ravel() - 7, Noise(scale / 1.3))


@pytest.mark.parametrize(("rho", "max_rows", "scale"), [("1/32", 1, 4), ("1/2", 3, 3), (2, 1, 0.5)])
def test_gaussian_noise(rho, max_rows, scale):
    """For a person, ρ buys what ρ / max_rows² does for a row."""
    meter = Meter(Cost(Fraction(1), Fraction(rho))).with_bound(max_rows)
    noisy, told = meter.count(np.full((200, 200), 7), meter.left, "test")
    assert (told.scale, told.gaussian) == (pytest.approx(scale), True)
    assert (meter.steps[0].mechanism, meter.steps[0].rho) == ("discrete Gaussian", Fraction(rho))
    assert fits(noisy.ravel() - 7, Noise(scale, gaussian=True))
    assert not fits(noisy.ravel() - 7, Noise(scale * 1.3, gaussian=True))
    assert not fits(noisy.ravel() - 7, Noise(scale / 1.3, gaussian=True))
    assert not fits(noisy.ravel() - 7, Noise(scale))


@pytest.mark.parametrize("monotonic", [True, False])
@pytest.mark.parametrize("exponential", [True, False])
@pytest.mark.slow
def test_selection(monotonic, exponential):
    trials, scale = 14_000, 6 if monotonic else 12
    picks = (
        Meter(Cost(Fraction(1)))
        .with_bound(2)
        .choose(
            [np.array([3 * scale // 2, 0])] * trials,
            Cost(Fraction(1)),
            "test",
            sensitivity=3,
            monotonic=monotonic,
            exponential=exponential,
        )
    )

    def loser_wins(gap):
        return 1 / (1 + math.exp(gap)) if exponential else math.exp(-gap) / 2

    assert fits_rate(sum(picks), trials, loser_wins(1.5))
    assert not fits_rate(sum(picks), trials, loser_wins(1.5 / 1.3))


@pytest.mark.parametrize("monotonic", [True, False])
@pytest.mark.slow
def test_selection_under_zcdp(monotonic):
    """ρ = 1/8 buys the exponential mechanism at a pure cost of 1."""
    trials, scale = 14_000, 6 if monotonic else 12
    meter, scores = (
        Meter(Cost(Fraction(5), Fraction(1, 8))).with_bound(2),
        np.array([3, 0, 1]) * scale // 2,
    )
    picks = meter.choose([scores] * trials, meter.left, "test", sensitivity=3, monotonic=monotonic)
    assert (meter.steps[0].mechanism, meter.steps[0].scale) == ("exponential", pytest.approx(scale))

    def fits_scale(scale):
        rates, hits = special.softmax(scores / scale), np.bincount(picks)
        return all(fits_rate(hit, trials, rate) for hit, rate in zip(hits, rates, strict=True))

    assert fits_scale(scale)
    assert not fits_scale(scale * 1.3)
    assert not fits_scale(scale / 1.3)


def test_coin_flips():
    heads = coin_flips(50_000, 0.2).sum()
    assert fits_rate(heads, 50_000, 0.2)
    assert not fits_rate(heads, 50_000, 0.26)


def test_the_meter_is_exact_and_refuses_more():
    meter = Meter(Cost(Fraction(1))).with_bound(1)
    for _ in range(10):
        meter.count(ONE_CELL, Cost(Fraction("0.1")), "test")
    assert (meter.left.epsilon, len(meter.steps)) == (0, 10)
    with pytest.raises(DiffgenError, match="meter holds 0"):
        meter.count(ONE_CELL, Cost(Fraction(1, 10**9)), "test")


def test_a_concentrated_meter_is_exact_and_takes_only_shares_of_what_it_holds():
    meter = Meter(Cost(Fraction(1)), delta=DELTA).with_bound(1)
    with pytest.raises(DiffgenError, match="no share"):
        meter.count(ONE_CELL, meter.left.concentrated(DELTA), "before it concentrates")
    assert not meter.count(ONE_CELL, Cost(Fraction("0.1")), "pure")[1].gaussian
    meter.concentrate()
    tenth = meter.left / 10
    assert meter.left == Cost(Fraction("0.9")).concentrated(DELTA)
    for cost in (Cost(tenth.epsilon), Cost(tenth.epsilon, tenth.rho * 2), Cost(-tenth.epsilon)):
        with pytest.raises(DiffgenError, match="A step asked for"):
            meter.count(ONE_CELL, cost, "refused")
    for _ in range(10):
        meter.concentrate()
        meter.count(ONE_CELL, tenth, "test")
    meter.concentrate()
    assert (meter.left, len(meter.steps)) == (Cost(Fraction(0)), 11)
    assert fit_charge([Cost(s.epsilon, s.rho) for s in meter.steps], Fraction(1), DELTA)
    with pytest.raises(DiffgenError, match="meter holds 0"):
        meter.count(ONE_CELL, tenth, "test")


@pytest.mark.parametrize(("epsilon", "delta"), [("1", "0"), ("1e-12", "1e-30")])
def test_a_meter_stays_pure_where_there_is_no_rho_to_be_had(epsilon, delta):
    meter = Meter(Cost(Fraction(epsilon)), delta=Fraction(delta)).with_bound(1)
    meter.concentrate()
    assert meter.left == Cost(Fraction(epsilon))


@pytest.mark.parametrize("delta", ["1e-30", "1e-9", "1e-6", "1e-3"])
@pytest.mark.parametrize("epsilon", ["0.000001", "0.01", "1", "10", "1000"])
def test_the_conversion_agrees_with_opendps(epsilon, delta):
    rho = Cost(Fraction(epsilon)).concentrated(Fraction(delta)).rho

    def theirs(rho):
        gaussian = make_zCDP_to_approxDP(integer_gaussian(1 / math.sqrt(2 * rho)))
        return gaussian.map(1).delta(float(epsilon))

    assert theirs(rho) <= float(delta) < theirs(rho * 1.001)


@pytest.mark.parametrize("max_rows", [1, 3])
@pytest.mark.parametrize("epsilon", [0.1, 1, 10])
def test_gaussian_counts_keep_their_delta_exactly_computed(epsilon, max_rows):
    meter = concentrated(str(epsilon), max_rows)
    _, noise = meter.count(ONE_CELL, meter.left, "test")

    def delta_at(scale):
        without = chances(Noise(scale, gaussian=True), int(40 * scale) + 20)
        return np.maximum(np.roll(without, max_rows) - math.exp(epsilon) * without, 0).sum()

    assert delta_at(noise.scale) <= DELTA < delta_at(noise.scale / 1.3)


def test_steps_fit_a_charge_only_with_its_delta_and_what_the_pure_ones_leave():
    one, half = Fraction(1), Cost(Fraction(1, 2))
    rest = half.concentrated(DELTA)
    assert fit_charge([half, half], one, Fraction(0))
    assert fit_charge([half, rest / 3, rest / 3, rest / 3], one, DELTA)
    assert not fit_charge([half, rest], one, Fraction(0))
    assert not fit_charge([half, rest], one, DELTA / 2)
    assert not fit_charge([half, Cost(rest.epsilon, rest.rho * Fraction("1.0001"))], one, DELTA)
    assert not fit_charge([half, Cost(one).concentrated(DELTA) / 2], one, DELTA)
    assert not fit_charge([half, half, half, half * -1], one, DELTA)


def test_a_cost_is_never_a_float():
    with pytest.raises(TypeError, match="exact"):
        Cost(Fraction(1)) * 0.5


def test_the_scale_is_never_rounded_down():
    for hundredths in range(1, 101):
        epsilon = Fraction(hundredths, 100)
        _, noise = Meter(Cost(epsilon)).with_bound(1).count(ONE_CELL, Cost(epsilon), "test")
        assert 1 / Fraction(noise.scale) <= epsilon
        meter = concentrated(epsilon, max_rows=3)
        cost = meter.left / 2
        _, noise = meter.count(ONE_CELL, cost, "test")
        meter.choose([ONE_CELL], cost, "test", sensitivity=1, monotonic=False)
        assert (3 / Fraction(noise.scale)) ** 2 / 2 <= cost.rho
        assert (2 * 3 / Fraction(meter.steps[1].scale)) ** 2 / 8 <= cost.rho


def test_scores_must_be_integers():
    with pytest.raises(DiffgenError, match="integers"):
        Meter(Cost(Fraction(1))).with_bound(1).choose(
            [np.zeros(2)], Cost(Fraction(1)), "", sensitivity=1, monotonic=True
        )


@pytest.mark.parametrize("gaussian", [False, True])
@pytest.mark.parametrize(
    "scale", [0.005, 0.15, 0.2, 0.25, 0.3, 0.33, 0.4, 0.5, 0.7, 1, 1.4, 1.99, 2, 3.3, 10, 40]
)
def test_margins_cover_95_percent_exactly_computed(scale, gaussian):
    noise, reach = Noise(scale, gaussian), int(30 * scale) + 5
    one = chances(noise, reach)
    assert noise.sd == pytest.approx(math.sqrt(one @ np.arange(-reach, reach + 1) ** 2))

    def check(total, cells):
        middle, width = len(total) // 2, noise.margin(cells)
        assert total[middle - width : middle + width + 1].sum() >= 0.95
        if width > 10:
            tighter = int(width / 1.3)
            assert total[middle - tighter : middle + tighter + 1].sum() < 0.95

    total = np.ones(1)
    for cells in range(1, 65):
        total = signal.fftconvolve(total, one)
        check(total, cells)
    for doubling in range(1, 9 if scale < 1 else 3):
        total = signal.fftconvolve(total, total)
        check(total, 64 * 2**doubling)


def with_thresholds(epsilon, delta, max_rows=1):
    meter = Meter(Cost(Fraction(epsilon)), delta=2 * delta).with_bound(max_rows)
    meter.concentrate(keeping=delta)
    return meter


@pytest.mark.parametrize("epsilon", ["0.01", 1, 30, 1000])
@pytest.mark.parametrize("delta", ["1e-30", "1e-7", "0.0005"])
@pytest.mark.parametrize("max_rows", [1, 3])
def test_a_units_own_values_pass_with_less_than_delta(epsilon, delta, max_rows):
    meter = with_thresholds(epsilon, Fraction(delta), max_rows)
    least = meter.threshold(meter.left, Fraction(delta))
    meter.select_keys({}, meter.left, Fraction(delta), "values")
    reach = int(40 * meter.steps[0].scale) + 5
    tail = chances(Noise(meter.steps[0].scale, True), reach)[reach + least - max_rows :]
    assert max_rows * tail.sum() <= float(delta)


@pytest.mark.slow
def test_values_pass_the_threshold_as_often_as_their_noise_says():
    meter, delta, trials = with_thresholds(1, DELTA), DELTA, 5000
    least = meter.threshold(meter.left, delta)
    passed = meter.select_keys(
        {f"{-n}": least - 6 for n in range(trials)}, meter.left, delta, "values"
    )
    assert list(passed) == sorted(passed)
    rates = [chances(Noise(meter.steps[0].scale * w, True), 999)[999 + 6 :].sum() for w in (1, 0.7)]
    assert [fits_rate(len(passed), trials, rate) for rate in rates] == [True, False]


def test_thresholds_cannot_overspend_their_delta():
    meter = with_thresholds(1, DELTA)
    meter.select_keys({"a": 1}, meter.left / 2, DELTA, "values")
    for spent in (meter, concentrated(), Meter(Cost(Fraction(1)), delta=DELTA).with_bound(1)):
        with pytest.raises(DiffgenError, match="A threshold asked"):
            spent.select_keys({"a": 1}, spent.left, DELTA / 10, "values")
