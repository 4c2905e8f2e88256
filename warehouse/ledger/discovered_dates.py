"""Refuse to release dates that have outgrown the bounds that a discovery found.

Such bounds leave out a few outliers, which must not stop a release. But time passes, and soon most
rows lie past them. A spec with a `schedule` or `period` has a noisy test of its stray rows for
that. Any other has the exact stop here.
"""

import json
from fractions import Fraction

from diffgen.domain.columns import Column
from diffgen.errors import DataError, SpecError
from diffgen.spec import Spec
from warehouse.sources import cell_sql
from warehouse.sources.engine import find_columns, reading
from warehouse.sources.opening import open_engine
from warehouse.storage import sql
from warehouse.storage.database import Warehouse
from warehouse.storage.names import fold_name

# The share of a column's dates that may count as missing for lying past its bounds. Less would
# stop the first release of a small table, whose bounds are rough.
MOST_PAST = Fraction(1, 5)


def refuse_outgrown_dates(warehouse: Warehouse, spec: Spec) -> None:
    keys = spec.document.columns
    clamped = _clamped_by_a_discovery(warehouse, spec)
    if spec.schedule or spec.period:
        dating = fold_name(spec.period.column) if spec.period else None
        for column in (column for column in clamped if fold_name(column.name) != dating):
            raise SpecError(f"Later dates in {column.name!r} would be clamped. {_unclamp(column)}")
        return
    unchosen = (c for c in spec.columns if "otherwise" not in keys[c.name].model_fields_set)
    discovered = [c for c in unchosen if keys[c.name].discovered]
    for column, (past, dated) in _count_past(warehouse, spec, clamped + discovered):
        remedy = _unclamp(column) if column in clamped else _WIDEN
        if past > (0 if column in clamped else MOST_PAST * dated):
            raise DataError(
                f"Dates in {column.name!r} lie past the bounds that a discovery found. {remedy}",
                details=f"  {past:,} of {dated:,} are not from {keys[column.name].min} to "
                f"{keys[column.name].max}.",
            )


_WIDEN = "Widen its `min` or `max`, from public knowledge, to cover the dates of this release."


def _unclamp(column: Column) -> str:
    return f"In {column.name!r}, put `discovered: true` in place of `otherwise: clamp`. {_WIDEN}"


def _clamped_by_a_discovery(warehouse: Warehouse, spec: Spec) -> list[Column]:
    """Before format 3, a discovery wrote `otherwise: clamp` for dates, which nobody had chosen."""
    columns = [c for c in spec.columns if c.kind == "date" and c.otherwise == "clamp"]
    results = warehouse.rows(
        """SELECT t.table_name FROM audit.tables t JOIN audit.releases USING (release_id)
        JOIN audit.ledger l USING (charge_id)
        WHERE kind = 'discovery' AND suffix = '' AND l.format_version < 3"""
    )
    found = set()
    for result in results if columns else ():
        table = sql.name("released", result["table_name"])
        for row in warehouse.rows(f"FROM {table} WHERE outcome = 'found'"):
            domain = json.loads(row["domain"])
            if domain.get("otherwise") == "clamp":
                found.add((fold_name(row["column_name"]), domain["max"]))
    return [c for c in columns if (fold_name(c.name), spec.document.columns[c.name].max) in found]


def _count_past(
    warehouse: Warehouse, spec: Spec, columns: list[Column]
) -> list[tuple[Column, tuple[int, int]]]:
    """Each column's true number of dates past its bounds, and of all its dates but markers."""
    if not columns:
        return []
    names, counts = [column.name for column in columns], []
    keys = {"name": spec.name, "source": spec.source, "epsilon": 1, "unit": "row"}
    bare = Spec.outline(keys | {"read": spec.read and spec.read.model_dump()})
    with open_engine(warehouse, bare, also=names) as engine, reading(engine, spec.source):
        found = find_columns(engine.columns(), names)
        for column in columns:
            source = found.get(column.name)
            # The check of the schema refuses these.
            if not source or source.family not in cell_sql.readable_families("date"):
                continue
            assert column.scale
            day = cell_sql.as_number(source.cell, source.family, "date", column.timezone)
            low, high = map(cell_sql.double, (column.scale.low, column.scale.high))
            dated = [
                "d IS NOT NULL",
                *(f"d <> {cell_sql.double(n)}" for n in column.marker_numbers),
            ]
            ((past, total),) = engine.rows(
                f"SELECT count(*) FILTER (WHERE d NOT BETWEEN {low} AND {high}), count(*) "
                f"FROM (SELECT {day} AS d FROM {engine.source}) AS t WHERE {' AND '.join(dated)}"
            )
            counts.append((column, (int(past), int(total))))
    return counts
