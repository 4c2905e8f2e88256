"""The features of one column, from which its links with other columns are built.

A category has an indicator for each group that a marginal or its taxonomy makes. A number also has
a trend, which is the normal score of its rank, and cosine waves over its ranks that fall off as
1/k. Under independent priors those add up to about a random walk, so its links are smooth.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csc_array, csr_array, hstack
from scipy.special import ndtri

from diffgen.arrays import Flags, Floats, Ints
from diffgen.model.config import LinkConfig
from diffgen.schema.axes import Axis, joined
from diffgen.schema.columns import Column

# With more levels or groups than this, a sparse matrix is the quicker.
MOST_DENSE_LEVELS = 256
# Ranks stay within this range, as the normal scores of 0 and 1 are infinite.
RANK_RANGE = 0.005, 0.995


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


def even_bins(position: int, column: Column, counts: Floats, bins: int) -> Axis:
    """A few runs of leaves with about as many rows in each, and missing by itself."""
    mass = counts[: len(column.values)]
    keys = np.floor((np.cumsum(mass) - mass / 2) / mass.sum() * bins).tolist()
    return Axis.of(position, keys + [-1] * (column.size - len(keys)))


@dataclass(frozen=True, eq=False)
class Features:
    """A column's design matrix, over the `levels` that its features tell apart.

    `matrix` is (level, feature), with each feature scaled by its weight. It is sparse if large.
    `groups` has the features that are each marginal's groups. The others are branches or waves.
    """

    levels: Axis
    matrix: Any
    groups: Mapping[Axis, Ints]

    @classmethod
    def of(
        cls, column: Column, axes: Sequence[Axis], counts: Floats, config: LinkConfig
    ) -> "Features":
        """For a column that marginals split by `axes`, and that has `counts` rows in its leaves."""
        axes = list(dict.fromkeys(axes))
        ordered = column.scale is not None and len(column.values) > 2
        smooth = [even_bins(axes[0].column, column, counts, config.smooth_bins)] if ordered else []
        levels = joined([*axes, *smooth])
        first = levels.first_leaves
        split = axes if ordered else axes + _branches(column, levels, config.taxonomy_levels)
        groups, places = distinct_groups([Axis(0, tuple(a.lookup[first].tolist())) for a in split])
        own = dict(zip(axes, places, strict=False))
        small = max(groups.shape) <= MOST_DENSE_LEVELS
        groups = groups.toarray() if small else groups
        if not ordered:
            matrix = groups * np.where(groups.sum(axis=0) > 1, config.group_weight, 1)
            return cls(levels, matrix if small else csr_array(matrix), own)
        present = first < len(column.values)
        bins = groups * np.where(groups.T @ present > 0, config.bin_weight, config.missing_weight)
        smooth_part = rank_waves(np.bincount(levels.lookup, counts) / counts.sum(), present, config)
        return cls(
            levels,
            np.hstack([bins, smooth_part]) if small else hstack([bins, csr_array(smooth_part)], format="csr"),
            own,
        )

    def within(self, axes: Sequence[Axis]) -> Any:
        """The matrix without the groups of any other axis."""
        kept = np.ones(self.matrix.shape[1], dtype=bool)
        kept[np.concatenate([*self.groups.values()])] = False
        kept[np.concatenate([self.groups[axis] for axis in axes])] = True
        return self.matrix[:, np.flatnonzero(kept)]


def _branches(column: Column, levels: Axis, most: int) -> list[Axis]:
    """The taxonomy's upper levels, as far as they do not cut through `levels`."""
    if column.taxonomy is None:
        return []
    paths = [*column.taxonomy.paths, ()][: column.size]
    depths = range(1, min(most + 1, max(map(len, paths))))
    found = [Axis.of(levels.column, (path[:depth] for path in paths)) for depth in depths]
    return [axis for axis in found if axis.size > 1 and joined([axis, levels]).size == levels.size]


def rank_waves(mass: Floats, present: Flags, config: LinkConfig) -> Floats:
    """A trend and ever smaller waves over the ranks, which together are like a random walk.

    Rare levels get more than their share of the ranks, so that a tail has a shape too.
    """
    width = np.where(present, mass + 1e-9, 0) ** config.rank_power
    ranks = np.clip((np.cumsum(width) - width / 2) / width.sum(), *RANK_RANGE)
    orders = np.arange(2, min(config.waves, present.sum() - 1) + 1)
    cosines = config.wave_weight * 2**0.5 * np.cos(np.pi * ranks[:, None] * orders) / orders
    shapes = np.column_stack([config.trend_weight * ndtri(ranks), cosines])
    centre = (mass * present) @ shapes / (mass @ present + 1e-12)
    return np.asarray((shapes - centre) * present[:, None])
