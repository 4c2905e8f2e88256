"""Scores of true counts, as integers, each with what one row can do to it.

A split's counts have the shape (..., children, classes). Tests check every sensitivity here by
brute force.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from diffgen.arrays import Floats, Ints

# Scores reach a mechanism as integers. So many stand for one bit of information gain, one row of
# Gini impurity, and a weight of 1. More would round less, and overflow on fewer rows.
GAIN_UNITS = 1 << 20
GINI_UNITS = 16
WEIGHT_UNITS = 256


@dataclass(frozen=True)
class Score:
    """A quality function for a selection, with what `Meter.choose` must know of it."""

    of: Callable[[Ints], Ints]
    sensitivity: int
    monotonic: bool
    per_unit: int = 1


def entropy(counts: Ints | Floats) -> Floats:
    """Bits, over the last axis. No rows have none."""
    totals = counts.sum(axis=-1, keepdims=True)
    shares = counts / np.where(totals > 0, totals, 1)
    bits: Floats = -(shares * np.log2(np.where(shares > 0, shares, 1))).sum(axis=-1)
    return bits


def information_gain(split: Ints) -> Floats:
    sizes = split.sum(axis=-1)
    remaining = (sizes * entropy(split)).sum(axis=-1) / np.maximum(sizes.sum(axis=-1), 1)
    gain: Floats = entropy(split.sum(axis=-2)) - remaining
    return gain


def max_score() -> Score:
    """The sum of each child's largest class count. A new row raises it by 0 or 1."""
    return Score(lambda split: split.max(axis=-1).sum(axis=-1), 1, monotonic=True)


def infogain_score(classes: int) -> Score:
    """Information gain, clipped to its range of 0 to log₂(classes), which so bounds any change."""
    top = max(1, math.ceil(math.log2(classes) * GAIN_UNITS))

    def of(split: Ints) -> Ints:
        return np.clip(np.rint(information_gain(split) * GAIN_UNITS), 0, top).astype(np.int64)

    return Score(of, top, monotonic=False, per_unit=GAIN_UNITS)


def impurity(counts: Ints) -> Ints:
    """Each cell's Gini impurity, n − Σ n_c²/n over the last axis, in GINI_UNITS, rounded down.

    A new row raises its cell's impurity by at least 0 and less than 2. Rounding down keeps both
    bounds, as the arithmetic is exact. So a sum over disjoint cells is monotonic, with a
    sensitivity of 2 · GINI_UNITS.
    """
    sizes = counts.sum(axis=-1)
    if sizes.max(initial=0) >= 1 << 29:
        counts, sizes = counts.astype(object), sizes.astype(object)
    spread = sizes * sizes - (counts * counts).sum(axis=-1)
    return np.asarray(GINI_UNITS * spread // np.maximum(sizes, 1), dtype=np.int64)


def misfit(true: Ints, expected: Ints, allowance: int, weight: int) -> int:
    """How far true counts lie from a model's, less an `allowance`, times a weight.

    Only `true` depends on the data. A row moves one cell, and so the sum, by 1. The weight is cut
    to WEIGHT_UNITS, which is therefore the sensitivity. It is not monotonic.
    """
    return min(max(weight, 0), WEIGHT_UNITS) * (int(np.abs(true - expected).sum()) - allowance)


def label_dependence(true: Ints, mix: Ints) -> int:
    """How far each group's classes lie from a public mix, in WEIGHT_UNITS to a row.

    `true` is (group, class), and `mix` sums to WEIGHT_UNITS. A row of class c moves its group's
    terms by 2 (WEIGHT_UNITS − mix[c]) in all. So the sensitivity is 2 · WEIGHT_UNITS, and it is not
    monotonic.
    """
    return int(np.abs(WEIGHT_UNITS * true - true.sum(axis=-1, keepdims=True) * mix).sum())
