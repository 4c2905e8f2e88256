"""How far the released rows lie from the source, by one paid figure. It sizes the replicates."""

from itertools import combinations

import numpy as np

from diffgen.arrays import Ints
from diffgen.measurements.records import Distance
from diffgen.schema.axes import Axes, Axis, count_codes
from diffgen.schema.domain import Domain
from diffgen.synthesis.config import REPLICATES
from diffgen.synthesis.links import fewer_groups, full_axes


def likely_share(distance: Distance) -> float:
    """With an allowance for its noise. Two tables lie at most 2 apart."""
    allowance = REPLICATES.distance_deviations * distance.sd
    return min(float(np.hypot(max(distance.share, 0), allowance)), 2)


def compared_tables(domain: Domain, codes: Ints) -> list[Axes]:
    """Some two-way tables, which follow from these synthetic rows alone."""
    axes = []
    for axis in full_axes(domain, codes):
        mass = count_codes(codes, (axis,)).astype(float)
        keys = fewer_groups(domain.columns[axis.column], axis, mass, REPLICATES.compared_groups)
        axes.append(Axis.of(axis.column, keys[axis.lookup].tolist()))
    pairs = list[Axes](combinations(axes, 2))
    order = np.random.default_rng(0).permutation(len(pairs))
    return [pairs[k] for k in order[: REPLICATES.compared_tables]]
