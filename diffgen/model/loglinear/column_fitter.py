"""Choose the evidence that each column's conditional is fitted to, and fit it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from diffgen.arrays import Floats
from diffgen.measurements.records import Measurement, Measurements
from diffgen.model.conditional import Conditional
from diffgen.model.config import ModelConfig
from diffgen.model.evidence import Evidence, evidence_of
from diffgen.model.loglinear.conditional_fit import fit_conditional, fit_unlinked
from diffgen.model.loglinear.network import Scope
from diffgen.model.loglinear.strengths import LinkStrengths
from diffgen.model.rows import Rows
from diffgen.schema.domain import Domain
from diffgen.schema.rules.guard import Guard

# In sharing out `most_effects`, a column is taken to have at most this many blocks.
MOST_BLOCKS = 512


@dataclass(frozen=True, eq=False)
class ColumnFitter:
    """Fits conditionals to the `links`, each in a number of `steps` within this range.

    `kept` are the marginals of `keep`, and `counts` has every column's rows in each leaf.
    """

    domain: Domain
    links: Sequence[Measurement]
    kept: Measurements
    counts: Sequence[Floats]
    strengths: LinkStrengths
    guards: Mapping[int, Guard]
    steps: tuple[int, int]
    config: ModelConfig

    def parents(self, place: int, earlier: Sequence[int], *, static: bool = False) -> list[int]:
        """The earlier columns that a column may depend on. If `static`, not on the previous row.

        A step always may. Its end never does, as that is drawn only in a first row.
        """
        if (context := self.domain.context) is None:
            return list(earlier)
        steps, previous = {step.place for step in context.steps}, {*context.previous.values()}
        if self._ends_a_step(place):
            return [i for i in earlier if i not in previous | steps]
        return [i for i in earlier if not static or place in steps or i not in previous]

    def scope(self, place: int, parents: Sequence[int]) -> Scope:
        return tuple((*found.parents, found.axis) for found in self._evidence(place, parents))

    def fit(self, place: int, parents: Sequence[int], drawn: Rows) -> Conditional:
        """On synthetic rows that hold the parents.

        A step's end is fitted as if every row drew it. Else first rows would be bent to make up
        for the errors in all later ones.
        """
        guard = self.guards.get(place)
        fitted = self.fit_under(None if self._ends_a_step(place) else guard, place, parents, drawn)
        return replace(fitted, guard=guard)

    def fit_under(
        self, guard: Guard | None, place: int, parents: Sequence[int], drawn: Rows
    ) -> Conditional:
        """With this guard in place of the column's own."""
        evidence = self._evidence(place, parents)
        if not evidence:
            return fit_unlinked(place, self.counts[place], drawn, guard, self.config)
        return fit_conditional(
            self.domain,
            self.counts,
            self.strengths,
            evidence,
            drawn,
            guard,
            self.steps,
            self._kept_variance(place),
            self.config,
        )

    def _ends_a_step(self, place: int) -> bool:
        return place in map(self.domain.place_moved_by, self.domain.steps)

    def _evidence(self, place: int, parents: Sequence[int]) -> list[Evidence]:
        """What the marginals say of one column together with these."""
        own = [found for found in self.links if any(axis.column == place for axis in found.axes)]
        blocks = min(self.domain.columns[place].size, MOST_BLOCKS)
        most_cells = self.config.effort.most_effects // (len(own) + 1) // blocks
        return [found for found in evidence_of(own, place, parents, most_cells) if found.parents]

    def _kept_variance(self, place: int) -> float:
        """The variance of a leaf's count in the best marginal of `keep` that has its leaves."""
        evidence, size = evidence_of(self.kept, place), self.domain.columns[place].size
        return min(
            (found.variance for found in evidence if found.axis.size == size), default=np.inf
        )
