"""SQL that finds the unit of each row of a tree from keys alone, for tables with no domains yet.

A row is kept or left out as in family_snapshot.py, and for the same reason: so that no unit changes
how another is read. Rows under a key that two rows hold are left out. The rows that hold it stay,
unless one unit holds it twice.
"""

from warehouse.sources import cell_sql
from warehouse.sources.columns import SourceColumn
from warehouse.storage import sql


def key_text(column: SourceColumn) -> str:
    """SQL for a key or a reference as text, so that those of any two types join."""
    return cell_sql.person(sql.name(column.name), column.family)


def unit_of_row(person: SourceColumn, parent_keys: str | None) -> str:
    """SQL for the unit of a row of a source, whose `person` is its parent's key if it has one."""
    if parent_keys is None:
        return key_text(person)
    keys = f"SELECT row_key AS diffgen_key, unit AS diffgen_unit FROM {parent_keys}"
    return f"(SELECT diffgen_unit FROM ({keys}) WHERE diffgen_key = {key_text(person)})"


def with_units(rows: str, parent_keys: str | None, *, has_key: bool) -> str:
    """A query for these rows, each with its `unit`, and whether it is an `orphan` or `is_kept`.

    `rows` is a query. It gives `row_key` if the table `has_key`, and `parent_key` unless it is the
    root. `parent_keys` is a table that `unit_keys` made.
    """
    if parent_keys is None:
        placed = f"SELECT *, row_key AS unit, false AS orphan, true AS is_placed FROM ({rows})"
    else:
        placed = (
            "SELECT c.*, k.unit, k.row_key IS NULL AS orphan, coalesce(k.is_kept, false) AS "
            f"is_placed FROM ({rows}) AS c LEFT JOIN {parent_keys} AS k ON c.parent_key = k.row_key"
        )
    own = "row_key IS NOT NULL AND count(*) OVER (PARTITION BY row_key, unit) = 1"
    return f"SELECT *, is_placed AND {own if has_key else 'true'} AS is_kept FROM ({placed})"


def unit_keys(rows: str) -> str:
    """A query for each key's unit, and whether it has one kept row. `rows` have their units."""
    return (
        "SELECT row_key, CASE WHEN count(*) = 1 THEN min(unit) END AS unit, "
        f"count(*) = 1 AND bool_and(is_kept) AS is_kept FROM {rows} "
        "WHERE row_key IS NOT NULL GROUP BY row_key"
    )
