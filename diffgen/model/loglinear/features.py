"""The features of one column, from which its links with other columns are built.

A category has an indicator for each group that a marginal makes. A number also has
a trend, which is the normal score of its rank, and cosine waves over its ranks that fall off as
1/k. Under independent priors those add up to about a random walk, so its links are smooth.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array, hstack
from scipy.special import ndtri

from diffgen.arrays import Flags, Floats, Ints
from diffgen.model.config import LinkConfig
from diffgen.schema.axes import Axis, joined
from diffgen.schema.columns import Column

# A matrix of more numbers than this is quicker sparse.
MOST_DENSE_NUMBERS = 200_000
# Ranks stay within this range, as the normal scores of 0 and 1 are infinite.
RANK_RANGE = 0.005, 0.995


def distinct_groups(lookups: Sequence[Ints]) -> tuple[Any, list[Ints]]:
    """A (member, group) with each group of any grouping once, and where each has its own groups.

    A grouping gives each member's group. The matrix is sparse if large.
    """
    # Groups with the same members have the same sum of those members' marks.
    marks, known = np.random.default_rng(0).random(len(lookups[0])), dict[float, int]()
    places = [
        np.array([known.setdefault(key, len(known)) for key in np.bincount(own, marks).tolist()])
        for own in lookups
    ]
    groups = np.concatenate([place[own] for place, own in zip(places, lookups, strict=True)])
    members, shape = np.tile(np.arange(len(marks)), len(lookups)), (len(marks), len(known))
    if max(shape) * len(known) > MOST_DENSE_NUMBERS:
        return csr_array((np.ones(len(groups)), (members, groups)), shape).sign(), places
    matrix = np.zeros(shape)
    matrix[members, groups] = 1
    return matrix, places


def beside(matrix: Any, further: Floats) -> Any:
    """With further columns, and as sparse or dense as it was."""
    if isinstance(matrix, np.ndarray):
        return np.hstack([matrix, further])
    return hstack([matrix, csr_array(further)], format="csr")


def even_bins(position: int, column: Column, counts: Floats, bins: int) -> Axis:
    """A few runs of leaves with about as many rows in each, and missing by itself."""
    mass = counts[: len(column.values)]
    keys = np.floor((np.cumsum(mass) - mass / 2) / mass.sum() * bins).tolist()
    return Axis.of(position, keys + [-1] * (column.size - len(keys)))


@dataclass(frozen=True, eq=False)
class Features:
    """A column's design matrix, over the `levels` that its features tell apart.

    `matrix` is (level, feature), with each feature scaled by its weight. It is sparse if large.
    `groups` has the features that are each marginal's groups. The others are waves.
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
        groups, places = distinct_groups([axis.lookup[first] for axis in axes])
        own, present = dict(zip(axes, places, strict=True)), first < len(column.values)
        if ordered:
            weights = np.where(groups.T @ present > 0, config.bin_weight, config.missing_weight)
        else:
            weights = np.where(groups.sum(axis=0) > 1, config.group_weight, 1)
        shares = np.bincount(levels.lookup, counts) / counts.sum()
        trends = rank_waves(shares, present, config) if ordered else np.zeros((len(first), 0))
        return cls(levels, beside(groups * weights, trends), own)

    def within(self, axes: Sequence[Axis]) -> Any:
        """The matrix without the groups of any other axis."""
        kept = np.ones(self.matrix.shape[1], dtype=bool)
        kept[np.concatenate([*self.groups.values()])] = False
        kept[np.concatenate([self.groups[axis] for axis in axes])] = True
        return self.matrix[:, np.flatnonzero(kept)]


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
