"""Track which periods a schedule has yet to release, as Prefect forgets the runs that it missed."""

from collections import Counter
from dataclasses import dataclass
from datetime import UTC, date, datetime

from diffgen.schema.calendar import Period, Span
from warehouse.ledger.series import DRAWS, Payment
from warehouse.storage.database import Warehouse


@dataclass(frozen=True)
class UnreleasedPeriod:
    """A period that a schedule covers and that has no version yet.

    `abandoned` counts the charges, or parts of a series, for this period that stored nothing.
    """

    span: Span
    abandoned: int


def begin(
    warehouse: Warehouse, name: str, period: Period, day: date, *, is_run: bool = False
) -> Span:
    """Record that a schedule covers this day, and return the schedule's first period.

    Its first run fixes that period for good. If the length of its periods changes, it begins anew,
    as the days of the old ones have been released.
    """
    entry = {"name": name.lower(), "every": period.every}
    known = warehouse.rows("FROM private.schedules WHERE name = ? AND every = ?", *entry.values())
    if known and known[0]["has_run"]:
        first = known[0]["first_day"]
    else:
        first = min([day, *(row["first_day"] for row in known)])
        with warehouse.transaction():
            end(warehouse, name)
            warehouse.insert("private.schedules", entry | {"first_day": first, "has_run": is_run})
    return Span.around(max(first, period.since or date.min), period.every)


def end(warehouse: Warehouse, name: str) -> None:
    """Forget the schedule of the spec with this name."""
    warehouse.connection.execute("DELETE FROM private.schedules WHERE name = ?", [name.lower()])


def unreleased_periods(
    warehouse: Warehouse, name: str, first: Span, last: Span, run_id: str | None = None
) -> list[UnreleasedPeriod]:
    """The periods that have no version, oldest first. One that is not published counts too.

    A period that the flow run `run_id` released is listed as if it had none.
    """
    charges = warehouse.rows(
        f"FROM {DRAWS} WHERE name = ? AND starts_with(purpose, 'release ')", name.lower()
    )
    days = [((c["period_start"], c["period_end"]), c) for c in charges]
    own = {key for key, c in days if run_id and c["flow_run_id"] == run_id}
    done = {key for key, c in days if c["release_id"]}
    tries = Counter(key for key, _ in days if key not in done)
    found, span = [], first
    while span.start <= last.start:
        if (key := (span.start, span.end)) in own or key not in done:
            found.append(UnreleasedPeriod(span, tries[key]))
        span = span.next
    return found


def note_run(warehouse: Warehouse, payment: Payment, run_id: str | None, started: datetime) -> None:
    """Record that a deployed flow run made this payment, and when that run started."""
    entry = {**payment._asdict(), "flow_run_id": run_id, "started_at": _naive(started)}
    warehouse.insert("private.deployed", entry)


def started_since(warehouse: Warehouse, name: str, due: datetime) -> dict[Payment, str | None]:
    """The payments of a spec's deployed runs that began after this time, each with its run.

    They saw all the data that a run due then would have.
    """
    rows = warehouse.rows(
        "SELECT d.* FROM private.deployed d JOIN audit.ledger USING (charge_id) "
        "WHERE name = ? AND started_at >= ?",
        name.lower(),
        _naive(due),
    )
    return {Payment.of(row): row["flow_run_id"] for row in rows}


def _naive(moment: datetime) -> datetime:
    return moment.astimezone(UTC).replace(tzinfo=None)
