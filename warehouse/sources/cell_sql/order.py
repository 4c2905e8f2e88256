"""SQL that reads a cell of an `order_by`, as keys to sort by.

Numbers come first, then times, then other texts, then blanks. A cell takes the same place whether
its column is typed or text. `read_order` in diffgen/privacy/people.py has the details.
"""

import math

from diffgen.schema.matching import CLOCK, DAY, LONG_WHOLE, NUMBER, TIME, UNPADDED_TIME
from warehouse.sources.cell_sql.dates import text_seconds
from warehouse.sources.cell_sql.numbers import as_double, double, text_number
from warehouse.sources.cell_sql.text import as_text, matches
from warehouse.sources.columns import SourceColumn
from warehouse.storage import sql


def order_keys(column: SourceColumn) -> list[str]:
    """The keys, each of which sorts with NULL last. A typed column needs only one.

    Any other has three, of which the last is NULL unless the cell is sorted as a text.
    """
    cell, family = column.cell, column.family
    if family in ("whole", "date", "naive", "instant"):
        return [cell]
    if family in ("double", "single"):
        return [f"CASE WHEN NOT isnan({cell}) THEN {as_double(cell, family)} END"]
    text = as_text(cell, family, "folded")
    return [sql.let("diffgen_o", text, key("diffgen_o")) for key in (_number, _whole, _words)]


def _number(text: str) -> str:
    """Infinity is left to `_words`, as it must also follow every time."""
    return f"nullif({text_number(text, NUMBER)}, {double(math.inf)})"


def _whole(text: str) -> str:
    """A whole number that is too long for a DOUBLE, or a time's microseconds from 1970."""
    is_long = f"abs(TRY_CAST({text} AS DOUBLE)) >= {double(float(sql.MAX_EXACT_DOUBLE))}"
    digits = f"TRY_CAST(regexp_extract({text}, '-?[0-9]+', 0) AS DECIMAL(38, 0))"
    fraction = f"TRY_CAST(rpad(regexp_extract({text}, '[.]([0-9]+)', 1), 6, '0') AS BIGINT)"
    micros = f"CAST(({text_seconds('diffgen_t')}) * 1000000 + {fraction} AS DECIMAL(38, 0))"
    return sql.let(
        "diffgen_t",
        _with_day_and_time(text),
        f"CASE WHEN {matches('diffgen_t', TIME)} THEN {micros} "
        f"WHEN {matches(text, LONG_WHOLE)} AND {is_long} THEN {digits} END",
    )


def _words(text: str) -> str:
    """A text that is neither a number nor a time. NaN is a blank."""
    day = "TRY_CAST(substring(diffgen_t, 1, 10) AS DATE)"
    is_time = f"{matches('diffgen_t', TIME)} AND {day} IS NOT NULL"
    is_endless = f"TRY_CAST({text} AS DOUBLE) = {double(math.inf)}"
    return sql.let(
        "diffgen_t",
        _with_day_and_time(text),
        f"CASE WHEN {is_time} OR {text} IN ('', 'nan') THEN NULL "
        f"WHEN NOT {matches(text, NUMBER)} THEN {text} WHEN {is_endless} THEN 'infinity' END",
    )


def _with_day_and_time(text: str) -> str:
    """A bare day is at midnight, and a bare time of day is on the first day of 1970."""
    *parts, rest = (f"regexp_extract({text}, '{UNPADDED_TIME}', {k})" for k in (1, 2, 3, 4))
    clock = " || ':' || ".join(f"lpad({part}, 2, '0')" for part in parts)
    padding = f"CASE WHEN substring({text}, 2, 1) = ':' THEN '0' ELSE '' END"
    return (
        f"CASE WHEN {matches(text, DAY)} THEN {text} || ' 00:00' "
        f"WHEN {matches(text, TIME)} THEN {text} "
        f"WHEN {matches(text, UNPADDED_TIME)} THEN substring({text}, 1, 11) || {clock} || {rest} "
        f"WHEN {matches(text, CLOCK)} THEN '1970-01-01 ' || {padding} || {text} ELSE {text} END"
    )
