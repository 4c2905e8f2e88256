"""SQL that maps a table's raw rows onto a stored release's cut."""

from diffgen._domain.cut import Axis, labels
from diffgen.errors import UsageError
from warehouse import encoding, sql
from warehouse.database import Warehouse
from warehouse.names import fold_name
from warehouse.sources import SourceTable, find_table
from warehouse.stored import find_release


def generalizing_sql(
    warehouse: Warehouse, release_name: str, table: SourceTable | str
) -> dict[str, str]:
    """An expression for each of the release's columns that the table has.

    A value that the release's domain lacks, and its rule does not place, reads `(outside)`.
    """
    stored = find_release(warehouse.connection, release_name)
    source = find_table(warehouse, table) if isinstance(table, str) else table
    described = warehouse.rows(f"DESCRIBE {source.sql}")
    types = {fold_name(row["column_name"]): row["column_type"] for row in described}
    cut = {axis.column: axis for axis in stored.cut}
    expressions = {}
    for i, column in enumerate(stored.spec._columns):
        if (type_name := types.get(fold_name(column.name))) is None:
            continue
        found = encoding.SourceColumn(column.name, type_name)
        if found.family not in encoding.readable_families(column.kind):
            raise UsageError(f"{column.name!r} is {type_name}, which is no {column.kind}.")
        axis = cut.get(i) or Axis.whole(i, column)
        names = labels(column, axis)
        placed = {leaf: names[group] for leaf, group in enumerate(axis.groups)}
        placed |= {code: placed[leaf] for code, leaf in column.fallbacks.items()}
        shown = [placed.get(code, "(outside)") for code in range(-2, column.size)]
        literals = ", ".join("NULL" if name is None else sql.text(name) for name in shown)
        if number := encoding.costly_number(column, found.cell, found.family):
            code = encoding.code(column, found.cell, found.family, number="diffgen_n")
            code = sql.let("diffgen_n", number, code)
        else:
            code = encoding.code(column, found.cell, found.family)
        expressions[column.name] = f"[{literals}][{code} + 3]"
    return expressions
