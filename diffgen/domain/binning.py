"""Group a number's leaves into bins of about equal weight."""

import numpy as np
from numpy.typing import NDArray

from diffgen.domain.axes import Axis, Floats
from diffgen.domain.columns import Column

# This share of a survey's bins is spaced by ratio, down to 1 / NEAREST of the range from zero.
SKEWED_SHARE, NEAREST = 0.7, 3000


def binned(
    position: int, column: Column, mass: Floats, bins: int, alone: int | None = None
) -> Axis:
    """Missing, the leaf `alone`, and any leaf heavier than a bin each stand by themselves."""
    heavy = np.zeros(len(mass), dtype=bool)
    for _ in range(3):
        share = mass[~heavy].sum() / max(1, bins - heavy.sum())
        heavy = mass >= share
    if alone is not None:
        heavy[alone] = True
    light = np.where(heavy, 0, mass)
    keys = np.floor((np.cumsum(light) - light / 2) / max(share, 1e-12))
    starts = (np.diff(keys) != 0) | heavy[1:] | heavy[:-1]
    missing = [True] * (column.size - len(mass))
    return Axis.of(position, np.cumsum([False, *starts, *missing]).tolist())


def survey_axis(
    position: int, column: Column, bins: int, live: NDArray[np.bool_] | None = None
) -> Axis:
    """Before anything is known: even bins, finer towards zero if that is near, and zero alone.

    No bin is spent on leaves that are not `live`.
    """
    scale = column.scale
    if scale is None or len(column.values) <= bins:
        return Axis.leaves(position, column)
    edges = np.array(scale.edges, dtype=float)
    length = edges[-1] - edges[0]
    mass, zero = np.diff(edges) / length, None
    if column.kind != "date" and edges[0] <= length / 50 and edges[-1] >= -length / 50:
        skewed = np.diff(np.arcsinh(edges / max(1, length / NEAREST)))
        mass = (1 - SKEWED_SHARE) * mass + SKEWED_SHARE * skewed / skewed.sum()
        if 0 in scale.edges and 1 in scale.edges:
            zero = scale.edges.index(0)
    if live is not None and live[: len(mass)].any():
        mass = mass * np.where(live[: len(mass)], 1, 1e-9)
    return binned(position, column, mass, bins, zero)
