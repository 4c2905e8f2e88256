"""Choose the period that a run releases, and refuse one that is not complete."""

from datetime import UTC, datetime, timedelta

from diffgen.errors import UsageError
from diffgen.schema.calendar import Period, Span

# A scheduler may start a run a moment before it is due, and that run's period counts as complete.
# A longer allowance would let a run that was scheduled ahead release a period that is still open.
EARLY_START = timedelta(minutes=5)


def choose_span(
    name: str, period: Period | None, label: str | None, scheduled_for: datetime
) -> Span | None:
    """The period with this `label`, or else the last that was complete when the run was due.

    `name` and `period` are the spec's. A spec without periods gives None.
    """
    if period is None:
        if label:
            raise UsageError(
                f"{name} has no `period` in its spec, so it cannot be run for one period."
            )
        return None
    span = Span.parse(str(label), period.every) if label else period.last_complete(scheduled_for)
    now = datetime.now(UTC)
    latest = max(now, min(scheduled_for, now + EARLY_START))
    if span.start > period.last_complete(latest).start:
        raise UsageError(f"{span.label} is not over yet, and only complete periods are released.")
    if period.first_day(span) >= span.end:
        raise UsageError(f"{span.label} lies before `since: {period.since}`, so it has no rows.")
    return span
