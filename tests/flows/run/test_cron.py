"""Our reading of a cron line against Prefect's, through its public schedule classes."""

import asyncio
import random
from datetime import UTC, datetime, timedelta

import pytest
from prefect.schedules import Cron
from prefect.server.schemas.schedules import CronSchedule

from diffgen.errors import SpecError
from diffgen.spec.document import Schedule
from flows.run.cron import check_schedule, last_due
from tests.support import make_spec

SECOND = timedelta(seconds=1)
MONTHS = ["jan", "FEB", "mar", "apr", "May", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
WEEKDAYS = ["sun", "MON", "tue", "Wed", "thu", "fri", "sat"]
# Each field's range, and the words that might stand in it. Prefect refuses some of those.
FIELDS = [
    (0, 59, ["H", "60"]),
    (0, 23, ["R", "24"]),
    (1, 31, ["L", "l", "20-L", "?", "15W", "LW", "0"]),
    (1, 12, [*MONTHS, "nov-feb", "13"]),
    (0, 7, [*WEEKDAYS, "mon-fri", "sat-sun", "1#1", "fri#3", "0#5", "2#6", "L5", "5L", "?"]),
]
ZONES = ["UTC", "Europe/Paris", "America/New_York", "Asia/Kolkata", "Australia/Lord_Howe"]
# The instants at which these zones' clocks changed. Lord Howe's move by half an hour, and
# Santiago's at midnight.
CLOCK_CHANGES = [
    ("Europe/Paris", "2024-03-31 01:00"),
    ("Europe/Paris", "2024-10-27 01:00"),
    ("America/New_York", "2024-03-10 07:00"),
    ("America/New_York", "2024-11-03 06:00"),
    ("Australia/Lord_Howe", "2024-04-06 15:00"),
    ("Australia/Lord_Howe", "2024-10-05 15:30"),
    ("America/Santiago", "2024-04-07 03:00"),
    ("America/Santiago", "2024-09-08 04:00"),
]


def random_line(rng):
    def term(low, high, words):
        a, b, step = rng.randint(low, high), rng.randint(low, high), rng.randint(1, high)
        forms = [f"{a}", f"{a}", f"{a}-{b}", f"*/{step}", f"{a}/{step}", f"{a}-{b}/{step}"]
        return rng.choice([*forms, rng.choice(words), rng.choice(words)])

    def field(*allowed):
        return ",".join(term(*allowed) for _ in range(rng.choice([1, 1, 2])))

    return " ".join("*" if rng.random() < 0.4 else field(*allowed) for allowed in FIELDS)


def prefects_next(schedule, start):
    """The first run at or after `start`, as the scheduler would queue it."""
    theirs = CronSchedule(cron=schedule.cron, timezone=schedule.timezone)
    (first,) = asyncio.run(theirs.get_dates(n=1, start=start))
    return datetime.fromtimestamp(first.timestamp(), UTC)


def prefect_would_run(schedule):
    try:
        Cron(schedule.cron, timezone=schedule.timezone)
        prefects_next(schedule, datetime.now(UTC))
    except ValueError:
        return False
    return True


def we_accept(schedule):
    try:
        check_schedule("visits", schedule)
    except SpecError:
        return False
    return True


def assert_last_due_agrees(schedule, now):
    """Prefect has a run at our time, and no other until after `now`."""
    due = last_due(schedule, now)
    assert due <= now
    assert prefects_next(schedule, due) == due, (schedule, now)
    assert prefects_next(schedule, due + SECOND) > now, (schedule, now)


def test_random_lines_are_accepted_alike_and_fall_due_alike():
    rng, accepted = random.Random(25), 0
    for _ in range(400):
        schedule = Schedule(cron=random_line(rng), timezone=rng.choice(ZONES))
        assert we_accept(schedule) == prefect_would_run(schedule), schedule
        if we_accept(schedule):
            accepted += 1
            now = datetime(2024, 1, 1, tzinfo=UTC) + SECOND * rng.randrange(10**8)
            assert_last_due_agrees(schedule, now)
    assert 100 < accepted < 350


@pytest.mark.parametrize(
    ("line", "due"),
    [
        ("0 6 1 * wed", "2024-06-19 06:00"),  # The day of the month OR the weekday.
        ("0 6 20 * wed", "2024-06-20 06:00"),
        ("0 6 * feb-APR Mon", "2024-04-29 06:00"),
        ("*/25 3-20/8 * * *", "2024-06-21 11:50"),
        ("0 6 L * *", "2024-05-31 06:00"),
        ("0 6 * * L5", "2024-05-31 06:00"),
        ("0 6 * * tue#2", "2024-06-11 06:00"),
        ("0 6 29 2 *", "2024-02-29 06:00"),
        ("0 12 * * *", "2024-06-21 12:00"),
        ("@weekly", "2024-06-16 00:00"),
    ],
)
def test_each_form_of_line(line, due):
    schedule, now = Schedule(cron=line), datetime(2024, 6, 21, 12, tzinfo=UTC)
    assert we_accept(schedule)
    assert last_due(schedule, now) == datetime.fromisoformat(due).replace(tzinfo=UTC)
    assert_last_due_agrees(schedule, now)


@pytest.mark.parametrize(
    "line", ["R 6 * * *", "0 h * * *", "0 6 15W * *", "0 6 * * 5L", "0 0 30 2 *", "@never"]
)
def test_both_refuse(line):
    assert not prefect_would_run(Schedule(cron=line))
    assert not we_accept(Schedule(cron=line))


def test_a_sixth_field_is_seconds_to_both_so_a_spec_refuses_it():
    schedule, now = Schedule(cron="0 6 * * * 30"), datetime(2024, 6, 21, 12, tzinfo=UTC)
    assert last_due(schedule, now) == datetime(2024, 6, 21, 6, 0, 30, tzinfo=UTC)
    assert_last_due_agrees(schedule, now)
    with pytest.raises(SpecError, match="five fields"):
        make_spec(schedule=schedule.cron)


@pytest.mark.parametrize(("zone", "change"), CLOCK_CHANGES)
def test_around_a_change_of_the_clocks(zone, change):
    instant = datetime.fromisoformat(change).replace(tzinfo=UTC)
    for line in ("30 2 * * *", "45 1 * * *", "15 0,23 * * *", "0 * * * *", "*/25 * * * *"):
        for minutes in range(-70, 140, 20):
            schedule = Schedule(cron=line, timezone=zone)
            assert_last_due_agrees(schedule, instant + timedelta(minutes=minutes))
