"""A noisy sum for each group: choose knots along the number's range, and weigh the rows at each.

Each row divides a weight of 1 between the two knots around its value, so the weights have an L1
sensitivity of 1 whatever the bounds are. They get noise, and Σ knot · weight is the sum.
`clips.py` places the knots, and `estimates.py` turns the noisy weights into sums and margins.

With a person as the unit, each person has that weight of 1, for all of their rows together. It lies
at their total (`diffgen/privacy/person_totals.py`), and `person_clips.py` places the knots.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from diffgen.arrays import Ints
from diffgen.errors import DiffgenError
from diffgen.measurements.records import Measurement, Measurements, Total
from diffgen.methods.planning import PlannedStep
from diffgen.methods.sums.clips import ClippedKnots, choose_reaches
from diffgen.methods.sums.config import PERSON_SUMS, SUM_BUDGET
from diffgen.methods.sums.estimates import KnotWeights, counted_axes, total_of, total_of_people
from diffgen.methods.sums.person_clips import TotalRange
from diffgen.methods.whole_counts import measure_whole
from diffgen.model.rows_per_person import RowsPerPerson
from diffgen.privacy.budget import Cost
from diffgen.privacy.counting import Counter
from diffgen.privacy.knot_weights import knot_weights, person_knot_weights
from diffgen.privacy.meter import Meter
from diffgen.schema.axes import Axes, cells
from diffgen.schema.binning import blind_axis
from diffgen.schema.knots import ROW_WEIGHT
from diffgen.schema.sums import Sum, passing_ticks
from diffgen.schema.tables import Table


@dataclass(frozen=True)
class SumMethod:
    """The steps of one sum.

    Unless its column `is_measured` by the marginals before it, a histogram comes first, to choose
    its clip. With a person as the unit, the steps are those of `PersonSum`.
    """

    table: Table
    asked: Sum
    is_measured: bool = False

    @property
    def chooses_clip(self) -> bool:
        first, last = passing_ticks(
            self.table.domain.columns[self.asked.column], self.asked.column, ()
        )
        return self.asked.reach is None and max(-first, last) >= SUM_BUDGET.wide_bound * max(
            first, -last, 1
        )

    @property
    def may_clip(self) -> bool:
        if self.table.domain.siblings:
            return True
        first, last = passing_ticks(
            self.table.domain.columns[self.asked.column], self.asked.column, ()
        )
        return self.chooses_clip or (self.asked.reach or math.inf) < max(-first, last)

    def plan(self, budget: Cost) -> tuple[PlannedStep, ...]:
        if self.table.domain.siblings:
            return PersonSum(self.table, self.asked).plan(budget)
        title = self.asked.title(self.table.domain)
        histogram = budget * (
            SUM_BUDGET.histogram_share if self.chooses_clip and not self.is_measured else 0
        )
        pools = self.may_clip and cells(self.asked.by) >= SUM_BUDGET.many_groups
        pool = (
            budget
            * (SUM_BUDGET.pooled_share_after_histogram if histogram else SUM_BUDGET.pooled_share)
            * pools
        )
        return (
            PlannedStep(f"counts to choose a clip for the sum of {title}", histogram, histogram),
            PlannedStep(f"search for large values in the sum of {title}", pool),
            PlannedStep(f"sum of {title}", budget - histogram - pool),
        )

    def run(
        self, counter: Counter, meter: Meter, known: Sequence[Measurement] = (), where: Axes = ()
    ) -> list[Measurement]:
        """Spend all that the meter holds. The last result is the `Total`.

        `known` are noisy marginals of the same table. For people they must hold its "sizes".
        """
        if self.table.domain.siblings:
            return [PersonSum(self.table, self.asked).run(counter, meter, known, where)]
        meter = meter.with_bound(self.table.max_rows)
        place, (histogram, pool, add), histograms = self.asked.column, self.plan(meter.left), []
        if histogram.cost:
            axes = (blind_axis(place, self.table.domain.columns[place], SUM_BUDGET.histogram_bins),)
            drawn = meter.count(counter.counts([axes], where)[0], histogram.cost, histogram.purpose)
            histograms.append(Measurement("detail", self.table.marginal(axes, where), *drawn))
        clipped = self._knots(
            [*known, *histograms], add.cost.noise(self.table.max_rows).laplace_scale, where
        )
        true = knot_weights(counter, self.asked.by, place, clipped.knots, where)
        true = true.reshape(cells(self.asked.by), -1)
        weights = _weigh_groups(true, meter, pool, add)
        return [*histograms, total_of(self.table, self.asked, where, clipped, weights)]

    def _knots(self, known: Sequence[Measurement], noise_scale: float, where: Axes) -> ClippedKnots:
        # It brings in SciPy, which `diffgen plan` does without.
        from diffgen.model.loglinear.estimator import LogLinearEstimator

        place, groups = self.asked.column, cells(self.asked.by)
        column = self.table.domain.columns[place]
        first, last = passing_ticks(column, place, where)
        if not self.chooses_clip:
            reach = max(self.asked.reach or max(-first, last), first, -last, 1)
            return ClippedKnots.of(first, last, reach, reach)
        measured = Measurements(known)
        total = max(1.0, measured.estimate_total())
        counts = LogLinearEstimator().column_counts(self.table.domain, measured, place, total)
        reaches = choose_reaches(column, counts, first, last, groups, noise_scale)
        return ClippedKnots.of(first, last, *reaches, inner=groups > 1)


@dataclass(frozen=True)
class PersonSum:
    """The steps of one sum of all of people's rows, in which each person's total is bounded."""

    table: Table
    asked: Sum

    def plan(self, budget: Cost) -> tuple[PlannedStep, PlannedStep, PlannedStep, PlannedStep]:
        title, groups = self.asked.title(self.table.domain), cells(self.asked.by)
        histogram, count = budget * PERSON_SUMS.histogram_share, budget * PERSON_SUMS.count_share
        pool = budget * (PERSON_SUMS.pooled_share if groups >= SUM_BUDGET.many_groups else 0)
        return (
            PlannedStep(f"people's totals, to choose a clip for the sum of {title}", histogram),
            PlannedStep(f"count of the rows in the sum of {title}", count),
            PlannedStep(f"search for large totals in the sum of {title}", pool),
            PlannedStep(f"sum of {title}", budget - histogram - count - pool),
        )

    def run(
        self, counter: Counter, meter: Meter, known: Sequence[Measurement], where: Axes
    ) -> Total:
        table, asked, (histogram, count, pool, add) = self.table, self.asked, self.plan(meter.left)
        if (sizes := RowsPerPerson.of(table, known)) is None:
            raise DiffgenError("A sum of people's rows needs the count of people by their rows.")
        groups, by_person = cells(asked.by), meter.with_bound(1)
        ends = passing_ticks(table.columns[asked.column], asked.column, where)
        totals = TotalRange(*ends, sizes.reach)

        shares = counter.person_bands((), asked.column, totals.bins, where)[0]
        people = _noisy_weights(shares, by_person, histogram).by_group
        scales = histogram.cost.noise(1).laplace_scale, add.cost.noise(1).laplace_scale
        reaches = totals.choose_reaches(people, groups, *scales)
        clipped = totals.knots(reaches, asked.reach, groups)

        axes, purpose = counted_axes(table, asked), count.purpose
        counted = measure_whole(
            table, counter, meter, "total", axes, count.cost, sizes, where=where, purpose=purpose
        )
        true = person_knot_weights(counter, asked.by, asked.column, clipped.knots, where)
        weights = _weigh_groups(true.reshape(groups, -1), by_person, pool, add)
        return total_of_people(table, counted, clipped, weights, totals.ceiling)


def _weigh_groups(true: Ints, meter: Meter, pool: PlannedStep, add: PlannedStep) -> KnotWeights:
    pooled = _noisy_weights(true.sum(axis=0, keepdims=True), meter, pool) if pool.cost else None
    return replace(_noisy_weights(true, meter, add), pooled=pooled)


def _noisy_weights(true: Ints, meter: Meter, step: PlannedStep) -> KnotWeights:
    """One unit moves the weights by at most `ROW_WEIGHT` in all, whether by group or pooled."""
    noisy, noise = meter.add_noise(true, step.cost, step.purpose, sensitivity=ROW_WEIGHT)
    return KnotWeights(noisy / ROW_WEIGHT, noise.sd / ROW_WEIGHT)
