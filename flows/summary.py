"""What a stored release looks like from outside. Everything here is published anyway."""

from typing import Any

from diffgen.domain.axes import labels
from diffgen.domain.calendar import Span
from diffgen.domain.cost import exact
from warehouse.ledger.budgets import read_budgets
from warehouse.releases.versions import StoredRelease

FIELDS = (
    *("release_id", "kind", "name", "version", "source", "epsilon", "epsilon_exact", "method"),
    *("unit", "period", "request", "error_margin", "flow_run_id"),
)


def summarize(stored: StoredRelease, span: Span | None) -> dict[str, Any]:
    row = stored.row
    budget = read_budgets(stored.connection)[row["source"]]
    summary: dict[str, Any] = {name: row[name] for name in FIELDS} | {
        "tables": [f"released.{table['table_name']}" for table in stored.records("tables")],
        "steps": [
            {k: v for k, v in s.items() if k != "release_id"} for s in stored.records("steps")
        ],
        "budget": budget.describe(row["source"]),
        "advice": (row["advice"] or "").splitlines(),
    }
    if span:
        summary["budget"]["left_for_period"] = exact(budget.left_for(row["source"], span))
    if row["kind"] == "release":
        columns = stored.spec.columns
        summary["cut"] = {columns[a.column].name: labels(columns[a.column], a) for a in stored.cut}
    return summary
