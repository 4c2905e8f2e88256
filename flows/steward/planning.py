"""Forecast what a release would spend and buy, from the spec, the ledger and column names alone."""

from contextlib import suppress
from datetime import UTC, datetime
from fractions import Fraction
from typing import Any

from diffgen.errors import BudgetError, UsageError
from diffgen.methods.planning import PlannedStep
from diffgen.methods.readiness import (
    PURPOSE,
    TEST_SHARE,
    TOLERATED_SHARE,
    ReadinessTest,
    SizeRequirements,
    has_test,
)
from diffgen.methods.release_steps import plan_steps, step_prefix
from diffgen.privacy.budget import release_budget, with_budget
from diffgen.spec import Spec
from diffgen.spec.epsilon_delta import exact, exact_delta
from flows.run.arguments import AnyEpsilon, AnyPath, AnySpec, as_spec, warehouse_path
from flows.run.cron import check_schedule
from flows.run.jobs.release import release_job
from flows.run.periods import choose_span
from flows.run.warehouse_access import hold_warehouse
from flows.steward.series_plan import notes_on_series, plan_series
from warehouse.ledger import charges
from warehouse.ledger.amounts import charge_fields
from warehouse.ledger.budgets import Budget, read_budgets
from warehouse.ledger.claim import Claim
from warehouse.ledger.parts import series_for, warning_of_lost_parts
from warehouse.ledger.readiness import cost_of, open_tests
from warehouse.sources.catalog import find_table, look_up_table
from warehouse.sources.request import Source
from warehouse.storage.database import Warehouse
from warehouse.storage.names import fold_name

# The adaptive method sizes its steps by the rows, which `plan` may not count. This stands in.
ASSUMED_ROWS = 30_000
# A release chooses its bounds on a person's rows from noisy counts. With no `max_rows`, this
# stands in for them.
ASSUMED_ROWS_PER_PERSON = 5


def plan(
    spec: AnySpec,
    *,
    epsilon: AnyEpsilon = None,
    period: str | None = None,
    expected_rows: int | None = None,
    warehouse: AnyPath = None,
) -> dict[str, Any]:
    """The steps of a release with their costs and margins, and the budget before and after."""
    spec, path = as_spec(spec, epsilon), warehouse_path(warehouse)
    check_schedule(spec.name, spec.schedule)
    span = choose_span(spec.name, spec.period, period, datetime.now(UTC))
    requirements = SizeRequirements.of(spec)
    allowed = release_budget(spec)
    test = ReadinessTest(allowed * TEST_SHARE) if has_test(spec, requirements) else None
    tested = [PlannedStep(PURPOSE, test.cost)] if test else []
    rest = with_budget(spec, allowed - test.cost) if test else spec
    people = [own for own in spec.table_specs if own.unit.person and not own.has_tables]
    bounds = {step_prefix(own): own.table.weights.cap or ASSUMED_ROWS_PER_PERSON for own in people}
    bound = max(bounds.values(), default=1)
    steps = [
        {
            "purpose": step.purpose,
            "epsilon": float(step.cost.epsilon),
            "rho": float(step.cost.rho) or None,
            "margin": step.each.noise(_bound_of(step, bounds)).margin() if step.each else None,
        }
        for step in tested + plan_steps(rest, expected_rows or ASSUMED_ROWS)
    ]
    plan: dict[str, Any] = {
        "name": spec.name,
        "source": spec.source,
        **charge_fields(spec.epsilon, spec.delta),
        "method": spec.method,
        "unit": spec.schema.describe_unit(),
        "period": span and span.label,
        "series": plan_series(spec) if spec.series else None,
        "steps": steps,
        "assumed_rows_each": bound if spec.unit.person else None,
        "warning": _warning_on_margins(spec, bound) if spec.unit.person else None,
        "left_out": None,
        "budget": None,
        "commands": [],
        "notes": _notes_on_test(spec.unit.person, test, requirements) if test else [],
    }
    if spec.series:
        plan["notes"][:0] = notes_on_series(spec, plan["series"])
    if spec in people and not spec.table.weights.cap and requirements.min_rows and test:
        plan["notes"].append("With no `max_rows`, `min_rows` counts people, and not their rows.")
    if spec.method == "adaptive" and expected_rows is None:
        plan["notes"].append(
            f"The later steps follow from the noisy total. These assume {ASSUMED_ROWS:,} rows; "
            "--expected-rows changes that."
        )
    if spec.delta and not any(step["rho"] for step in steps):
        plan["notes"].append(
            "δ buys nothing at this size: Laplace noise is the narrower, so no step would use it. "
            "It would be charged all the same. Remove `delta` to release with pure ε."
        )
    if spec.document.approval:
        plan["notes"].append("The release would be charged, and then held until it is approved.")
    if not spec.document.reviewed:
        plan["notes"].append("The spec is an unreviewed draft, which `release` refuses.")
    if not path.exists():
        plan["notes"].append(f"There is no warehouse at {path}, so no budget is shown.")
        return plan
    with hold_warehouse(path) as held:
        sources = [Source.of(own) for own in spec.table_specs]
        sources += [Source.of_public(spec, name) for name in spec.document.public_tables or ()]
        if lacking := [
            own.name for own in sources if not (own.read or look_up_table(held, own.name))
        ]:
            plan["notes"].append(f"{path.name} has no table {' or '.join(lacking)} yet.")
        else:
            _add_warehouse_facts(plan, held, spec, period)
    return plan


def _bound_of(step: PlannedStep, bounds: dict[str, int]) -> int:
    return next((own for prefix, own in bounds.items() if step.purpose.startswith(prefix)), 1)


def _warning_on_margins(spec: Spec, bound: int) -> str:
    """A release takes its bounds from noisy counts of people, which a plan cannot foresee."""
    simulate = (
        "" if spec.has_tables else ", or `--simulate TABLE` on public or made-up data like yours"
    )
    return (
        f"The real margins may be far wider. These hold only if nobody has more than {bound:,} "
        f"row{'s' * (bound > 1)}. Margins grow with the rows of the heaviest people, often tenfold "
        "or more, whatever `max_rows` says. To see what that does to the rows, add "
        f"`--ask SQL`{simulate}."
    )


def _notes_on_test(
    person: str | None, test: ReadinessTest, requirements: SizeRequirements
) -> list[str]:
    units = "people" if person else "rows"
    note = (
        f"The readiness test stops a run with more than about {test.allowed_faulty_units(0):,} "
        f"faulty {units}, beyond {float(TOLERATED_SHARE):.0%} of all."
    )
    if requirements.has_floor:
        note += (
            f" It may also stop one with fewer than {test.useful_units(requirements):,} {units}."
        )
    return [note]


def _add_warehouse_facts(
    plan: dict[str, Any], warehouse: Warehouse, spec: Spec, period: str | None
) -> None:
    claim = release_job(spec).claim(warehouse, None, period, datetime.now(UTC))
    if not spec.read:
        plan["left_out"] = [name for own in spec.table_specs for name in _left_out(warehouse, own)]
    budgets = read_budgets(warehouse.connection)
    plan["commands"] = charges.missing_commands(budgets, claim)
    try:
        paying, refusal = charges.check_affordable(warehouse, claim), None
        plan["notes"] += filter(None, [warning_of_lost_parts(paying, claim)])
    except (BudgetError, UsageError) as error:
        refusal = error
    if budget := budgets.get(claim.source):
        figures = _left_before_and_after(warehouse, budget, claim)
        plan["budget"] = budget.describe(claim.source) | figures
        if claim.charged_span and not spec.unit.person:
            plan["notes"].append(
                "Periods hold different rows, so every other period has its own room."
            )
        if refusal:
            plan["budget"]["runs_that_fit"] = 0
    if refusal:
        plan["notes"].append(f"This run would be refused. {refusal}")


def _left_out(warehouse: Warehouse, spec: Spec) -> list[str]:
    if spec.read:
        return []
    described = warehouse.rows(f"DESCRIBE {find_table(warehouse, spec.source).sql}")
    used = set(map(fold_name, (*spec.source_columns, *spec.released_columns)))
    table = f"{spec.table.name}." if spec.domain.relatives else ""
    return [
        table + row["column_name"] for row in described if fold_name(row["column_name"]) not in used
    ]


def _left_before_and_after(warehouse: Warehouse, budget: Budget, claim: Claim) -> dict[str, Any]:
    """A run of a series that has begun takes a part, and nothing from the cap."""
    spec, series, tested = claim.spec, None, Fraction(0)
    left = budget.left_for(claim.source, claim.charged_span)
    delta_left = budget.left_for(claim.source, claim.charged_span, "delta")
    with suppress(BudgetError):
        series = series_for(warehouse, claim)
        tested = cost_of(open_tests(warehouse, claim)).epsilon
    epsilon, delta = (Fraction(0),) * 2 if series else (spec.epsilon - tested, spec.delta)
    if spec.series:
        runs = series.left if series else spec.series
    else:
        runs = (left + tested) // spec.epsilon
        runs = min(runs, delta_left // delta) if delta else runs
    return {
        "left_now": exact(left),
        "left_after": exact(left - epsilon) if left >= epsilon else None,
        "delta_left_now": exact_delta(delta_left),
        "delta_left_after": exact_delta(delta_left - delta) if delta_left >= delta else None,
        "runs_that_fit": runs,
        "next_part": spec.series and (series.used + 1 if series else 1),
    }
