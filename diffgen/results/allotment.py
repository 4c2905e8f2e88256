"""Deal values out to synthetic rows in proportion, with less scatter than independent draws."""

import numpy as np

from diffgen.domain.axes import Axis, Floats, Ints
from diffgen.domain.columns import Column


def allot(shares: Floats, context: Ints, rng: np.random.Generator) -> Ints:
    """An outcome for each row, from its context's row of `shares`.

    Rows of one context take evenly spaced quantiles in random order. So counts come out as the
    shares say, and nothing else about a row decides what it gets.
    """
    sizes = np.bincount(context, minlength=len(shares))
    order = np.argsort(context + rng.random(len(context)) / 2)
    ranks = np.empty(len(context))
    ranks[order] = np.arange(len(context)) - (np.cumsum(sizes) - sizes)[context[order]]
    quantiles = (ranks + rng.random(len(sizes))[context]) / sizes[context]
    edges = np.cumsum(shares, axis=1)
    edges = edges / edges[:, -1:] + np.arange(len(shares))[:, None]
    found = np.searchsorted(edges.ravel(), context + quantiles, side="right")
    outcomes: Ints = np.clip(found - context * shares.shape[1], 0, shares.shape[1] - 1)
    return outcomes


def allot_within(groups: Ints, weights: Floats, rows: Ints, rng: np.random.Generator) -> Ints:
    """For each row, a member of its group, in proportion to the members' weights."""
    members = np.argsort(groups, kind="stable")
    shares = weights / np.bincount(groups, weights)[groups]
    sizes, crowd = np.bincount(groups), np.bincount(rows, minlength=groups.max() + 1)
    order = np.argsort(rows + rng.random(len(rows)) / 2)
    ranks = np.empty(len(rows))
    ranks[order] = np.arange(len(rows)) - (np.cumsum(crowd) - crowd)[rows[order]]
    quantiles = (ranks + rng.random(len(crowd))[rows]) / crowd[rows]
    found = np.searchsorted(np.cumsum(shares[members]), rows + quantiles, side="right")
    ends = np.cumsum(sizes)
    chosen: Ints = members[np.clip(found, (ends - sizes)[rows], ends[rows] - 1)]
    return chosen


def leaf_widths(column: Column) -> Floats:
    """How a group's rows lie among its leaves when no table says: evenly over the range."""
    widths = np.ones(column.size)
    if column.scale:
        ticks = np.diff(column.scale.edges)
        widths[: len(ticks)] = ticks
        widths[len(ticks) :] = ticks.mean()
    return widths


def leaves_within(column: Column, axis: Axis, groups: Ints, rng: np.random.Generator) -> Ints:
    return allot_within(axis.lookup, leaf_widths(column), groups, rng)
