"""The model alone, on noisy tables that are made here with seeded noise."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from diffgen.measurements.noise import Noise
from diffgen.measurements.records import Measurement, Measurements
from diffgen.model.config import DEFAULT_MODEL
from diffgen.model.evidence import evidence_of
from diffgen.model.loglinear.dependencies import through_dependencies
from diffgen.model.loglinear.estimator import LogLinearEstimator
from diffgen.model.loglinear.one_way import fit_one_way
from diffgen.privacy.frame import FrameCounter
from diffgen.schema.axes import Axis, count_codes
from diffgen.schema.binning import blind_axis
from diffgen.schema.marginal import Marginal, RowWeights
from diffgen.schema.tables import Table
from tests.support import make_spec, people

AMOUNTS = make_spec(columns={"amount": {"type": "real", "min": 0, "max": 1e6}}, label=None)
AMOUNT = AMOUNTS.domain


def fit(domain, tables, first, warm_start=None):
    table = Table("people", domain, RowWeights(), None if first is None else domain.names[first])
    return LogLinearEstimator().fit(table, Measurements(tables), warm_start)


def fit_counts(domain, tables):
    found = fit(domain, tables, None).leaf_counts
    return [found[i] for i in range(len(found))]


def handed_over(tables, counts, first):
    return through_dependencies(tables, counts, [first], DEFAULT_MODEL.dependencies)


def noisy(codes, table, scale, rng):
    true = count_codes(codes, table)
    counts = true + np.rint(rng.laplace(0, scale, true.shape)).astype(int)
    return Measurement("detail", Marginal("people", table, RowWeights()), counts, Noise(scale))


def mean_ratios(amounts, scale):
    """Fitted over true means, and the same where negative counts are merely zeroed."""
    codes, column = (
        FrameCounter.of(pd.DataFrame({"amount": amounts}), AMOUNTS.schema).codes,
        AMOUNT.columns[0],
    )
    axis, middles = blind_axis(0, column, 60), column.scale.middles()
    by_group = np.bincount(axis.lookup, middles) / np.bincount(axis.lookup)
    true, rng = middles[codes[:, 0]].mean(), np.random.default_rng(0)
    for _ in range(20):
        table = noisy(codes, (axis,), scale, rng)
        (counts,) = fit_counts(AMOUNT, [table])
        zeroed = np.average(by_group, weights=np.maximum(table.counts, 0))
        yield np.average(middles, weights=counts) / true, zeroed / true


def test_noise_in_an_empty_tail_does_not_raise_the_mean():
    rng = np.random.default_rng(1)
    fitted, zeroed = np.array(
        [*mean_ratios((rng.random(20_000) > 0.88) * rng.lognormal(6.7, 1, 20_000), 10)]
    ).T
    assert np.median(abs(fitted - 1)) < 0.15
    assert fitted.max() < 2
    assert 4 <= (fitted < 1).sum() <= 16
    assert zeroed.min() > 2


def fitted_tails(spike, tables, fits):
    """The rows fitted far past all amounts but a `spike` at the bound, from so many tables."""
    keys = {"type": "real", "min": 0, "max": 1e6, "decimals": 1}
    spec, rng = make_spec(columns={"amount": keys}, label=None), np.random.default_rng(0)
    amounts, column = np.append(rng.gamma(6, 2, 20_000), [1e6] * spike), spec.domain.columns[0]
    codes = FrameCounter.of(pd.DataFrame({"amount": amounts.round(1)}), spec.schema).codes
    is_far = column.scale.middles() > column.scale.middles()[-1] / 1000
    for _ in range(fits):
        measured = [noisy(codes, (Axis.leaves(0, column),), 40, rng) for _ in range(tables)]
        evidence, live = evidence_of(measured, 0), np.ones(column.size, dtype=bool)
        yield fit_one_way(column, evidence, len(codes), live, DEFAULT_MODEL)[is_far].sum()


@pytest.mark.parametrize(("restarts", "found"), [(DEFAULT_MODEL.one_way.most_spikes, 350), (0, 0)])
def test_a_spike_in_an_empty_tail_is_found_by_starting_from_it(restarts, found, monkeypatch):
    """No one table has it clear of the noise, so a search from the smooth curve misses it."""
    monkeypatch.setitem(vars(DEFAULT_MODEL.one_way), "most_spikes", restarts)
    assert np.median([*fitted_tails(350, tables=3, fits=5)]) == pytest.approx(found, abs=100)


@pytest.mark.parametrize(("nats", "is_fooled"), [(DEFAULT_MODEL.one_way.spike_nats, 0), (-9, 1)])
def test_the_luckiest_noise_in_that_tail_is_no_spike(nats, is_fooled, monkeypatch):
    monkeypatch.setitem(vars(DEFAULT_MODEL.one_way), "spike_nats", nats)
    assert (max(fitted_tails(0, tables=1, fits=20)) > 100) == is_fooled


def test_a_real_spike_at_the_cap_stands():
    amounts = np.random.default_rng(1).lognormal(6.7, 1, 20_000)
    amounts[:300] = 1e6
    fitted, _ = np.array([*mean_ratios(amounts, 10)]).T
    assert abs(fitted - 1).max() < 0.2


@pytest.fixture(scope="module")
def linked():
    domain, rng = make_spec().domain, np.random.default_rng(0)
    codes = FrameCounter.of(people(6000), make_spec().schema).codes
    age, job, gain, rich = (blind_axis(i, c, 8) for i, c in enumerate(domain.columns))
    tables = [(age, job, rich), (age, rich), (gain,)]
    return domain, codes, [noisy(codes, table, 3, rng) for table in tables]


def test_rows_agree_with_the_tables_more_closely_than_a_sample_would(linked):
    domain, codes, tables = linked
    rng = np.random.default_rng(0)
    rows = fit(domain, tables, None).sample(len(codes), rng).codes
    sample = codes[rng.integers(len(codes), size=len(codes))]
    ours, chance = (
        abs(count_codes(drawn, tables[0].axes) - count_codes(codes, tables[0].axes)).sum()
        for drawn in (rows, sample)
    )
    assert ours < 0.75 * chance


def test_columns_that_no_table_joins_come_out_unrelated(linked):
    domain, _, tables = linked
    rows = fit(domain, tables, None).sample(20_000, np.random.default_rng(0)).codes
    assert abs(np.corrcoef(rows[:, 0], rows[:, 2])[0, 1]) < 0.02
    assert np.corrcoef(rows[:, 0], rows[:, 3])[0, 1] > 0.5


def test_a_warm_start_refits_what_a_new_measurement_splits_and_keeps_the_rest(linked):
    domain, codes, tables = linked
    (age, _, rich), (gain,) = tables[0].axes, tables[2].axes
    earlier, rng = fit(domain, tables, rich.column), np.random.default_rng(1)
    tables = [*tables, noisy(codes, (gain, rich), 3, rng)]
    warm, cold = (fit(domain, tables, rich.column, start) for start in (earlier, None))
    before = {own.blocks.column: own.effects for own in earlier.conditionals}

    def kept(model):
        found = (own for own in model.conditionals if own.effects is before[own.blocks.column])
        return {domain.names[own.blocks.column] for own in found}

    def error(model, axes):
        rows = model.sample(len(codes), np.random.default_rng(0)).codes
        return abs(count_codes(rows, axes) - count_codes(codes, axes)).sum() / len(codes)

    assert (kept(warm), kept(cold)) == ({"age", "job"}, set())
    for axes in ((gain, rich), (age, rich)):
        assert error(warm, axes) < error(cold, axes) + 0.01 < 0.04


def test_an_estimator_reads_only_the_measurements_of_its_own_table(linked):
    domain, _, tables = linked
    other = replace(tables[2], marginal=Marginal("visits", tables[2].axes, RowWeights(3)))
    other = replace(other, counts=other.counts * 5)
    assert fit(domain, [*tables, other], None).total == fit(domain, tables, None).total


def test_too_many_parent_cells_are_summed_away():
    axes = tuple(Axis(i, (0, 1, 2)) for i in range(4))
    table = Measurement(
        "keep", Marginal("people", axes, RowWeights()), np.ones((3,) * 4, dtype=int), Noise(1)
    )
    (evidence,) = evidence_of([table], 3, [0, 1, 2], most_cells=9)
    assert evidence.parents == axes[1:3]
    assert (evidence.counts == 3).all()


def towns(strays):
    """A job that depends on the country, which the city fixes but for a share of `strays`."""
    sizes, rng = {"job": 4, "country": 4, "city": 12}, np.random.default_rng(0)
    columns = {name: {"values": [f"v{k}" for k in range(size)]} for name, size in sizes.items()}
    domain, city = make_spec(columns=columns, label=None).domain, rng.integers(12, size=12_000)
    country, job = (rng.integers(4, size=len(city)) for _ in range(2))
    country = np.where(rng.random(len(city)) < strays, country, city % 4)
    codes = np.column_stack([np.where(rng.random(len(city)) < 0.3, job, country), country, city])
    axes = [Axis.leaves(i, column) for i, column in enumerate(domain.columns)]
    return domain, codes, [noisy(codes, tuple(table), 3, rng) for table in (axes[:2], axes[1:])]


def test_a_fixed_column_hands_its_tables_to_the_one_that_fixes_it():
    domain, codes, tables = towns(strays=0)
    links, fixed_by = handed_over(tables, fit_counts(domain, tables), first=0)
    assert fixed_by == {1: 2}
    assert [axis.column for axis in links[0].axes] == [0, 2]
    assert abs(links[0].counts - count_codes(codes, links[0].axes)).max() < 30
    job, country, city = fit(domain, tables, 0).sample(12_000, np.random.default_rng(0)).codes.T
    assert (country != city % 4).mean() < 0.01
    assert (job == country).mean() == pytest.approx(0.775, abs=0.01)


@pytest.mark.parametrize(("strays", "first"), [(0.05, 0), (0, 1)])
def test_a_column_with_exceptions_or_drawn_first_keeps_its_tables(strays, first):
    domain, _, tables = towns(strays)
    assert handed_over(tables, fit_counts(domain, tables), first) == (tables, {})


@pytest.mark.parametrize(("role", "is_near"), [("keep", True), ("detail", False)])
def test_rows_hold_to_a_kept_table_whatever_a_noisier_pair_says(role, is_near):
    columns = {"code": {"values": [f"c{n}" for n in range(12)]}, "rich": {"values": ["no", "yes"]}}
    spec = make_spec(columns=columns)
    axes, pair = spec.domain.counting_axes(["code", "rich"]), np.full((12, 2), 1000)
    pair[0] += 900
    tables = [
        Measurement(role, Marginal("people", axes[:1], RowWeights()), np.full(12, 2000), Noise(20)),
        Measurement("detail", Marginal("people", axes, RowWeights()), pair, Noise(100)),
    ]
    rows = fit(spec.domain, tables, 1).sample(24_000, np.random.default_rng(0))
    assert (abs((rows.codes[:, 0] == 0).sum() - 2000) < 120) == is_near
