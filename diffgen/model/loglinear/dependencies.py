"""Columns that another column fixes, as a city does its country.

A table of country by job is a table of cities by job, in groups. Read so, it shapes the draw of the
city. Left to the draw of the country, it could only be met by putting people in the wrong one.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import permutations

import numpy as np

from diffgen.arrays import Floats, Ints
from diffgen.measurements.records import Measurement
from diffgen.model.evidence import Evidence
from diffgen.schema.axes import Axis

# In deviations of the noise: a cell that surely holds rows, and the rows allowed outside those.
SURE, STRAY = 4, 3
# Noise may hide exceptions up to this share of the rows outside the fixed column's largest group.
HIDDEN = 0.06
# This share of those rows may change groups when a table is handed over.
BLURRED = 0.03


@dataclass(frozen=True, eq=False)
class _Fix:
    """Each group of `by` lies in the group of `fixed` that `groups` names."""

    by: Axis
    fixed: Axis
    groups: Ints

    def applied(self, table: Measurement, counts: Floats) -> Measurement:
        """`counts` is the rows in each leaf of the fixed column."""
        columns = [axis.column for axis in table.axes]
        if self.by.column in columns or self.fixed.column not in columns:
            return table
        place = columns.index(self.fixed.column)
        old = table.axes[place]
        shared = np.zeros((self.fixed.size, old.size))
        np.add.at(shared, (self.fixed.lookup, old.lookup), counts)
        if counts.sum() - shared.max(axis=1).sum() > BLURRED * _spread(shared):
            return table
        keys = shared.argmax(axis=1)[self.groups][self.by.lookup]
        new = Axis.of(self.by.column, keys.tolist())
        return replace(
            table,
            marginal=replace(
                table.marginal, axes=(*table.axes[:place], new, *table.axes[place + 1 :])
            ),
            counts=table.counts.take(keys[new.first_leaves], axis=place),
        )


def handed_over(
    tables: Sequence[Measurement], counts: Sequence[Floats], first: int | None
) -> tuple[list[Measurement], dict[int, int]]:
    """The tables, with a fixed column's groups put in terms of the column that fixes it.

    Also gives that column for each fixed one, as it must be drawn earlier. `first` is never fixed.
    """
    found, fixed_by = list(tables), dict[int, int]()
    for fix in sorted(_fixes(tables, counts[0].sum()), key=lambda f: (-f.fixed.size, -f.by.size)):
        by, fixed = fix.by.column, fix.fixed.column
        if fixed != first and by not in fixed_by and fixed_by.get(fixed, by) == by:
            applied = [fix.applied(table, counts[fixed]) for table in found]
            if any(new is not old for new, old in zip(applied, found, strict=True)):
                found, fixed_by[fixed] = applied, by
    return found, fixed_by


def _fixes(tables: Sequence[Measurement], total: float) -> Iterator[_Fix]:
    """Where one cell of each line holds all the rows, as far as noise lets a table show."""
    for table in tables:
        for by, fixed in permutations(table.axes, 2):
            pair = Evidence.of(table, (by, fixed))
            fullest, sd = pair.counts.max(axis=1), pair.variance**0.5
            sure = fullest[fullest > SURE * sd]
            if total - sure.sum() < STRAY * sd * len(sure) ** 0.5 < HIDDEN * _spread(pair.counts):
                yield _Fix(by, fixed, pair.counts.argmax(axis=1))


def _spread(counts: Floats) -> float:
    """The rows of a two-way table that lie outside the largest group of its second axis."""
    return float(counts.sum() - counts.sum(axis=0).max())
