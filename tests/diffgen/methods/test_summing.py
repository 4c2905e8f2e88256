"""Sums: their margins, their clips, and the rows that agree with them."""

from fractions import Fraction
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from diffgen import anonymize
from diffgen.errors import SpecError
from diffgen.methods.query import Query
from diffgen.methods.release_steps import plan_steps
from diffgen.methods.sums.clips import choose_reaches
from diffgen.privacy.budget import Cost
from diffgen.privacy.frame import FrameCounter
from diffgen.privacy.knot_weights import knot_weights
from diffgen.privacy.meter import Meter
from diffgen.schema.knots import ROW_WEIGHT, Knots
from diffgen.spec.names import SUM_COLUMNS
from diffgen.synthesis import chunking
from diffgen.synthesis.totals import total_advice, total_frame
from tests.ruled import spec_of

# Enough for the controls to fail surely. A count's margin is a whole number, so it covers more.
GROUPS = 10_000
WIDE = {"type": "real", "min": -(10**6), "max": 10**6, "decimals": 2, "missing": []}


def asked(frame, columns, by, where=(), **keys):
    spec = spec_of(columns, totals=["x"], **keys)
    meter = Meter(Cost(spec.epsilon))
    query = Query.parse(spec.domain, by, where, "x")
    total = query.run(spec.table, FrameCounter.of(frame, spec.schema), meter)
    assert sum(step.epsilon for step in meter.steps) == spec.epsilon
    return (
        total_frame(spec.domain, total),
        total_advice(spec.domain, [total]),
        meter.steps,
    )


@pytest.mark.parametrize("unit", ["row", {"column": "person", "max_rows": 3}])
def test_margins_cover_95_percent(unit):
    places = np.arange(GROUPS * 100)
    frame = pd.DataFrame({"g": places % GROUPS, "x": 50 + places % 7 * 1.25, "person": places})
    columns = {"x": WIDE | {"min": 10, "max": 90}, "g": {"values": list(range(GROUPS))}}
    found, _, _ = asked(frame, columns, "g", unit=unit, epsilon=1)
    true = frame.groupby("g").x.agg(["sum", "count", "mean"])
    # A margin of people's totals also allows for a tail that noise hides.
    allowance = 1 if unit == "row" else 2
    # A mean's margin takes the noise of its sum and count as unrelated, though they partly cancel.
    for figure, margin, truth, too_narrow in (
        ("_noisy_sum", "_sum_margin", true["sum"], 1.4 * allowance),
        ("_noisy_count", "_margin", true["count"], 1.4),
        ("_mean", "_mean_margin", true["mean"], 3 * allowance),
    ):
        errors = (found[figure] - truth).abs()
        chances = [
            stats.binom.cdf((errors <= found[margin] / narrowing).sum(), GROUPS, 0.95)
            for narrowing in (1, too_narrow)
        ]
        assert chances[0] > 1e-8 > chances[1], figure


def test_a_wide_bound_is_clipped_and_the_advice_says_where_extreme_values_begin():
    x = np.append(np.random.default_rng(0).uniform(-50, 400, 20_000).round(2), [9e5, np.nan])
    # A run is clipped at least 4 times in 5.
    runs = (asked(pd.DataFrame({"x": x}), {"x": WIDE}, [], epsilon=1) for _ in range(20))
    found, advice, _ = next(run for run in runs if run[0]["_sum_margin"][0] < 10**5)
    low, high = found.loc[0, ["_clip_low", "_clip_high"]]
    assert -(10**5) < low < 0 < high < 10**5
    assert f"extreme values begin above {high:,g} or below {low:,g}." in advice[0]
    assert "fewer than about 6 such" in advice[0]


def test_a_filter_on_the_number_narrows_its_clip():
    frame, columns = pd.DataFrame({"x": [-3.0, 5e5]}), {"x": WIDE | {"min": -10}}
    found, advice, _ = asked(frame, columns, [], ["x<0"], epsilon=10**5)
    assert found.loc[0, "_noisy_sum"] == pytest.approx(-3, abs=0.02)
    assert -10 <= found.loc[0, "_clip_low"] < found.loc[0, "_clip_high"] < 0
    assert not any("above" in line for line in advice)


def test_values_past_the_clip_of_the_spec_still_count():
    frame, totals = pd.DataFrame({"x": [-170.0, 3, 900]}), [{"of": "x", "clip": 50}]
    spec = spec_of({"x": WIDE | {"min": -1000, "max": 1000}}, totals=totals, epsilon=10**6)
    figures = anonymize(frame, spec).totals["x",].loc[0, ["_noisy_sum", "_clip_low", "_clip_high"]]
    assert figures.tolist() == pytest.approx([733, -1000, 1000], abs=0.2)


def test_the_margin_covers_digits_lost_to_a_vast_bound():
    frame, columns = pd.DataFrame({"x": np.full(3000, 1.99)}), {"type": "real", "min": 0}
    spec = spec_of({"x": columns | {"max": 10**10}}, totals=[{"of": "x", "clip": 2}], epsilon=1000)
    found, margin = anonymize(frame, spec).totals["x",].loc[0, ["_noisy_sum", "_sum_margin"]]
    assert 2900 < frame.x.sum() - found < margin


def test_the_clip_follows_the_counts():
    column = spec_of({"x": WIDE}).columns[0]
    middles = column.scale.middles() / 100
    counts = np.append(np.where((middles > 0) & (middles < 400), 1000.0, 0), 0)
    choose = partial(choose_reaches, column, counts, -(10**8), 10**8, 1)
    below, above = choose(noise=1)
    assert (390_00 <= above <= 500_00, below) == (True, round(above / 4))
    counts[-2] = 50
    assert choose(noise=1)[1] == 10**8
    assert choose(noise=1000)[1] <= 800_00


def test_a_heavy_tail_is_followed_past_the_end_of_the_counts():
    """Of 8,000 rows, 8,000 (100 / x)² lie beyond x, so one lies beyond 8,944."""
    column = spec_of({"x": WIDE}).columns[0]
    edges = np.clip(column.scale.edges, 100_00, 3000_00)
    counts = np.append(-np.diff(8000 * (100_00 / edges) ** 2 * (edges < 3000_00)), 0)
    _, above = choose_reaches(column, counts, -(10**8), 10**8, 1, noise=3)
    assert above == pytest.approx(8944_00, rel=0.1)


@pytest.mark.parametrize("ticks", [(0, 1), (-7, -1, 0, 1, 3, 10), (-(10**15), 1, 10**15 - 3)])
def test_any_row_moves_any_weights_by_one_row(ticks):
    def weights(values):
        own, codes = np.array(values), np.zeros((len(values), 1), dtype=np.int16)
        counter = FrameCounter(codes, np.arange(len(own)), {0: own}, {0: missing})
        return knot_weights(counter, (), 0, Knots(ticks))

    missing = ticks[-1] + 2
    values = {missing, ticks[-1] // 3, *(tick + step for tick in ticks for step in (-1, 0, 1))}
    for *others, added in product(values, repeat=3):
        moved = weights([*others, added]) - weights(others)
        assert (moved.min() >= 0, moved.sum()) == (True, ROW_WEIGHT)


@pytest.mark.parametrize("name", SUM_COLUMNS)
def test_a_column_named_like_one_of_the_sums_is_refused(name):
    def columns(other):
        return {"x": WIDE, other: {"values": ["a", "b"]}}

    for other, by in ((name, []), (name, [name]), (name.upper(), [name.upper()])):
        with pytest.raises(SpecError, match="would collide"):
            spec_of(columns(other), totals=[{"of": "x", "by": by}])
        with pytest.raises(SpecError, match="would collide"):
            Query.parse(spec_of(columns(other)).domain, by, [], "x")
    assert spec_of(columns(name.upper()), totals=["x"]).totals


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
    monkeypatch.setattr(chunking, "VALUES_A_CHUNK", chunk)
    frame, columns = weighted()
    totals = [{"of": of, "by": ["area"]} for of in ("weight", "paid", "flag")] + ["paid"]
    release = anonymize(frame, spec_of(columns, totals=totals, epsilon=300))
    rows = release.rows()
    for (of, *by), published in release.totals.items():
        true, ours = (r.groupby(by or (lambda _: 0))[of].sum().to_numpy() for r in (frame, rows))
        assert published["_noisy_sum"].to_numpy() == pytest.approx(true, rel=0.1, abs=2)
        slack = 2 * published["_sum_margin"] + 0.005 * true + 2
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
@pytest.mark.usefixtures("hasty_fits")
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
