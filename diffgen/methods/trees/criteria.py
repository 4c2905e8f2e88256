"""The three criteria of Friedman and Schuster, as integer scores of (..., branches, classes).

Each is a sum over branches. A new row changes one branch, and always in the same direction, so
each is monotonic. Tests check that and every sensitivity by brute force.
"""

import numpy as np

from diffgen.arrays import Ints
from diffgen.privacy.scores import GINI_UNITS, Score, impurity, max_score

# Scores are integers, and so many of them stand for one bit.
BIT_UNITS = 1 << 16


def tree_score(criterion: str, bound: int) -> Score:
    if criterion == "infogain":
        return remaining_entropy_score(bound)
    return gini_score() if criterion == "gini" else max_score()


def gini_score() -> Score:
    """Less impurity is better. A new row lowers the score by 0 to 2."""
    return Score(lambda split: -impurity(split).sum(axis=-1), 2 * GINI_UNITS, True, GINI_UNITS)


def remaining_entropy_score(bound: int) -> Score:
    """−n · H(class | branch), which is Σ f(class count) − Σ f(branch size) for f(x) = x log₂ x.

    Here f is a running sum of integer steps that never shrink, and that stop growing at `bound`.
    A new row adds the step at its class count and takes off the step at its branch size, which is
    no smaller. So the score falls by 0 to the last step, at most log₂(bound + 1) + 1/ln 2, on a
    table of any size. Up to `bound` rows a branch, it is the paper's score but for rounding.
    """
    sizes = np.arange(1, bound + 1)
    bits = np.log2(sizes + 1) + sizes * np.log1p(1 / sizes) / np.log(2)
    steps = np.maximum.accumulate(np.rint(bits * BIT_UNITS).astype(np.int64))
    sums, last = np.concatenate([[0, 0], steps[:-1].cumsum()]), int(steps[-1])

    def f(counts: Ints) -> Ints:
        within = np.minimum(counts, bound)
        return np.asarray(sums[within] + (counts - within) * last)

    def of(split: Ints) -> Ints:
        return np.asarray((f(split).sum(axis=-1) - f(split.sum(axis=-1))).sum(axis=-1))

    return Score(of, last, True, BIT_UNITS)
