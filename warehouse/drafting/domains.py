"""Turn a column's profile into its entry in a spec, or into a reason to leave it out."""

import math
import re
from dataclasses import dataclass, field
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal
from typing import Any

from diffgen.schema import limits
from diffgen.schema.markers import HIGH_SENTINELS, LOW_SENTINELS, is_marker
from diffgen.schema.sql_types import decimal_places
from warehouse.drafting import naming
from warehouse.drafting.bounds import cycle_bounds, date_bounds, number_bounds
from warehouse.drafting.profiling import Profile, Value

FEW_MARKERS = 5
FEW_CODES = 12
MANY_CODES = 200
LONGEST_CATEGORY = 200


@dataclass
class Entry:
    name: str
    keys: dict[str, Any] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)


def draft_column(profile: Profile) -> Entry | str:
    """The entry, or why there is none."""
    if not profile.filled:
        return "it has no values"
    if is_identifier(profile):
        return "it looks like an identifier"
    if _holds(profile, profile.days):
        return _dates(profile)
    if _holds(profile, profile.numbers) and not _holds_codes(profile):
        return _numbers(profile)
    area = naming.names_area(profile.name) and profile.common
    if (
        2 * profile.common_rows < profile.filled and not area
    ) or profile.longest > LONGEST_CATEGORY:
        return "its values are mostly rare or long, as identifiers and free text are"
    if len(profile.common) >= limits.LEAVES:
        return f"it has more values than the {limits.LEAVES:,} that a column may have"
    entry = categories(profile)
    if _holds(profile, profile.numbers):
        entry.remarks.insert(0, "numbers taken for codes")
    return entry if entry.keys["values"] else "its only common values mean missing"


def categories(profile: Profile) -> Entry:
    figures = any(value.number is not None for value in profile.common)
    texts = [
        value.text
        for value in sorted(profile.common, key=lambda v: natural_order(v.text, v.number))
    ]
    if profile.whole and not profile.is_text:
        # One blank makes pandas write whole numbers as floats.
        texts = [text.removesuffix(".0") for text in texts]
    markers = [text for text in texts if is_marker(text, beside_figures=figures)]
    entry = Entry(profile.name, {"values": [text for text in texts if text not in markers]})
    _allow_missing(entry, profile, markers, withheld=len(profile.common) < profile.distinct)
    return entry


def natural_order(text: str, number: float | None) -> tuple[float, list[tuple[int, str]]]:
    parts = re.split("([0-9]{1,18})", text.lower())
    key = [(int(part), "") if i % 2 else (0, part) for i, part in enumerate(parts)]
    return math.inf if number is None else number, key


def _holds(profile: Profile, figures: int) -> bool:
    """Whether the column is numbers, or dates, beside a few markers or the odd slip."""
    words = profile.distinct - figures
    return figures > 0 and words <= max(min(FEW_MARKERS, figures + 1), figures / 100)


def is_identifier(profile: Profile) -> bool:
    if naming.names_personal_detail(profile.name) and profile.distinct > 3:
        return True
    if profile.days or not profile.whole or naming.names_area(profile.name):
        return False
    unique = profile.distinct == profile.filled
    if naming.names_key(profile.name):
        return unique or 2 * profile.common_rows < profile.filled > FEW_CODES < profile.distinct
    if not unique or profile.numbers < 20 or naming.names_amount(profile.name):
        return False
    low, high = profile.lowest[0], profile.highest[0]
    return high - low < 2 * profile.numbers or low >= 10**7


def _holds_codes(profile: Profile) -> bool:
    if profile.padded or (profile.whole and naming.names_code(profile.name)):
        return True
    if profile.common_rows < 0.9 * profile.filled:
        return False
    if not profile.whole:
        return profile.different_numbers < profile.numbers <= MANY_CODES
    return profile.numbers <= FEW_CODES and not naming.names_amount(profile.name)


def _numbers(profile: Profile) -> Entry | str:
    common = {value.number: value.text for value in profile.common if value.number is not None}
    low, high = profile.lowest[0], profile.highest[0]
    sentinels = []
    if profile.different_numbers > 2:
        if low in LOW_SENTINELS and low in common and profile.lowest[1] >= 0:
            sentinels.append(common[low])
            low = profile.lowest[1]
        if high in HIGH_SENTINELS and high in common and 0 < 5 * profile.highest[1] < high:
            sentinels.append(common[high])
            high = profile.highest[1]
    cycle = profile.whole and cycle_bounds(naming.last_word(profile.name), low, high, common)
    lower, upper = cycle or number_bounds(low, high, common)
    if max(-lower, upper) > limits.MAGNITUDE:
        return f"its numbers reach past the limit of {limits.MAGNITUDE:.0e}"
    if profile.whole:
        bounds = {"type": "integer", "min": f"{math.floor(lower)}", "max": f"{math.ceil(upper)}"}
    else:
        bounds = _real(profile, lower, upper)
    entry = Entry(profile.name, dict(bounds))
    words = _words(profile, [value for value in profile.common if value.number is None])
    withheld = profile.numbers + len(words) < profile.distinct
    _allow_missing(entry, profile, sentinels + words, withheld=withheld)
    if sentinels:
        entry.remarks.append(f"{' and '.join(sentinels)} taken for missing")
    return entry


def _real(profile: Profile, lower: Decimal, upper: Decimal) -> dict[str, str]:
    typed = decimal_places(profile.type)
    decimals = profile.decimals if typed is None else typed
    if decimals is None or decimals > limits.DECIMALS:
        return {"type": "real", "min": f"{lower:f}", "max": f"{upper:f}"}
    if any(
        bound.scaleb(decimals) != bound.scaleb(decimals).to_integral() for bound in (lower, upper)
    ):
        step = Decimal(1).scaleb(-decimals)
        lower, upper = lower.quantize(step, ROUND_FLOOR), upper.quantize(step, ROUND_CEILING)
    return {"type": "real", "min": f"{lower:f}", "max": f"{upper:f}", "decimals": str(decimals)}


def _dates(profile: Profile) -> Entry:
    assert profile.first_day is not None
    assert profile.last_day is not None
    common = {value.day for value in profile.common if value.day is not None}
    first, last = date_bounds(profile.first_day, profile.last_day, common)
    entry = Entry(profile.name, {"type": "date", "min": str(first), "max": str(last)})
    words = _words(profile, [value for value in profile.common if value.day is None])
    _allow_missing(entry, profile, words, withheld=profile.days + len(words) < profile.distinct)
    if profile.timed:
        entry.remarks.append("the time of day will be dropped")
    if profile.zoned:
        entry.keys["timezone"] = "UTC"
        entry.remarks.append("name the zone whose days you mean")
    return entry


def _words(profile: Profile, others: list[Value]) -> list[str]:
    """A typed column's NaN or infinity is no text, so `otherwise` must see to it."""
    return sorted(value.text for value in others) if profile.is_text else []


def _allow_missing(entry: Entry, profile: Profile, markers: list[str], *, withheld: bool) -> None:
    if markers or profile.filled < profile.rows:
        entry.keys["missing"] = markers
    if withheld:
        entry.keys["otherwise"] = "missing"
        entry.remarks.append("rare values withheld")
