"""Plan or draw a release's tables: those in `keep`, the method's own, and then the `totals`."""

from collections.abc import Sequence
from fractions import Fraction
from typing import Protocol

from diffgen.measurements.records import Measurement
from diffgen.methods.adaptive.method import Adaptive
from diffgen.methods.paper import Paper
from diffgen.methods.planning import PlannedStep, divide
from diffgen.methods.sums.method import SumMethod
from diffgen.privacy.budget import Cost
from diffgen.privacy.counting import Counter
from diffgen.privacy.measuring import measure
from diffgen.privacy.meter import Meter
from diffgen.spec import Spec

KEEP_SHARE = Fraction(1, 4)
# For each entry of `totals`, and for all of them at most. A sum that may be clipped takes more, as
# it must also see a few large values. benchmarks/sums.py shows what that buys.
TOTAL_SHARE, CLIPPED_TOTAL_SHARE, TOTALS_SHARE = Fraction(3, 20), Fraction(1, 4), Fraction(3, 10)
LINKS_SHARE, LINKS_PURPOSE = Fraction(1, 50), "check of the rows' two-column tables"


class Method(Protocol):
    """A way to release a table. `plan` and `run` take their costs from the same place."""

    def plan(self, budget: Cost, rows: int) -> list[PlannedStep]:
        """The steps for about this many rows, in classes of equal size. They add up to `budget`."""

    def run(self, counter: Counter, meter: Meter, kept: Sequence[Measurement]) -> list[Measurement]:
        """Spend all that the meter holds. One of the results is the cut."""


def method_of(spec: Spec) -> Method:
    return (
        Paper(spec.table, spec.document.specializations or 0, spec.document.score or "max")
        if spec.method == "paper"
        else Adaptive(spec.table.with_gaps, spec.delta)
    )


def plan_steps(spec: Spec, rows: int) -> list[PlannedStep]:
    kept = [
        PlannedStep(f"kept counts of {spec.domain.title(table)}", cost, cost)
        for table, cost in zip(spec.kept, _keep_costs(spec), strict=True)
    ]
    last = [s for summing, cost in _sum_costs(spec) for s in summing.plan(cost)]
    last = [step for step in (*last, PlannedStep(LINKS_PURPOSE, links_cost(spec))) if step.cost]
    left = Cost(spec.epsilon) - Cost.total(step.cost for step in (*kept, *last))
    return kept + method_of(spec).plan(left, rows) + last


def measure_table(spec: Spec, counter: Counter, meter: Meter) -> list[Measurement]:
    """Spends all that the meter holds. Sums come last, as the tables help to choose their clips."""
    sums = [(summing, meter.set_aside(cost)) for summing, cost in _sum_costs(spec)]
    tables = measure(spec.table, counter, meter, "keep", spec.kept, _keep_costs(spec))
    tables += method_of(spec).run(counter, meter, list(tables))
    for summing, own in sums:
        tables += summing.run(counter, own, list(tables))
    return tables


def links_cost(spec: Spec) -> Cost:
    """The paper's method spends as it was published, and so nothing on this."""
    return Cost(spec.epsilon) * (
        LINKS_SHARE if spec.method == "adaptive" and len(spec.columns) > 1 else 0
    )


def _keep_costs(spec: Spec) -> list[Cost]:
    return divide(Cost(spec.epsilon) * KEEP_SHARE, spec.kept, power=1 / 3)


def _sum_costs(spec: Spec) -> list[tuple[SumMethod, Cost]]:
    totals = spec.totals
    summings = [SumMethod(spec.table, t, surveyed=spec.method == "adaptive") for t in totals]
    wanted = (CLIPPED_TOTAL_SHARE if summing.may_clip else TOTAL_SHARE for summing in summings)
    share = min(sum(wanted), TOTALS_SHARE)
    costs = divide(Cost(spec.epsilon) * share, [total.by for total in totals], power=1 / 3)
    return list(zip(summings, costs, strict=True))
