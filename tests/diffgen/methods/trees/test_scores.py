import math
from itertools import product

import numpy as np
import pytest

from diffgen.methods.trees.criteria import BIT_UNITS, remaining_entropy_score, tree_score
from diffgen.privacy.scores import entropy


def changes(score, splits):
    """What adding one row, to any cell of any of these splits, does to its score."""
    rows = np.eye(splits[0].size, dtype=np.int64).reshape(-1, 1, *splits[0].shape)
    return score.of(splits + rows) - score.of(splits)


@pytest.mark.parametrize("shape", [(1, 4), (2, 2), (2, 3), (3, 2)])
@pytest.mark.parametrize(
    ("criterion", "bound"),
    [("max", 1), ("gini", 1), ("infogain", 1), ("infogain", 5), ("infogain", 1000)],
)
def test_one_row_moves_a_score_one_way_and_no_further_than_its_sensitivity(criterion, bound, shape):
    score = tree_score(criterion, bound)
    sizes = (0, 1, 2, 5, 999, 10**9)
    splits = np.array(list(product(sizes, repeat=math.prod(shape)))).reshape(-1, *shape)
    moved = changes(score, splits)
    assert moved.dtype == np.int64
    assert score.monotonic
    assert (moved >= 0).all() or (moved <= 0).all()
    assert 0.95 * score.sensitivity <= np.abs(moved).max() <= score.sensitivity


@pytest.mark.parametrize("bound", [1, 2, 7, 40])
def test_infogain_keeps_its_sensitivity_at_every_size_around_its_bound(bound):
    score = remaining_entropy_score(bound)
    moved = changes(score, np.array(list(product(range(90), repeat=2))).reshape(-1, 1, 2))
    assert (moved.min(), moved.max()) == (-score.sensitivity, 0)
    assert score.sensitivity / BIT_UNITS <= math.log2(bound + 1) + 1 / math.log(2)


def test_the_papers_infogain_would_break_its_sensitivity_past_the_bound():
    def bits(split):
        return (split.sum(axis=-1) * entropy(split)).sum(axis=-1)

    before, after = np.array([[5000, 0]]), np.array([[5000, 1]])
    score = remaining_entropy_score(100)
    assert bits(after) - bits(before) > score.sensitivity / BIT_UNITS
    assert score.of(before) - score.of(after) <= score.sensitivity


def test_scores_are_the_papers_within_the_bound():
    split = np.array([[800, 200], [10, 990], [0, 0]])

    def value(criterion):
        score = tree_score(criterion, 1000)
        return score.of(split) / score.per_unit

    assert value("max") == 1790
    assert value("gini") == pytest.approx(-(320 + 19.8), abs=0.2)
    assert value("infogain") == pytest.approx(-1000 * entropy(split).sum(), abs=0.02)
