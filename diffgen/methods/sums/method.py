"""A noisy sum for each group: choose knots along the number's range, and weigh the rows at each."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

from diffgen.arrays import Ints
from diffgen.measurements.records import Measurement
from diffgen.methods.planning import PlannedStep
from diffgen.methods.sums.clips import Ladder, choose_reaches
from diffgen.methods.sums.estimates import Weights, total_of
from diffgen.privacy.budget import Cost
from diffgen.privacy.counting import Counter
from diffgen.privacy.knot_weights import knot_weights
from diffgen.privacy.meter import Meter
from diffgen.schema.axes import Axes, cells
from diffgen.schema.binning import survey_axis
from diffgen.schema.knots import ROW_WEIGHT
from diffgen.schema.sums import Sum, passing_ticks
from diffgen.schema.tables import Table

# Of a sum's budget. More would place the clip better, and leave the sum itself noisier.
LOOK_SHARE = Fraction(3, 20)
LOOK_BINS = 24
# Large values that are spread over many groups stand clear of the noise in none of them. So from
# this many groups on, a share weighs the rows of all groups together: less where a look is paid for
# too, to keep an ordinary margin narrow.
MANY_GROUPS, POOLED_SHARE, POOLED_SHARE_AFTER_LOOK = 12, Fraction(3, 10), Fraction(1, 5)
# A bound is wide if it is this many times the smallest size that a value other than zero can have.
WIDE = 20


@dataclass(frozen=True)
class SumMethod:
    """The steps of one sum.

    A column that is not `surveyed` by the tables before it is counted first, to choose its clip.
    """

    table: Table
    asked: Sum
    surveyed: bool = False

    @property
    def chooses_clip(self) -> bool:
        first, last = passing_ticks(
            self.table.domain.columns[self.asked.column], self.asked.column, ()
        )
        return self.asked.reach is None and max(-first, last) >= WIDE * max(first, -last, 1)

    @property
    def may_clip(self) -> bool:
        first, last = passing_ticks(
            self.table.domain.columns[self.asked.column], self.asked.column, ()
        )
        return self.chooses_clip or (self.asked.reach or math.inf) < max(-first, last)

    def plan(self, budget: Cost) -> tuple[PlannedStep, PlannedStep, PlannedStep]:
        title = self.asked.title(self.table.domain)
        look = budget * (LOOK_SHARE if self.chooses_clip and not self.surveyed else 0)
        pools = self.may_clip and cells(self.asked.by) >= MANY_GROUPS
        pool = budget * (POOLED_SHARE_AFTER_LOOK if look else POOLED_SHARE) * pools
        return (
            PlannedStep(f"counts to choose a clip for the sum of {title}", look, look),
            PlannedStep(f"search for large values in the sum of {title}", pool),
            PlannedStep(f"sum of {title}", budget - look - pool),
        )

    def run(
        self, counter: Counter, meter: Meter, known: Sequence[Measurement] = (), where: Axes = ()
    ) -> list[Measurement]:
        """Spend all that the meter holds, which is pure ε. The last result is the `Total`.

        `known` are noisy tables of the same rows.
        """
        meter = meter.with_bound(self.table.max_rows)
        place, (look, pool, add), looks = self.asked.column, self.plan(meter.left), []
        if look.cost:
            table = (survey_axis(place, self.table.domain.columns[place], LOOK_BINS),)
            drawn = meter.count(counter.counts([table], where)[0], look.cost, look.purpose)
            looks.append(Measurement("detail", self.table.marginal(table, where), *drawn))
        ladder = self._ladder([*known, *looks], add.cost.noise(self.table.max_rows).scale, where)
        true = knot_weights(counter, self.asked.by, place, ladder.knots, where)
        true = true.reshape(cells(self.asked.by), -1)
        pooled = _blurred(true.sum(axis=0, keepdims=True), meter, pool) if pool.cost else None
        weights = replace(_blurred(true, meter, add), pooled=pooled)
        return [*looks, total_of(self.table, self.asked, where, ladder, weights)]

    def _ladder(self, known: Sequence[Measurement], noise_scale: float, where: Axes) -> Ladder:
        # It brings in scipy.
        from diffgen.model.loglinear.estimator import column_counts

        place, groups = self.asked.column, cells(self.asked.by)
        column = self.table.domain.columns[place]
        first, last = passing_ticks(column, place, where)
        if not self.chooses_clip:
            reach = max(self.asked.reach or max(-first, last), first, -last, 1)
            return Ladder.of(first, last, reach, reach)
        counts = column_counts(self.table.domain, known, place)
        reaches = choose_reaches(column, counts, first, last, groups, noise_scale)
        return Ladder.of(first, last, *reaches, inner=groups > 1)


def _blurred(true: Ints, meter: Meter, step: PlannedStep) -> Weights:
    """One row moves the knots' weights by `ROW_WEIGHT` in all, whether by group or pooled."""
    noisy, noise = meter.add_noise(true, step.cost, step.purpose, sensitivity=ROW_WEIGHT)
    return Weights(noisy / ROW_WEIGHT, noise.sd / ROW_WEIGHT)
