"""Read one number as people write it."""

import math
import re
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from warehouse.loading.cells import TYPED

MARKS = {"point": ".", "comma": ","}
FULL_WIDTH = {ord(sign) + 0xFEE0: sign for sign in "0123456789.,+-"}


def _pattern(mark: str, other: str) -> re.Pattern[str]:
    gap = rf"[{other}'’ \u00a0\u2009\u202f]"
    thousands = rf"[1-9]\d{{0,2}}(?P<gap>{gap})\d{{3}}(?:(?P=gap)\d{{3}})*"
    lakhs = r"[1-9]\d?(?:,\d\d)+,\d{3}" if other == "," else "(?!)"
    return re.compile(
        r"(?P<open>\()?(?P<sign>[-+−–])?(?:(?P<before>[$€£¥₹])[ \u00a0]?(?P<late>-)?)?"
        rf"(?=[{mark}]?\d)(?P<whole>{thousands}|{lakhs}|\d*)(?:[{mark}](?P<fraction>\d+))?"
        r"(?P<exponent>[eE][-+]?\d{1,3})?(?:[ \u00a0\u202f]?(?P<after>[$€£¥₹]))?"
        r"(?P<trailing>-)?(?(open)\))",
        re.ASCII,
    )


PATTERNS = {"point": _pattern(".", ","), "comma": _pattern(",", ".")}


class Number(NamedTuple):
    plain: str
    whole: str
    fraction: str
    exponent: str
    grouped: bool
    unit: str
    doubtful: bool
    """Written as codes also are: `12E3`, `(4)`, `65-`, `+4930123456`."""


def parse_number(text: str, style: str) -> Number | None:
    """`style` names the decimal mark. The digits are kept as they are, leading zeros too."""
    if text.startswith(TYPED):
        text, style = text[1:], "point"
    found = PATTERNS[style].fullmatch(text if text.isascii() else text.translate(FULL_WIDTH))
    if not found:
        return None
    signs = [sign for sign in found.group("open", "sign", "late", "trailing") if sign]
    whole = re.sub(r"\D", "", found["whole"]) or "0"
    fraction, exponent = found["fraction"] or "", found["exponent"] or ""
    minus = "-" if signs and signs != ["+"] else ""
    plain = f"{minus}{whole}{'.' if fraction else ''}{fraction}{exponent}"
    if len(signs) > 1 or not math.isfinite(float(plain)):
        return None
    unit = found["before"] or found["after"] or ""
    doubtful = found["open"] or found["trailing"] or exponent[1:].isdigit()
    doubtful = doubtful or (signs == ["+"] and len(whole) > 6)
    grouped = len(found["whole"]) > len(whole)
    measured = unit or fraction or (grouped and signs != ["+"])
    return Number(plain, whole, fraction, exponent, grouped, unit, bool(doubtful and not measured))


@lru_cache(1 << 12)
def number_readings(text: str) -> Mapping[str, Number]:
    """By the decimal marks under which `text` is a number."""
    return {style: number for style in MARKS if (number := parse_number(text, style))}
