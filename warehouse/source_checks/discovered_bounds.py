"""Refuse to release dates, or to add up amounts, that lie past the bounds that a discovery found.

Such bounds leave out a few outliers, which must not stop a release. But time passes, and soon most
dates lie past them. And a tail too thin for a discovery to see can hold most of a sum, which no
margin would then cover. A spec with a `schedule` or `period` may have no exact stop, so it is
refused whatever its rows, or left to its noisy test.

`keys` has each column as the spec wrote it, which shows whether a discovery set its bounds.
"""

import json
from collections.abc import Mapping
from fractions import Fraction

from diffgen.errors import DataError, SpecError
from diffgen.schema.columns import Column
from diffgen.spec.document import ColumnKeys
from warehouse.ledger.budgets import read_budgets
from warehouse.ledger.charges import source_name
from warehouse.sources import cell_sql
from warehouse.sources.columns import find_columns
from warehouse.sources.engine import Engine, redacted_errors
from warehouse.sources.request import ReadRequest, Source
from warehouse.storage import sql
from warehouse.storage.database import Warehouse
from warehouse.storage.names import fold_name

# The share of a column's dates that may count as missing for lying past its bounds. Less would
# stop the first release of a small table, whose bounds are rough.
MAX_SHARE_OF_DATES_PAST = Fraction(1, 5)
# How many amounts may lie past the bounds of a sum. It is a handful, as noise can hide that many
# too. More would let a sum be wrong by more than its margin.
MAX_AMOUNTS_PAST = 5


def refuse_recurring_on_discovered_bounds(
    warehouse: Warehouse, request: ReadRequest, keys: Mapping[str, ColumnKeys]
) -> None:
    """Refuse a recurring spec that would clamp dates to such bounds, or sum within them.

    It reads no row, so it can run before a source is copied or a cluster is started.
    """
    if not request.is_recurring:
        return
    period_column = fold_name(request.period.column) if request.period else None
    for column in _clamped_dates(warehouse, request, keys):
        if fold_name(column.name) != period_column:
            raise SpecError(f"Later dates in {column.name!r} would be clamped. {_unclamp(column)}")
    for column in _summed_columns(warehouse, request, keys):
        raise SpecError(
            f"A discovery found the bounds of {column.name!r}, and its sum would leave out "
            f"what lies past them. {_STATE_BOUNDS} If no true value can lie past them, remove its "
            "`otherwise`."
        )


def refuse_truncated_sums(
    warehouse: Warehouse, engine: Engine, request: ReadRequest, keys: Mapping[str, ColumnKeys]
) -> None:
    """Refuse to sum a column if more than a few of its values lie past its discovered bounds."""
    if request.is_recurring:
        return
    columns = _summed_columns(warehouse, request, keys)
    for column, (past, _) in _count_past(engine, request.source.name, columns):
        if past > MAX_AMOUNTS_PAST:
            raise DataError(
                f"Values of {column.name!r} lie past the bounds that a discovery found, so its sum "
                f"would be wrong by more than its margin. {_STATE_BOUNDS}",
                details=f"  {past:,} do.",
            )


def refuse_outgrown_dates(
    warehouse: Warehouse, engine: Engine, request: ReadRequest, keys: Mapping[str, ColumnKeys]
) -> None:
    """Refuse a column of dates if too many of them lie past its discovered bounds."""
    if request.is_recurring:
        return
    clamped = _clamped_dates(warehouse, request, keys)
    unchosen = (
        c for c in request.domain.columns if "otherwise" not in keys[c.name].model_fields_set
    )
    discovered = [c for c in unchosen if keys[c.name].discovered]
    for column, (past, dated) in _count_past(engine, request.source.name, clamped + discovered):
        remedy = _unclamp(column) if column in clamped else _WIDEN
        if past > (0 if column in clamped else MAX_SHARE_OF_DATES_PAST * dated):
            raise DataError(
                f"Dates in {column.name!r} lie past the bounds that a discovery found. {remedy}",
                details=f"  {past:,} of {dated:,} are not from {keys[column.name].min} to "
                f"{keys[column.name].max}.",
            )


_WIDEN = "Widen its `min` or `max`, from public knowledge, to cover the dates of this release."
_STATE_BOUNDS = "State its `max`, and any `min`, from public knowledge."


def _summed_columns(
    warehouse: Warehouse, request: ReadRequest, keys: Mapping[str, ColumnKeys]
) -> list[Column]:
    summed = [request.domain.columns[place] for place in request.domain.summed]
    return _with_discovered_otherwise(warehouse, request.source, keys, summed)


def _clamped_dates(
    warehouse: Warehouse, request: ReadRequest, keys: Mapping[str, ColumnKeys]
) -> list[Column]:
    """Before format 3, a discovery wrote `otherwise: clamp` for dates too."""
    dates = [c for c in request.domain.columns if c.kind == "date" and c.otherwise == "clamp"]
    return _with_discovered_otherwise(warehouse, request.source, keys, dates)


def _unclamp(column: Column) -> str:
    return f"In {column.name!r}, put `discovered: true` in place of `otherwise: clamp`. {_WIDEN}"


def _with_discovered_otherwise(
    warehouse: Warehouse, source: Source, keys: Mapping[str, ColumnKeys], columns: list[Column]
) -> list[Column]:
    """The columns whose `max` and `otherwise` are still as a discovery under this budget wrote."""
    budgets = read_budgets(warehouse.connection) if columns else {}
    if not (budgets and (budget := budgets.get(source_name(warehouse, source)))):
        return []
    found = set()
    for result in warehouse.rows(
        "SELECT table_name FROM audit.tables JOIN audit.releases USING (release_id) "
        "WHERE kind = 'discovery' AND suffix = '' AND list_contains(?, source)",
        list(budget.members),
    ):
        table = sql.name("released", result["table_name"])
        for row in warehouse.rows(f"FROM {table} WHERE outcome = 'found'"):
            domain = json.loads(row["domain"])
            found.add((fold_name(row["column_name"]), domain.get("max"), domain.get("otherwise")))
    return [c for c in columns if (fold_name(c.name), keys[c.name].max, c.otherwise) in found]


def _count_past(
    engine: Engine, name: str, columns: list[Column]
) -> list[tuple[Column, tuple[int, int]]]:
    """For each column, the true number of values past its bounds, and of all but its markers."""
    if not columns:
        return []
    names, counts = [column.name for column in columns], []
    with redacted_errors(engine, name):
        found = find_columns(engine.columns(), names)
        for column in columns:
            source = found.get(column.name)
            # The check of the schema refuses these.
            if not source or source.family not in cell_sql.readable_families(column.kind):
                continue
            assert column.scale
            number = cell_sql.as_number(source.cell, source.family, column.kind, column.timezone)
            low, high = map(cell_sql.double, (column.scale.low, column.scale.high))
            present = [
                "d IS NOT NULL",
                *(f"d <> {cell_sql.double(n)}" for n in column.marker_numbers),
            ]
            ((past, total),) = engine.rows(
                f"SELECT count(*) FILTER (WHERE d NOT BETWEEN {low} AND {high}), count(*) "
                f"FROM (SELECT {number} AS d FROM {engine.source}) AS t "
                f"WHERE {' AND '.join(present)}"
            )
            counts.append((column, (int(past), int(total))))
    return counts
