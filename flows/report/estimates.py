"""Counts, shares and means by group, with the margins that `diffgen ask` gives them.

`ask` runs one query on every replicate, which is too slow for the thousands of tables of a report.
So they are worked out here from tallies, by its formula and its floors. `page.js` writes the SQL
that each function here stands for, and a test asks that SQL.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from diffgen.arrays import Flags, Floats
from diffgen.margins import is_unmoved, margin
from flows.report.groupings import Grouping
from flows.report.tallies import GroupTally
from warehouse.asking.floors import (
    ValueSpread,
    count_floor,
    doubted_share,
    mean_floor,
    sum_floor,
)
from warehouse.releases.versions import StoredRelease

# A share is drowned from this margin on, in points, as its interval then spans half of all shares.
DROWNED_POINTS = 25
# A share is the mean of a value that is 0 or 100.
_SHARE_SPREAD = ValueSpread(low=0, high=100, mean=50, variance=50**2, size=100)


@dataclass(frozen=True)
class Amount:
    """A number of the rows: SQL for its `value`, and for 1 where it has one and 0 where not."""

    value: str
    is_present: str


class GroupFigures(NamedTuple):
    """A table's `values`, NaN where undefined. `margins` is None where there are no replicates."""

    values: Floats
    margins: Floats | None
    is_drowned: Flags


def count_tallies(by: tuple[Grouping, ...], weight: Amount | None) -> list[GroupTally]:
    """What a table of counts or shares needs: its rows, its weights, and the rows that have one."""
    values = ("1", weight.value, weight.is_present) if weight else ("1",) * 3
    return [GroupTally(by, value) for value in values]


def mean_tallies(by: Grouping, amount: Amount, weight: Amount | None) -> list[GroupTally]:
    """What a table of means needs: the rows that have a value, their weights, and their sum."""
    times = f" * {weight.value}" if weight else ""
    values = (amount.is_present, amount.is_present + times, amount.value + times)
    return [GroupTally((by,), value) for value in values]


def spreads_of(stored: StoredRelease, amounts: Sequence[Amount]) -> dict[Amount, ValueSpread]:
    """How each number's values lie in the rows at full size."""

    def read(aggregates: Sequence[str]) -> Floats:
        query = f"SELECT {', '.join(['1', *aggregates])} FROM {stored.stored_rows}"
        return np.array(stored.connection.execute(query).fetchall()[0][1:], float)

    values = [amount.value for amount in amounts]
    means = read([f"weighted_avg({x}, _weight)" for x in values])
    others = read(
        [
            aggregate
            for x, mean in zip(values, np.nan_to_num(means).tolist(), strict=True)
            for aggregate in (
                f"min({x})",
                f"max({x})",
                f"weighted_avg(pow({x} - CAST('{mean!r}' AS DOUBLE), 2), _weight)",
                f"sqrt(weighted_avg(pow(nullif({x}, 0), 2), _weight))",
                f"coalesce(sum(_weight) FILTER ({x} IS NOT NULL), 0)",
            )
        ]
    ).reshape(-1, 5)
    return {
        amount: ValueSpread(low, high, mean, *rest)
        for amount, mean, (low, high, *rest) in zip(amounts, means, others, strict=True)
    }


@dataclass(frozen=True)
class TalliedRelease:
    """A release's `sums` by group, in its rows and then in each replicate, as `add_up` gives them.

    `factor` and `empty` are its `margin_factor` and `empty_margin`. The first is None if it has no
    replicates. With a survey `weight`, every figure is weighted. An empty group makes NumPy warn.
    """

    sums: Mapping[GroupTally, Floats]
    spreads: Mapping[Amount, ValueSpread]
    weight: Amount | None
    factor: float | None
    empty: float
    is_of_child: bool

    def total_margin(self, by: Grouping) -> float:
        """That of `count(*)`, from any one column's tally."""
        rows = self._counted((by,))[0].sum(axis=1)
        return max(float(margin(rows[1:] - rows[0], self.factor or np.inf)), self.empty)

    def counts(self, by: tuple[Grouping, ...]) -> GroupFigures:
        _, counts, sizes = self._counted(by)
        return self._figures(counts, self._count_floor(counts[0], sizes))

    def shares_of_all(self, by: Grouping) -> GroupFigures:
        """Each group's count over the sum of all of them, in percent."""
        _, counts, sizes = self._counted((by,))
        total = counts[0].sum(keepdims=True)
        # Either the group's count or the total may be off by its floor.
        lessened = total - self._count_floor(total, sizes.sum(axis=1, keepdims=True))
        floor = np.fmax(
            self._count_floor(counts[0], sizes) / total,
            counts[0] / np.maximum(lessened, 0) - counts[0] / total,
        )
        shares = counts / counts.sum(axis=1, keepdims=True)
        return self._figures(100 * shares, 100 * floor, DROWNED_POINTS)

    def shares_within(self, by: tuple[Grouping, Grouping], axis: int) -> GroupFigures:
        """Percentages that add up to 100 along one axis of a table."""
        rows, counts, _ = self._counted(by)
        shares = 100 * counts / counts.sum(axis=axis + 1, keepdims=True)
        sizes = np.broadcast_to(rows.sum(axis=axis + 1, keepdims=True), rows.shape)
        spread = _SHARE_SPREAD._replace(rows=rows[0].sum())
        doubted = self._doubted(sizes).ravel()
        floor = mean_floor(shares[0].ravel(), sizes[0].ravel(), spread, self.empty, doubted)
        return self._figures(shares, floor.reshape(sizes[0].shape), DROWNED_POINTS)

    def means(self, by: Grouping, amount: Amount) -> GroupFigures:
        """A mean is drowned too once its margin passes the number's own standard deviation."""
        rows, weights, sums = (self.sums[t] for t in mean_tallies(by, amount, self.weight))
        means, spread = sums / weights, self.spreads[amount]
        floor = mean_floor(means[0], rows[0], spread, self.empty, self._doubted(rows))
        return self._figures(means, floor, np.sqrt(spread.variance))

    def _counted(self, by: tuple[Grouping, ...]) -> list[Floats]:
        return [self.sums[tally] for tally in count_tallies(by, self.weight)]

    def _count_floor(self, counts: Floats, sizes: Floats) -> Floats:
        """`counts` are those of the rows alone, and `sizes` those of each replicate too."""
        doubted = self._doubted(sizes)
        if self.weight:
            return sum_floor(counts, sizes[0], self.spreads[self.weight], self.empty, doubted)
        return count_floor(counts, self.empty, doubted)

    def _doubted(self, sizes: Floats) -> Floats:
        if self.factor is None or not self.is_of_child:
            return np.zeros(sizes[0].shape)
        return doubted_share(sizes[0], margin(sizes[1:] - sizes[0], self.factor))

    def _figures(self, figures: Floats, floor: Floats, too_wide: float = np.inf) -> GroupFigures:
        values = figures[0]
        if self.factor is None:
            return GroupFigures(values, None, np.zeros(values.shape, bool))
        margins = np.maximum(margin(figures[1:] - values, self.factor), floor)
        margins = np.where(is_unmoved(values, margins) | np.isnan(margins), np.inf, margins)
        return GroupFigures(values, margins, ~(margins < np.minimum(np.abs(values), too_wide)))
