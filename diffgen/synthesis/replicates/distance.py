"""How far the released rows lie from the source, by one paid figure. It sizes the replicates."""

from itertools import combinations

import numpy as np

from diffgen.arrays import Ints
from diffgen.measurements.records import Distance
from diffgen.schema.axes import Axes, cells
from diffgen.schema.domain import Domain
from diffgen.synthesis.config import REPLICATES, VERDICTS
from diffgen.synthesis.links import full_axes


def likely_share(distance: Distance) -> float:
    """With an allowance for its noise. Two tables lie at most 2 apart."""
    allowance = REPLICATES.distance_deviations * distance.sd
    return min(float(np.hypot(max(distance.share, 0), allowance)), 2)


def compared_tables(domain: Domain, codes: Ints) -> list[Axes]:
    """Some two-way tables, which follow from these synthetic rows alone."""
    pairs = combinations(full_axes(domain, codes), 2)
    small: list[Axes] = [axes for axes in pairs if cells(axes) <= VERDICTS.most_cells]
    order = np.random.default_rng(0).permutation(len(small))
    return [small[k] for k in order[: REPLICATES.compared_tables]]
