"""Dates that are written as whole numbers: 20240314, or a spreadsheet's 45365."""

import re
from datetime import date, timedelta

SPREADSHEET_EPOCH = date(1899, 12, 30)
DATE_NAME = re.compile(r"date|datum|fecha|birth|(\b|_)(day|dob|dt)(\b|_)|_(on|at)$", re.IGNORECASE)
LIKELY = re.compile(r"[1-5]\d{4}|(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d")


def parse_day_number(text: str) -> str | None:
    """The ISO date. Spreadsheets disagree about the days before March 1900, so those are none."""
    if not (text.isascii() and text.isdigit()):
        return None
    try:
        if len(text) == 8:
            return date.fromisoformat(text).isoformat()
    except ValueError:
        return None
    if 3 <= len(text) <= 5 and 60 < int(text) < 80_000:
        return (SPREADSHEET_EPOCH + timedelta(int(text))).isoformat()
    return None


def may_be_dates(name: str, values: list[str]) -> bool:
    return bool(DATE_NAME.search(name) and values and all(map(LIKELY.fullmatch, values)))
