"""Refuse to release dates, or to add up amounts, that lie past the bounds that a discovery found.

Such bounds leave out a few outliers, which must not stop a release. But time passes, and soon most
dates lie past them. And a tail too thin for a discovery to see can hold most of a sum, which no
margin would then cover. A spec with a `schedule` or `period` may have no exact stop, so it is
refused whatever its rows, or left to its noisy test.
"""

import json
from fractions import Fraction

from diffgen.errors import DataError, SpecError
from diffgen.schema.columns import Column
from diffgen.spec import Spec
from warehouse.ledger.budgets import read_budgets
from warehouse.ledger.charges import source_name
from warehouse.sources import cell_sql
from warehouse.sources.engine import find_columns, reading
from warehouse.sources.opening import open_engine
from warehouse.storage import sql
from warehouse.storage.database import Warehouse
from warehouse.storage.names import fold_name

# The share of a column's dates that may count as missing for lying past its bounds. Less would
# stop the first release of a small table, whose bounds are rough.
MOST_PAST = Fraction(1, 5)
# The amounts that may lie past the bounds of a sum: a handful, as noise can hide within them too.
MOST_AMOUNTS_PAST = 5


def refuse_cut_sums(warehouse: Warehouse, spec: Spec) -> None:
    summed = [spec.columns[place] for place in spec.domain.summed]
    columns = _with_discovered_otherwise(warehouse, spec, summed)
    remedy = "State its `max`, and any `min`, from public knowledge."
    if columns and spec.is_recurring:
        raise SpecError(
            f"A discovery found the bounds of {columns[0].name!r}, and its sum would leave out "
            f"what lies past them. {remedy} If no true value can lie past them, remove its "
            "`otherwise`."
        )
    for column, (past, _) in _count_past(warehouse, spec, columns):
        if past > MOST_AMOUNTS_PAST:
            raise DataError(
                f"Values of {column.name!r} lie past the bounds that a discovery found, so its sum "
                f"would be wrong by more than its margin. {remedy}",
                details=f"  {past:,} do.",
            )


def refuse_outgrown_dates(warehouse: Warehouse, spec: Spec) -> None:
    keys = spec.document.columns
    # Before format 3, a discovery wrote `otherwise: clamp` for dates too.
    dates = [c for c in spec.columns if c.kind == "date" and c.otherwise == "clamp"]
    clamped = _with_discovered_otherwise(warehouse, spec, dates)
    if spec.is_recurring:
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


def _with_discovered_otherwise(
    warehouse: Warehouse, spec: Spec, columns: list[Column]
) -> list[Column]:
    """Those whose `max` and `otherwise` a discovery under this budget wrote, so nobody chose."""
    budgets = read_budgets(warehouse.connection) if columns else {}
    if not (budgets and (budget := budgets.get(source_name(warehouse, spec)))):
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
    keys = spec.document.columns
    return [c for c in columns if (fold_name(c.name), keys[c.name].max, c.otherwise) in found]


def _count_past(
    warehouse: Warehouse, spec: Spec, columns: list[Column]
) -> list[tuple[Column, tuple[int, int]]]:
    """Each column's true number of values past its bounds, and of all its values but markers."""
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
