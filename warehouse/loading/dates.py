"""Read one date or timestamp as people write it."""

import re
from datetime import date, datetime
from typing import NamedTuple

ORDERS = ("dmy", "mdy", "ymd")
NAMES = "january february march april may june july august september october november december"
MONTHS = {
    spelling: number
    for number, name in enumerate(NAMES.split(), 1)
    for spelling in (name, name[:3], name[:4])
}
TIME = (
    r"(?:(?:T|,? +|:)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?P<part>[.,]\d+)?)?"
    r"(?:[ \u202f]?(?P<half>[AP]M))? ?(?P<zone>Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)?)?"
)
NUMERIC = re.compile(
    r"(?P<a>\d{4}|\d\d?)(?P<gap>[-/.]) ?(?P<b>\d\d?)(?P=gap) ?(?P<c>\d{4}|\d\d?)" + TIME,
    re.ASCII | re.IGNORECASE,
)
NAMED = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(?:(?P<a>\d{4}|\d\d?)(?:st|nd|rd|th|\.)?[-/ ]?(?P<month>[a-z]{3,9})\.?,?[-/ ]?"
    r"|(?P<first>[a-z]{3,9})\.?[-/ ](?P<b>\d\d?)(?:st|nd|rd|th)?(?:, ?|[-/ ]))"
    r"(?P<c>\d{4}|\d\d?)" + TIME,
    re.ASCII | re.IGNORECASE,
)


class Moment(NamedTuple):
    plain: str
    type: str
    short_year: bool


def looks_like_date(text: str) -> bool:
    return bool(NUMERIC.fullmatch(text)) or bool(parse_date(text, "dmy"))


def parse_date(text: str, order: str, first_year: int | None = None) -> Moment | None:
    """`order` matters only where the text does not show it.

    A two-digit year is the first such year from `first_year` on.
    """
    found = NUMERIC.fullmatch(text) or NAMED.fullmatch(text)
    if not found:
        return None
    year, month, day = _parts(found, order)
    if len(year) == 1 or len(day) > 2:
        return None
    start = first_year or 2000
    full_year = int(year) if len(year) == 4 else start + (int(year) - start) % 100
    try:
        plain = date(full_year, month, int(day)).isoformat()
        if not found["hour"]:
            return Moment(plain, "DATE", len(year) == 2)
        moment = datetime.fromisoformat(f"{plain} {_time(found)}")
    except ValueError:
        return None
    kind = "TIMESTAMPTZ" if found["zone"] else "TIMESTAMP"
    return Moment(moment.isoformat(" "), kind, len(year) == 2)


def _parts(found: re.Match[str], order: str) -> tuple[str, int, str]:
    a, b, c = found.group("a", "b", "c")
    if found.re is NAMED:
        month = MONTHS.get((found["month"] or found["first"]).lower(), 0)
        return (a, month, c) if a and len(a) == 4 else (c, month, a or b)
    if len(a) == 4 or order == "ymd":
        return a, int(b), c
    return (c, int(b), a) if order == "dmy" else (c, int(a), b)


def _time(found: re.Match[str]) -> str:
    hour = int(found["hour"])
    if found["half"]:
        if hour > 12:
            raise ValueError("not a twelve-hour time")
        hour = hour % 12 + (12 if found["half"].upper() == "PM" else 0)
    zone = "Z" if (found["zone"] or "").isalpha() else found["zone"] or ""
    return f"{hour:02}:{found['minute']}:{found['second'] or '00'}{found['part'] or ''}{zone}"
