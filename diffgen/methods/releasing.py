"""Plan or draw a release's tables: those in `keep`, the method's own, and then the `totals`."""

from collections.abc import Sequence
from fractions import Fraction
from typing import Protocol

from diffgen.domain.cost import Cost
from diffgen.methods.adaptive import Adaptive
from diffgen.methods.paper import Paper
from diffgen.methods.planning import PlannedStep, divide
from diffgen.methods.summing import Summing
from diffgen.privacy.counting import Counter
from diffgen.privacy.measuring import measure
from diffgen.privacy.mechanisms import Meter
from diffgen.results.records import Measurement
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
    return Paper(spec) if spec.method == "paper" else Adaptive(spec.widened())


def plan_steps(spec: Spec, rows: int) -> list[PlannedStep]:
    kept = [
        PlannedStep(f"kept counts of {spec.domain.title(table)}", cost, cost)
        for table, cost in zip(spec.kept, _keep_costs(spec), strict=True)
    ]
    last = [s for summing, cost in _sum_costs(spec) for s in summing.plan(cost)]
    last = [step for step in (*last, PlannedStep(LINKS_PURPOSE, links_cost(spec))) if step.cost]
    left = spec.cost - Cost.total(step.cost for step in (*kept, *last))
    return kept + method_of(spec).plan(left, rows) + last


def draw_tables(spec: Spec, counter: Counter, meter: Meter) -> list[Measurement]:
    """Spends all that the meter holds. Sums come last, as the tables help to choose their clips."""
    sums = [(summing, meter.set_aside(cost)) for summing, cost in _sum_costs(spec)]
    tables = measure(spec.domain, counter, meter, "keep", spec.kept, _keep_costs(spec))
    tables += method_of(spec).run(counter, meter, list(tables))
    for summing, own in sums:
        tables += summing.run(counter, own, list(tables))
    return tables


def links_cost(spec: Spec) -> Cost:
    """The paper's method spends as it was published, and so nothing on this."""
    return spec.cost * (LINKS_SHARE if spec.method == "adaptive" and len(spec.columns) > 1 else 0)


def _keep_costs(spec: Spec) -> list[Cost]:
    return divide(spec.cost * KEEP_SHARE, spec.kept, power=1 / 3)


def _sum_costs(spec: Spec) -> list[tuple[Summing, Cost]]:
    totals = spec.totals
    summings = [Summing(spec.domain, t, surveyed=spec.method == "adaptive") for t in totals]
    wanted = (CLIPPED_TOTAL_SHARE if summing.may_clip else TOTAL_SHARE for summing in summings)
    share = min(sum(wanted), TOTALS_SHARE)
    costs = divide(spec.cost * share, [total.by for total in totals], power=1 / 3)
    return list(zip(summings, costs, strict=True))
