"""How far the released rows lie from the source, by one paid figure. It sizes the replicates."""

from itertools import combinations

import numpy as np

from diffgen.arrays import Ints
from diffgen.measurements.records import Distance
from diffgen.schema.axes import Axes, Axis, count_codes
from diffgen.schema.domain import Domain
from diffgen.synthesis.config import REPLICATES
from diffgen.synthesis.families import Families
from diffgen.synthesis.links import fewer_groups, full_axes


def likely_share(distance: Distance) -> float:
    """With an allowance for its noise. Two tables lie at most 2 apart."""
    allowance = REPLICATES.distance_deviations * distance.sd
    return min(float(np.hypot(max(distance.share, 0), allowance)), 2)


def compared_codes(families: Families, position: int) -> Ints:
    """The leaves that `compared_tables` reads of one table."""
    if len(families.chunks) == 1:
        return families.root.rows.codes
    return families.view_codes(position).astype(np.int64)


def compared_tables(domain: Domain, codes: Ints) -> list[Axes]:
    """Some two-way tables, which follow from these synthetic rows alone.

    In a tree the `codes` are those of the view, and a column is paired with its relatives' too.
    """
    view, axes = domain.view, []
    drawn = {*domain.own_places, *view.child_count_places}
    domain = view if domain.relatives else domain
    for axis in full_axes(domain, codes):
        if axis.column not in drawn and axis.column not in view.inherited_places:
            continue
        mass = count_codes(codes, (axis,)).astype(float)
        keys = fewer_groups(domain.columns[axis.column], axis, mass, REPLICATES.compared_groups)
        axes.append(Axis.of(axis.column, keys[axis.lookup].tolist()))
    pairs = list[Axes](pair for pair in combinations(axes, 2) if pair[0].column in drawn)
    order = np.random.default_rng(0).permutation(len(pairs))
    return [pairs[k] for k in order[: REPLICATES.compared_tables]]
