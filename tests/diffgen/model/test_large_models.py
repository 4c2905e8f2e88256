"""The parts that make a large model quick, each against the plain way."""

from dataclasses import replace
from itertools import combinations, permutations

import numpy as np
import pytest
from scipy.optimize import rosen, rosen_der
from scipy.special import softmax

from diffgen.measurements.noise import Noise
from diffgen.measurements.records import Measurement, Measurements
from diffgen.model.conditional import Conditional
from diffgen.model.config import DEFAULT_MODEL
from diffgen.model.loglinear import features, terms
from diffgen.model.loglinear.estimator import LogLinearEstimator
from diffgen.model.loglinear.lbfgs import minimize
from diffgen.model.membership import IMPOSSIBLE, Membership, log_odds, padded, through_softmax
from diffgen.model.rows import Rows
from diffgen.schema.axes import Axis, cell_of, cells, count_codes
from diffgen.schema.tabulation import CrossTabulator
from tests.support import make_spec


def descend(loss, size, steps):
    start = np.zeros(size, dtype="f")
    return minimize(loss, np.ones_like, start, (steps, steps), np.inf, DEFAULT_MODEL.search)


def distance(a, b):
    return abs(a / a.sum() - b / b.sum()).sum() / 2


def test_descent_follows_a_curved_valley():
    def loss(x):
        return 1e4 * float(rosen(x)), (1e4 * rosen_der(x)).astype("f")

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


@pytest.mark.parametrize("blocks", [1, 3, 8, 21])
def test_the_kernels_give_what_plain_matrices_do(blocks):
    rng = np.random.default_rng(0)
    codes, weights = rng.integers(6, size=(501, 4)), rng.random(501, dtype="f")
    axes = [Axis.of(i, np.arange(6) // (1 + i % 2)) for i in range(4)]
    tables = [(), *combinations(axes, 2), *combinations(axes, 1)]
    member = np.hstack([np.eye(cells(table))[cell_of(codes, table)] for table in tables])
    ours = replace(Membership.of(codes, tables), weights=weights)
    effects, gradient = rng.normal(0, 3, (ours.cells, blocks)), rng.normal(size=(501, blocks))
    chances, plain = ours.chances(padded(effects, IMPOSSIBLE)), softmax(member @ effects, axis=1)
    back = plain * (gradient - (gradient * plain).sum(axis=1, keepdims=True))
    for found, wanted in (
        (ours.by_row(padded(effects)), member @ effects),
        (chances, plain),
        (ours.by_cell(chances), member.T * weights @ plain),
        (through_softmax(padded(gradient), chances), back),
    ):
        np.testing.assert_allclose(found, padded(wanted), atol=1e-3)


@pytest.mark.parametrize("lines", [np.zeros((1, 8), "f"), np.zeros((2, 5), "f")])
def test_the_kernels_get_no_lines_that_they_would_read_past(lines):
    with pytest.raises(AssertionError):
        Membership.of(np.zeros((3, 1), dtype=int), [(Axis(0, (0, 1)),)]).by_row(lines)


def test_many_marginals_are_counted_as_one_is():
    codes = np.random.default_rng(0).integers(300, size=(2000, 4))
    axes = [Axis.of(i, np.arange(300) // width) for i, width in enumerate((1, 7, 100, 300))]
    tabulator = CrossTabulator(codes)
    for table in (own for size in range(5) for own in permutations(axes, size)):
        np.testing.assert_array_equal(
            tabulator.counts(table), count_codes(codes, table), strict=True
        )
    with pytest.raises(IndexError):
        CrossTabulator(codes + 1).counts(axes[:1])


def drawn_given_a_parent(odds, size, config=DEFAULT_MODEL.sampling):
    parent, blocks = Axis.of(0, range(len(odds))), Axis.of(1, range(odds.shape[1]))
    rows, rng = Rows.blank(size, 2), np.random.default_rng(0)
    rows.codes[:, 0] = rng.permutation(size) % len(odds)
    counts = odds.sum(axis=0) + 1e-9
    Conditional(counts, blocks, ((parent,),), log_odds(odds), None, config).draw(rows, (), rng)
    return count_codes(rows.codes, (parent, blocks))


def test_a_balanced_draw_scatters_less_than_chance_and_draws_nothing_impossible():
    odds = np.where(np.arange(90) % 2 == np.arange(2)[:, None], 1.0, 0.1) * np.arange(90)
    odds /= odds.sum(axis=1, keepdims=True)
    ours = drawn_given_a_parent(odds, 60_000)
    chance = drawn_given_a_parent(odds, 60_000, replace(DEFAULT_MODEL.sampling, lean=0))
    assert distance(ours, odds) < 0.004 < distance(chance, odds) < 0.03
    assert not ours[:, 0].any()


@pytest.mark.parametrize("sparse", [False, True])
def test_dense_and_sparse_terms_fit_every_table(monkeypatch, sparse):
    estimator = LogLinearEstimator()
    if sparse:
        monkeypatch.setattr(terms, "MOST_DENSE_NUMBERS", 0)
        monkeypatch.setattr(features, "MOST_DENSE_NUMBERS", 0)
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
