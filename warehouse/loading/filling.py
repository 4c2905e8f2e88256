"""Put spooled cells into a table, with numbers and dates in plain form."""

import pandas as pd

from warehouse import sql
from warehouse.database import Warehouse
from warehouse.loading.dates import parse_date
from warehouse.loading.day_numbers import parse_day_number
from warehouse.loading.numbers import parse_number
from warehouse.loading.reading import Column
from warehouse.loading.spool import Spool


def fill(warehouse: Warehouse, table: str, spool: Spool, columns: dict[int, Column]) -> None:
    """`table` is quoted. Every cell goes in as text, and is cast to the type of its column."""
    names = ", ".join(sql.name(column.name) for column in columns.values())
    values = ", ".join(f"nullif(c{index}, '')" for index in columns)
    statement = f"INSERT INTO {table} ({names}) SELECT {values} FROM _diffgen_batch"
    for batch in zip(*map(spool.batches, columns), strict=True):
        cells = {
            f"c{index}": _plain(texts, column)
            for (index, column), texts in zip(columns.items(), batch, strict=True)
        }
        warehouse.connection.register("_diffgen_batch", pd.DataFrame(cells, dtype=object))
        warehouse.connection.execute(statement)
        warehouse.connection.unregister("_diffgen_batch")


def _plain(texts: list[str], column: Column) -> list[str]:
    if not column.rewritten:
        return texts
    if column.kind == "day number":
        return [parse_day_number(text) or text for text in texts]
    plain = {}
    for text in set(texts):
        parsed = (
            parse_number(text, column.style or "point")
            if column.kind == "number"
            else parse_date(text, column.style or "dmy", column.first_year)
        )
        plain[text] = parsed.plain if parsed else text
    return [plain[text] for text in texts]
