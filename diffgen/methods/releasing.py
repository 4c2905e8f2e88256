"""Plan or draw a release: the tables in `keep` first, then the spec's method with what is left."""

from collections.abc import Sequence
from fractions import Fraction
from typing import Protocol

from diffgen.domain.cost import Cost
from diffgen.methods.adaptive import Adaptive
from diffgen.methods.paper import Paper
from diffgen.methods.planning import PlannedStep, divide
from diffgen.privacy.counting import Counter
from diffgen.privacy.measuring import measure
from diffgen.privacy.mechanisms import Meter
from diffgen.results.records import Measurement, Step
from diffgen.spec import Spec

KEEP_SHARE = Fraction(1, 4)


class Method(Protocol):
    """A way to release a table. `plan` and `run` take their costs from the same place."""

    def plan(self, budget: Cost, rows: int) -> list[PlannedStep]:
        """The steps for about this many rows, in classes of equal size. They add up to `budget`."""

    def run(self, counter: Counter, meter: Meter, kept: Sequence[Measurement]) -> list[Measurement]:
        """Spend all that the meter holds. One of the results is the cut."""


def method_of(spec: Spec) -> Method:
    return Paper(spec) if spec.method == "paper" else Adaptive(spec)


def plan_steps(spec: Spec, rows: int) -> list[PlannedStep]:
    costs = _keep_costs(spec)
    kept = [
        PlannedStep(f"kept counts of {spec.domain.title(table)}", cost, cost)
        for table, cost in zip(spec.kept, costs, strict=True)
    ]
    return kept + method_of(spec).plan(spec.cost - Cost.total(costs), rows)


def draw_tables(spec: Spec, counter: Counter) -> tuple[Sequence[Measurement], Sequence[Step]]:
    meter = Meter(spec.cost, spec.unit.max_rows, spec.delta)
    kept = measure(spec.domain, counter, meter, "keep", spec.kept, _keep_costs(spec))
    return kept + method_of(spec).run(counter, meter, kept), meter.steps


def _keep_costs(spec: Spec) -> list[Cost]:
    return divide(spec.cost * KEEP_SHARE, spec.kept, power=1 / 3)
