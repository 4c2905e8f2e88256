"""What a cap on each person's rows leaves out of each cell of a marginal.

A row that is read stands for f = max(1, its person's rows / the cap) of the source's. A model of
the rows that are read gives each cell's mean f, which turns capped counts into whole ones and back.

The margin trusts no model. A cell's y rows stand for no more than the y largest f of all rows that
are read, and for no fewer than the y smallest. To that it adds the chance in which rows were read.
"""

from dataclasses import dataclass, replace

import numpy as np

from diffgen.arrays import Floats, Ints
from diffgen.measurements.noise import NORMAL_POINT
from diffgen.measurements.records import Measurement
from diffgen.model.config import DEFAULT_MODEL, PEOPLE
from diffgen.model.interface import Model
from diffgen.model.rows_per_person import ROWS, RowsPerPerson
from diffgen.schema.axes import Axes, cell_of, cells, shape
from diffgen.schema.marginal import RowWeights


@dataclass(frozen=True, eq=False)
class UnreadRows:
    """For one `cap`. `codes` are synthetic rows as it reads them, and `factors` their f."""

    sizes: RowsPerPerson
    cap: int
    codes: Ints
    factors: Floats
    size_place: int

    @classmethod
    def of(cls, model: Model, size_place: int, sizes: RowsPerPerson, cap: int) -> "UnreadRows":
        size = DEFAULT_MODEL.effort.context_rows(sizes.total, len(model.leaf_counts))
        codes = model.sample(size, np.random.default_rng(0), quick=True).codes
        return cls(sizes, cap, codes, np.maximum(ROWS / cap, 1)[codes[:, size_place]], size_place)

    def by_cell(self, axes: Axes) -> Floats:
        """Each cell's mean f."""
        places, prior = cell_of(self.codes, axes), PEOPLE.prior_rows
        sums = np.bincount(places, self.factors, cells(axes)) + prior * self.factors.mean()
        means = sums / (np.bincount(places, minlength=cells(axes)) + prior)
        return np.asarray(means * self.sizes.factor(self.cap) / self.factors.mean()).reshape(
            shape(axes)
        )

    def as_read(self, whole: Measurement) -> Measurement:
        """What a marginal of all rows says of those that are read."""
        factor = self.sizes.factor(self.cap)
        counts = np.rint(whole.counts / self.by_cell(whole.axes)).astype(np.int64)
        noise = whole.noise.with_sd(whole.noise.sd / factor + 1e-3)
        marginal = replace(whole.marginal, weights=RowWeights(self.cap))
        return Measurement(whole.role, marginal, counts, noise)

    def as_whole(self, capped: Measurement) -> tuple[Ints, Ints]:
        """A capped marginal's counts for all rows, and each one's 95% margin."""
        counts, margin = capped.counts, capped.noise.margin()
        estimates = np.rint(counts * self.by_cell(capped.axes)).astype(np.int64)
        place = class_place(capped.axes, self.size_place)
        if place is None:
            return estimates, whole_margins(self.sizes, self.cap, counts, margin, estimates)
        by_class = [
            whole_margins(
                self.sizes,
                self.cap,
                counts.take([k], place),
                margin,
                estimates.take([k], place),
                leaves,
            )
            for k, leaves in enumerate(capped.axes[place].members())
        ]
        return estimates, np.concatenate(by_class, axis=place)


def class_place(axes: Axes, size_place: int) -> int | None:
    """Which of a marginal's axes, if any, divides people by their number of rows."""
    return next((k for k, axis in enumerate(axes) if axis.column == size_place), None)


def whole_margins(
    sizes: RowsPerPerson,
    cap: int,
    counts: Ints,
    margin: int | Ints,
    estimates: Ints,
    leaves: list[int] | slice = slice(None),
) -> Ints:
    """The 95% margins of `estimates` for all rows, where a cap read `counts` ± `margin`.

    They are narrower for a class of people, whose numbers of rows lie in these `leaves`.
    """
    read, factors = sizes.read(cap)[leaves] + 1e-12, np.maximum(ROWS / cap, 1)[leaves]
    # The uncertain tail lies in the class of the heaviest people.
    tail = sizes.deviation(cap) * (ROWS[leaves].max() >= sizes.reach)

    def first(rows: Ints, amounts: Floats, step: int) -> Floats:
        """The sum of `amounts` over so many rows, from the lightest people or the heaviest."""
        ends, sums = (np.append(0, np.cumsum(own[::step])) for own in (read, read * amounts))
        beyond = np.maximum(rows - ends[-1], 0) * sums[-1] / ends[-1]
        return np.asarray(np.interp(rows, ends, sums) + beyond)

    high, low = first(counts + margin, factors, -1), first(counts - margin, factors, 1)
    # A person's rows that are read lie side by side, so they may all be alike.
    chance = np.sqrt(cap * first(counts + margin, factors * (factors - 1), -1))
    doubt = NORMAL_POINT * np.hypot(chance, tail) + sizes.in_doubt
    margins = np.maximum(np.maximum(high - estimates, estimates - low) + doubt, margin)
    return np.asarray(np.ceil(margins), dtype=np.int64)
