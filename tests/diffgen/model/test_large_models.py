"""The parts that make a large model quick, each against the plain way."""

from itertools import combinations

import numpy as np
import pytest
from scipy.optimize import rosen, rosen_der

from diffgen.measurements.noise import Noise
from diffgen.measurements.records import Measurement, Measurements
from diffgen.model.conditional import Conditional
from diffgen.model.config import DEFAULT_MODEL, LinkConfig, ModelConfig
from diffgen.model.loglinear import features, terms
from diffgen.model.loglinear.estimator import LogLinearEstimator
from diffgen.model.loglinear.lbfgs import minimize
from diffgen.model.membership import Bundles
from diffgen.model.rows import Rows
from diffgen.schema.axes import Axis, cell_of, cells, count_codes
from tests.support import make_spec


def descend(loss, size, steps):
    return minimize(loss, size, steps, DEFAULT_MODEL.search)


def distance(a, b):
    return abs(a / a.sum() - b / b.sum()).sum() / 2


def test_descent_follows_a_curved_valley():
    def loss(x):
        return 1e4 * float(rosen(x)), 1e4 * rosen_der(x)

    assert descend(loss, 6, 200) == pytest.approx(np.ones(6), abs=0.01)
    assert descend(loss, 6, 3) != pytest.approx(np.ones(6), abs=0.01)


def test_descent_crosses_a_plateau():
    """The first step goes across a narrow valley, and gains next to nothing."""
    curvatures, lowest = np.array([1e5, 0.5]), np.array([2e-3, 100])

    def loss(x):
        return float(curvatures @ (x - lowest) ** 2), (2 * curvatures * (x - lowest)).astype("f")

    assert loss(descend(loss, 2, 50))[0] < 1e-3 * loss(np.zeros(2, dtype="f"))[0]


@pytest.mark.parametrize("slope", [0, 1])
def test_descent_stays_where_no_step_gains(slope):
    def loss(x):
        return np.nan if x.any() else 1.0, np.full(3, slope, dtype=np.float32)

    assert not descend(loss, 3, 10).any()


@pytest.mark.parametrize(("most", "fewer"), [(0, False), (200, True)])
def test_bundles_give_the_sums_of_their_tables(most, fewer):
    rng = np.random.default_rng(0)
    codes, picks = rng.integers(6, size=(5000, 4)), rng.integers(3, size=5000)
    axes = [Axis.of(i, np.arange(6) // (1 + i % 2)) for i in range(4)]
    tables = [(), *combinations(axes, 2), *combinations(axes, 1)]
    member = np.hstack([np.eye(cells(table))[cell_of(codes, table)] for table in tables])
    bundles, lines = Bundles.of(codes, tables, most), rng.random((member.shape[1], 3))
    assert (bundles.places.shape[1] < len(tables)) == fewer
    np.testing.assert_allclose(bundles.by_row(lines), member @ lines)
    np.testing.assert_allclose(bundles.by_cell(np.eye(3)[picks]), member.T @ np.eye(3)[picks])
    np.testing.assert_array_equal(bundles.counts(picks, 3), member.T @ np.eye(3)[picks])


def test_a_draw_in_runs_keeps_links_within_a_run():
    parent, blocks = Axis(0, (0, 1)), Axis.of(1, range(90))
    odds = np.where(np.arange(90) % 2 == np.arange(2)[:, None], 1.0, 0.1) * np.arange(1, 91)
    odds /= odds.sum(axis=1, keepdims=True)
    rows = Rows.blank(60_000, 2)
    rows.codes[::2, 0] = 1
    conditional = Conditional(
        odds.sum(axis=0),
        blocks,
        ((parent,),),
        np.log(odds, dtype="f"),
        None,
        DEFAULT_MODEL.sampling,
    )
    conditional.draw(rows, (), np.random.default_rng(0), in_runs=True)
    drawn = count_codes(rows.codes, (parent, blocks))
    assert distance(drawn, odds) < 0.03 < distance(drawn, odds[::-1])


@pytest.mark.parametrize("sparse", [False, True])
def test_terms_with_only_their_own_features_fit_every_table(monkeypatch, sparse):
    estimator = LogLinearEstimator(ModelConfig(links=LinkConfig(most_parameters=0)))
    if sparse:
        monkeypatch.setattr(terms, "MOST_DENSE_NUMBERS", 0)
        monkeypatch.setattr(features, "MOST_DENSE_LEVELS", 0)
    four = {"values": [*range(4)]}
    columns = {"a": four, "b": four, "n": {"type": "integer", "min": 0, "max": 59}}
    source = make_spec(columns=columns, label="a").table
    first, second, fine = (Axis.leaves(i, column) for i, column in enumerate(source.columns))
    wanted = [(first, second), (first, fine), (first, second, Axis.of(2, np.arange(60) // 30))]
    # This fit crosses a plateau, and where it does depends on the seed and on rounding.
    for seed in range(5 if sparse else 30):
        rng = np.random.default_rng(seed)
        a, b = rng.integers(4, size=(2, 100_000))
        codes = np.column_stack([a, b, (a + b) % 2 * 30 + a * 3 + rng.integers(20, size=len(a))])
        tables = [
            Measurement("detail", source.marginal(t), count_codes(codes, t), Noise(5))
            for t in wanted
        ]
        rows = estimator.fit(source, Measurements(tables)).sample(50_000, rng).codes
        shuffled = rng.permuted(rows, axis=0)
        for table in tables[1:]:
            near, far = (
                distance(count_codes(r, table.axes), table.counts) for r in (rows, shuffled)
            )
            assert near < 0.04 < far, seed
