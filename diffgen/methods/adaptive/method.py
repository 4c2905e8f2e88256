"""The adaptive method as a `Method`: `plan.py` divides its budget, and `algorithm.py` spends it."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

from diffgen.measurements.records import Measurement
from diffgen.methods.adaptive.config import DEFAULT_ADAPTIVE, AdaptiveConfig
from diffgen.methods.adaptive.plan import Plan, anchor_places, is_single_discrete_column, total_step
from diffgen.methods.planning import PlannedStep
from diffgen.model.rows import Rows
from diffgen.privacy.budget import Cost
from diffgen.privacy.counting import Counter
from diffgen.privacy.meter import Meter
from diffgen.schema.tables import Table


@dataclass(frozen=True)
class Adaptive:
    """The default method, for a table as its view has it. With a `delta` it may use zCDP.

    To be run on a child table, it needs a sample of synthetic `parents`.
    """

    table: Table
    delta: Fraction
    config: AdaptiveConfig = DEFAULT_ADAPTIVE
    parents: Rows | None = None

    def plan(self, budget: Cost, rows: int) -> list[PlannedStep]:
        table, config = self.table, self.config
        if is_single_discrete_column(table):
            return [PlannedStep("counts of the cut", budget, budget)]
        first, classes = total_step(table, budget, config), 1
        if (place := table.label_place) is not None:
            column, classes = table.columns[place], config.bins.merged_label_bins
            if column.taxonomy:
                classes = min(column.size, config.sizes.planned_classes)
        anchors, even = anchor_places(table, None, config.anchors), [rows / classes] * classes
        rest = Plan.best(table, budget - first.cost, self.delta, even, config, anchors)
        return [first, *rest.steps]

    def run(self, counter: Counter, meter: Meter, kept: Sequence[Measurement]) -> list[Measurement]:
        # It brings in SciPy, which `diffgen plan` does without.
        from diffgen.methods.adaptive.algorithm import run_adaptive

        return run_adaptive(self.table, counter, meter, kept, self.config, self.parents)
