"""Read stored versions back from the warehouse: their receipts, and their changes of status."""

from collections.abc import Container, Sequence
from dataclasses import dataclass
from typing import Any

from diffgen.spec.epsilon_delta import exact, exact_delta
from expectations.verdicts import Verdict, as_rows
from flows.run.jobs import job_class
from flows.run.receipt import Receipt
from warehouse.ledger.amounts import amount
from warehouse.ledger.audit import list_charges
from warehouse.ledger.budgets import Row, charged_span, read_budgets
from warehouse.releases.versions import StoredRelease, release_by_id
from warehouse.storage.database import Warehouse
from warehouse.storage.public_file import public_path
from warehouse.storage.status import PUBLISHED, VERSIONS

# The columns of `audit.releases` that a receipt always has, and those that it has once published.
_ALWAYS_PUBLIC = (
    *("release_id", "kind", "name", "version", "source", "epsilon", "epsilon_exact", "period"),
    "flow_run_id",
)
_PUBLIC_ONCE_PUBLISHED = ("method", "unit", "request", "error_margin")


@dataclass(frozen=True)
class StatusChanges:
    """The versions of one name whose new status Prefect has not been told of.

    `receipts` has those versions, and `statuses` has the status of every version, by its number.
    """

    name: str
    receipts: list[Receipt]
    statuses: dict[int, str]


def receipt_of(
    warehouse: Warehouse,
    release_id: int,
    verdicts: Sequence[Verdict] = (),
    *,
    charged: bool = False,
) -> Receipt:
    stored = release_by_id(warehouse.connection, release_id)
    row, delta = stored.row, amount(stored.row, "delta")
    budget, charges = budget_after(warehouse, row["charge_id"])
    return Receipt(
        **{name: row[name] for name in _ALWAYS_PUBLIC},
        **_published_fields(stored),
        status=stored.status,
        charged=charged,
        public_file=public_path(warehouse.path),
        budget=budget,
        charges=charges,
        checks=as_rows(verdicts),
        delta=float(delta),
        delta_exact=exact_delta(delta),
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
    warehouse: Warehouse, charge_id: int, this_run: Container[int] = ()
) -> tuple[Row, list[Row]]:
    """A charge's budget as it now stands, with what is left for its period, and all its charges.

    The charges of `this_run` have stored nothing yet, and would otherwise be listed as abandoned.
    """
    (charge,) = warehouse.rows("FROM audit.ledger WHERE charge_id = ?", charge_id)
    source, span = charge["source"], charged_span(charge)
    budget = read_budgets(warehouse.connection)[source]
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
    charges = [
        entry | {"status": "this run"} if entry["charge_id"] in this_run else entry
        for entry in list_charges(warehouse.connection)
        if entry["source"] in budget.members
    ]
    return described, charges


def take_status_changes(warehouse: Warehouse, name: str, *known: Receipt) -> StatusChanges:
    """Each change is handed out once. Call this when the public file is current."""
    rows = warehouse.rows(
        f"SELECT *, release_id IN (FROM private.unannounced) AS is_unannounced FROM ({VERSIONS}) "
        "WHERE lower(name) = lower(?) ORDER BY version",
        name,
    )
    changed = [row["release_id"] for row in rows if row["is_unannounced"]]
    by_id = {receipt.release_id: receipt for receipt in known}
    receipts = [by_id.get(number) or receipt_of(warehouse, number) for number in changed]
    warehouse.connection.execute(
        "DELETE FROM private.unannounced WHERE list_contains(?, release_id)", [changed]
    )
    return StatusChanges(name, receipts, {row["version"]: row["status"] for row in rows})
