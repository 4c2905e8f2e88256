"""The shapes that a link between two columns is built from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_array, csr_array, hstack
from scipy.special import ndtri

from diffgen.arrays import Floats, Ints
from diffgen.schema.axes import Axis, joined
from diffgen.schema.columns import Column

# A number's links run smoothly through this many bins, however coarse its tables are.
SMOOTH_BINS, WAVES = 12, 6
# What each shape weighs beside one category: a group of categories, and a number's trend, its
# waves, one of its bins, and its being missing.
GROUP, TREND, WAVE, BIN, MISSING = 0.6, 0.9, 0.6, 0.35, 2.0
# With more levels or groups than this, the matrix is sparse.
SMALL = 256


def distinct_groups(axes: Sequence[Axis]) -> tuple[Any, list[Ints]]:
    """A sparse (leaf, group) with each group of any axis once, and where each axis has its own."""
    known: dict[tuple[int, ...], int] = {}
    places = [
        np.array([known.setdefault(tuple(group), len(known)) for group in axis.members()])
        for axis in axes
    ]
    starts = np.cumsum([0, *map(len, known)])
    leaves = np.fromiter((leaf for group in known for leaf in group), dtype=np.int64)
    return csc_array((np.ones(starts[-1]), leaves, starts)).tocsr(), places


def even_bins(position: int, column: Column, counts: Floats) -> Axis:
    """A few runs of leaves with about as many rows in each, and missing by itself."""
    mass = counts[: len(column.values)]
    keys = np.floor((np.cumsum(mass) - mass / 2) / mass.sum() * SMOOTH_BINS).tolist()
    return Axis.of(position, keys + [-1] * (column.size - len(keys)))


@dataclass(frozen=True, eq=False)
class Features:
    """`matrix` is (level, feature), each feature scaled by its weight. It is sparse if large.

    `groups` has the features that are each table's groups. The others are branches or waves.
    """

    levels: Axis
    matrix: Any
    groups: Mapping[Axis, Ints]

    @classmethod
    def of(cls, column: Column, axes: Sequence[Axis], counts: Floats) -> "Features":
        """For a column that tables split by `axes`, and that has `counts` rows in its leaves."""
        axes = list(dict.fromkeys(axes))
        ordered = column.scale is not None and len(column.values) > 2
        levels = joined([*axes, even_bins(axes[0].column, column, counts)] if ordered else axes)
        first = levels.first_leaves
        split = axes if ordered else axes + _branches(column, levels)
        groups, places = distinct_groups([Axis(0, tuple(a.lookup[first].tolist())) for a in split])
        own = dict(zip(axes, places, strict=False))
        small = max(groups.shape) <= SMALL
        groups = groups.toarray() if small else groups
        if not ordered:
            matrix = groups * np.where(groups.sum(axis=0) > 1, GROUP, 1)
            return cls(levels, matrix if small else csr_array(matrix), own)
        present = first < len(column.values)
        bins = groups * np.where(groups.T @ present > 0, BIN, MISSING)
        waves = _waves(np.bincount(levels.lookup, counts) / counts.sum(), present)
        return cls(
            levels,
            np.hstack([bins, waves]) if small else hstack([bins, csr_array(waves)], format="csr"),
            own,
        )

    def within(self, axes: Sequence[Axis]) -> Any:
        """The matrix without the groups of any other axis."""
        kept = np.ones(self.matrix.shape[1], dtype=bool)
        kept[np.concatenate([*self.groups.values()])] = False
        kept[np.concatenate([self.groups[axis] for axis in axes])] = True
        return self.matrix[:, np.flatnonzero(kept)]


def _branches(column: Column, levels: Axis) -> list[Axis]:
    """The taxonomy's upper levels, as far as they do not cut through `levels`."""
    if column.taxonomy is None:
        return []
    paths = [*column.taxonomy.paths, ()][: column.size]
    depths = range(1, min(3, max(map(len, paths))))
    found = [Axis.of(levels.column, (path[:depth] for path in paths)) for depth in depths]
    return [axis for axis in found if axis.size > 1 and joined([axis, levels]).size == levels.size]


def _waves(mass: Floats, present: NDArray[np.bool_]) -> Floats:
    """A trend and ever smaller waves over the ranks, which together are like a random walk.

    Rare levels get more than their share of the ranks, so that a tail has a shape too.
    """
    width = np.where(present, mass + 1e-9, 0) ** 0.6
    ranks = np.clip((np.cumsum(width) - width / 2) / width.sum(), 0.005, 0.995)
    orders = np.arange(2, min(WAVES, present.sum() - 1) + 1)
    waves = WAVE * 2**0.5 * np.cos(np.pi * ranks[:, None] * orders) / orders
    shapes = np.column_stack([TREND * ndtri(ranks), waves])
    centre = (mass * present) @ shapes / (mass @ present + 1e-12)
    return np.asarray((shapes - centre) * present[:, None])
