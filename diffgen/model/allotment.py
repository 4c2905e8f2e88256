"""Deal leaves out to synthetic rows in proportion, with less scatter than independent draws.

Within each group this is systematic sampling (Madow, 1949): its rows, in random order, take evenly
spaced quantiles from one random start.
"""

import numpy as np

from diffgen.arrays import Floats, Ints
from diffgen.schema.axes import Axis
from diffgen.schema.columns import Column


def allot_within(groups: Ints, weights: Floats, rows: Ints, rng: np.random.Generator) -> Ints:
    """For each row, a member of its group, in proportion to the members' weights."""
    members = np.argsort(groups, kind="stable")
    if len(groups) == groups.max() + 1:
        return members[rows]
    shares = weights / np.bincount(groups, weights)[groups]
    sizes, crowd = np.bincount(groups), np.bincount(rows, minlength=groups.max() + 1)
    order = rng.permutation(len(rows))
    # A column's groups fit in 16 bits, which NumPy sorts in linear time.
    order = order[np.argsort(rows.astype(np.uint16)[order], kind="stable")]
    own, ends = rows[order], np.cumsum(sizes)
    starts = rng.random(len(crowd)) - (np.cumsum(crowd) - crowd)
    quantiles = (np.arange(len(rows)) + starts[own]) / crowd[own]
    found = np.searchsorted(np.cumsum(shares[members]), own + quantiles, side="right")
    chosen = np.empty(len(rows), dtype=np.int64)
    chosen[order] = members[np.clip(found, (ends - sizes)[own], ends[own] - 1)]
    return chosen


def leaf_widths(column: Column) -> Floats:
    """How a group's rows lie among its leaves when no marginal says: evenly over the range."""
    widths = np.ones(column.size)
    if column.scale:
        ticks = np.diff(column.scale.edges)
        widths[: len(ticks)] = ticks
        widths[len(ticks) :] = ticks.mean()
    return widths


def leaves_within(column: Column, axis: Axis, groups: Ints, rng: np.random.Generator) -> Ints:
    return allot_within(axis.lookup, leaf_widths(column), groups, rng)
