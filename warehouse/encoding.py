"""SQL that turns a source's cells into leaf codes, as diffgen/_domain/encoding.py does in pandas.

It is written once, in DuckDB's dialect, and translated for Spark. Every expression is total: no
cell can make it raise.
"""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby, pairwise
from typing import Literal

import numpy as np

from diffgen._domain.columns import ABOVE, OUTSIDE, TICK_SLACK, Column
from diffgen._domain.cut import Axis
from diffgen._domain.matching import DATE, NUMBER, SPACES, Form
from warehouse import sql

Family = Literal["text", "whole", "fraction", "single", "date", "naive", "instant", "other"]

_FAMILIES: dict[Family, str] = {
    "text": r"VARCHAR.*|CHAR.*|STRING|ENUM.*|UUID|BOOLEAN|JSON|TIME|\"?NULL\"?|VOID",
    "whole": r"U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|INT",
    "fraction": r"DOUBLE|DECIMAL\([0-9, ]+\)",
    "single": r"FLOAT",
    "date": r"DATE",
    "naive": r"TIMESTAMP(_S|_MS|_NS|_NTZ)?",
    "instant": r"TIMESTAMP WITH TIME ZONE",
}
NUMERIC: tuple[Family, ...] = ("whole", "fraction", "single")
TEMPORAL: tuple[Family, ...] = ("date", "naive", "instant")
# A longer list of values is looked up by hash, where the engine can.
SHORT_LIST = 64


def family(type_name: str) -> Family:
    if type_name.endswith("]"):
        return "other"
    found = (f for f, names in _FAMILIES.items() if re.fullmatch(names, type_name.upper(), re.S))
    return next(found, "other")


def readable_families(kind: str) -> tuple[Family, ...]:
    if kind == "category":
        return ("text", *NUMERIC, *TEMPORAL)
    return ("text", *(TEMPORAL if kind == "date" else NUMERIC))


def as_text(cell: str, source: Family, form: Form = "exact") -> str:
    text = f"CAST({as_date(cell, source) if source in TEMPORAL else cell} AS VARCHAR)"
    if form != "exact":
        text = f"trim({text}, {sql.text(SPACES)})"
    return f"lower({text})" if form == "folded" else text


def as_date(cell: str, source: Family) -> str:
    """A zoned timestamp gives its date in the session's zone, which we keep at UTC."""
    if source in TEMPORAL:
        return f"TRY_CAST({cell} AS DATE)"
    text = as_text(cell, source, "folded")
    day = f"TRY_CAST(substring({text}, 1, 10) AS DATE)"
    return f"CASE WHEN regexp_matches({text}, '^{DATE}$') THEN {day} END"


def as_number(cell: str, source: Family, kind: str) -> str:
    """A DOUBLE, or NULL where the cell is no number or date."""
    if kind == "date":
        day = as_date(cell, source)
        days = f"date_diff('day', DATE '1970-01-01', {day})"
        in_range = f"{day} BETWEEN DATE '0001-01-01' AND DATE '9999-12-31'"
        return f"CASE WHEN {in_range} THEN CAST({days} AS DOUBLE) END"
    if source == "single":
        return f"TRY_CAST(CAST({cell} AS VARCHAR) AS DOUBLE)"
    if source in NUMERIC:
        return f"CAST({cell} AS DOUBLE)"
    text = as_text(cell, source, "folded")
    return f"CASE WHEN regexp_matches({text}, '^({NUMBER})$') THEN TRY_CAST({text} AS DOUBLE) END"


def person(cell: str, source: Family) -> str:
    """Who a row belongs to, as text. NULL where nobody is named."""
    text = f"trim(CAST({cell} AS VARCHAR), {sql.text(SPACES)})"
    if source in ("fraction", "single"):
        whole = f"TRY_CAST({cell} AS BIGINT)"
        text = f"CASE WHEN {cell} = {whole} THEN CAST({whole} AS VARCHAR) ELSE {text} END"
        text = f"CASE WHEN NOT isnan(CAST({cell} AS DOUBLE)) THEN {text} END"
    return f"nullif({text}, '')"


def double(number: float) -> str:
    return f"CAST('{number!r}' AS DOUBLE)"


def code(column: Column, cell: str, source: Family, *, enums: bool = True) -> str:
    """A leaf, OUTSIDE or ABOVE: the cell's code before the column's `otherwise` rule."""
    matcher = column.matcher
    tiers = [_find(as_text(cell, source, form), table, enums) for form, table in matcher.texts]
    last = f"WHEN {cell} IS NULL THEN {column.null_code} ELSE {OUTSIDE}"
    if column.scale:
        tiers = tiers if source == "text" else []
        last = f"{_bucket_arms(column, cell, source)} {last}"
    elif source in NUMERIC and (source != "whole" or matcher.exact_as_floats):
        number = f"{as_number(cell, source, 'real')} + {double(0.0)}"
        numbers = {double(n): leaf for n, leaf in matcher.numbers.items()}
        tiers = [_look_up(number, numbers)] if numbers else []
    elif enums and source == "text" and not any("\0" in value for value in column.values):
        # Most cells are spelled just as declared, and this finds those several times faster.
        tiers.insert(0, _enum_place(as_text(cell, source), column.values))
    return f"coalesce({', '.join(tiers)}, CASE {last} END)" if tiers else f"CASE {last} END"


def apply_rule(column: Column, code: str) -> str:
    if not column.fallbacks:
        return code
    arms = " ".join(f"WHEN {code} = {a} THEN {b}" for a, b in column.fallbacks.items())
    return f"CASE {arms} ELSE {code} END"


def group(axis: Axis, code: str) -> str:
    """The group of a leaf code that is not negative. Arithmetic is quicker than a look-up."""
    starts = [leaf for leaf, step in enumerate(np.diff(axis.groups), 1) if step]
    if axis.groups == tuple(range(len(axis.groups))):
        return f"CAST({code} AS INT)"
    if axis.groups[0] == 0 and len(starts) == axis.size - 1 == 1:
        return f"CAST({code} >= {starts[0]} AS INT)"
    return f"{list(axis.groups)}[CAST({code} AS INT) + 1]"


def _find(text: str, table: Mapping[str, int], enums: bool) -> str:
    table = {key: leaf for key, leaf in table.items() if "\0" not in key}
    if not table:
        return "NULL"
    if enums and len(table) > SHORT_LIST:
        return f"{list(table.values())}[{_enum_place(text, table)} + 1]"
    return _look_up(text, {sql.text(key): leaf for key, leaf in table.items()})


def _enum_place(text: str, values: Iterable[str]) -> str:
    return f"CAST(enum_code(TRY_CAST({text} AS ENUM({', '.join(map(sql.text, values))}))) AS INT)"


def _look_up(value: str, table: Mapping[str, int]) -> str:
    """An absent value's position is NULL in DuckDB and 0 in Spark, and both give NULL."""
    leaves = ", ".join(map(str, table.values()))
    return f"[NULL, {leaves}][CAST(list_position([{', '.join(table)}], {value}) AS INT) + 1]"


def _bucket_arms(column: Column, cell: str, source: Family) -> str:
    scale, number = column.scale, as_number(cell, source, column.kind)
    assert scale
    arms = []
    if column.marker_numbers:
        markers = ", ".join(map(double, column.marker_numbers))
        arms.append(f"WHEN {number} IN ({markers}) THEN {column.null_code}")
    first, last = scale.edges[0], scale.edges[-1] - 1
    inside = f"{number} BETWEEN {double(scale.low)} AND {double(scale.high)}"
    ticks = f"floor({number})"
    if scale.kind == "real":
        ticks = f"floor({number} * {double(scale.ticks_per_unit)} + {double(TICK_SLACK)})"
        ticks = f"greatest({first}, least({last}, {ticks}))"
    elif source == "whole":
        inside, ticks = f"{cell} BETWEEN {first} AND {last}", cell
    elif scale.kind == "integer" and column.otherwise != "clamp":
        inside += f" AND {number} = {ticks}"
    arms.append(f"WHEN {inside} THEN {_leaf(f'CAST({ticks} AS BIGINT)', _runs(scale.edges))}")
    # SQL sorts NaN above everything, and it is not above the bound.
    arms.append(f"WHEN {number} BETWEEN {double(scale.high)} AND {double(math.inf)} THEN {ABOVE}")
    return " ".join(arms)


Run = tuple[int, int, int, int]


def _runs(edges: Sequence[int]) -> list[Run]:
    """Stretches of equal cells, as (first tick, width, first leaf, cells)."""
    runs, leaf = [], 0
    for width, equal in groupby(after - first for first, after in pairwise(edges)):
        length = len(list(equal))
        runs.append((edges[leaf], width, leaf, length))
        leaf += length
    return runs


def _leaf(ticks: str, runs: Sequence[Run]) -> str:
    """Find the stretch by bisection, then the cell within it by division."""
    if len(runs) > 1:
        half = len(runs) // 2
        left, right = _leaf(ticks, runs[:half]), _leaf(ticks, runs[half:])
        return f"CASE WHEN {ticks} < {runs[half][0]} THEN {left} ELSE {right} END"
    first, width, leaf, length = runs[0]
    if length == 1:
        return str(leaf)
    if width == 1:
        return f"{ticks} + ({leaf - first})"
    return f"({ticks} + ({leaf * width - first})) // {width}"
