"""Refuse to release a column of a table made in SQL, if its inferred type decides its codes.

`CREATE TABLE t AS FROM 't.csv'` stores `yes` as true, and `14/03/2025` as a date, unless one cell
is neither. Then all stay as typed. A spec fits only one of those two tables, and the other is
refused here, where `otherwise` would have taken all its rows for strays.
"""

from collections.abc import Container

from diffgen.errors import DataError
from diffgen.schema.columns import Column
from diffgen.spec import Spec
from warehouse.sources.catalog import find_table
from warehouse.sources.engine import find_columns, reading
from warehouse.sources.opening import open_engine
from warehouse.storage import sql
from warehouse.storage.database import Warehouse
from warehouse.storage.names import fold_name

# What DuckDB reads as a boolean, beside `true` and `false`.
BOOLEAN_WORDS = ("t", "f", "yes", "no")
# What it may read as a date, and the one form of those that a spec reads too.
ANY_DAY = "[0-9]{1,4}[-/. ][0-9]{1,2}[-/. ][0-9]{1,4}([ t].*)?"
ISO_DAY = "[0-9]{4}-[0-9]{2}-[0-9]{2}([ t].*)?"


def refuse_inferred_types(warehouse: Warehouse, spec: Spec, loaded: Container[str]) -> None:
    """`loaded` has the folded names of the columns that `load` read and vouches for."""
    columns = [c for c in spec.columns if c.otherwise != "fail" and fold_name(c.name) not in loaded]
    if spec.read or not columns:
        return
    table = find_table(warehouse, spec.source).sql
    with open_engine(warehouse, spec) as engine, reading(engine, spec.source):
        found = find_columns(engine.columns(), [column.name for column in columns])
        for column in (column for column in columns if column.name in found):
            stored, is_misfit = found[column.name].type_name, False
            if stored == "BOOLEAN":
                is_misfit = not _takes(column, "true", "false") and _takes(column, *BOOLEAN_WORDS)
            elif stored == "VARCHAR" and (respelled := _respelled(column)):
                cell = f"lower(trim({sql.name(column.name)}))"
                ((is_misfit,),) = engine.rows(
                    f"SELECT 2 * count(*) FILTER ({respelled}) > count(*) "
                    f"FROM (SELECT {cell} AS v FROM {table}) WHERE v <> ''"
                )
            if is_misfit:
                raise DataError(
                    f"The type of {column.name!r} spells its cells in another way than the spec "
                    "does, and one row may have decided that type. Bring the file in with "
                    "`diffgen load`, or cast the column in a view.",
                    details=f"  Its type is {stored}.",
                )


def _takes(column: Column, *words: str) -> bool:
    return not column.scale and any(column.matcher.find(word) is not None for word in words)


def _respelled(column: Column) -> str:
    """A condition that the text `v` is a stray, and would not be one once DuckDB had typed it."""
    if column.kind == "date":
        return f"regexp_full_match(v, '{ANY_DAY}') AND NOT regexp_full_match(v, '{ISO_DAY}')"
    if _takes(column, "true", "false"):
        strays = [sql.text(word) for word in BOOLEAN_WORDS if not _takes(column, word)]
        return f"v IN ({', '.join(strays)})" if strays else ""
    return ""
