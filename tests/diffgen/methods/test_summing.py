"""Sums: their margins, their clips, and the rows that agree with them."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from diffgen import anonymize
from diffgen.domain.clip import Clip
from diffgen.methods.query import Query
from diffgen.methods.releasing import plan_steps
from diffgen.privacy.frame import FrameCounter
from diffgen.privacy.mechanisms import Meter
from diffgen.results import release as release_module
from diffgen.results.totals import choose_reach, total_advice, total_frame
from tests.ruled import spec_of

GROUPS = 3000
WIDE = {"type": "real", "min": -(10**6), "max": 10**6, "decimals": 2, "missing": []}


def asked(frame, columns, by, where=(), **keys):
    spec = spec_of(columns, totals=["x"], **keys)
    meter = Meter(spec.cost, spec.unit.max_rows)
    query = Query.parse(spec.domain, by, where, "x")
    total = query.run(spec.domain, FrameCounter.of(frame, spec.domain), meter)
    assert sum(step.epsilon for step in meter.steps) == spec.epsilon
    return (
        total_frame(spec.domain, total),
        total_advice(spec.domain, [total], query.where),
        meter.steps,
    )


@pytest.mark.parametrize("unit", ["row", {"column": "person", "max_rows": 3}])
def test_margins_cover_95_percent(unit):
    places = np.arange(GROUPS * 100)
    frame = pd.DataFrame({"g": places % GROUPS, "x": 50 + places % 7 * 1.25, "person": places})
    columns = {"x": WIDE | {"min": 10, "max": 90}, "g": {"values": list(range(GROUPS))}}
    found, _, _ = asked(frame, columns, "g", unit=unit, epsilon=12)
    true = frame.groupby("g").x.agg(["sum", "count", "mean"])
    for figure, margin, truth in (
        ("_noisy_sum", "_sum_margin", true["sum"]),
        ("_noisy_count", "_margin", true["count"]),
        ("_mean", "_mean_margin", true["mean"]),
    ):
        errors = (found[figure] - truth).abs()
        chances = [
            stats.binom.cdf((errors <= found[margin] / narrowing).sum(), GROUPS, 0.95)
            for narrowing in (1, 2.1)
        ]
        assert chances[0] > 1e-8 > chances[1], figure


def test_a_wide_bound_is_clipped_and_the_advice_says_so():
    x = np.append(np.random.default_rng(0).uniform(-50, 400, 20_000).round(2), [9e5, np.nan])
    found, advice, steps = asked(pd.DataFrame({"x": x}), {"x": WIDE}, [], epsilon=1)
    low, high = found.loc[0, ["_clip_low", "_clip_high"]]
    assert -(10**6) <= low < 0 < high <= 10**6
    assert steps[-1].sensitivity == pytest.approx(100 * max(high, -low))
    # Past seven margins, Laplace noise has a chance below 10⁻⁹.
    truth = np.nansum(np.clip(x, low, high))
    assert abs(found["_noisy_sum"][0] - truth) < 7 * found["_sum_margin"][0]
    assert high == 10**6 or (f"above {high:.0f}" in advice[0] and "does not cover" in advice[0])


def test_a_filter_on_the_number_narrows_its_clip():
    frame, columns = pd.DataFrame({"x": [-3.0, 5e5]}), {"x": WIDE | {"min": -10}}
    found, advice, _ = asked(frame, columns, [], ["x<0"], epsilon=10**5)
    assert found.loc[0, "_noisy_sum"] == pytest.approx(-3, abs=0.02)
    assert -10 <= found.loc[0, "_clip_low"] < found.loc[0, "_clip_high"] < 0
    assert not any("above" in line for line in advice)


def test_the_spec_may_name_the_clip():
    frame, totals = pd.DataFrame({"x": [-70.0, 3, 900]}), [{"of": "x", "clip": 50}]
    release = anonymize(frame, spec_of({"x": WIDE}, totals=totals, epsilon=10**6))
    figures = release.totals["x",].loc[0, ["_noisy_sum", "_clip_low", "_clip_high"]]
    assert figures.tolist() == pytest.approx([3, -50, 50], abs=0.02)


def test_digits_lost_to_a_vast_bound_are_told():
    frame = pd.DataFrame({"x": np.full(3000, 1.99)})
    for keys, told in (({"max": 10**10}, True), ({"max": 10**8, "decimals": 2}, False)):
        columns = {"x": {"type": "real", "min": 0} | keys}
        spec = spec_of(columns, totals=[{"of": "x", "clip": 2}], epsilon=1000)
        assert any("was cut to" in line for line in anonymize(frame, spec).advice) == told


def test_the_clip_follows_the_counts():
    column = spec_of({"x": WIDE}).columns[0]
    middles = column.scale.middles() / 100
    counts = np.append(np.where((middles > 0) & (middles < 400), 1000.0, 0), 0)
    assert 390_00 <= choose_reach(column, counts, (), spread=1) <= 800_00
    counts[-2] = 50
    assert choose_reach(column, counts, (), spread=1) is None
    assert choose_reach(column, counts, (), spread=1000) <= 800_00


def test_an_amount_fits_64_bits_with_its_rounding():
    clip = Clip.of(-(10**15) - 1, 3)
    assert (clip.sensitivity <= 10**9, clip.low * clip.unit <= -(10**15) - 1) == (True, True)


def weighted(rows=12_000):
    """A survey weight that differs by area, a payment that is mostly zero, and a flag."""
    rng = np.random.default_rng(0)
    area, y = rng.integers(0, 8, rows), rng.choice(["no", "yes"], rows)
    paid = np.where(rng.random(rows) < 0.7, 0, 50 * rng.integers(1, 9, rows) * (1 + area % 2))
    frame = pd.DataFrame({"area": area, "y": y, "weight": 1 + rng.poisson(30 + 20 * area)})
    whole = {"type": "integer", "min": 0, "max": 9999}
    columns = {
        "area": {"values": list(range(8)), "sql_type": "BIGINT"},
        "y": {"values": ["no", "yes"]},
    }
    columns |= {"weight": whole | {"min": 1}, "paid": whole, "flag": whole | {"max": 1}}
    return frame.assign(paid=paid, flag=(rng.random(rows) < area / 9).astype(int)), columns


@pytest.mark.parametrize("chunk", [10**6, 15_000])
def test_rows_agree_with_every_total(monkeypatch, chunk):
    monkeypatch.setattr(release_module, "VALUES_A_CHUNK", chunk)
    frame, columns = weighted()
    totals = [{"of": of, "by": ["area"]} for of in ("weight", "paid", "flag")] + ["paid"]
    release = anonymize(frame, spec_of(columns, totals=totals, epsilon=300))
    rows = release.rows()
    for (of, *by), published in release.totals.items():
        true, ours = (r.groupby(by or (lambda _: 0))[of].sum().to_numpy() for r in (frame, rows))
        assert published["_noisy_sum"].to_numpy() == pytest.approx(true, rel=0.1, abs=2)
        slack = 2 * published["_sum_margin"].iloc[0] + 0.005 * true + 2
        assert (abs(ours - published["_noisy_sum"]) <= slack).all(), of
    assert (rows.paid == 0).mean() == pytest.approx(0.7, abs=0.04)
    assert (rows.paid % 50 == 0).mean() > 0.9


def test_rows_that_know_nothing_of_a_group_are_moved_to_its_total():
    frame, columns = weighted()
    keys = {"method": "paper", "label": "y", "specializations": 0, "epsilon": 1000}
    columns |= {"weight": {"type": "integer", "min": 1, "max": 300}}
    true = frame.groupby("area").weight.sum().to_numpy()
    for totals, agrees in (([{"of": "weight", "by": ["area"]}], True), ([], False)):
        rows = anonymize(frame, spec_of(columns, totals=totals, **keys)).rows()
        assert (
            rows.groupby("area").weight.sum().to_numpy() == pytest.approx(true, rel=0.02)
        ) is agrees


@pytest.mark.parametrize("keys", [{}, {"delta": "1e-6"}, {"method": "paper", "label": "y"}])
def test_sums_are_pure_and_spend_as_planned(keys):
    frame, columns = weighted(2000)
    spec = spec_of(columns, totals=["paid", {"of": "weight", "by": ["y"]}], epsilon=50, **keys)
    steps = anonymize(frame, spec).steps
    assert sum(step.epsilon for step in steps) == 50
    spent = {
        step.purpose: step.epsilon for step in steps if "sum of" in step.purpose and not step.rho
    }
    assert sum(spent.values()) == 50 * Fraction(3, 10)
    assert spent.items() <= {s.purpose: s.cost.epsilon for s in plan_steps(spec, 2000)}.items()
