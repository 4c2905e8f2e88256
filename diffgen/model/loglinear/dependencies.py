"""Functional dependencies: columns that another column fixes, as a city does its country.

X fixes Y if, in a noisy marginal of the two, one cell of each group of X holds all of its rows, as
far as the noise can show. A marginal of country by job is then one of cities by job, in groups.
Read so, it shapes the draw of the city. Left to the draw of the country, it could only be met by
putting people in the wrong one. This follows no paper.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import permutations

import numpy as np

from diffgen.arrays import Floats, Ints
from diffgen.measurements.records import Measurement
from diffgen.model.config import DependencyConfig
from diffgen.model.evidence import Evidence
from diffgen.schema.axes import Axis


@dataclass(frozen=True, eq=False)
class _Dependency:
    """Each group of the `determinant` lies in the group of the `dependent` that `groups` names."""

    determinant: Axis
    dependent: Axis
    groups: Ints

    def rewritten(self, found: Measurement, counts: Floats, regrouped_share: float) -> Measurement:
        """With the determinant in the dependent's place. `counts` has the dependent's leaves."""
        columns = [axis.column for axis in found.axes]
        if self.determinant.column in columns or self.dependent.column not in columns:
            return found
        place = columns.index(self.dependent.column)
        old = found.axes[place]
        shared = np.zeros((self.dependent.size, old.size))
        np.add.at(shared, (self.dependent.lookup, old.lookup), counts)
        if counts.sum() - shared.max(axis=1).sum() > regrouped_share * _minority_rows(shared):
            return found
        keys = shared.argmax(axis=1)[self.groups][self.determinant.lookup]
        new = Axis.of(self.determinant.column, keys.tolist())
        axes = (*found.axes[:place], new, *found.axes[place + 1 :])
        return replace(
            found,
            marginal=replace(found.marginal, axes=axes),
            counts=found.counts.take(keys[new.first_leaves], axis=place),
        )


def through_dependencies(
    links: Sequence[Measurement],
    leaf_counts: Sequence[Floats],
    first: Collection[int | None],
    config: DependencyConfig,
) -> tuple[list[Measurement], dict[int, int]]:
    """The marginals, with a dependent column's groups put in terms of the column that fixes it.

    It also gives that column for each dependent one, as it must be drawn earlier. The columns that
    are drawn `first` depend on none.
    """
    result, fixed_by = list(links), dict[int, int]()
    found = _dependencies(links, leaf_counts[0].sum(), config)
    for dependency in sorted(found, key=lambda own: (-own.dependent.size, -own.determinant.size)):
        by, fixed = dependency.determinant.column, dependency.dependent.column
        if fixed not in first and by not in fixed_by and fixed_by.get(fixed, by) == by:
            share = config.regrouped_share
            rewritten = [dependency.rewritten(own, leaf_counts[fixed], share) for own in result]
            if any(new is not old for new, old in zip(rewritten, result, strict=True)):
                result, fixed_by[fixed] = rewritten, by
    return result, fixed_by


def _dependencies(
    links: Sequence[Measurement], total: float, config: DependencyConfig
) -> Iterator[_Dependency]:
    for found in links:
        for determinant, dependent in permutations(found.axes, 2):
            pair = Evidence.of(found, (determinant, dependent))
            fullest, sd = pair.counts.max(axis=1), pair.variance**0.5
            sure = fullest[fullest > config.sure_deviations * sd]
            hidden = config.stray_deviations * sd * len(sure) ** 0.5
            if total - sure.sum() < hidden < config.hidden_share * _minority_rows(pair.counts):
                yield _Dependency(determinant, dependent, pair.counts.argmax(axis=1))


def _minority_rows(counts: Floats) -> float:
    """The rows of a two-way marginal that lie outside the largest group of its second axis."""
    return float(counts.sum() - counts.sum(axis=0).max())
