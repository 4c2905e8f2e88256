"""Check a spec's cron line, and work out when it last fell due, just as Prefect would.

Prefect's scheduler carries a private copy of croniter 6.0, so we depend on that version. Later ones
accept more, and read some steps differently. tests/flows/run/test_cron.py compares the two.
"""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from croniter import croniter

from diffgen.errors import SpecError
from diffgen.spec.document import Schedule

# Daylight saving moves no zone's clocks by more. It is how far `last_due` searches on each side.
LONGEST_CLOCK_CHANGE = timedelta(hours=2)


def check_schedule(name: str, schedule: Schedule | None) -> None:
    """Refuse a line that Prefect would refuse, or would never run. `name` is the spec's."""
    if schedule is None:
        return
    refusal = f"{name}, schedule: Prefect cannot run `{schedule.cron}`"
    # croniter reads a field of R as a random value, which Prefect does not allow.
    if not croniter.is_valid(schedule.cron) or "r" in schedule.cron.lower().split():
        raise SpecError(f"{refusal}. Write a cron line such as `0 6 2 * *`.")
    try:
        croniter(schedule.cron, _wall_time(datetime.now(UTC), schedule.timezone)).get_next(datetime)
    except ValueError:
        raise SpecError(f"{refusal}, as no such day ever comes.") from None


def last_due(schedule: Schedule, now: datetime) -> datetime:
    """When the latest run fell due, whether Prefect kept that run or not.

    A line names times on the wall clock. Prefect runs one that the clocks repeat at its first
    occurrence, and one that they skip as if they had not changed yet. So near a change, wall times
    are out of order, and each is compared as an instant.
    """
    wall_now, zone = _wall_time(now, schedule.timezone), ZoneInfo(schedule.timezone)
    wall_times = croniter(schedule.cron, wall_now + LONGEST_CLOCK_CHANGE)
    past: list[datetime] = []
    while True:
        wall_time = wall_times.get_prev(datetime)
        if (instant := wall_time.replace(tzinfo=zone).astimezone(UTC)) <= now:
            past.append(instant)
        if past and wall_time <= _wall_time(max(past), schedule.timezone) - LONGEST_CLOCK_CHANGE:
            return max(past)


def _wall_time(instant: datetime, timezone: str) -> datetime:
    return instant.astimezone(ZoneInfo(timezone)).replace(tzinfo=None, fold=0)
