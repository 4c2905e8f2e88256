"""Track which periods a schedule has yet to release, as Prefect forgets the runs that it missed."""

from collections import Counter
from dataclasses import dataclass
from datetime import UTC, date, datetime

from diffgen.schema.calendar import Period, Span
from warehouse.storage.database import Warehouse


@dataclass(frozen=True)
class UnreleasedPeriod:
    """A period that a schedule covers and that has no version yet.

    `abandoned` counts the charges for this period that stored nothing.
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
    warehouse: Warehouse, name: str, first: Span, last: Span
) -> list[UnreleasedPeriod]:
    """The periods that have no version, oldest first. One that is not published counts too."""
    charges = warehouse.rows(
        "SELECT period_start, period_end, release_id FROM audit.ledger l "
        "LEFT JOIN audit.releases USING (charge_id) "
        "WHERE l.name = ? AND starts_with(purpose, 'release ')",
        name.lower(),
    )
    days = [((c["period_start"], c["period_end"]), c["release_id"]) for c in charges]
    done, tries = {key for key, stored in days if stored}, Counter(key for key, _ in days)
    found, span = [], first
    while span.start <= last.start:
        if (key := (span.start, span.end)) not in done:
            found.append(UnreleasedPeriod(span, tries[key]))
        span = span.next
    return found


def note_run(warehouse: Warehouse, charge_id: int, run_id: str | None, started: datetime) -> None:
    """Record that a deployed flow run made this charge, and when that run started."""
    entry = {"charge_id": charge_id, "flow_run_id": run_id, "started_at": _naive(started)}
    warehouse.insert("private.deployed", entry)


def started_since(warehouse: Warehouse, name: str, due: datetime) -> dict[int, str | None]:
    """The charges of a spec's deployed runs that began after this time, each with its run.

    They saw all the data that a run due then would have.
    """
    rows = warehouse.rows(
        "FROM private.deployed JOIN audit.ledger USING (charge_id) "
        "WHERE name = ? AND started_at >= ?",
        name.lower(),
        _naive(due),
    )
    return {row["charge_id"]: row["flow_run_id"] for row in rows}


def _naive(moment: datetime) -> datetime:
    return moment.astimezone(UTC).replace(tzinfo=None)
