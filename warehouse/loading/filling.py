"""Put spooled cells into a table, with numbers and dates in plain form."""

import csv
from pathlib import Path

from diffgen.errors import DiffgenError
from warehouse.loading.dates import parse_date
from warehouse.loading.day_numbers import parse_day_number
from warehouse.loading.numbers import parse_number
from warehouse.loading.reading import Column
from warehouse.loading.spool import Spool
from warehouse.storage import sql
from warehouse.storage.database import Warehouse


def fill(
    warehouse: Warehouse, table: str, spool: Spool, columns: dict[int, Column], folder: Path
) -> None:
    """`table` is quoted. Every cell goes in as text, and is cast to the type of its column.

    The cells go through a file, since DuckDB would keep each frame given to it until the commit.
    """
    clean = folder / "clean.csv"
    with clean.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_ALL, lineterminator="\n")
        writer.writerow(columns)
        for batch in zip(*map(spool.batches, columns), strict=True):
            writer.writerows(zip(*map(_plain, batch, columns.values()), strict=True))
    names = ", ".join(sql.name(column.name) for column in columns.values())
    types = ", ".join(f"c{index}: 'VARCHAR'" for index in columns)
    longest_line = 4 * spool.longest_row + 200_000
    ((inserted,),) = warehouse.connection.execute(
        f"""INSERT INTO {table} ({names}) FROM read_csv(
            {sql.file(str(clean))}, columns = {{{types}}}, auto_detect = false,
            header = true, delim = ',', quote = '"', escape = '"', new_line = '\\n',
            hive_partitioning = false, parallel = false,
            max_line_size = {longest_line}, buffer_size = {max(4 * longest_line, 8_000_000)})"""
    ).fetchall()
    if inserted != spool.rows:
        raise DiffgenError("DuckDB stored another number of rows than were read. Nothing changed.")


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
