"""Read stored versions back from the warehouse: their receipts, and their changes of status."""

from collections.abc import Container, Sequence
from pathlib import Path
from typing import Any

import duckdb

from diffgen.spec.epsilon_delta import exact, exact_delta
from expectations.verdicts import Verdict, as_rows
from flows.run.jobs import job_class
from flows.run.receipt import Receipt
from warehouse.ledger.amounts import amount
from warehouse.ledger.budgets import Row, charged_span, read_budgets
from warehouse.ledger.listing import list_charges, payments_of
from warehouse.ledger.series import Payment
from warehouse.releases.versions import StoredRelease, release_by_id
from warehouse.storage.connection import fetch
from warehouse.storage.database import Warehouse
from warehouse.storage.public_file import public_path
from warehouse.storage.status import PUBLISHED

# The columns of `audit.releases` that a receipt always has, and those that it has once published.
_ALWAYS_PUBLIC = (
    *("release_id", "kind", "name", "version", "source", "epsilon", "epsilon_exact", "period"),
    "flow_run_id",
)
_PUBLIC_ONCE_PUBLISHED = ("method", "unit", "request", "error_margin")


def receipt_of(
    connection: duckdb.DuckDBPyConnection,
    release_id: int,
    public_file: Path,
    verdicts: Sequence[Verdict] = (),
    *,
    charged: bool = False,
) -> Receipt:
    """It is the same from a warehouse and from its public file."""
    stored = release_by_id(connection, release_id)
    row, delta = stored.row, amount(stored.row, "delta")
    budget, charges = budget_after(connection, row["charge_id"])
    series = (own for own in budget["series"] if own["charge_id"] == row["charge_id"])
    return Receipt(
        **{name: row[name] for name in _ALWAYS_PUBLIC},
        **_published_fields(stored),
        status=stored.status,
        charged=charged,
        public_file=public_file,
        budget=budget,
        charges=charges,
        checks=as_rows(verdicts),
        delta=float(delta),
        delta_exact=exact_delta(delta),
        series=next((own | {"part": row["part"]} for own in series), None),
    )


def _published_fields(stored: StoredRelease) -> dict[str, Any]:
    """What a version says of its spec and source stays in the warehouse until it is published."""
    if stored.status != PUBLISHED:
        empty: dict[str, Any] = {"tables": [], "steps": [], "advice": [], "cut": None}
        return empty | dict.fromkeys(_PUBLIC_ONCE_PUBLISHED)
    row = stored.row
    return {
        "tables": [f"released.{table['table_name']}" for table in stored.records("tables")],
        "steps": [
            {k: v for k, v in s.items() if k != "release_id"} for s in stored.records("steps")
        ],
        "advice": (row["advice"] or "").splitlines(),
        "cut": None,
        **{name: row[name] for name in _PUBLIC_ONCE_PUBLISHED},
        **job_class(row["kind"]).receipt_fields(stored),
    }


def budget_after(
    connection: duckdb.DuckDBPyConnection, charge_id: int, this_run: Container[Payment] = ()
) -> tuple[Row, list[Row]]:
    """A charge's budget as it now stands, with what is left for its period, and all its charges.

    The payments of `this_run` have stored nothing yet, and would otherwise be listed as abandoned.
    """
    (charge,) = fetch(connection, "FROM audit.ledger WHERE charge_id = ?", charge_id)
    source, span = charge["source"], charged_span(charge)
    budget = read_budgets(connection)[source]
    described, periods = budget.describe(source), {"period": span}
    if span and charge["unit_column"] is None:
        periods["next_period"] = span.next
    for key, period in periods.items():
        if period:
            described[key] = period.label
            described[f"left_for_{key}"] = exact(budget.left_for(source, period))
            described[f"delta_left_for_{key}"] = exact_delta(
                budget.left_for(source, period, "delta")
            )
    charges = [own for own in list_charges(connection) if own["source"] in budget.members]
    for listed in charges:
        for own in payments_of([listed]):
            if Payment(listed["charge_id"], own.get("part")) in this_run:
                own["status"] = "this run"
    return described, charges


def take_unannounced(warehouse: Warehouse, *known: Receipt) -> list[Receipt]:
    """The versions whose new status Prefect has had no event for, oldest first.

    Each change is handed out once. Call this when the public file is current.
    """
    rows = warehouse.rows("SELECT DISTINCT release_id FROM private.unannounced ORDER BY 1")
    by_id, public_file = {own.release_id: own for own in known}, public_path(warehouse.path)
    receipts = [
        by_id.get(number) or receipt_of(warehouse.connection, number, public_file)
        for number in (row["release_id"] for row in rows)
    ]
    warehouse.connection.execute("DELETE FROM private.unannounced")
    return receipts
