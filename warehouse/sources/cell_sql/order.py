"""SQL that reads a cell of an `order_by` that is not released, as keys to sort by.

Numbers come first, then times, then other texts, then blanks. A cell takes the same place whether
its column is typed or text. `read_order` in diffgen/privacy/people.py has the details.
"""

import math

from diffgen.schema.matching import DAY, LONG_WHOLE, NUMBER, TIME
from warehouse.sources.cell_sql.dates import text_seconds
from warehouse.sources.cell_sql.numbers import as_double, double, text_number
from warehouse.sources.cell_sql.text import as_text, matches
from warehouse.sources.columns import SourceColumn
from warehouse.storage import sql


def order_keys(column: SourceColumn) -> list[str]:
    """The keys, each of which sorts with NULL last. A typed column needs only one."""
    cell, family = sql.name(column.name), column.family
    if column.type_name.endswith("_NS"):
        # A cast would round, where text is cut.
        nanos = f"epoch_ns({cell})"
        ends = f"CASE WHEN {cell} > '1970-01-01' THEN {2**62} ELSE {-(2**62)} END"
        micros = f"{nanos} // 1000 - CAST({nanos} % 1000 < 0 AS INT)"
        return [f"CASE WHEN isfinite({cell}) THEN {micros} WHEN isinf({cell}) THEN {ends} END"]
    if family in ("whole", "date", "naive", "instant"):
        return [column.cell]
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
    timed = f"CASE WHEN {matches(text, DAY)} THEN {text} || ' 00:00' ELSE {text} END"
    fraction = f"TRY_CAST(rpad(regexp_extract({text}, '[.]([0-9]+)', 1), 6, '0') AS BIGINT)"
    micros = sql.let("diffgen_t", timed, f"({text_seconds('diffgen_t')}) * 1000000")
    return (
        f"CASE WHEN {matches(text, TIME)} THEN CAST({micros} + {fraction} AS DECIMAL(38, 0)) "
        f"WHEN {matches(text, LONG_WHOLE)} AND {is_long} THEN {digits} END"
    )


def _words(text: str) -> str:
    """A text that is neither a number nor a time. NaN is a blank."""
    is_time = f"{matches(text, TIME)} AND TRY_CAST(substring({text}, 1, 10) AS DATE) IS NOT NULL"
    is_endless = f"TRY_CAST({text} AS DOUBLE) = {double(math.inf)}"
    return (
        f"CASE WHEN {matches(text, NUMBER)} THEN CASE WHEN {is_endless} THEN 'infinity' END "
        f"WHEN NOT ({is_time}) AND {text} NOT IN ('', 'nan') THEN {text} END"
    )
