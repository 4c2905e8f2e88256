"""What a release would spend and buy, from the spec, the ledger and column names alone."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from diffgen._domain.budgeting import planned_steps
from diffgen._domain.epsilon import exact
from diffgen._domain.spec import Spec
from diffgen._noisy.margins import margin
from diffgen.errors import BudgetError, UsageError
from flows.claims import choose_span, make_claim
from flows.jobs import release_job
from warehouse import ledger
from warehouse.budgets import read_budgets
from warehouse.database import Warehouse, open_warehouse
from warehouse.names import fold_name
from warehouse.sources import find_table, look_up_table
from warehouse.stored import describe_unit

ASSUMED_ROWS = 30_000


def plan_release(spec: Spec, path: Path, period: str | None, rows: int | None) -> dict[str, Any]:
    span = choose_span(spec, period, datetime.now(UTC))
    steps = [
        {
            "purpose": step.purpose,
            "epsilon": float(step.epsilon),
            "margin": step.each and margin(float(spec._max_rows / step.each)),
        }
        for step in planned_steps(spec, rows or ASSUMED_ROWS)
    ]
    plan: dict[str, Any] = {
        "name": spec.name,
        "source": spec.source,
        **ledger.epsilon_fields(spec.epsilon),
        "method": spec.method,
        "unit": describe_unit(spec),
        "period": span and span.label,
        "steps": steps,
        "left_out": None,
        "budget": None,
        "notes": [],
    }
    if spec.method == "adaptive" and rows is None:
        plan["notes"].append(
            f"The later steps follow from the noisy total. These assume {ASSUMED_ROWS:,} rows; "
            "--expected-rows changes that."
        )
    if not spec._keys.reviewed:
        plan["notes"].append("The spec is an unreviewed draft, which `release` refuses.")
    if not path.exists():
        plan["notes"].append(f"There is no warehouse at {path}, so no budget is shown.")
        return plan
    with open_warehouse(path) as warehouse:
        if spec._keys.read or look_up_table(warehouse, spec.source):
            _add_warehouse_facts(plan, warehouse, spec, period)
        else:
            plan["notes"].append(f"{path.name} has no table {spec.source} yet.")
    return plan


def _add_warehouse_facts(
    plan: dict[str, Any], warehouse: Warehouse, spec: Spec, period: str | None
) -> None:
    claim = make_claim(warehouse, release_job(spec), None, period, datetime.now(UTC))
    if not spec._keys.read:
        used = [*spec.column_names, spec._person or "", spec._period.column if spec._period else ""]
        described = warehouse.rows(f"DESCRIBE {find_table(warehouse, spec.source).sql}")
        names = [row["column_name"] for row in described]
        plan["left_out"] = [name for name in names if fold_name(name) not in map(fold_name, used)]
    if budget := read_budgets(warehouse.connection).get(claim.source):
        left = budget.left_for(claim.source, claim.span)
        plan["budget"] = budget.describe(claim.source) | {
            "left_now": exact(left),
            "left_after": exact(left - spec.epsilon) if left >= spec.epsilon else None,
            "runs_that_fit": left // spec.epsilon,
        }
        if claim.span and not spec._person:
            plan["notes"].append(
                "Periods hold different rows, so every other period has its own room."
            )
    try:
        ledger.check_affordable(warehouse, claim)
    except (BudgetError, UsageError) as refusal:
        plan["notes"].append(f"This run would be refused. {refusal}")
