"""What a run hands back. But for the public file's place, it is all published, or a verdict."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from diffgen.domain.axes import labels
from diffgen.domain.calendar import Span
from diffgen.domain.cost import exact, exact_delta
from expectations.verdicts import Verdict
from warehouse.ledger.amounts import amount
from warehouse.ledger.budgets import read_budgets
from warehouse.releases.versions import StoredRelease

_STORED = (
    *("release_id", "kind", "name", "version", "source", "epsilon", "epsilon_exact", "method"),
    *("unit", "period", "request", "error_margin", "flow_run_id"),
)


@dataclass(frozen=True)
class Receipt:
    """`epsilon` and `delta` are what this version cost.

    `charged` is false if an earlier run paid that.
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
    method: str = field(repr=False)
    unit: str = field(repr=False)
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

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON values, as `--json` prints them. Only a release has a `cut`."""
        values = asdict(self) | {"public_file": str(self.public_file)}
        return {name: value for name, value in values.items() if name != "cut" or value}


def receipt_of(
    stored: StoredRelease,
    span: Span | None,
    public_file: Path,
    verdicts: Sequence[Verdict],
    *,
    charged: bool,
) -> Receipt:
    row, cut = stored.row, None
    budget = read_budgets(stored.connection)[row["source"]]
    delta, left = amount(row, "delta"), {}
    if span:
        left["left_for_period"] = exact(budget.left_for(row["source"], span))
        left["delta_left_for_period"] = exact_delta(budget.left_for(row["source"], span, "delta"))
    if row["kind"] == "release":
        columns = stored.spec.columns
        cut = {columns[a.column].name: list(labels(columns[a.column], a)) for a in stored.cut}
    return Receipt(
        **{name: row[name] for name in _STORED},
        charged=charged,
        public_file=public_file,
        tables=[f"released.{table['table_name']}" for table in stored.records("tables")],
        steps=[{k: v for k, v in s.items() if k != "release_id"} for s in stored.records("steps")],
        budget=budget.describe(row["source"]) | left,
        advice=(row["advice"] or "").splitlines(),
        checks=[{"suite": v.suite, "check": v.check, "passed": v.passed} for v in verdicts],
        cut=cut,
        delta=float(delta),
        delta_exact=exact_delta(delta),
    )
