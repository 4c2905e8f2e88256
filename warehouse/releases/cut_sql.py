"""Write SQL that generalizes a table's raw rows to a stored release's cut, to measure its risk.

The *cut* is the level of its taxonomy or grid at which the release published each column.
"""

from diffgen.errors import UsageError
from diffgen.schema.axes import Axis
from diffgen.schema.columns import ABOVE, OUTSIDE
from diffgen.schema.group_names import labels
from warehouse.releases.versions import find_release
from warehouse.sources import cell_sql
from warehouse.sources.catalog import SourceTable, find_table
from warehouse.sources.columns import SourceColumn
from warehouse.storage import sql
from warehouse.storage.database import Warehouse
from warehouse.storage.names import fold_name
from warehouse.storage.status import HELD, PUBLISHED

# Codes run from this to the column's last leaf, and a SQL list is indexed from 1.
_LOWEST_CODE = min(ABOVE, OUTSIDE)


def generalizing_sql(
    warehouse: Warehouse, release_name: str, table: SourceTable | str
) -> dict[str, str]:
    """An expression for each of the release's columns that the table has.

    A value that the release's domain lacks, and its rule does not place, reads `(outside)`.
    """
    stored = find_release(warehouse.connection, release_name, among=(PUBLISHED, HELD))
    source = find_table(warehouse, table) if isinstance(table, str) else table
    described = warehouse.rows(f"DESCRIBE {source.sql}")
    types = {fold_name(row["column_name"]): row["column_type"] for row in described}
    cut = {axis.column: axis for axis in stored.cut}
    expressions = {}
    for i, column in enumerate(stored.spec.columns):
        if (type_name := types.get(fold_name(column.name))) is None:
            continue
        found = SourceColumn(column.name, type_name)
        if found.family not in cell_sql.readable_families(column.kind):
            raise UsageError(f"{column.name!r} is {type_name}, which is no {column.kind}.")
        axis = cut.get(i) or Axis.whole(i, column)
        names = labels(column, axis)
        placed = {leaf: names[group] for leaf, group in enumerate(axis.groups)}
        placed |= {code: placed[leaf] for code, leaf in column.fallbacks.items()}
        shown = [placed.get(code, "(outside)") for code in range(_LOWEST_CODE, column.size)]
        literals = ", ".join("NULL" if name is None else sql.text(name) for name in shown)
        if number := cell_sql.costly_number(column, found.cell, found.family):
            code = cell_sql.code(column, found.cell, found.family, number="diffgen_n")
            code = sql.let("diffgen_n", number, code)
        else:
            code = cell_sql.code(column, found.cell, found.family)
        expressions[column.name] = f"[{literals}][{code} + {1 - _LOWEST_CODE}]"
    return expressions
