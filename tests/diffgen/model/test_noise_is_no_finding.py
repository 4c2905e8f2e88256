"""What noise alone explains stays out of the rows, and what stands clear of it stays in.

The noisy tables are made here with seeded noise, so each test gives the same result every time.
"""

import numpy as np
import pandas as pd
import pytest

from diffgen.measurements.noise import Noise
from diffgen.measurements.records import Measurement, Measurements
from diffgen.model.config import DEFAULT_MODEL
from diffgen.model.loglinear import estimator
from diffgen.model.loglinear.strengths import LinkStrengths
from diffgen.privacy.frame import FrameCounter
from diffgen.schema.axes import Axis, count_codes
from diffgen.schema.binning import blind_axis
from tests.support import make_spec


def models(frame, columns, marginals, scale, runs, label=None):
    """Fits to fresh noise on the `marginals`, each a tuple of columns in up to 16 bins."""
    spec, rng = make_spec(columns=columns, label=label), np.random.default_rng(0)
    codes = FrameCounter.of(frame, spec.schema).codes
    axes = {c.name: blind_axis(i, c, 16) for i, c in enumerate(spec.columns)}

    def noisy(own, scale):
        true = count_codes(codes, own)
        counts = true + np.rint(rng.laplace(0, scale, true.shape)).astype(int)
        return Measurement("detail", spec.table.marginal(own), counts, Noise(scale))

    for _ in range(runs):
        found = [noisy(tuple(axes[name] for name in names), scale) for names in marginals]
        found.append(noisy((Axis.whole(0, spec.columns[0]),), 1))
        yield spec, estimator.LogLinearEstimator().fit(spec.table, Measurements(found))


def gaps_in_the_outcome():
    """For each column, the mean gap between its groups' rates. Only the first has a real one."""
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(rng.choice(3, (40_000, 8), p=[0.75, 0.2, 0.05])).add_prefix("c")
    columns = {name: {"values": [0, 1, 2]} for name in frame}
    marginals = [(name, "y") for name in frame]
    frame["y"] = (rng.random(len(frame)) < np.where(frame["c0"] == 1, 0.3, 0.1)).astype(int)
    gaps = []
    for _, model in models(frame, columns | {"y": {"values": [0, 1]}}, marginals, 100, 8, "y"):
        rows = pd.DataFrame(model.sample(len(frame), rng).codes)
        gaps.append([np.ptp(rows[8].groupby(rows[i]).mean()) for i in range(8)])
    return np.mean(gaps, axis=0)


def test_a_difference_within_its_noise_is_shrunk_and_a_real_one_stands(monkeypatch):
    real, *made_up = gaps_in_the_outcome()
    monkeypatch.setattr(LinkStrengths, "spread", lambda *_: 0.5)
    _, *with_a_fixed_prior = gaps_in_the_outcome()
    assert real == pytest.approx(0.2, abs=0.04)
    assert np.mean(made_up) < 0.02 < 0.03 < np.mean(with_a_fixed_prior)


def test_a_weak_link_in_a_huge_table_is_not_shrunk():
    spec = make_spec(columns={name: {"values": [*range(10)]} for name in "ab"}, label=None)
    counts = np.full((10, 10), 100_000) + 5_000 * np.eye(10, dtype=int)
    table = Measurement(
        "detail", spec.table.marginal(spec.domain.counting_axes("ab")), counts, Noise(10)
    )
    model = estimator.LogLinearEstimator().fit(spec.table, Measurements([table]))
    drawn = count_codes(model.sample(400_000, np.random.default_rng(0)).codes, table.axes)
    assert np.diag(drawn).mean() / drawn.mean() == pytest.approx(1.045, abs=0.008)


def missing_rows():
    """By run and column. Only the first column has any, 3,000 of them."""
    frame = pd.DataFrame({f"c{i}": ["no"] * 50_000 for i in range(12)})
    frame.loc[:2999, "c0"] = None
    columns = {name: {"values": ["no"], "missing": []} for name in frame}
    fits = models(frame, columns, [(name,) for name in frame], 300, 10)
    return np.array([[model.leaf_counts[i][-1] for i in range(12)] for _, model in fits])


def test_a_leaf_that_noise_alone_would_explain_gets_next_to_no_rows(monkeypatch):
    found = missing_rows()
    monkeypatch.setattr(estimator, "without_phantoms", lambda _, counts, *__: counts)
    assert np.median(found[:, 0]) == pytest.approx(3000, rel=0.15)
    assert found[:, 1:].mean() < 40 < 200 < missing_rows()[:, 1:].mean()


def fitted_numbers(values, keys, scale):
    """For each run, the middle of each leaf that has a value, and the rows in it."""
    frame, columns = pd.DataFrame({"x": values}), {"x": keys}
    for spec, model in models(frame, columns, [("x",)], scale, 30):
        middles = spec.columns[0].scale.middles()
        yield middles, model.leaf_counts[0][: len(middles)]


def test_the_mean_of_a_number_that_few_rows_have_is_as_often_high_as_low():
    hours = np.random.default_rng(1).normal(40, 8, 8000).round().clip(0, 100)
    hours[160:] = np.nan
    keys = {"type": "integer", "min": 0, "max": 100, "missing": []}
    fits = fitted_numbers(hours, keys, 10)
    ratios = np.array([np.average(middles, weights=rows) / 40 for middles, rows in fits])
    assert 6 <= (ratios > 1).sum() <= 24
    assert (abs(ratios - 1) < 0.2).sum() >= 25


def test_a_few_negative_amounts_survive(monkeypatch):
    amounts = np.random.default_rng(1).lognormal(4, 0.6, 8000).round(2)
    amounts[:160] *= -1
    keys = {"type": "real", "min": -500, "max": 1000, "decimals": 2}

    def refunds():
        return [rows[middles < 0].sum() for middles, rows in fitted_numbers(amounts, keys, 10)]

    found = refunds()
    monkeypatch.setitem(vars(DEFAULT_MODEL.curve), "mirror_share", 1e-9)
    assert min(refunds()) < 60 < min(found) < max(found) < 240


def test_a_number_ends_about_where_its_rows_do(monkeypatch):
    days = np.random.default_rng(1).integers(1, 10, 50_000)

    def past_the_end():
        fits = fitted_numbers(days, {"type": "integer", "min": 1, "max": 16}, 300)
        return np.median([rows[middles > 9.5].sum() for middles, rows in fits])

    found = past_the_end()
    monkeypatch.setattr(estimator, "without_phantoms", lambda _, counts, *__: counts)
    assert found < 100 < 300 < past_the_end()
