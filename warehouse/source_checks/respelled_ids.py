"""Refuse ids whose spelling DuckDB's reader decided, in a table made in SQL.

It stores `1.10` as 1.1 and `0x10` as 16, unless one cell keeps the column as text. That cell would
then decide which rows are one person's, and which parent each row has.
"""

from collections.abc import Sequence

from diffgen.errors import DataError
from warehouse.loading.history import loaded_columns
from warehouse.source_checks.respelled_values import OTHER_BASE
from warehouse.sources.columns import SourceColumn, find_columns
from warehouse.sources.engine import Engine, redacted_errors
from warehouse.sources.family_keys import unit_of_row
from warehouse.sources.request import ReadRequest
from warehouse.storage.database import Warehouse
from warehouse.storage.names import fold_name

_LOSSY_TYPES = ("BOOLEAN", "TIME", "JSON")
_RESPELLED_NUMBER = f"{OTHER_BASE}|-0[.]?0*|-?[0-9]+[.]|-?[0-9.]+e[+-]?[0-9]+"


def refuse_respelled_ids(
    warehouse: Warehouse, engine: Engine, request: ReadRequest, parent_keys: str | None = None
) -> None:
    """Refuse a person's id, a key or a reference. A child table needs its `parent_keys`."""
    if request.source.read or not request.unit.person:
        return
    loaded = {fold_name(column.name) for _, column in loaded_columns(warehouse, request.source)}
    found = find_columns(engine.columns(), request.id_columns)
    # A column that the source lacks is for a later check to name.
    if request.unit.person not in found:
        return
    unit = unit_of_row(found[request.unit.person], parent_keys)
    for name, stored in found.items():
        if fold_name(name) in loaded or not (tests := _tests(stored, unit)):
            continue
        with redacted_errors(engine, request.source.name):
            ((is_respelled,),) = engine.rows(f"SELECT {' OR '.join(tests)} FROM {engine.source}")
        if is_respelled:
            raise DataError(
                f"The ids in {name!r} are spelled in one way as text and in another once typed, "
                "and one row may have decided their type. Bring the file in with `diffgen load "
                "--text`, or state the column's type as you read the file.",
                details=f"  Its type is {stored.type_name}.",
            )


def _tests(stored: SourceColumn, unit: str) -> Sequence[str]:
    """Aggregates, of which any refuses the column.

    A type that may have lost a spelling is refused, so that its text need not be. Whole numbers and
    UUIDs show no such loss, so there it is the text that is refused, if one unit keeps it so.
    """
    cell = stored.cell
    if stored.family in ("date", "naive", "instant") or stored.type_name in _LOSSY_TYPES:
        return ["count(*) > 0"]
    if stored.family == "double":
        return [f"bool_or({cell} <> floor({cell}))"]
    if stored.type_name != "VARCHAR":
        return []
    text = f"lower(trim({cell}))"
    is_number = f"coalesce(TRY_CAST({cell} AS DOUBLE), TRY_CAST({cell} AS BIGINT)) IS NOT NULL"
    keeps_text = f"NOT {is_number} OR regexp_matches({text}, '^([+]|-?0[0-9])|_')"
    as_uuid = f"CAST(TRY_CAST({cell} AS UUID) AS VARCHAR)"
    readings = {
        f"regexp_full_match({text}, '{_RESPELLED_NUMBER}') AND {is_number}": keeps_text,
        f"{as_uuid} <> {cell}": f"{cell} IS NOT NULL AND {as_uuid} IS NULL",
    }
    return [
        f"bool_or({respelled}) AND bool_or({odd}) AND count(DISTINCT {unit}) FILTER ({odd}) <= 1"
        for respelled, odd in readings.items()
    ]
