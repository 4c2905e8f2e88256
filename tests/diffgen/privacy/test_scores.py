"""Every score's sensitivity, by brute force over small neighbouring tables."""

import itertools
import math

import numpy as np
import pytest

from diffgen.privacy import scores


def tables(shape, most):
    return np.array(list(itertools.product(range(most + 1), repeat=math.prod(shape)))).reshape(
        -1, *shape
    )


def changes(score, shape, most):
    """What adding one row, in any cell of any small table, does to a score."""
    every = tables(shape, most)
    units = np.eye(math.prod(shape), dtype=int).reshape(-1, *shape)
    return np.concatenate([score(every + unit) - score(every) for unit in units])


@pytest.mark.parametrize(
    ("counts", "bits"),
    [([8, 2], 0.72), ([99, 1], 0.08), ([4, 2, 1, 1], 1.75), ([1] * 8, 3), ([0, 0], 0)],
)
def test_entropy(counts, bits):
    assert scores.entropy(np.array(counts)) == pytest.approx(bits, abs=0.005)


def test_a_perfect_split_gains_all_the_entropy():
    assert scores.information_gain(np.array([[5, 0], [0, 5]])) == 1
    assert scores.information_gain(np.array([[3, 3], [2, 2]])) == 0


@pytest.mark.parametrize(("shape", "most"), [((2, 2), 6), ((3, 2), 3), ((2, 3), 3), ((3, 3), 2)])
def test_max_and_infogain(shape, most):
    best = scores.max_score()
    assert set(changes(best.of, shape, most)) == {0, best.sensitivity}
    gain = scores.infogain_score(shape[1])
    moved = changes(gain.of, shape, most)
    assert np.abs(moved).max() <= gain.sensitivity
    assert gain.sensitivity / gain.per_unit == pytest.approx(math.log2(shape[1]), abs=1e-5)
    assert moved.min() < 0 < moved.max()
    assert not gain.monotonic


@pytest.mark.parametrize(("classes", "most"), [(2, 80), (3, 20), (5, 5)])
def test_impurity_only_grows_and_by_at_most_two(classes, most):
    moved = changes(scores.impurity, (classes,), most)
    assert moved.min() == 0
    assert scores.GINI_UNITS < moved.max() <= 2 * scores.GINI_UNITS


def test_impurity_is_exact_on_vast_counts():
    assert scores.impurity(np.array([[10**10, 10**10]]))[0] == scores.GINI_UNITS * 10**10


@pytest.mark.parametrize("weight", [0, 1, 17, scores.WEIGHT_UNITS, 10 * scores.WEIGHT_UNITS])
def test_misfit(weight):
    for expected in tables((3,), 2):
        moved = changes(
            lambda every, e=expected: np.array([scores.misfit(t, e, 4, weight) for t in every]),
            (3,),
            3,
        )
        assert np.abs(moved).max() == min(weight, scores.WEIGHT_UNITS)


@pytest.mark.parametrize("mix", [(128, 128), (0, 256), (1, 255), (200, 50, 6)])
def test_link(mix):
    moved = changes(
        lambda every: np.array([scores.label_dependence(t, np.array(mix)) for t in every]),
        (2, len(mix)),
        2,
    )
    assert np.abs(moved).max() == 2 * (scores.WEIGHT_UNITS - min(mix))
