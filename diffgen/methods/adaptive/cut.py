"""Grow the adaptive method's cut from the top, on rows that the model imagines.

A split is scored by the Gini impurity of the whole cut after it, so a column that only repeats what
the cut knows gains nothing.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from diffgen.arrays import Floats, Ints
from diffgen.schema.axes import Axes, Axis, CrossTabulator, cells
from diffgen.schema.domain import Domain

ROUNDS = 12
# A node of a taxonomy is split off only if it has this share of the rows. A number has at most
# one split point in each such share.
SMALLEST = 0.005


def specialize(domain: Domain, imagined: Ints, label: Axis, most_cells: float) -> Axes:
    """The other columns' splits that best tell the groups of `label` apart."""
    tally = CrossTabulator(imagined)
    others = [i for i in domain.own_places if i != label.column]
    offers = {i: _Offers.of(domain, i, imagined[:, i]) for i in others}
    cut = {i: Axis.whole(i, domain.columns[i]) for i in others}
    for _ in range(ROUNDS):
        size, found = cells([*cut.values()]), list[tuple[float, Axis]]()
        for i, axis in cut.items():
            if size + size // axis.size <= most_cells:
                rest = [other for other in cut.values() if other.size > 1 and other is not axis]
                found += offers[i].best(axis, tally.counts((*rest, label, offers[i].pieces)))
        if not found:
            break
        _, best = min(found, key=lambda offer: offer[0])
        cut[best.column] = best
    return tuple(axis for axis in cut.values() if axis.size > 1)


@dataclass(frozen=True, eq=False)
class _Offers:
    """`spans` is (span, piece): a node of the taxonomy, or all of a number below a point."""

    pieces: Axis
    spans: NDArray[np.bool_]

    @classmethod
    def of(cls, domain: Domain, position: int, leaves: Ints) -> "_Offers":
        column = domain.columns[position]
        below = np.append(0, np.cumsum(np.bincount(leaves, minlength=column.size))) / len(leaves)
        if column.taxonomy:
            spans = [(node.start, node.stop) for node in column.taxonomy.root.walk()]
            spans = [(a, b) for a, b in spans if below[b] - below[a] >= SMALLEST]
        else:
            stops = np.searchsorted(below, np.arange(SMALLEST, 1, SMALLEST))
            spans = [(0, stop) for stop in {*stops.tolist(), len(column.values)}]
        ends = np.array(spans, dtype=np.int64).reshape(-1, 2)
        starts = np.union1d(0, ends[ends < column.size])
        pieces = np.searchsorted(starts, np.arange(column.size), side="right")
        inside = (ends[:, :1] <= starts) & (starts < ends[:, 1:])
        return cls(Axis.of(position, pieces.tolist()), inside)

    def best(self, axis: Axis, counts: Ints) -> Sequence[tuple[float, Axis]]:
        """The impurity after the best split of one group, and the axis then. Empty if none is left.

        `counts` is (..., class, piece).
        """
        keys = axis.lookup[self.pieces.first_leaves]
        groups = keys == np.arange(axis.size)[:, None]
        shared = self.spans.astype(np.int64) @ groups.T
        span, group = np.nonzero((shared > 0) & (shared < groups.sum(axis=1)))
        if not len(span):
            return []
        rows = counts.reshape(-1, *counts.shape[-2:]).astype(float)
        taken = self.spans[span] & groups[group]
        whole, part = rows @ groups.T, rows @ taken.T
        before = _impurity(whole)
        after = before.sum() - before[group] + _impurity(part) + _impurity(whole[..., group] - part)
        keys = np.where(taken[after.argmin()], -1, keys)
        return [(after.min(), Axis.of(axis.column, keys[self.pieces.lookup].tolist()))]


def _impurity(counts: Floats) -> Floats:
    """Of (cell, class, group), for each group."""
    sizes = counts.sum(axis=1)
    return np.asarray((sizes - (counts**2).sum(axis=1) / np.maximum(sizes, 1)).sum(axis=0))
