"""Plan or measure a release's marginals: sizes, `keep`, the method's own, and `totals`.

Each table of a tree has a share of the budget, and is measured after its parent.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Protocol

from diffgen.measurements.records import Measurement, Measurements
from diffgen.methods.adaptive.config import CHILD_ADAPTIVE, DEFAULT_ADAPTIVE, AdaptiveConfig
from diffgen.methods.adaptive.method import Adaptive
from diffgen.methods.adaptive.plan import model_cap
from diffgen.methods.paper import Paper
from diffgen.methods.planning import PlannedStep, divide
from diffgen.methods.sums.method import SumMethod
from diffgen.methods.table_shares import TABLE_SHARES, gains_from_zcdp, with_shares
from diffgen.methods.whole_counts import (
    measure_children,
    measure_sizes,
    measure_whole,
    plan_children,
    plan_sizes,
    whole_bound,
)
from diffgen.model.rows import Rows
from diffgen.model.rows_per_person import RowsPerPerson, with_children
from diffgen.privacy.budget import Cost, release_budget, with_budget
from diffgen.privacy.counting import Counter
from diffgen.privacy.measuring import measure
from diffgen.privacy.meter import Meter
from diffgen.spec import Spec


class ParentSource(Protocol):
    """Gives synthetic parents for a table, from the `measurements` before it. The root has none."""

    measurements: Measurements

    def parents(self, position: int) -> Rows | None: ...


LINKS_PURPOSE = "check of the rows' two-column tables"
DISTANCE_PURPOSE = "the rows' distance from the source, for their margins"


@dataclass(frozen=True)
class ReleaseShares:
    """The shares of a release's ε that do not go to its method. What they take, the rows lose."""

    # All entries of `keep` together.
    keep: Fraction = Fraction(1, 4)
    # One entry of a child table's, which only shapes the rows. Together they take at most `keep`.
    kept_link: Fraction = Fraction(2, 25)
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


def method_of(spec: Spec, parents: Rows | None = None) -> Method:
    if spec.method == "paper":
        return Paper(spec.table, spec.document.specializations or 0, spec.document.score or "max")
    return Adaptive(spec.table.view, spec.delta, _config_of(spec), parents)


def _config_of(spec: Spec) -> AdaptiveConfig:
    return CHILD_ADAPTIVE if spec.position else DEFAULT_ADAPTIVE


def plan_steps(spec: Spec, rows: int) -> list[PlannedStep]:
    """For so many rows in the root, and as many units in each table below it."""
    before, methods, after = list[PlannedStep](), list[Cost](), list[PlannedStep]()
    spec = with_budget(spec, release_budget(spec))
    for own in (specs := with_shares(spec)):
        first, last = _plan_around_method(own, rows)
        methods.append(release_budget(own) - Cost.total(step.cost for step in (*first, *last)))
        before, after = before + _of_table(own, first), after + _of_table(own, last)
    if not spec.has_tables:
        return before + method_of(spec).plan(methods[0], rows) + after
    left = Cost.total(methods)
    whole = left.concentrated(spec.delta) if gains_from_zcdp(spec, left) else left
    for own, cost in zip(specs, methods, strict=True):
        share = whole * (cost.epsilon / left.epsilon)
        before += _of_table(own, method_of(own.without_delta()).plan(share, rows))
    return before + after


def _plan_around_method(spec: Spec, rows: int) -> tuple[list[PlannedStep], list[PlannedStep]]:
    """One table's steps before its method's, and those after."""
    first = [] if _is_below_root(spec) else plan_sizes(spec.table, release_budget(spec), rows)
    first += plan_children(spec.table, _children_budget(spec), rows)
    first += _plan_kept(spec)
    last = [step for method, cost in _sum_costs(spec) for step in method.plan(cost)]
    last.append(PlannedStep(LINKS_PURPOSE, links_cost(spec)))
    last.append(PlannedStep(DISTANCE_PURPOSE, distance_cost(spec)))
    return first, [step for step in last if step.cost]


def _plan_kept(spec: Spec) -> list[PlannedStep]:
    return [
        PlannedStep(f"kept counts of {spec.domain.view.title(axes)}", cost, cost)
        for axes, cost in zip(spec.kept, _keep_costs(spec), strict=True)
    ]


def _of_table(spec: Spec, steps: Sequence[PlannedStep]) -> list[PlannedStep]:
    return [replace(step, purpose=step_prefix(spec) + step.purpose) for step in steps]


def step_prefix(spec: Spec) -> str:
    """What the purposes of one table's steps begin with."""
    return f"{spec.table.name}: " if spec.domain.relatives else ""


def measure_tables(
    spec: Spec, counters: Sequence[Counter], meter: Meter, models: ParentSource
) -> Measurements:
    """Spend all that the meter holds, which is the release's budget less the checks of the rows.

    Sums come last in each table, as the marginals help to place clips. With a δ, the methods of a
    tree share one ρ, after all the pure counts that size them.
    """
    specs, measured, budgets = with_shares(spec), list[Measurement](), list[Fraction]()
    meters = [meter.labelled(step_prefix(own)) for own in specs]
    sums = [
        [(method, paying.set_aside(cost)) for method, cost in _sum_costs(own)]
        for own, paying in zip(specs, meters, strict=True)
    ]
    for own, counter, paying in zip(specs, counters, meters, strict=True):
        aside = [links_cost(own), distance_cost(own), *(cost for _, cost in _sum_costs(own))]
        others = paying.left - (release_budget(own) - Cost.total(aside))
        measured += _measure_first(own, counter, paying, others, Measurements(measured))
        budgets.append((paying.left - others).epsilon)

    if spec.has_tables:
        if gains_from_zcdp(spec, meter.left):
            meter.concentrate()
        shares = [meter.left * (budget / sum(budgets)) for budget in budgets]
        meters = [paying.set_aside(share) for paying, share in zip(meters, shares, strict=True)]
    for own, counter, paying, methods in zip(specs, counters, meters, sums, strict=True):
        models.measurements = Measurements(measured)
        known = list(models.measurements.of_table(own.table.name))
        first = len(known)
        known += method_of(own, models.parents(own.position)).run(counter, paying, list(known))
        for method, summing in methods:
            known += method.run(counter, summing, list(known))
        measured += known[first:]
    models.measurements = Measurements(measured)
    return models.measurements


def _measure_first(
    spec: Spec, counter: Counter, meter: Meter, others: Cost, above: Measurements
) -> list[Measurement]:
    """One table's counts before its method's. The meter also holds the budget of `others`."""
    table = spec.table
    if _is_below_root(spec):
        measured = _sizes_from_root(spec, above)
    else:
        measured = measure_sizes(table, counter, meter, release_budget(spec))
    sizes, cap = RowsPerPerson.of(table, measured), None
    if sizes and spec.method == "adaptive":
        cap = model_cap(table.view, sizes, meter.left - others, _config_of(spec).anchors)
    read = table.capped(cap) if cap else table
    measured += measure_children(read, counter, meter, _children_budget(spec))
    return measured + _measure_kept(spec, counter, meter, sizes, cap)


def _is_below_root(spec: Spec) -> bool:
    """Whether the table's parent is the root."""
    return bool(spec.domain.relatives and spec.domain.relatives.depth == 1)


def _sizes_from_root(spec: Spec, above: Measurements) -> list[Measurement]:
    """The root's rows by their children in a table are its units by their rows, at no cost."""
    view, root = spec.table.view.capped(1), spec.schema.root
    assert view.domain.context
    place = root.domain.view.child_count_places[spec.schema.children_of(0).index(spec.position)]
    counted = above.of_table(root.name).with_role("children")
    marginal, size = view.marginal(()), view.domain.context.size
    return [with_children(own, marginal, size) for own in counted if own.axes[0].column == place]


def _children_budget(spec: Spec) -> Cost:
    """What the counts of a table's children take their shares of."""
    return release_budget(spec) * TABLE_SHARES.children_multiple


def _measure_kept(
    spec: Spec, counter: Counter, meter: Meter, sizes: RowsPerPerson | None, cap: int | None
) -> list[Measurement]:
    """Where a table's bound is far above the model's cap, its noise would drown a long list.

    The model then gets a count of its own, under that cap. A child table has only that count.
    """
    if spec.position:
        assert cap
        read = spec.table.view.capped(cap)
        return [
            measure(read, counter, meter, "detail", [axes], [step.cost], purpose=step.purpose)[0]
            for axes, step in zip(spec.kept, _plan_kept(spec), strict=True)
        ]
    if sizes is None:
        # Independent rows need no bound for each table, so one pass counts them all.
        return measure(spec.table, counter, meter, "keep", spec.kept, _keep_costs(spec))
    measured, table = list[Measurement](), spec.table
    for axes, cost in zip(spec.kept, _keep_costs(spec), strict=True):
        is_apart = cap and whole_bound(sizes, cost) >= SHARES.kept_bound_ratio * cap
        own = cost * (SHARES.kept_for_the_model if is_apart else 0)
        measured.append(measure_whole(table, counter, meter, "keep", axes, cost - own, sizes))
        if cap and own:
            measured += measure(table.capped(cap), counter, meter, "detail", [axes], [own])
    return measured


def links_cost(spec: Spec) -> Cost:
    """The paper's method spends as it was published, and so nothing on this.

    Nor does a child table, in which so small a share could vouch for next to nothing.
    """
    is_checked = spec.method == "adaptive" and len(spec.columns) > 1 and not spec.position
    return release_budget(spec) * (SHARES.link_check if is_checked else 0)


def distance_cost(spec: Spec) -> Cost:
    has_pairs = links_cost(spec) or spec.domain.relatives
    return release_budget(spec) * (SHARES.distance if spec.replicates and has_pairs else 0)


def _keep_costs(spec: Spec) -> list[Cost]:
    share = min(SHARES.kept_link * len(spec.kept), SHARES.keep) if spec.position else SHARES.keep
    return divide(release_budget(spec) * share, spec.kept, SHARES.cells_exponent)


def _sum_costs(spec: Spec) -> list[tuple[SumMethod, Cost]]:
    totals, is_measured = spec.totals, spec.method == "adaptive"
    methods = [SumMethod(spec.table, total, is_measured) for total in totals]
    wanted = (SHARES.clipped_total if method.may_clip else SHARES.total for method in methods)
    budget = release_budget(spec) * min(sum(wanted), SHARES.all_totals)
    costs = divide(budget, [total.by for total in totals], SHARES.cells_exponent)
    return list(zip(methods, costs, strict=True))
