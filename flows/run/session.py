"""One run's hold on the warehouse, and what keeps true data out of its results and errors."""

import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Generic, TypeVar

from diffgen.errors import DiffgenError, UsageError
from flows.arguments import opened
from flows.audience import AUDIENCE
from flows.run.claims import check_key
from flows.run.discovering import with_fixed_unit
from flows.run.jobs import Job
from warehouse.storage.database import Warehouse, is_disk_fault

T = TypeVar("T")


class Sealed(Generic[T]):
    """Carries something private from one stage to the next. It prints and pickles as empty."""

    def __init__(self, *content: T) -> None:
        self._content = list(content)

    def read(self) -> T:
        return self._get(lambda: self._content[0])

    def take(self) -> T:
        """Only the first caller gets it, even among threads."""
        return self._get(self._content.pop)

    def _get(self, get: Callable[[], T]) -> T:
        with suppress(IndexError):
            return get()
        raise UsageError(
            "This result has been used already, or its run is over. One charge buys one draw, so "
            "begin again with a new session."
        )

    def __repr__(self) -> str:
        return "<sealed>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Sealed, ()


@dataclass(frozen=True)
class Attempt:
    """Which flow run this is, when it was due, and the runs that it may be a retry of.

    With `once`, a period that already has a release is served, and not charged again.
    """

    flow_run_id: str | None = None
    scheduled_for: datetime = field(default_factory=lambda: datetime.now(UTC))
    earlier: Sequence[str] = ()
    once: bool = False
    started_at: datetime = field(default_factory=lambda: datetime.now(UTC))


@dataclass(frozen=True)
class Held:
    """`resources` close with the session. `news` ends with what a failure would leave behind."""

    key: str | None
    resources: ExitStack
    warehouse: Warehouse
    news: list[str]

    def tell(self, news: str) -> None:
        self.news.append(news)
        AUDIENCE.get().standing(news)

    @contextmanager
    def committing(self, unsure: str, after: str) -> Iterator[None]:
        """A signal may come on either side of a commit, where a failure comes before it."""
        before = self.news[-1]
        self.tell(f"{unsure}: `diffgen audit` says.")
        try:
            yield
        except Exception as error:
            if not _is_interruption(error):
                self.tell(before)
            raise
        self.tell(after)


@dataclass(frozen=True)
class Session:
    job: Job
    warehouse_path: Path
    period: str | None
    attempt: Attempt
    held: Sealed[Held]

    def guard(self, stage: str, work: Callable[[], T]) -> T:
        held = self.held.read()
        with AUDIENCE.get().working(stage):
            return _guard(stage, work, self.job.name, held)


NOTHING_SPENT = "No ε was spent."


@contextmanager
def open_session(
    job: Job, path: Path, key: str | None, period: str | None, attempt: Attempt
) -> Iterator[Session]:
    """Other runs wait for the warehouse until this ends."""
    with ExitStack() as resources:

        def take_warehouse() -> Warehouse:
            job.spec.require_reviewed()
            check_key(key)
            return resources.enter_context(opened(path))

        warehouse = _guard("plan", take_warehouse, job.name, None)
        settled = _guard("plan", lambda: with_fixed_unit(job, warehouse), job.name, None)
        held = Sealed(Held(key, resources, warehouse, []))
        held.read().tell(NOTHING_SPENT)
        resources.callback(held.take)
        yield Session(settled, path, period, attempt, held)


def _guard(stage: str, work: Callable[[], T], name: str, held: Held | None) -> T:
    """Any failure leaves as an error that is safe to log, with no details and no cause."""
    try:
        return work()
    except Exception as error:
        if _is_interruption(error):
            raise KeyboardInterrupt from None
        safe = _filed(
            error if isinstance(error, DiffgenError) else _fault(stage, error), name, held
        )
    # Raised out here, it has no link to the error that it stands for.
    raise safe


def _is_interruption(error: Exception) -> bool:
    """DuckDB raises this in place of whatever a signal's handler raised during a query."""
    return type(error) is RuntimeError and str(error) == "Query interrupted"


def _filed(error: DiffgenError, name: str, held: Held | None) -> DiffgenError:
    message = f"{error} {held.news[-1] if held else NOTHING_SPENT}"
    AUDIENCE.get().failed(type(error)(message, details=error.details))
    if error.details and held:
        with suppress(Exception):
            finding = {"name": name, "message": message, "details": error.details}
            held.warehouse.insert("private.findings", {"found_at": datetime.now(UTC)} | finding)
            message += " The steward has details in `private.findings`."
    return type(error)(message, checks=error.checks)


def _fault(stage: str, error: Exception) -> DiffgenError:
    if is_disk_fault(error):
        cause, details = "the disk is full or cannot be written", str(error)
    else:
        cause, details = type(error).__name__, "".join(traceback.format_exception(error))
    return DiffgenError(f"The stage “{stage}” met a fault: {cause}.", details=details)
