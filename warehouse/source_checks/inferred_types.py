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
from warehouse.sources.columns import SourceColumn, find_columns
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
# The types that it gives to times, some of whose spellings an order takes for mere text.
TIME_TYPES = ("TIMESTAMPTZ", "TIMETZ")


def refuse_inferred_types(warehouse: Warehouse, engine: Engine, request: ReadRequest) -> None:
    """Refuse a column of a warehouse table whose SQL type spells cells unlike the spec does.

    The columns that `load` read are left to `ambiguous_columns.py`.
    """
    loaded = {fold_name(column.name) for _, column in loaded_columns(warehouse, request.source)}
    lenient = [column for column in request.domain.columns if column.otherwise != "fail"]
    # As an order, a column is read with no domain.
    order = request.domain.raw_order_column
    named: list[tuple[str, Column | None]] = [(column.name, column) for column in lenient]
    named += [(order, None)] if order else []
    columns = [(name, column) for name, column in named if fold_name(name) not in loaded]
    if request.source.read or not columns:
        return
    person = None
    if request.unit.person:
        (ids,) = find_columns(engine.columns(), [request.unit.person]).values()
        person = cell_sql.person(sql.name(ids.name), ids.family)
    for name, column in columns:
        found = find_columns(engine.columns(), [name])[name]
        with redacted_errors(engine, request.source.name):
            is_misfit = _is_misfit(engine, column, found, person)
        if is_misfit:
            raise DataError(
                f"The type of {name!r} spells its cells in another way than the spec "
                "does, and one row may have decided that type. Bring the file in with "
                "`diffgen load`, or cast the column in a view.",
                details=f"  Its type is {found.type_name}.",
            )


def _is_misfit(
    engine: Engine, column: Column | None, stored: SourceColumn, person: str | None
) -> bool:
    """Whether most units have a cell that is misread as `stored`, and not in the other type.

    `person` is the SQL for a row's person. Most rows would not do, as one person can have those.
    """
    if column and stored.type_name == "BOOLEAN":
        return not _matches_any(column, "true", "false") and _matches_any(column, *BOOLEAN_WORDS)
    if stored.type_name != "VARCHAR" or not (respelled := _respelled(column, stored)):
        return False
    cell = f"lower(trim({sql.name(stored.name)}))"
    read = f"{cell} AS v, {respelled} AS is_respelled, {person or 'NULL'} AS who"
    filled = f"(SELECT {read} FROM {engine.source}) WHERE v <> ''"
    units = "count(DISTINCT who)" if person else "count(*)"
    ((is_most,),) = engine.rows(f"SELECT 2 * {units} FILTER (is_respelled) > {units} FROM {filled}")
    return bool(is_most)


def _matches_any(column: Column, *words: str) -> bool:
    """Whether any of these words is one of a column's categories or markers."""
    return not column.scale and any(column.matcher.find(word) is not None for word in words)


def _respelled(column: Column | None, stored: SourceColumn) -> str:
    """A condition that the text `v` is misread, and would not be once DuckDB had typed it."""
    is_other_day = f"regexp_full_match(v, '{ANY_DAY}') AND NOT regexp_full_match(v, '{ISO_DAY}')"
    if column is None:
        casts = (f"TRY_CAST({stored.cell} AS {name}) IS NOT NULL" for name in TIME_TYPES)
        is_words = f"({order_keys(stored)[-1]}) IS NOT NULL"
        return f"({is_other_day}) OR ({is_words} AND ({' OR '.join(casts)}))"
    if column.kind == "date":
        return is_other_day
    if _matches_any(column, "true", "false"):
        strays = [sql.text(word) for word in BOOLEAN_WORDS if not _matches_any(column, word)]
        return f"v IN ({', '.join(strays)})" if strays else ""
    return ""
