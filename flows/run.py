"""One run's stages, as plain methods. flows/release.py makes a Prefect task of each."""

import traceback
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, nullcontext, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from diffgen.domain.cost import exact
from diffgen.errors import DiffgenError
from expectations.claim import check_claim
from expectations.output import check_output
from expectations.verdicts import Verdict
from flows.claims import make_claim
from flows.jobs import Job
from flows.summary import summarize
from warehouse.ledger import charges
from warehouse.releases import publish
from warehouse.releases.store import store
from warehouse.releases.versions import release_by_id
from warehouse.storage.database import is_disk_fault, open_warehouse


@dataclass(eq=False, repr=False)
class Run:
    """With `once`, a period that already has a release is served and not charged again."""

    job: Job
    warehouse_path: Path
    key: str | None = None
    period: str | None = None
    scheduled_for: datetime = field(default_factory=lambda: datetime.now(UTC))
    once: bool = False
    flow_run_id: str | None = None
    say: Callable[[str], None] = lambda _: None
    progress: Callable[[str], AbstractContextManager[object]] = nullcontext

    def __post_init__(self) -> None:
        self.held = ExitStack()
        self.charge_id: int | None = None
        self.release_id: int | None = None
        self.days = charges.DayReading()
        self.verdicts: list[Verdict] = []
        self.notes: list[str] = []
        self.result: dict[str, Any] = {}

    def plan(self) -> None:
        """Take the warehouse, finish what a crash left, and see what this run has to do."""
        self.job.spec.require_reviewed()
        self.warehouse = self.held.enter_context(open_warehouse(self.warehouse_path, say=self.say))
        publish.catch_up(self.warehouse)
        self.claim = make_claim(self.warehouse, self.job, self.key, self.period, self.scheduled_for)
        self.release_id = charges.release_for_key(self.warehouse, self.claim) or self._earlier()
        if self.release_id is None:
            charges.check_affordable(self.warehouse, self.claim)

    def validate(self) -> None:
        self.reading = self.held.enter_context(ExitStack())
        checked = self.reading.enter_context(check_claim(self.warehouse, self.claim))
        self.counter = checked.source.snapshot.counter()
        self.days, self.types = checked.days, checked.types
        self.verdicts, self.notes = checked.source.verdicts, checked.source.notes

    def charge(self) -> None:
        self.charge_id = charges.charge(self.warehouse, self.claim, self.days)

    def draw(self) -> None:
        if self.charge_id is None:
            raise DiffgenError("Noise may not be drawn before the charge is committed.")
        with self.reading:
            self.output = self.job.draw(self.counter, self.types)

    def check_output(self) -> None:
        self.verdicts += check_output(self.job.spec, self.output, self.job.spec.epsilon)

    def store(self) -> None:
        assert self.charge_id
        self.release_id = store(
            self.warehouse, self.claim, self.charge_id, self.output, self.flow_run_id
        )

    def publish(self) -> None:
        assert self.release_id
        publish.publish(self.warehouse)
        stored = release_by_id(self.warehouse.connection, self.release_id)
        self.result = summarize(stored, self.claim.span) | {"charged": self.charge_id is not None}

    def _earlier(self) -> int | None:
        """What this flow run, this query, or with `once` this period, has stored already."""
        period = self.claim.span.label if self.once and self.claim.span else None
        rows = self.warehouse.rows(
            "SELECT max(release_id) AS id FROM audit.releases "
            "WHERE lower(name) = lower(?) AND "
            "(flow_run_id = ? OR period = ? OR (request_digest = ? AND charge_id NOT IN ?))",
            self.job.name,
            self.flow_run_id,
            period,
            self.claim.digest if self.job.kind == "query" and self.key is None else None,
            sorted(charges.read_elsewhere(self.warehouse, self.claim)),
        )
        return rows[0]["id"]  # type: ignore[no-any-return]

    def explain(self, stage: str, error: Exception) -> DiffgenError:
        """Any failure as an error whose message is safe to log, with the rest kept private."""
        if not isinstance(error, DiffgenError):
            cause = (
                "the disk is full or cannot be written"
                if is_disk_fault(error)
                else type(error).__name__
            )
            details = (
                str(error) if is_disk_fault(error) else "".join(traceback.format_exception(error))
            )
            error = DiffgenError(f"The stage “{stage}” met a fault: {cause}.", details=details)
        explained = type(error)(f"{error} {self._state()}", details=error.details)
        if explained.details:
            with suppress(Exception):
                found = {"found_at": datetime.now(UTC), "name": self.job.name}
                self.warehouse.insert(
                    "private.findings",
                    found | {"message": str(explained), "details": error.details},
                )
        return explained

    def _state(self) -> str:
        if self.charge_id is None:
            return "No ε was spent."
        spent = f"ε={exact(self.job.spec.epsilon)} was spent"
        if self.release_id is None:
            return f"{spent}, and the charge shows as abandoned. Nothing was published."
        return (
            f"{spent}, and the release is stored. `diffgen publish` or the next run publishes it."
        )
