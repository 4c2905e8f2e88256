"""A noisy sum for each group: choose knots along the number's range, and weigh the rows at each.

Each row divides a weight of 1 between the two knots around its value, so the weights have an L1
sensitivity of 1 whatever the bounds are. They get Laplace noise, and Σ knot · weight is the sum.
`clips.py` places the knots, and `estimates.py` turns the noisy weights into sums and margins.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from diffgen.arrays import Ints
from diffgen.measurements.records import Measurement, Measurements
from diffgen.methods.planning import PlannedStep
from diffgen.methods.sums.clips import ClippedKnots, choose_reaches
from diffgen.methods.sums.config import SUM_BUDGET
from diffgen.methods.sums.estimates import KnotWeights, total_of
from diffgen.privacy.budget import Cost
from diffgen.privacy.counting import Counter
from diffgen.privacy.knot_weights import knot_weights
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
    its clip.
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
        first, last = passing_ticks(
            self.table.domain.columns[self.asked.column], self.asked.column, ()
        )
        return self.chooses_clip or (self.asked.reach or math.inf) < max(-first, last)

    def plan(self, budget: Cost) -> tuple[PlannedStep, PlannedStep, PlannedStep]:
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
        """Spend all that the meter holds, which is pure ε. The last result is the `Total`.

        `known` are noisy marginals of the same rows.
        """
        meter = meter.with_bound(self.table.max_rows)
        place, (histogram, pool, add), histograms = self.asked.column, self.plan(meter.left), []
        if histogram.cost:
            axes = (blind_axis(place, self.table.domain.columns[place], SUM_BUDGET.histogram_bins),)
            drawn = meter.count(counter.counts([axes], where)[0], histogram.cost, histogram.purpose)
            histograms.append(Measurement("detail", self.table.marginal(axes, where), *drawn))
        clipped = self._knots(
            [*known, *histograms], add.cost.noise(self.table.max_rows).scale, where
        )
        true = knot_weights(counter, self.asked.by, place, clipped.knots, where)
        true = true.reshape(cells(self.asked.by), -1)
        pooled = _noisy_weights(true.sum(axis=0, keepdims=True), meter, pool) if pool.cost else None
        weights = replace(_noisy_weights(true, meter, add), pooled=pooled)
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
        counts = LogLinearEstimator().column_counts(self.table.domain, Measurements(known), place)
        reaches = choose_reaches(column, counts, first, last, groups, noise_scale)
        return ClippedKnots.of(first, last, *reaches, inner=groups > 1)


def _noisy_weights(true: Ints, meter: Meter, step: PlannedStep) -> KnotWeights:
    """One row moves the knots' weights by `ROW_WEIGHT` in all, whether by group or pooled."""
    noisy, noise = meter.add_noise(true, step.cost, step.purpose, sensitivity=ROW_WEIGHT)
    return KnotWeights(noisy / ROW_WEIGHT, noise.sd / ROW_WEIGHT)
