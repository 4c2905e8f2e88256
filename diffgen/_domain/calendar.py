"""Calendar spans, for the levels of a date column and for periodic releases."""

import re
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Literal
from zoneinfo import ZoneInfo

from diffgen.errors import UsageError

Every = Literal["year", "quarter", "month", "week", "day"]
LEVELS: tuple[Every, ...] = ("year", "quarter", "month", "week", "day")
MONTHS = {"year": 12, "quarter": 3, "month": 1}
EPOCH = date(1970, 1, 1)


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
    column: str
    every: Every
    timezone: str

    def last_complete(self, moment: datetime) -> Span:
        current = Span.around(moment.astimezone(ZoneInfo(self.timezone)).date(), self.every)
        return Span.around(current.start - timedelta(1), self.every)


def day_number(day: date) -> int:
    return (day - EPOCH).days


def from_day_number(number: int) -> date:
    return EPOCH + timedelta(number)
