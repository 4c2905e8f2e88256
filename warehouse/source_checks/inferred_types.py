"""Refuse to release a column of a table made in SQL, if its inferred type decides its codes.

`CREATE TABLE t AS FROM 't.csv'` stores `yes` as true, and `14/03/2025` as a date, unless one cell
is neither. Then all stay as typed. A spec fits only one of those two tables, and the other is
refused here, where `otherwise` would have taken all its rows for strays.
"""

from diffgen.errors import DataError
from diffgen.schema.columns import Column
from warehouse.loading.history import loaded_columns
from warehouse.sources import cell_sql
from warehouse.sources.cell_sql.order import order_keys
from warehouse.sources.columns import Family, SourceColumn, find_columns
from warehouse.sources.engine import Engine, redacted_errors
from warehouse.sources.request import ReadRequest
from warehouse.storage import sql
from warehouse.storage.database import Warehouse
from warehouse.storage.names import fold_name

# What DuckDB reads as a boolean, beside `true` and `false`.
BOOLEAN_WORDS = ("t", "f", "yes", "no")
# What it may read as a date, and the one form of those that a spec reads too.
ANY_DAY = "[0-9]{1,4}[-/. ][0-9]{1,2}[-/. ][0-9]{1,4}([ t].*)?"
ISO_DAY = "[0-9]{4}-[0-9]{2}-[0-9]{2}([ t].*)?"
# The types that it gives to times, and the end of a time that names its zone in any way.
TIME_TYPES = ("TIMESTAMPTZ", "TIMETZ")
ANY_ZONE = ":[0-9.]+ *[a-z+-].*$"
_READINGS: tuple[tuple[str, Family], ...] = (
    ("TIMESTAMPTZ", "instant"),
    ("TIMESTAMP", "naive"),
    ("VARCHAR", "text"),
)


def refuse_inferred_types(warehouse: Warehouse, engine: Engine, request: ReadRequest) -> None:
    """Refuse a column of a warehouse table whose SQL type spells cells unlike the spec does.

    The columns that `load` read are left to `ambiguous_columns.py`.
    """
    if request.source.read:
        return
    loaded = {fold_name(column.name) for _, column in loaded_columns(warehouse, request.source)}
    domain, period, order = request.domain, request.period, request.domain.raw_order_column
    lenient = {column.name: column for column in domain.columns if column.otherwise != "fail"}
    zones = [(column.name, column.timezone) for column in domain.columns if column.kind == "date"]
    zones += [(period.column, period.timezone)] if period else []
    names = dict.fromkeys([*lenient, *dict(zones), *filter(None, [order])])
    checked = [name for name in names if fold_name(name) not in loaded]
    found = find_columns(engine.columns(), [*checked, *filter(None, [request.unit.person])])
    ids = found.get(request.unit.person or "")
    person = cell_sql.person(sql.name(ids.name), ids.family) if ids else None
    # A column that the source lacks is for the next check to name.
    for name in filter(found.__contains__, checked):
        stored = found[name]
        in_most = [_respelled(lenient[name], stored)] if name in lenient else []
        in_most += [_is_other_day(stored)] if name == order else []
        in_any = [_moves_day(stored, zone) for dated, zone in zones if dated == name]
        in_any += [_is_time_as_words(stored)] if name == order else []
        with redacted_errors(engine, request.source.name):
            is_misfit = _is_misfit(engine, stored, in_most, in_any, person)
        if is_misfit or (name in lenient and _lost_its_words(lenient[name], stored)):
            raise DataError(
                f"The type of {name!r} spells its cells in another way than the spec "
                "does, and one row may have decided that type. Bring the file in with "
                "`diffgen load`, or cast the column in a view.",
                details=f"  Its type is {stored.type_name}.",
            )


def _is_misfit(
    engine: Engine, stored: SourceColumn, in_most: list[str], in_any: list[str], person: str | None
) -> bool:
    """Whether a text column has cells that are misread, and would not be once DuckDB had typed it.

    DuckDB types a column only if all cells share one spelling of a day or a boolean, so such a
    condition must hold `in_most` units. Most rows would not do, as one person can have those. It
    takes times in mixed spellings, so one of those counts `in_any` cell.
    """
    most, some = (" OR ".join(filter(None, own)) or "false" for own in (in_most, in_any))
    if stored.type_name != "VARCHAR" or most == some == "false":
        return False
    units = f"count(DISTINCT {person})" if person else "count(*)"
    ((is_misfit,),) = engine.rows(
        f"SELECT 2 * {units} FILTER ({most}) > {units} OR count(*) FILTER ({some}) > 0 "
        f"FROM {engine.source} WHERE {_folded(stored)} <> ''"
    )
    return bool(is_misfit)


def _lost_its_words(column: Column, stored: SourceColumn) -> bool:
    """Whether the spec lists `yes` and `no`, say, which are stored as booleans."""
    is_listed = _matches_any(column, *BOOLEAN_WORDS) and not _matches_any(column, "true", "false")
    return stored.type_name == "BOOLEAN" and is_listed


def _matches_any(column: Column, *words: str) -> bool:
    """Whether any of these words is one of a column's categories or markers."""
    return not column.scale and any(column.matcher.find(word) is not None for word in words)


def _folded(stored: SourceColumn) -> str:
    return f"lower(trim({sql.name(stored.name)}))"


def _respelled(column: Column, stored: SourceColumn) -> str:
    """A condition that a cell is a stray as text, and not as a date or a boolean."""
    if column.kind == "date":
        return _is_other_day(stored)
    if _matches_any(column, "true", "false"):
        strays = [sql.text(word) for word in BOOLEAN_WORDS if not _matches_any(column, word)]
        return f"{_folded(stored)} IN ({', '.join(strays)})" if strays else ""
    return ""


def _is_other_day(stored: SourceColumn) -> str:
    is_day, is_iso = (f"regexp_full_match({_folded(stored)}, '{p}')" for p in (ANY_DAY, ISO_DAY))
    return f"({is_day} AND NOT {is_iso})"


def _moves_day(stored: SourceColumn, timezone: str) -> str:
    """A condition that a cell's day as text is not its day as a timestamp, as for `00:30 CET`."""
    instant, naive, text = (
        cell_sql.as_date(f"TRY_CAST({stored.cell} AS {name})", family, timezone)
        for name, family in _READINGS
    )
    is_zoned = f"regexp_matches({_folded(stored)}, '{ANY_ZONE}')"
    return f"(CASE WHEN {is_zoned} THEN {instant} ELSE {naive} END) <> ({text})"


def _is_time_as_words(stored: SourceColumn) -> str:
    """A condition that DuckDB takes a cell for a time, and an order takes it for mere text."""
    casts = " OR ".join(f"TRY_CAST({stored.cell} AS {name}) IS NOT NULL" for name in TIME_TYPES)
    return f"(({order_keys(stored)[-1]}) IS NOT NULL AND ({casts}))"
