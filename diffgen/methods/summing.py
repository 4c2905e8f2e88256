"""A noisy sum for each group: count the rows, choose a clip, and add up the clipped values."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

from diffgen.domain import Domain
from diffgen.domain.axes import Axis, Table
from diffgen.domain.binning import survey_axis
from diffgen.domain.clip import Clip
from diffgen.domain.cost import Cost
from diffgen.methods.planning import PlannedStep
from diffgen.privacy.counting import Counter
from diffgen.privacy.mechanisms import Meter
from diffgen.results.records import Measurement, Total
from diffgen.spec.sums import Sum, passing_ticks

# Of a sum's budget. A count is far less noisy than a sum of the same rows, so it needs less.
LOOK_SHARE, COUNT_SHARE = Fraction(3, 20), Fraction(3, 20)
LOOK_BINS = 24
# A bound is wide if it is this many times the smallest size that a value other than zero can have.
WIDE = 20


@dataclass(frozen=True)
class Summing:
    """A column that is not `surveyed` by the tables before it is counted, to choose its clip."""

    domain: Domain
    asked: Sum
    surveyed: bool = False

    @property
    def may_clip(self) -> bool:
        column = self.domain.columns[self.asked.column]
        first, last = int(column.tick_edges[0]), column.null_tick - 1
        return self.asked.reach is None and max(-first, last) >= WIDE * max(first, -last, 1)

    def plan(self, budget: Cost) -> tuple[PlannedStep, PlannedStep, PlannedStep]:
        title = self.asked.title(self.domain)
        look, count = (
            budget * (LOOK_SHARE if self.may_clip and not self.surveyed else 0),
            budget * COUNT_SHARE,
        )
        return (
            PlannedStep(f"counts to choose a clip for the sum of {title}", look, look),
            PlannedStep(f"counts for the sum of {title}", count, count),
            PlannedStep(f"sum of {title}", budget - look - count),
        )

    def run(
        self, counter: Counter, meter: Meter, known: Sequence[Measurement] = (), where: Table = ()
    ) -> list[Measurement]:
        """Spend all that the meter holds. The last result is the `Total`.

        `known` are noisy tables of the same rows.
        """
        # They bring in pandas and scipy, which `diffgen plan` does without.
        from diffgen.results.model.joint import column_counts
        from diffgen.results.totals import choose_reach

        place, by = self.asked.column, self.asked.by
        column, (look, count, add) = self.domain.columns[place], self.plan(meter.left)
        presence = Axis.of(place, (leaf == column.missing_code for leaf in range(column.size)))
        tables = [(*by, presence)]
        if look.cost:
            tables.append((survey_axis(place, column, LOOK_BINS),))
        true = counter.counts(tables, where)
        counts, noise = meter.count(true[0], count.cost, count.purpose)
        reach, looks = self.asked.reach, []
        if look.cost:
            drawn = meter.count(true[1], look.cost, look.purpose)
            looks.append(Measurement("detail", tables[1], *drawn))
        if self.may_clip:
            evidence = [*known, *looks, Measurement("total", tables[0], counts, noise)]
            spread = add.cost.noise(meter.max_rows).scale
            reach = choose_reach(column, column_counts(self.domain, evidence, place), by, spread)
        clip = Clip.of(*passing_ticks(column, place, where), reach)
        sums = counter.sums(by, place, clip, where)
        drawn = meter.blur(sums, add.cost, add.purpose, sensitivity=clip.sensitivity)
        return [*looks, Total("total", tables[0], counts, noise, clip, *drawn)]
