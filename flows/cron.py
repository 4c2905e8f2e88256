"""Cron lines, read by the parser that Prefect's scheduler runs them with."""

from datetime import UTC, datetime
from typing import Any
from zoneinfo import ZoneInfo

from diffgen.errors import SpecError
from diffgen.spec import Spec
from diffgen.spec.document import Schedule


def check_schedule(spec: Spec) -> None:
    if schedule := spec.schedule:
        from prefect.schedules import Cron

        said = f"{spec.name}, schedule: Prefect cannot run `{schedule.cron}`"
        try:
            Cron(schedule.cron, timezone=schedule.timezone)
        except ValueError:
            raise SpecError(f"{said}. Write a cron line such as `0 6 2 * *`.") from None
        try:
            _times(schedule, datetime.now(UTC)).get_next(datetime)
        except ValueError:
            raise SpecError(f"{said}, as no such day ever comes.") from None


def last_due(schedule: Schedule, now: datetime) -> datetime:
    """When the latest run fell due, whether Prefect kept that run or not."""
    wall: datetime = _times(schedule, now).get_prev(datetime)
    return wall.replace(tzinfo=ZoneInfo(schedule.timezone))


def _times(schedule: Schedule, start: datetime) -> Any:
    """Prefect is slow to import, and has no public way to ask for these."""
    from prefect._vendor.croniter.croniter import croniter

    wall = start.astimezone(ZoneInfo(schedule.timezone)).replace(tzinfo=None)
    return croniter(schedule.cron, wall)  # type: ignore[no-untyped-call]
