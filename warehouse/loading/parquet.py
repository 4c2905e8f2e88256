"""Read Parquet, which states its own names and types."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb

from diffgen.errors import UsageError
from warehouse.loading.options import check_width
from warehouse.loading.reading import Column, Reading
from warehouse.sources.parquet_scan import file_columns
from warehouse.storage import sql
from warehouse.storage.database import Warehouse


def describe_parquet(
    warehouse: Warehouse, path: Path, reading: Reading, earlier: Reading | None
) -> str:
    """Note the columns and the number of rows, and return the file's digest."""
    with _readable():
        described = warehouse.rows(f"DESCRIBE SELECT * FROM {_scan(path)}")
        check_width(len(described))
        reading.rows = warehouse.rows(f"SELECT count(*) AS n FROM {_scan(path)}")[0]["n"]
        (own,) = file_columns(warehouse.connection, [str(path.resolve())]).values()
    # INT96 times are instants. A table that already holds them as times in UTC goes on doing so.
    instants = {column.name.lower() for column in own if column.type_name == "INT96"}
    instants -= {
        c.name.lower() for c in (earlier.columns if earlier else ()) if c.type == "TIMESTAMP"
    }
    for row in described:
        name = row["column_name"]
        kind = "TIMESTAMP WITH TIME ZONE" if name.lower() in instants else row["column_type"]
        reading.columns.append(Column(name, kind, "stored"))
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def copy_parquet(warehouse: Warehouse, table: str, path: Path) -> None:
    with _readable():
        warehouse.connection.execute(f"INSERT INTO {table} BY NAME SELECT * FROM {_scan(path)}")


def _scan(path: Path) -> str:
    pattern = sql.file(str(path.resolve()))
    return f"read_parquet({pattern}, hive_partitioning = false)"


@contextmanager
def _readable() -> Iterator[None]:
    try:
        yield
    except duckdb.OutOfMemoryException:
        raise
    except duckdb.Error as error:
        raise UsageError(
            "The Parquet file cannot be read. It may be damaged or cut short.", details=str(error)
        ) from None
