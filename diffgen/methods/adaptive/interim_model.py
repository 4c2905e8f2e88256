"""What the noisy tables so far say, in the forms that the method's next step needs."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from diffgen.arrays import Ints
from diffgen.measurements.records import Measurement
from diffgen.methods.adaptive.grouping import ladder, telling
from diffgen.model.loglinear.estimator import Model, enough_rows
from diffgen.schema.axes import Axis, count_codes, joined
from diffgen.schema.binning import weekday_axis
from diffgen.schema.tables import Table

# The least and the most rows that are imagined, and the most values.
IMAGINED, IMAGINED_VALUES = (12_000, 60_000), 3_000_000
# A group holds at least this many times a cell's noise.
SMALLEST_GROUP = 3
MOST_GROUPS, MOST_BINS = 512, 100
# Only this many columns, those most linked with the label, are offered with it in threes.
TELLING_COLUMNS = 24


class Guess:
    """`noise` is the mean error of a cell in the next tables, and `room` the rows over that.

    `label` has one group if the spec has no label.
    """

    def __init__(
        self, spec: Table, tables: Sequence[Measurement], label: Axis, noise: float
    ) -> None:
        self.spec, self.tables, self.label, self.noise = spec, tables, label, noise
        self.model = Model.fit(spec.domain, tables, spec.label_place, rough=True)
        self.room = self.model.total / noise
        self.counts = self.model.counts
        rows = min(int(np.clip(20 * self.room, *IMAGINED)), IMAGINED_VALUES // len(spec.columns))
        rows = enough_rows(self.model.total, rows)
        self.imagined = self.model.sample(rows, np.random.default_rng(), rough=True).codes
        # A date that follows from another and their gap has no links of its own.
        self.free = [i for i in self.counts if all(i != g.follower for g in spec.domain.gaps)]

    @cached_property
    def atoms(self) -> list[Axis]:
        """What the tables tell apart, weekdays aside. The model merely guesses the rest."""
        axes = [{Axis.whole(i, column)} for i, column in enumerate(self.spec.columns)]
        for table in self.tables:
            for axis in table.axes:
                axes[axis.column].add(axis)
        return [
            joined([*own - {weekday_axis(i, self.spec.columns[i])}]) for i, own in enumerate(axes)
        ]

    @cached_property
    def ladders(self) -> dict[int, list[Axis]]:
        """Ever finer axes of each column that can be split at all."""
        found = {}
        for i in sorted(self.free):
            column = self.spec.columns[i]
            most = min(int(self.room / 4) + 2, MOST_BINS if column.scale else MOST_GROUPS)
            found[i] = ladder(
                column, self.atoms[i], self.counts[i], SMALLEST_GROUP * self.noise, most
            )
        return {i: rungs for i, rungs in found.items() if rungs}

    def telling(self, position: int, groups: int) -> Axis:
        """A few groups of a column that differ in the label."""
        atoms, each = self.atoms[position], self.model.total / len(self.imagined)
        counts = count_codes(self.imagined, (atoms, self.label)).astype(float) * each
        return telling(self.spec.columns[position], atoms, counts, groups)

    @cached_property
    def coarse(self) -> dict[int, Axis]:
        """Each column in telling groups, few enough for two of them to be counted by the label."""
        groups = round(min(max(0.9 * (self.room / self.label.size) ** 0.28, 2), 8))
        features = [i for i in self.spec.features if i in self.free and self.label.size > 1]
        return {i: axis for i in features if (axis := self.telling(i, groups)).size > 1}

    @cached_property
    def strength(self) -> dict[int, float]:
        """The columns most linked with the label, from the strongest, whose link counts as 1."""
        links = {
            i: _link(count_codes(self.imagined, (axis, self.label)))
            for i, axis in self.coarse.items()
        }
        ranked = sorted(links, key=lambda i: -links[i])[:TELLING_COLUMNS]
        return {i: links[i] / links[ranked[0]] for i in ranked}

    def cut_target(self) -> Axis:
        """What the cut is to tell apart where no label says: the column most tied to the others."""
        for i in self.counts:
            if i in self.spec.domain.own_places and (rungs := self.ladders.get(i)):
                return rungs[min(2, len(rungs) - 1)]
        return self.label


def _link(counts: Ints) -> float:
    """The root of the mean square contingency between groups and classes."""
    shares = counts / counts.sum()
    apart = np.outer(shares.sum(axis=1), shares.sum(axis=0))
    return float(np.sqrt(((shares - apart) ** 2 / (apart + 1e-9)).sum())) + 0.01
