"""The default method. `plan` divides its budget, and `method` spends it."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

from diffgen.measurements.records import Measurement
from diffgen.methods.adaptive.plan import Plan, is_one_list, total_step
from diffgen.methods.planning import PlannedStep
from diffgen.privacy.budget import Cost
from diffgen.privacy.counting import Counter
from diffgen.privacy.meter import Meter
from diffgen.schema.tables import Table


@dataclass(frozen=True)
class Adaptive:
    spec: Table
    delta: Fraction

    def plan(self, budget: Cost, rows: int) -> list[PlannedStep]:
        if is_one_list(self.spec):
            return [PlannedStep("counts of the cut", budget, budget)]
        first, classes = total_step(self.spec, budget), 1
        if (place := self.spec.label_place) is not None:
            column = self.spec.columns[place]
            classes = min(column.size, 5) if column.taxonomy else 4
        return [
            first,
            *Plan.best(
                self.spec, self.delta, budget - first.cost, [rows / classes] * classes
            ).steps,
        ]

    def run(self, counter: Counter, meter: Meter, kept: Sequence[Measurement]) -> list[Measurement]:
        # It brings in scipy, which `diffgen plan` does without.
        from diffgen.methods.adaptive.algorithm import run_adaptive

        return run_adaptive(self.spec, counter, meter.with_bound(self.spec.max_rows), kept)
