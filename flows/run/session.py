"""Open the warehouse for one job, and turn each failure into an error that is safe to log."""

import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TypeVar

from diffgen.errors import DiffgenError
from flows.run.arguments import check_key
from flows.run.callbacks import current_callbacks, show_progress
from flows.run.jobs.job import Job
from flows.run.state import NOTHING_SPENT, RunState, Sealed, is_interrupted_query
from flows.run.warehouse_access import hold_warehouse, record_finding
from warehouse.storage.database import Warehouse, is_disk_fault

T = TypeVar("T")


@dataclass(frozen=True)
class Attempt:
    """One try at a run: which flow run it is, when it was due, and which tries came `earlier`.

    With `once`, a period that already has a release is served, and not charged again.
    """

    flow_run_id: str | None = None
    scheduled_for: datetime = field(default_factory=lambda: datetime.now(UTC))
    earlier: Sequence[str] = ()
    once: bool = False
    started_at: datetime = field(default_factory=lambda: datetime.now(UTC))


@dataclass(frozen=True)
class JobSession:
    """One job's exclusive hold on the warehouse, which every stage of its run is given."""

    job: Job[Any]
    warehouse_path: Path
    period: str | None
    attempt: Attempt
    state: Sealed[RunState]

    def guard(self, stage: str, work: Callable[[], T]) -> T:
        """Do a stage's `work`. Any failure leaves as an error with no details and no cause."""
        state = self.state.read()
        with show_progress(stage):
            return _with_safe_errors(stage, work, self.job.name, state)


@contextmanager
def open_session(
    job: Job[Any], path: Path, key: str | None, period: str | None, attempt: Attempt
) -> Iterator[JobSession]:
    """Other runs wait for the warehouse until this ends."""
    with ExitStack() as resources:

        def take_warehouse() -> Warehouse:
            job.spec.require_reviewed()
            check_key(key)
            return resources.enter_context(hold_warehouse(path))

        warehouse = _with_safe_errors("plan", take_warehouse, job.name, None)
        completed = _with_safe_errors("plan", lambda: job.with_defaults(warehouse), job.name, None)
        state = Sealed(RunState(key, resources, warehouse))
        state.read().set_outcome(NOTHING_SPENT)
        resources.callback(state.take)
        yield JobSession(completed, path, period, attempt, state)


def outside_stages(doing: str, work: Callable[[], T], outcome: str) -> T:
    """Do `work` that no stage guards. A fault leaves as an error that ends with this `outcome`."""
    try:
        return work()
    except DiffgenError:
        raise
    except Exception as error:
        if is_interrupted_query(error):
            raise KeyboardInterrupt from None
        fault = _as_fault(doing, error)
    raise DiffgenError(f"{fault} {outcome}")


def _with_safe_errors(stage: str, work: Callable[[], T], name: str, state: RunState | None) -> T:
    try:
        return work()
    except Exception as error:
        if is_interrupted_query(error):
            raise KeyboardInterrupt from None
        ours = error if isinstance(error, DiffgenError) else _as_fault(stage, error)
        safe = _without_details(ours, name, state)
    # Raised out here, it has no link to the error that it stands for.
    raise safe


def _without_details(error: DiffgenError, name: str, state: RunState | None) -> DiffgenError:
    """Give the details to the steward and to `private.findings`, and return what is left."""
    message = f"{error} {state.outcome_so_far if state else NOTHING_SPENT}"
    current_callbacks().on_failure(type(error)(message, details=error.details))
    if error.details and state:
        with suppress(Exception):
            record_finding(state.warehouse, name, message, error.details)
            message += " The steward has details in `private.findings`."
    return type(error)(message, checks=error.checks)


def _as_fault(stage: str, error: Exception) -> DiffgenError:
    """A library's error may quote a row, so only its type goes into the message."""
    if is_disk_fault(error):
        cause, details = "the disk is full or cannot be written", str(error)
    else:
        cause, details = type(error).__name__, "".join(traceback.format_exception(error))
    return DiffgenError(f"The stage “{stage}” met a fault: {cause}.", details=details)
