"""Read Parquet, which states its own names and types."""

import glob
import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb

from diffgen.errors import UsageError
from warehouse import sql
from warehouse.database import Warehouse
from warehouse.loading.options import check_width
from warehouse.loading.reading import Column, Reading


def describe_parquet(warehouse: Warehouse, path: Path, reading: Reading) -> str:
    """Note the columns and the number of rows, and return the file's digest."""
    with _readable():
        described = warehouse.rows(f"DESCRIBE SELECT * FROM {_scan(path)}")
        check_width(len(described))
        reading.rows = warehouse.rows(f"SELECT count(*) AS n FROM {_scan(path)}")[0]["n"]
    reading.columns = [Column(c["column_name"], c["column_type"], "stored") for c in described]
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def copy_parquet(warehouse: Warehouse, table: str, path: Path) -> None:
    with _readable():
        warehouse.connection.execute(f"INSERT INTO {table} BY NAME SELECT * FROM {_scan(path)}")


def _scan(path: Path) -> str:
    pattern = sql.text(glob.escape(str(path.resolve())))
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
