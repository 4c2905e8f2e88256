"""Plan or measure one table's marginals: people's sizes, `keep`, the method's own, `totals`."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Protocol

from diffgen.measurements.records import Measurement, Measurements
from diffgen.methods.adaptive.config import DEFAULT_ADAPTIVE
from diffgen.methods.adaptive.method import Adaptive
from diffgen.methods.adaptive.plan import model_cap
from diffgen.methods.paper import Paper
from diffgen.methods.planning import PlannedStep, divide
from diffgen.methods.sums.method import SumMethod
from diffgen.methods.whole_counts import measure_sizes, measure_whole, plan_sizes, whole_bound
from diffgen.model.rows_per_person import RowsPerPerson
from diffgen.privacy.budget import Cost
from diffgen.privacy.counting import Counter
from diffgen.privacy.measuring import measure
from diffgen.privacy.meter import Meter
from diffgen.spec import Spec

LINKS_PURPOSE = "check of the rows' two-column tables"
DISTANCE_PURPOSE = "the rows' distance from the source, for their margins"


@dataclass(frozen=True)
class ReleaseShares:
    """The shares of a release's ε that do not go to its method. What they take, the rows lose."""

    # All entries of `keep` together.
    keep: Fraction = Fraction(1, 4)
    # With people, this part of an entry's goes to the model, if its bound on a person's rows
    # is this many times the model's cap. The published table's noise grows by as much.
    kept_for_the_model: Fraction = Fraction(1, 4)
    kept_bound_ratio: float = 4
    # One entry of `totals`, and all of them at most. A sum that may be clipped takes more, as it
    # must also see a few large values. benchmarks/sums.py shows what that buys.
    total: Fraction = Fraction(3, 20)
    clipped_total: Fraction = Fraction(1, 4)
    all_totals: Fraction = Fraction(3, 10)
    # The check of the rows' links. More would vouch for more pairs.
    link_check: Fraction = Fraction(1, 50)
    # The distance that sizes the replicates. More would narrow the margins of small sources.
    distance: Fraction = Fraction(3, 200)
    # Entries divide their share by this power of their cells. It gives the least sum of squared
    # errors over all cells.
    cells_exponent: float = 1 / 3


SHARES = ReleaseShares()


class Method(Protocol):
    """A way to choose and measure a table's marginals. `plan` and `run` must agree on the costs."""

    def plan(self, budget: Cost, rows: int) -> list[PlannedStep]:
        """The steps for about this many rows, in classes of equal size. They add up to `budget`."""

    def run(self, counter: Counter, meter: Meter, kept: Sequence[Measurement]) -> list[Measurement]:
        """Spend all that the meter holds. `kept` are people's sizes and `keep`, measured before."""


def method_of(spec: Spec) -> Method:
    if spec.method == "paper":
        return Paper(spec.table, spec.document.specializations or 0, spec.document.score or "max")
    return Adaptive(spec.table.view, spec.delta)


def plan_steps(spec: Spec, rows: int) -> list[PlannedStep]:
    kept = plan_sizes(spec.table, Cost(spec.epsilon), rows) + [
        PlannedStep(f"kept counts of {spec.domain.title(axes)}", cost, cost)
        for axes, cost in zip(spec.kept, _keep_costs(spec), strict=True)
    ]
    last = [step for method, cost in _sum_costs(spec) for step in method.plan(cost)]
    last.append(PlannedStep(LINKS_PURPOSE, links_cost(spec)))
    last.append(PlannedStep(DISTANCE_PURPOSE, distance_cost(spec)))
    last = [step for step in last if step.cost]
    left = Cost(spec.epsilon) - Cost.total(step.cost for step in (*kept, *last))
    return kept + method_of(spec).plan(left, rows) + last


def measure_table(spec: Spec, counter: Counter, meter: Meter) -> Measurements:
    """Spend all that the meter holds. Sums come last, as the marginals help to place clips."""
    sums = [(method, meter.set_aside(cost)) for method, cost in _sum_costs(spec)]
    measured = measure_sizes(spec.table, counter, meter, Cost(spec.epsilon))
    sizes = RowsPerPerson.of(spec.table, measured)
    measured += _measure_kept(spec, counter, meter, sizes)
    measured += method_of(spec).run(counter, meter, list(measured))
    for method, own in sums:
        measured += method.run(counter, own, list(measured))
    return Measurements(measured)


def _measure_kept(
    spec: Spec, counter: Counter, meter: Meter, sizes: RowsPerPerson | None
) -> list[Measurement]:
    """Where a table's bound is far above the model's cap, its noise would drown a long list.

    The model then gets a count of its own, under that cap.
    """
    if sizes is None:
        # Independent rows need no bound for each table, so one pass counts them all.
        return measure(spec.table, counter, meter, "keep", spec.kept, _keep_costs(spec))
    measured, table, cap = list[Measurement](), spec.table, None
    if spec.method == "adaptive":
        cap = model_cap(table.view, sizes, meter.left, DEFAULT_ADAPTIVE.anchors)
    for axes, cost in zip(spec.kept, _keep_costs(spec), strict=True):
        is_apart = cap and whole_bound(sizes, cost) >= SHARES.kept_bound_ratio * cap
        own = cost * (SHARES.kept_for_the_model if is_apart else 0)
        measured.append(measure_whole(table, counter, meter, "keep", axes, cost - own, sizes))
        if cap and own:
            measured += measure(table.capped(cap), counter, meter, "detail", [axes], [own])
    return measured


def links_cost(spec: Spec) -> Cost:
    """The paper's method spends as it was published, and so nothing on this."""
    is_checked = spec.method == "adaptive" and len(spec.columns) > 1
    return Cost(spec.epsilon) * (SHARES.link_check if is_checked else 0)


def distance_cost(spec: Spec) -> Cost:
    return Cost(spec.epsilon) * (SHARES.distance if spec.replicates and links_cost(spec) else 0)


def _keep_costs(spec: Spec) -> list[Cost]:
    return divide(Cost(spec.epsilon) * SHARES.keep, spec.kept, SHARES.cells_exponent)


def _sum_costs(spec: Spec) -> list[tuple[SumMethod, Cost]]:
    totals, is_measured = spec.totals, spec.method == "adaptive"
    methods = [SumMethod(spec.table, total, is_measured) for total in totals]
    wanted = (SHARES.clipped_total if method.may_clip else SHARES.total for method in methods)
    budget = Cost(spec.epsilon) * min(sum(wanted), SHARES.all_totals)
    costs = divide(budget, [total.by for total in totals], SHARES.cells_exponent)
    return list(zip(methods, costs, strict=True))
