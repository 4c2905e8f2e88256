"""Turn a pandas column into leaf codes. Each code is a total function of its own cell.

warehouse/encoding.py is the same function in SQL, and a property test holds the two together.
"""

import math
import re
from datetime import UTC, date, datetime
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from diffgen._domain.calendar import day_number
from diffgen._domain.columns import ABOVE, OUTSIDE, TICK_SLACK, Column
from diffgen._domain.cut import Floats, Ints
from diffgen._domain.matching import DATE, NUMBER, fold
from diffgen._domain.spec import nearest
from diffgen.errors import DataError


def find_column(frame: pd.DataFrame, name: str) -> "pd.Series[Any]":
    """The column of that name, or else the one that differs from it only by case."""
    known = [str(other) for other in frame.columns]
    places = [i for i, other in enumerate(known) if other == name]
    places = places or [i for i, other in enumerate(known) if other.lower() == name.lower()]
    if not places:
        raise DataError(f"The table has no column {name!r}.{nearest(name, known)}")
    if len(places) > 1:
        raise DataError(f"The table has {len(places)} columns named {name!r}.")
    return frame.iloc[:, places[0]]


def encode(cells: "pd.Series[Any]", column: Column) -> Ints:
    """Codes before the `otherwise` rule: a leaf, OUTSIDE or ABOVE."""
    places, distinct = distinct_cells(cells)
    if column.scale is None:
        codes = np.array([_category(cell, column) for cell in distinct], dtype=np.int64)
    else:
        codes = _bucket(np.array([read_number(cell, column.kind) for cell in distinct]), column)
        for i, cell in enumerate(distinct):
            if isinstance(cell, str) and column.matcher.find(cell) is not None:
                codes[i] = column.null_code
    return np.append(codes, column.null_code)[places]


def apply_rule(codes: Ints, column: Column) -> Ints:
    """Negative codes that remain are rows to drop or to fail on."""
    for outside, leaf in column.fallbacks.items():
        codes = np.where(codes == outside, leaf, codes)
    return codes


def distinct_cells(cells: "pd.Series[Any]") -> tuple[Ints, list[Any]]:
    """Each cell's place among the distinct ones, with -1 for a null."""
    if str(cells.dtype).lower() == "float32":
        cells = cells.astype("string").astype("Float64")
    if cells.dtype == object:
        # True equals 1 in Python. Keyed by value alone, one row could decide how another is read.
        seen: dict[tuple[type, str], tuple[int, Any]] = {}
        places = [
            -1 if null else seen.setdefault((type(cell), str(cell)), (len(seen), cell))[0]
            for cell, null in zip(cells, cells.isna(), strict=True)
        ]
        return np.array(places, dtype=np.int64), [cell for _, cell in seen.values()]
    found, distinct = pd.factorize(cells)
    return found.astype(np.int64), list(distinct.tolist())


def is_number(cell: object) -> bool:
    return isinstance(cell, Real | Decimal) and not isinstance(cell, bool)


def _as_float(cell: Any) -> float:
    try:
        return float(cell)
    except OverflowError:
        return math.inf if cell > 0 else -math.inf


def _category(cell: Any, column: Column) -> int:
    matcher = column.matcher
    if is_number(cell) and (matcher.exact_as_floats or not isinstance(cell, Integral)):
        return matcher.numbers.get(_as_float(cell), OUTSIDE)
    if isinstance(cell, date):
        cell = _day(cell).isoformat()
    text = str(cell).lower() if isinstance(cell, bool | np.bool_) else str(cell)
    code = matcher.find(text)
    return OUTSIDE if code is None else code


def _day(cell: date) -> date:
    if isinstance(cell, datetime):
        return (cell.astimezone(UTC) if cell.tzinfo else cell).date()
    return cell


def read_number(cell: Any, kind: str) -> float:
    """A number, or a date's day number. NaN where the cell is neither."""
    if kind == "date":
        try:
            if isinstance(cell, str) and re.fullmatch(DATE, fold(cell)):
                cell = date.fromisoformat(fold(cell)[:10])
            return day_number(_day(cell)) if isinstance(cell, date) else math.nan
        except (ValueError, OverflowError, NotImplementedError):
            return math.nan
    if isinstance(cell, str):
        text = cell if cell.isascii() and cell.isdigit() else fold(cell)
        return float(text) if re.fullmatch(NUMBER, text) else math.nan
    return _as_float(cell) if is_number(cell) else math.nan


def _bucket(numbers: Floats, column: Column) -> Ints:
    scale = column.scale
    assert scale
    inside = (numbers >= scale.low) & (numbers <= scale.high)
    if scale.kind == "integer" and column.otherwise != "clamp":
        inside &= numbers == np.floor(numbers)
    ticks = np.where(inside, numbers, scale.low)
    if scale.kind == "real":
        ticks = ticks * scale.ticks_per_unit + TICK_SLACK
    leaves = np.searchsorted(scale.edges[1:-1], np.floor(ticks), side="right")
    codes = np.where(inside, leaves, np.where(numbers > scale.high, ABOVE, OUTSIDE))
    return np.where(np.isin(numbers, column.marker_numbers), column.null_code, codes)
