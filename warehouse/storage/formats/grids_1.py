"""The grids of format 1, from a stored spec. Frozen: it shares no code, and never changes."""

import math
from bisect import bisect_right
from collections.abc import Iterable
from datetime import date, timedelta
from decimal import Decimal
from itertools import count
from typing import Any

Edges = list[int]
EPOCH = date(1970, 1, 1)
LEVELS = ("year", "quarter", "month", "week", "day")


def grid(document: dict[str, Any]) -> dict[str, Any]:
    """In the form that later formats store."""
    return {
        name: _dates(keys) if keys["type"] == "date" else _numbers(keys, document["method"])
        for name, keys in document["columns"].items()
        if "type" in keys
    }


def _numbers(keys: dict[str, Any], method: str) -> dict[str, Any]:
    real, bands = keys["type"] == "real", keys.get("bands")
    largest = max(-float(Decimal(keys["min"])), float(Decimal(keys["max"])))
    decimals = min(22, 10 - Decimal(repr(largest)).adjusted()) if real else 0

    def ticks(text: str) -> int:
        return math.floor(Decimal(text).scaleb(decimals))

    low, high = ticks(keys["min"]), ticks(keys["max"])
    if not bands:
        edges = _even(low, high) if method == "paper" else _round(low, high)
        return {"decimals": decimals, "edges": edges, "paths": None}
    if bands.get("edges"):
        levels = [_with(low, high, map(ticks, bands["edges"]))]
    else:
        widths = sorted(set(map(ticks, bands["widths"])), reverse=True)
        levels = [_with(low, high, _multiples(low, high - (widths[-1] > 1), w)) for w in widths]
    paths = [[_band(edges, tick, decimals, real) for edges in levels] for tick in levels[-1][:-1]]
    return {"decimals": decimals, "edges": levels[-1], "paths": paths}


def _step(length: int, cells: int) -> int:
    steps: Iterable[int] = (digit * 10**power for power in count() for digit in (1, 2, 5))
    return next(step for step in steps if step * cells >= length)


def _with(low: int, high: int, inner: Iterable[int]) -> Edges:
    return [low, *sorted({edge for edge in inner if low < edge <= high}), high + 1]


def _multiples(low: int, high: int, step: int) -> range:
    return range(-(-low // step) * step, high + 1, step)


def _even(low: int, high: int) -> Edges:
    step = _step(high - low + 1, 128)
    return _with(low, high, _multiples(low, high - (step > 1), step))


def _round(low: int, high: int) -> Edges:
    coarsest = _step(high - low + 1, 128)
    edges = {*_multiples(low, high, coarsest), 0, 1, low + 1, high}
    for shift in range(3):
        step = max(1, 10 ** (len(str(coarsest - 1)) - 1) // 10**shift)
        for reach, width in ((20 * step, step), (50 * step, 2 * step)):
            edges.update(_multiples(max(low, -reach), min(high, reach), width))
    return _with(low, high, edges)


def _band(edges: Edges, tick: int, decimals: int, real: bool) -> str:
    def text(tick: int) -> str:
        return f"{Decimal(tick).scaleb(-decimals).normalize():f}"

    place = bisect_right(edges, tick) - 1
    first, after = edges[place : place + 2]
    if after - first == 1:
        return text(first)
    follows_a_point = real and place and first - edges[place - 1] == 1
    opening = f"({text(first - 1)}" if follows_a_point else f"[{text(first)}"
    closing = f"{text(after - 1)}]" if after == edges[-1] else f"{text(after)})"
    return f"{opening}, {closing}"


def _dates(keys: dict[str, Any]) -> dict[str, Any]:
    first, last = date.fromisoformat(keys["min"]), date.fromisoformat(keys["max"])
    levels = [level for level in LEVELS if level in keys.get("calendar", ())]
    units = (("day", 1), ("month", 30), ("quarter", 91))
    fitting = [unit for unit, days in units if (last - first).days < 400 * days]
    if unit := next(iter(levels[-1:] + fitting), None):
        days = (first + timedelta(n) for n in range(1, (last - first).days + 1))
        starts = [day for day in days if _starts(day, unit)]
    else:
        years = _multiples(first.year + 1, last.year, _step(last.year - first.year + 1, 400))
        starts = [date(year, 1, 1) for year in years]
    edges = [(day - EPOCH).days for day in (first, *starts)] + [(last - EPOCH).days + 1]
    paths = [[_label(day, level) for level in levels] for day in (first, *starts)]
    return {"decimals": 0, "edges": edges, "paths": paths if levels else None}


def _starts(day: date, unit: str) -> bool:
    if unit in ("day", "week"):
        return unit == "day" or day.weekday() == 0 or day == date.max
    months = {"year": 12, "quarter": 3, "month": 1}[unit]
    return (day.day == 1 and (day.month - 1) % months == 0) or day == date.max


def _label(day: date, level: str) -> str:
    text, iso = day.isoformat(), day.isocalendar()
    return {
        "year": text[:4],
        "quarter": f"{text[:4]}-Q{(day.month + 2) // 3}",
        "month": text[:7],
        "week": f"{iso.year:04}-W{iso.week:02}",
        "day": text,
    }[level]
