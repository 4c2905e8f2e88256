"""Check and build the columns that count or add up a row's children: `count` and `sum`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from diffgen.errors import SpecError
from diffgen.schema.columns import Column, Scale
from diffgen.schema.number_sql_types import DECIMAL, DECIMAL_DIGITS
from diffgen.schema.tables import Aggregate, Table
from diffgen.spec.document import ColumnKeys
from diffgen.spelling import nearest

# An aggregate has no bounds of its own, but for those of its 64 bits.
WIDEST_TICK = 2**62
_WHOLE = Scale("integer", -WIDEST_TICK, WIDEST_TICK, 0, (-WIDEST_TICK, WIDEST_TICK))


def build_aggregate(name: str, keys: ColumnKeys, children: Sequence[Table]) -> Aggregate:
    """`children` are the child tables, which have their own aggregates already."""
    if len(keys.model_fields_set) > 1:
        raise SpecError("a `count` or a `sum` is worked out, and takes no other key.")
    tables = {table.name: table for table in children}
    if keys.count is not None:
        return Aggregate(Column(name, None, _WHOLE, None, "fail"), _child(keys.count, tables).name)
    written = str(keys.sum)
    table, dot, column = written.rpartition(".")
    if not dot:
        raise SpecError("name the child table too, as in `{sum: lines.amount}`.")
    child = _child(table, tables)
    columns = {c.name: c for c in (*child.columns, *(own.column for own in child.aggregates))}
    summed = next((c for c in columns.values() if c.name.lower() == column.lower()), None)
    if summed is None:
        raise SpecError(f"{column!r} is not a column of {child.name}.{nearest(column, [*columns])}")
    if not (summed.scale and summed.is_amount):
        raise SpecError(f"only an `integer` or a `real` can be added up, and {written} is neither.")
    scale = replace(summed.scale, low=_WHOLE.low, high=_WHOLE.high, edges=_WHOLE.edges)
    decimal = DECIMAL.fullmatch(summed.sql_type or "")
    sql_type = f"DECIMAL({DECIMAL_DIGITS},{decimal[2]})" if decimal else None
    column_of_sums = Column(name, None, scale, None, "fail", sql_type=sql_type)
    return Aggregate(column_of_sums, child.name, summed.name)


def _child(name: str, children: Mapping[str, Table]) -> Table:
    for own, table in children.items():
        if own.lower() == name.lower():
            return table
    known = f"Those are: {', '.join(children)}." if children else "It has none."
    raise SpecError(f"{name!r} is not a table that references this one. {known}")
