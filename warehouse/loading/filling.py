"""Put spooled cells into a table, with numbers and dates in plain form."""

from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from warehouse.loading.cells import TYPED
from warehouse.loading.dates import ISO, parse_date, parse_day_number
from warehouse.loading.numbers import parse_number
from warehouse.loading.reading import Column
from warehouse.loading.spool import Spool, changed
from warehouse.storage import sql
from warehouse.storage.database import Warehouse


def fill(warehouse: Warehouse, table: str, spool: Spool, columns: dict[int, Column]) -> None:
    """`table` is quoted. Every cell goes in as text, and is cast to the type of its column."""
    schema = pa.schema({f"c{index}": pa.string() for index in columns})
    batches = (
        pa.record_batch(list(map(plain_cells, batch, columns.values())), schema)
        for batch in zip(*map(spool.batches, columns), strict=True)
    )
    # Given the reader itself, DuckDB would have Arrow read ahead without limit.
    stream = pa.RecordBatchReader.from_batches(schema, batches).__arrow_c_stream__()
    names = ", ".join(sql.name(column.name) for column in columns.values())
    warehouse.connection.register("diffgen_cells", stream).execute(
        f"INSERT INTO {table} ({names}) SELECT nullif(COLUMNS(*), '') FROM diffgen_cells"
    ).unregister("diffgen_cells")


def plain_cells(cells: pa.Array, column: Column) -> pa.Array:
    ready = ""
    if column.kind == "number" and column.style != "comma":
        ready = r"-?\d+(\.\d+)?([eE][-+]?\d+)?"
    elif column.kind == "date" and column.type != "VARCHAR":
        ready = ISO
    if column.rewritten and not pc.all(pc.match_substring_regex(cells, f"^({ready})?$")).as_py():
        cells = changed(cells, partial(_rewritten, column))
    return pc.utf8_ltrim(cells, TYPED)


def _rewritten(column: Column, text: str) -> str:
    if column.kind == "day number":
        return parse_day_number(text) or text
    parsed = (
        parse_number(text, column.style or "point")
        if column.kind == "number"
        else parse_date(text, column.style or "dmy", column.first_year)
    )
    return parsed.plain if parsed else text
