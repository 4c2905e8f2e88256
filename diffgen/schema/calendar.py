"""Calendar spans, for the levels of a date column and for periodic releases."""

import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from typing import Literal
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from diffgen.errors import SpecError, UsageError

Every = Literal["year", "quarter", "month", "week", "day"]
LEVELS: tuple[Every, ...] = ("year", "quarter", "month", "week", "day")
MONTHS = {"year": 12, "quarter": 3, "month": 1}
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
EPOCH = date(1970, 1, 1)
SECONDS_A_DAY = 86_400
# Time zones apply between these seconds from 1970: 0001-01-03 and 9999-12-30. Further out, a shift
# could overflow, and such an instant is a marker for "never" in any case. It takes its day in UTC.
ZONED_FROM, ZONED_UNTIL = -62_135_424_000, 253_402_128_000


@dataclass(frozen=True)
class Span:
    """The days from `start` up to, but not including, `end`. Weeks are ISO weeks."""

    every: Every
    start: date

    @classmethod
    def around(cls, day: date, every: Every) -> "Span":
        if months := MONTHS.get(every):
            return cls(every, date(day.year, (day.month - 1) // months * months + 1, 1))
        return cls(every, day - timedelta(day.weekday() if every == "week" else 0))

    @classmethod
    def parse(cls, text: str, every: Every) -> "Span":
        """A span's own label, or any date inside it."""
        text = text.strip().upper()
        try:
            if quarter := re.fullmatch(r"(\d{4})-?Q([1-4])", text):
                day = date(int(quarter[1]), int(quarter[2]) * 3, 1)
            elif re.fullmatch(r"\d{4}(-\d\d)?", text):
                day = date.fromisoformat((text + "-01-01")[:10])
            else:
                day = date.fromisoformat(text)
            span = cls.around(day, every)
            if span.label.replace("-", "") == text.replace("-", "") or text == day.isoformat():
                return span
        except (ValueError, OverflowError):
            pass
        example = cls.around(date(2025, 3, 14), every).label
        raise UsageError(f"{text!r} does not name a {every}. Write it like {example}.")

    @property
    def end(self) -> date:
        try:
            if months := MONTHS.get(self.every):
                year, month = divmod(self.start.year * 12 + self.start.month - 1 + months, 12)
                return date(year, month + 1, 1)
            return self.start + timedelta(7 if self.every == "week" else 1)
        except (ValueError, OverflowError):
            return date.max

    @property
    def next(self) -> "Span":
        return Span(self.every, self.end)

    @property
    def label(self) -> str:
        day, iso = self.start.isoformat(), self.start.isocalendar()
        return {
            "year": day[:4],
            "quarter": f"{day[:4]}-Q{(self.start.month + 2) // 3}",
            "month": day[:7],
            "week": f"{iso.year:04}-W{iso.week:02}",
            "day": day,
        }[self.every]


@dataclass(frozen=True)
class Period:
    """How a source is divided in time: by its date `column`, into spans of one length."""

    column: str
    every: Every
    timezone: str
    since: date | None = None

    def first_day(self, span: Span) -> date:
        """Where the rows of a span start, which `since` may put off."""
        return max(span.start, self.since or date.min)

    def last_complete(self, moment: datetime) -> Span:
        current = Span.around(moment.astimezone(ZoneInfo(self.timezone)).date(), self.every)
        return Span.around(current.start - timedelta(1), self.every)


def check_timezone(name: str) -> None:
    try:
        ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise SpecError("unknown time zone. Use a name like Europe/Paris.") from None


def local_day_number(seconds: int, timezone: str) -> int:
    """The day of an instant, which is counted in seconds from 1970."""
    if ZONED_FROM <= seconds <= ZONED_UNTIL:
        moment = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=seconds)
        return day_number(moment.astimezone(ZoneInfo(timezone)).date())
    return seconds // SECONDS_A_DAY


def day_number(day: date) -> int:
    return (day - EPOCH).days


def from_day_number(number: int) -> date:
    return EPOCH + timedelta(number)
