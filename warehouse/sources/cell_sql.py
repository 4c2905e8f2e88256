"""SQL that turns a source's cells into leaf codes, as diffgen/domain/encoding.py does in pandas.

It is written once, in DuckDB's dialect, and translated for Spark. Every expression is total: no
cell can make it raise.
"""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import Literal

import numpy as np

from diffgen.schema.axes import Axis
from diffgen.schema.calendar import SECONDS_A_DAY, ZONED_FROM, ZONED_UNTIL
from diffgen.schema.columns import ABOVE, OUTSIDE, Column, Scale
from diffgen.schema.matching import (
    DATE,
    DAY,
    ENDLESS,
    NUL_STAND_IN,
    NUMBER,
    PLAIN_FRACTIONS,
    SAME_CAPITALS,
    SPACES,
    UNPADDED_NUMBER,
    WHOLE_WITH_POINT,
    ZONED,
    Form,
)
from warehouse.storage import sql


def _by_code_point(text: str) -> str:
    """Analysts copy a tree's SQL as text, which can lose a carriage return or an odd letter."""
    return " || ".join(f"chr({ord(letter)})" for letter in text)


_SPACES = _by_code_point(SPACES)

Family = Literal[
    "text", "whole", "decimal", "double", "single", "date", "naive", "instant", "other"
]

_FAMILIES: dict[Family, str] = {
    "text": r"VARCHAR.*|CHAR.*|STRING|ENUM.*|UUID|BOOLEAN|JSON|TIME|\"?NULL\"?|VOID",
    "whole": r"U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|INT",
    "decimal": r"DECIMAL\([0-9, ]+\)",
    "double": r"DOUBLE",
    "single": r"FLOAT",
    "date": r"DATE",
    "naive": r"TIMESTAMP(_S|_MS|_NS|_NTZ)?",
    "instant": r"TIMESTAMP WITH TIME ZONE|TIMESTAMPTZ(_NS)?|INT96",
}
NUMERIC: tuple[Family, ...] = ("whole", "decimal", "double", "single")
TEMPORAL: tuple[Family, ...] = ("date", "naive", "instant")
# A longer list of values is looked up by hash, where the engine can.
SHORT_LIST = 64


def family(type_name: str) -> Family:
    if type_name.endswith("]"):
        return "other"
    found = (f for f, names in _FAMILIES.items() if re.fullmatch(names, type_name.upper(), re.S))
    return next(found, "other")


@dataclass(frozen=True)
class SourceColumn:
    """`type_name` is the engine's, or INT96 for the instants that Spark and Hive write.

    `labels` are those of a Postgres enum. DuckDB's are often made from the cells, so it has none.
    """

    name: str
    type_name: str
    labels: tuple[str, ...] = ()

    @property
    def family(self) -> Family:
        return family(self.type_name)

    @property
    def cell(self) -> str:
        """What to read. DuckDB rounds nanoseconds as it casts, which can reach the next day."""
        cell = sql.name(self.name)
        if self.type_name.endswith("_NS"):
            cell = f"date_trunc('second', CAST({cell} AS TIMESTAMPTZ_NS))"
        elif self.type_name != "INT96":
            return cell
        return f"CAST({cell} AS {'TIMESTAMPTZ' if self.family == 'instant' else 'TIMESTAMP'})"


def readable_families(kind: str) -> tuple[Family, ...]:
    if kind == "category":
        return ("text", *NUMERIC, *TEMPORAL)
    return ("text", *(TEMPORAL if kind == "date" else NUMERIC))


def as_text(cell: str, source: Family, form: Form = "exact") -> str:
    text = f"CAST({as_date(cell, source) if source in TEMPORAL else cell} AS VARCHAR)"
    return _in_form(text, form)


def _in_form(text: str, form: Form) -> str:
    """ASCII takes a short cut past the costly forms, and so does NULL."""
    trimmed = f"trim({text}, {_SPACES})"
    plain = {"exact": text, "trimmed": trimmed, "folded": f"lower({trimmed})"}
    if form in plain:
        return plain[form]
    if form == "composed":
        full, short = _composed(trimmed), trimmed
    elif form == "caseless":
        full, short = _caseless(trimmed), plain["folded"]
    else:
        full, short = f"nfc_normalize({_caseless(_composed(trimmed))})", plain["folded"]
    return f"CASE WHEN strlen({text}) > length({text}) THEN {full} ELSE {short} END"


def _composed(text: str) -> str:
    return f"nfc_normalize(replace({text}, chr(0), {_by_code_point(NUL_STAND_IN)}))"


def _caseless(text: str) -> str:
    text = f"lower({text})"
    for letter, usual in SAME_CAPITALS.items():
        text = f"replace({text}, {_by_code_point(letter)}, {_by_code_point(usual)})"
    return text


def as_date(cell: str, source: Family, timezone: str = "UTC") -> str:
    """An instant's day in `timezone`, whether it is typed or text. Any other day is as written.

    A typed instant needs the session's zone at UTC. Text does not.
    """
    written = written_date(cell, source)
    if source == "instant":
        return _in_zone(cell, f"epoch_us({cell})", written, timezone)
    if source != "text":
        return written
    utc = "make_timestamp(diffgen_us)"
    day = _in_zone(f"({utc} AT TIME ZONE 'UTC')", "diffgen_us", f"CAST({utc} AS DATE)", timezone)
    day = sql.let("diffgen_us", f"({_text_seconds('diffgen_t')}) * 1000000", day)
    day = f"CASE WHEN {_is_zoned('diffgen_t')} THEN {day} ELSE {_text_date('diffgen_t')} END"
    day = sql.let("diffgen_t", as_text(cell, source, "folded"), day)
    # Most cells are bare dates, which need no trimming.
    text = as_text(cell, source)
    return f"CASE WHEN {_matches(text, DAY)} THEN TRY_CAST({text} AS DATE) ELSE {day} END"


def written_date(cell: str, source: Family) -> str:
    """The day that a cell shows, whatever its offset. A typed instant shows the session's."""
    if source in TEMPORAL:
        return f"TRY_CAST({cell} AS DATE)"
    return _text_date(as_text(cell, source, "folded"))


def has_offset(cell: str) -> str:
    """Whether a text cell names an instant."""
    zoned = sql.let("diffgen_t", as_text(cell, "text", "folded"), _is_zoned("diffgen_t"))
    return f"CASE WHEN length({as_text(cell, 'text')}) > 16 THEN {zoned} ELSE false END"


def _is_zoned(text: str) -> str:
    """The length rules a plain date out cheaply."""
    return f"(length({text}) > 16 AND {_matches(text, ZONED)})"


def _text_date(text: str) -> str:
    return f"CASE WHEN {_matches(text, DATE)} THEN TRY_CAST(substring({text}, 1, 10) AS DATE) END"


def _in_zone(instant: str, micros: str, utc_day: str, timezone: str) -> str:
    if timezone == "UTC":
        return utc_day
    ordinary = f"{micros} BETWEEN {ZONED_FROM * 10**6} AND {(ZONED_UNTIL + 1) * 10**6 - 1}"
    local = f"CAST({instant} AT TIME ZONE {sql.text(timezone)} AS DATE)"
    return f"CASE WHEN {ordinary} THEN {local} ELSE {utc_day} END"


def _text_seconds(text: str) -> str:
    """Seconds from 1970, of text that matches ZONED. Each engine's own parser takes other forms."""

    def digits(start: int) -> str:
        return f"TRY_CAST(substring({text}, {start}, 2) AS BIGINT)"

    day = f"TRY_CAST(substring({text}, 1, 10) AS DATE)"
    days = f"CAST(date_diff('day', DATE '1970-01-01', {day}) AS BIGINT)"
    second = f"CASE WHEN substring({text}, 17, 1) = ':' THEN {digits(18)} ELSE 0 END"
    offset = rf"replace(regexp_extract({text}, '([+-][0-9:]+)\z', 1), ':', '')"
    # The offset as a number such as -530, which is hours and minutes.
    hhmm = f"TRY_CAST(rpad({offset}, 5, '0') AS BIGINT)"
    minutes = f"({digits(12)} - {hhmm} // 100) * 60 + {digits(15)} - {hhmm} % 100"
    return f"{days} * {SECONDS_A_DAY} + ({minutes}) * 60 + {second}"


def as_number(cell: str, source: Family, kind: str, timezone: str = "UTC") -> str:
    """A DOUBLE, or NULL where the cell is no number or date."""
    if kind == "date":
        day = as_date(cell, source, timezone)
        days = sql.let("diffgen_d", day, _days("diffgen_d")) if source == "text" else _days(day)
        ends = " ".join(f"WHEN '{word}' THEN {double(float(word))}" for word in ENDLESS)
        return f"coalesce({days}, CASE {as_text(cell, 'text', 'folded')} {ends} END)"
    if source == "single":
        return f"TRY_CAST(CAST({cell} AS VARCHAR) AS DOUBLE)"
    if source in NUMERIC:
        return f"CAST({cell} AS DOUBLE)"
    return text_number(as_text(cell, source, "folded"), NUMBER)


def _days(day: str) -> str:
    days = f"date_diff('day', DATE '1970-01-01', {day})"
    in_range = f"{day} BETWEEN DATE '0001-01-01' AND DATE '9999-12-31'"
    return f"CASE WHEN {in_range} THEN CAST({days} AS DOUBLE) END"


def text_number(text: str, pattern: str) -> str:
    return f"CASE WHEN {_matches(text, pattern)} THEN TRY_CAST({text} AS DOUBLE) END"


def _matches(text: str, pattern: str) -> str:
    """In Java, `$` would also match before a closing line separator."""
    return rf"regexp_matches({text}, '^(?:{pattern})\z')"


def plain_spelling(cell: str, source: Family) -> str:
    """One text for a cell, whether it is stored as text, as a number or as a date.

    It is empty for a number that is too long or too small to be printed alike everywhere.
    """
    x, (least, most) = "diffgen_x", map(double, PLAIN_FRACTIONS)
    figures = (
        f"CASE WHEN abs({x}) < {double(2.0**53)} AND {x} = floor({x}) "
        f"THEN CAST(TRY_CAST({x} AS BIGINT) AS VARCHAR) "
        f"WHEN abs({x}) >= {least} AND abs({x}) < {most} THEN CAST({x} AS VARCHAR) "
        f"WHEN {x} IS NOT NULL THEN '' END"
    )
    number = sql.let(x, text_number(as_text(cell, source, "folded"), UNPADDED_NUMBER), figures)
    day = f"CAST({as_date(cell, source)} AS VARCHAR)"
    return f"coalesce({number}, {day}, {as_text(cell, source, 'trimmed')})"


def person(cell: str, source: Family) -> str:
    """Who a row belongs to, as text, or NULL. 17 and 17.0 are one person, in any type."""
    text = f"trim(CAST({cell} AS VARCHAR), {_SPACES})"
    if source in ("text", "decimal"):
        whole = f"regexp_extract({text}, '^{WHOLE_WITH_POINT}', 1)"
        text = f"CASE WHEN {_matches(text, WHOLE_WITH_POINT)} THEN {whole} ELSE {text} END"
    elif source in ("double", "single"):
        whole = f"TRY_CAST({cell} AS BIGINT)"
        text = f"CASE WHEN {cell} = {whole} THEN CAST({whole} AS VARCHAR) ELSE {text} END"
        text = f"CASE WHEN NOT isnan(CAST({cell} AS DOUBLE)) THEN {text} END"
    return f"nullif({text}, '')"


def double(number: float) -> str:
    return f"CAST('{number!r}' AS DOUBLE)"


def costly_number(column: Column, cell: str, source: Family) -> str | None:
    """A number that `code` would work out many times over, and that is better given to it."""
    if column.scale and source in ("text", "instant"):
        return as_number(cell, source, column.kind, column.timezone)
    return None


def code(
    column: Column, cell: str, source: Family, *, enums: bool = True, number: str | None = None
) -> str:
    """A leaf, OUTSIDE or ABOVE: the cell's code before the column's `otherwise` rule."""
    matcher = column.matcher
    tiers = [_find(as_text(cell, source, form), table, enums) for form, table in matcher.texts]
    last = f"WHEN {cell} IS NULL THEN {column.null_code} ELSE {OUTSIDE}"
    if column.scale:
        tiers = tiers if source == "text" else []
        number = number or as_number(cell, source, column.kind, column.timezone)
        last = f"{_bucket_arms(column, cell, source, number)} {last}"
    elif source in NUMERIC and (source != "whole" or matcher.exact_as_floats):
        tiers = _by_number(as_number(cell, source, "real"), matcher.numbers)
    elif source == "text":
        # Most cells are spelled just as declared, and this finds those several times faster.
        if enums and not any("\0" in value for value in column.values):
            tiers.insert(0, _enum_place(as_text(cell, source), column.values))
        elif len(column.values) <= SHORT_LIST and "exact" not in dict(matcher.texts):
            declared = {value: leaf for leaf, value in enumerate(column.values)}
            tiers.insert(0, _find(as_text(cell, source), declared, enums))
        # Text matches whatever it would match as a typed number or date.
        if matcher.exact_as_floats:
            number = text_number(as_text(cell, source, "folded"), UNPADDED_NUMBER)
            tiers += _by_number(number, matcher.numbers)
        if matcher.days:
            tiers.append(_find(f"CAST({as_date(cell, source)} AS VARCHAR)", matcher.days, enums))
    if column.stems:
        tiers.append(sql.let("diffgen_p", plain_spelling(cell, source), _by_stem(column, enums)))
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


def _by_stem(column: Column, enums: bool) -> str:
    """The leaf of the value that `diffgen_p` starts with."""
    tiers = []
    for form, tables in groupby(column.stem_matches, lambda match: match[0]):
        found = (_find(f"substring(diffgen_s, 1, {n})", table, enums) for _, n, table in tables)
        spelled = _in_form("diffgen_p", form)
        tiers.append(sql.let("diffgen_s", spelled, f"coalesce({', '.join(found)})"))
    return f"coalesce({', '.join(tiers)})"


def _by_number(number: str, table: Mapping[float, int]) -> list[str]:
    leaves = {double(key): leaf for key, leaf in table.items()}
    return [_look_up(f"{number} + {double(0.0)}", leaves)] if leaves else []


def _enum_place(text: str, values: Iterable[str]) -> str:
    return f"CAST(enum_code(TRY_CAST({text} AS ENUM({', '.join(map(sql.text, values))}))) AS INT)"


def _look_up(value: str, table: Mapping[str, int]) -> str:
    """An absent value's position is NULL in DuckDB and 0 in Spark, and both give NULL."""
    leaves = ", ".join(map(str, table.values()))
    return f"[NULL, {leaves}][CAST(list_position([{', '.join(table)}], {value}) AS INT) + 1]"


def _bucket_arms(column: Column, cell: str, source: Family, number: str) -> str:
    scale = column.scale
    assert scale
    arms = []
    if column.marker_numbers:
        markers = ", ".join(map(double, column.marker_numbers))
        arms.append(f"WHEN {number} IN ({markers}) THEN {column.null_code}")
    if source in ("double", "single") and column.markers and column.matcher.find("nan") is not None:
        arms.append(f"WHEN isnan({number}) THEN {column.null_code}")
    first, last = scale.edges[0], scale.edges[-1] - 1
    inside = f"{number} BETWEEN {double(scale.low)} AND {double(scale.high)}"
    ticks = f"floor({number})"
    if scale.kind == "real":
        ticks = _bounded_ticks(scale, number)
    elif source == "whole":
        ticks = f"TRY_CAST({cell} AS BIGINT)"
        inside = f"{ticks} BETWEEN {first} AND {last}"
    elif scale.kind == "integer" and column.otherwise != "clamp":
        inside += f" AND {number} = {ticks}"
    arms.append(f"WHEN {inside} THEN {leaf_of_ticks(column, f'CAST({ticks} AS BIGINT)')}")
    # SQL sorts NaN above everything, and it is not above the bound.
    arms.append(f"WHEN {number} BETWEEN {double(scale.high)} AND {double(math.inf)} THEN {ABOVE}")
    return " ".join(arms)


def _bounded_ticks(scale: Scale, number: str) -> str:
    if scale.kind == "real":
        number = f"{number} * {double(scale.ticks_per_unit)} + {double(scale.slack)}"
    return f"greatest({scale.edges[0]}, least({scale.edges[-1] - 1}, floor({number})))"


def ticks(column: Column, code: str, number: str) -> str:
    """A cell's tick after the `otherwise` rule, from its code before it. NULL if it has none."""
    value, leaf = code, apply_rule(column, code)
    if scale := column.scale:
        ends = f"WHEN {OUTSIDE} THEN {scale.edges[0]} WHEN {ABOVE} THEN {scale.edges[-1] - 1}"
        value = f"CASE {code} {ends} ELSE {_bounded_ticks(scale, number)} END"
    return (
        f"CASE WHEN {leaf} BETWEEN 0 AND {len(column.values) - 1} THEN CAST({value} AS BIGINT) END"
    )


def leaf_of_ticks(column: Column, ticks: str) -> str:
    assert column.scale
    return _leaf(ticks, _runs(column.scale.edges))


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
