"""Work out, from public facts alone, what a job asks of its source's budget."""

from datetime import UTC, datetime, timedelta

from diffgen.errors import UsageError
from diffgen.schema.calendar import Span
from diffgen.spec import Spec
from flows.run.jobs import Job
from warehouse.ledger.charges import source_name
from warehouse.ledger.claim import Claim
from warehouse.ledger.requests import request_digest
from warehouse.sources.opening import places_of
from warehouse.storage.database import Warehouse

EARLY_START = timedelta(minutes=5)


def check_key(key: object) -> None:
    if key == "":
        raise UsageError("The key is empty. Give it some text, or leave it out.")
    if key is not None and not isinstance(key, str):
        raise UsageError(f"A key is text, not a {type(key).__name__}.")


def choose_span(spec: Spec, label: str | None, scheduled_for: datetime) -> Span | None:
    period = spec.period
    if period is None:
        if label:
            raise UsageError(
                f"{spec.name} has no `period` in its spec, so it cannot be run for one period."
            )
        return None
    span = Span.parse(str(label), period.every) if label else period.last_complete(scheduled_for)
    # A scheduler may start a run a moment early, so its own time counts too, within reason.
    now = datetime.now(UTC)
    latest = max(now, min(scheduled_for, now + EARLY_START))
    if span.start > period.last_complete(latest).start:
        raise UsageError(f"{span.label} is not over yet, and only complete periods are released.")
    if period.first_day(span) >= span.end:
        raise UsageError(f"{span.label} lies before `since: {period.since}`, so it has no rows.")
    return span


def make_claim(
    warehouse: Warehouse, job: Job, key: str | None, period: str | None, scheduled_for: datetime
) -> Claim:
    spec, source = job.spec, source_name(warehouse, job.spec)
    span = choose_span(spec, period, scheduled_for)
    # A charge is public whatever becomes of its answer, so it leaves out what was asked.
    purpose = f"{job.kind} {spec.name}" + (f" for {span.label}" if span else "")
    asked = request_digest(spec, source, span.label if span else None, job.request, job.identity)
    if job.kind == "release":
        spec = spec.within(span)
    return Claim(
        spec,
        source,
        job.kind,
        job.name,
        job.method,
        job.request,
        purpose,
        span,
        key,
        asked,
        places_of(spec),
    )
