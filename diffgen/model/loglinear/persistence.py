"""The tendency of a value to stay as it was in the previous row, or near it.

    effect(previous, own) = θ₁ · [same] − θ₂ · log(distance in ranks)

The second part is for numbers only. Every cell of a noisy table of transitions informs these two
parameters, so they stand clear of noise that would hide each cell. They also carry what coarse
groups show down to single values, as in the mover-stayer model (Blumen, Kogan and McCarthy, 1955).
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from diffgen.arrays import Floats, Singles
from diffgen.model.config import LinkConfig
from diffgen.model.evidence import Evidence
from diffgen.model.loglinear.features import even_bins
from diffgen.model.membership import padded
from diffgen.schema.axes import Axes, Axis, joined
from diffgen.schema.domain import Domain


def persistent_axis(
    domain: Domain, evidence: Sequence[Evidence], counts: Floats, config: LinkConfig
) -> Axis | None:
    """The groups in which a column may persist, if a marginal has it with its previous value."""
    place = evidence[0].axis.column
    column = domain.columns[place]
    if not _previous_axes(domain, evidence):
        return None
    if column.size <= config.most_persistent_values:
        return Axis.leaves(place, column)
    return even_bins(place, column, counts, config.persistent_bins) if column.scale else None


def _previous_axes(domain: Domain, evidence: Sequence[Evidence]) -> list[Axis]:
    earlier = domain.context.previous.get(evidence[0].axis.column) if domain.context else None
    return [axis for found in evidence for axis in found.parents if axis.column == earlier]


@dataclass(frozen=True, eq=False)
class Persistence:
    """The term of one column. `patterns` is (parameter, cell of `given`, block)."""

    given: Axes
    patterns: Singles

    @classmethod
    def of(
        cls, domain: Domain, evidence: Sequence[Evidence], blocks: Axis, counts: Floats
    ) -> "Persistence":
        column, seen = domain.columns[blocks.column], _previous_axes(domain, evidence)
        present = len(column.values)
        keys = np.append(blocks.lookup[:present], -1)
        levels = joined([Axis.of(seen[0].column, keys.tolist()), *seen])
        before = keys[levels.first_leaves][:, None]
        patterns = [(before == np.arange(blocks.size)).astype(float)]
        if column.scale:
            mass = np.bincount(blocks.lookup, counts) / counts.sum()
            ranks = np.cumsum(mass) - mass / 2
            closeness = -np.log(np.abs(ranks[before] - ranks) + 1 / blocks.size)
            closeness -= (closeness @ mass)[:, None]
            patterns.append(closeness * (before >= 0) * (blocks.first_leaves < present))
        return cls((levels,), np.array([padded(pattern) for pattern in patterns]))
