"""Draft `sql_type` wherever a column would otherwise be published in another type than it has."""

from contextlib import suppress
from pathlib import Path

from diffgen.errors import SpecError
from diffgen.schema.number_sql_types import DECIMAL, WHOLE_TYPES
from diffgen.schema.sql_types import default_type, fitting_type
from diffgen.spec.column_builder import build_column
from diffgen.spec.document import ColumnKeys
from warehouse.drafting.column_drafts import ColumnDraft


def add_sql_type(entry: ColumnDraft, type_name: str, *, declared: bool, stated: bool) -> None:
    """Add `sql_type` to an entry, if the source's type is safe to publish and not the default.

    That type is `declared` if the steward chose it, and `stated` if the steward or a Parquet file
    did. One cell can turn BIGINT into DOUBLE, and in a text file either into VARCHAR. So those are
    drafted only where they cannot have come about so.
    """
    try:
        column = build_column(entry.name, ColumnKeys.model_validate(entry.keys), Path(), even=False)
    except SpecError:
        return
    default = default_type(column)
    if column.kind == "date" or type_name == "BIGINT":
        return
    if type_name == "VARCHAR" and (column.scale or not stated):
        return
    if type_name == "DOUBLE" and default == "BIGINT" and not declared:
        return
    for candidate in (type_name, *_wider(type_name)):
        with suppress(SpecError):
            if (name := fitting_type(candidate, column)) != default:
                entry.keys["sql_type"] = name
            return


def _wider(type_name: str) -> list[str]:
    """The types to try next, as bounds that are rounded outwards may not fit the column's own."""
    if decimal := DECIMAL.fullmatch(type_name):
        return [f"DECIMAL({int(decimal[1]) + 1},{decimal[2]})"]
    return ["BIGINT"] if type_name in WHOLE_TYPES else []
