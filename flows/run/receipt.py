"""What a run hands back. But for the public file's place, it is all published, or a verdict."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from diffgen.schema.group_names import labels
from diffgen.spec.epsilon_delta import exact, exact_delta
from expectations.verdicts import Verdict, as_rows
from warehouse.ledger.amounts import amount
from warehouse.ledger.audit import list_charges
from warehouse.ledger.budgets import Row, charged_span, read_budgets
from warehouse.releases.versions import StoredRelease, release_by_id
from warehouse.storage.database import Warehouse
from warehouse.storage.public_file import public_path
from warehouse.storage.status import PUBLISHED, VERSIONS

_STORED = (
    *("release_id", "kind", "name", "version", "source", "epsilon", "epsilon_exact", "period"),
    "flow_run_id",
)
_DETAILS = ("method", "unit", "request", "error_margin")


@dataclass(frozen=True)
class Receipt:
    """`epsilon` and `delta` are what this version cost.

    `charged` is false if an earlier run paid that. Unless `status` is `published`, there are no
    `tables`, and nothing that follows from the spec or the data. Only a discovery has a `spec`.
    """

    name: str
    version: int
    epsilon: float
    charged: bool
    public_file: Path
    kind: str
    source: str
    period: str | None
    epsilon_exact: str = field(repr=False)
    release_id: int = field(repr=False)
    method: str | None = field(repr=False)
    unit: str | None = field(repr=False)
    request: str | None = field(repr=False)
    error_margin: int | None = field(repr=False)
    flow_run_id: str | None = field(repr=False)
    tables: list[str] = field(repr=False)
    steps: list[dict[str, Any]] = field(repr=False)
    budget: dict[str, Any] = field(repr=False)
    advice: list[str] = field(repr=False)
    checks: list[dict[str, Any]] = field(repr=False)
    cut: dict[str, list[str | None]] | None = field(repr=False)
    delta: float
    delta_exact: str = field(repr=False)
    status: str
    charges: list[dict[str, Any]] = field(repr=False)
    spec: str | None = field(default=None, repr=False)

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON values, as `--json` prints them. Only a release has a `cut`."""
        values = asdict(replace(self, charges=[])) | {"public_file": str(self.public_file)}
        del values["charges"]
        return {
            name: value for name, value in values.items() if name not in ("cut", "spec") or value
        }


@dataclass(frozen=True)
class News:
    """The versions of a name whose status no event has told of, and the status of every one."""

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
        **{name: row[name] for name in _STORED},
        **_details(stored),
        status=stored.status,
        charged=charged,
        public_file=public_path(warehouse.path),
        budget=budget,
        charges=charges,
        checks=as_rows(verdicts),
        delta=float(delta),
        delta_exact=exact_delta(delta),
    )


def _details(stored: StoredRelease) -> dict[str, Any]:
    """What a version says of its spec and source stays in the warehouse until it is published."""
    if stored.status != PUBLISHED:
        return {"tables": [], "steps": [], "advice": [], "cut": None} | dict.fromkeys(_DETAILS)
    row, cut = stored.row, None
    if row["kind"] == "release":
        columns = stored.spec.columns
        cut = {columns[a.column].name: list(labels(columns[a.column], a)) for a in stored.cut}
    return {
        "tables": [f"released.{table['table_name']}" for table in stored.records("tables")],
        "steps": [
            {k: v for k, v in s.items() if k != "release_id"} for s in stored.records("steps")
        ],
        "advice": (row["advice"] or "").splitlines(),
        "cut": cut,
        "spec": stored.found_spec if row["kind"] == "discovery" else None,
        **{name: row[name] for name in _DETAILS},
    }


def budget_after(warehouse: Warehouse, charge_id: int) -> tuple[Row, list[Row]]:
    """A charge's budget as it now stands, with the room in its period, and all of its charges."""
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
    own = [c for c in list_charges(warehouse.connection) if c["source"] in budget.members]
    return described, own


def take_news(warehouse: Warehouse, name: str, *known: Receipt) -> News:
    """Each change of status is handed out once. Call it when the public file is current."""
    rows = warehouse.rows(
        f"SELECT *, release_id IN (FROM private.unannounced) AS is_news FROM ({VERSIONS}) "
        "WHERE lower(name) = lower(?) ORDER BY version",
        name,
    )
    changed = [row["release_id"] for row in rows if row["is_news"]]
    made = {receipt.release_id: receipt for receipt in known}
    receipts = [made.get(number) or receipt_of(warehouse, number) for number in changed]
    warehouse.connection.execute(
        "DELETE FROM private.unannounced WHERE list_contains(?, release_id)", [changed]
    )
    return News(name, receipts, {row["version"]: row["status"] for row in rows})
