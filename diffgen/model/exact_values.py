"""Turn leaves into ticks, and ticks into values of each column's own type."""

import numpy as np
from scipy.ndimage import median_filter

from diffgen.arrays import Floats, Ints
from diffgen.schema.columns import Column, Scale
from diffgen.schema.ticks import published_ticks

# A real with no `decimals` is drawn to this many digits below its cell's width.
EXTRA_DIGITS = 2
# A heap is HEAP times as dense as the median of the leaves AROUND it, in a leaf no wider than
# NARROW standard deviations.
HEAP, AROUND, NARROW = 1.3, 7, 0.2


def draw_ticks(
    column: Column, leaves: Ints, counts: Floats | None, rng: np.random.Generator
) -> Ints:
    """A tick in each leaf. `counts` is the rows in each leaf, if those are known."""
    low: Ints = column.tick_edges[leaves]
    if column.scale is None:
        return low
    ticks = ticks_within(column, low, column.tick_edges[leaves + 1], rng)
    if counts is not None:
        heaped = np.append(heaped_shares(column.scale, counts), 0)[leaves]
        ticks = np.where(rng.random(len(leaves)) < heaped, low, ticks)
    return published_ticks(column, ticks)


def ticks_within(column: Column, low: Ints, after: Ints, rng: np.random.Generator) -> Ints:
    ticks: Ints = rng.integers(low, after)
    if not column.scale or column.kind != "real" or column.scale.rounds:
        return ticks
    step = 10 ** np.maximum(np.log10(after - low).astype(np.int64) - EXTRA_DIGITS, 0)
    rounded = ticks // step * step
    return np.asarray(np.where(rounded < low, rounded + step, rounded))


def heaped_shares(scale: Scale, counts: Floats) -> Floats:
    """The share of each leaf's rows that take its round lower edge, and do not spread over it.

    Reported amounts heap at round numbers, and a leaf far fuller than those around it is such a
    heap. A leaf that is wide beside the column's spread may just be its peak, so that is spread.
    """
    edges = np.array(scale.edges, dtype=float)
    widths, mass = np.diff(edges), counts[: len(edges) - 1]
    density = mass / widths
    usual = median_filter(density, size=AROUND, mode="mirror")
    spread = np.cov(edges[:-1], aweights=mass, ddof=0) ** 0.5
    heap = (density > HEAP * usual) & (widths < NARROW * spread) & (scale.kind != "date")
    return np.where(heap, 1 - usual / density, 0)
