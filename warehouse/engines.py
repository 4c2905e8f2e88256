"""What differs between the engines that read a source. Queries arrive in DuckDB's dialect."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, Protocol

import duckdb
import numpy as np
from numpy.typing import DTypeLike, NDArray

from diffgen._domain.calendar import Span
from diffgen._domain.spec import Spec
from diffgen._metered.mechanisms import coin_flips, sample_key
from diffgen.errors import DataError
from warehouse import parquet_scan, sql
from warehouse.database import Warehouse
from warehouse.encoding import SourceColumn
from warehouse.names import canonical_name
from warehouse.parquet_folder import Wanted
from warehouse.sources import find_table

FLIPS_AT_ONCE = 1 << 22


def drawn_by_hash(unit: str, rate: float) -> str:
    """A coin flip for each distinct `unit`. The engines' own generators have too short a seed."""
    return f"substring(sha256('{sample_key()}' || {unit}), 1, 8) < '{int(rate * 2**32):08x}'"


class Engine(Protocol):
    """`notes` say what was passed over in opening the source. They are for the steward alone."""

    source: str
    notes: Sequence[str]
    enums: bool
    data_errors: tuple[type[Exception], ...]

    def columns(self) -> list[SourceColumn]: ...

    def materialize(self, name: str, query: str) -> None:
        """Run the query now, and keep its rows under this name until the engine is closed."""

    def rows(self, query: str) -> list[tuple[Any, ...]]: ...

    def integers(self, query: str, dtype: DTypeLike = np.int64) -> NDArray[Any]: ...

    def drawn_rows(self, name: str, rate: float) -> str:
        """A condition that each row of a kept table passes on a secret coin flip of its own."""

    def from_hex(self, digits: str) -> str: ...


class DuckEngine:
    enums = True
    data_errors: tuple[type[Exception], ...] = (
        duckdb.DataError,
        duckdb.ProgrammingError,
    )

    def __init__(
        self, connection: duckdb.DuckDBPyConnection, source: str, notes: Sequence[str] = ()
    ) -> None:
        self.connection, self.source, self.notes = connection, source, notes
        connection.execute("SET preserve_insertion_order = false; SET TimeZone = 'UTC'")
        connection.execute("SET perfect_ht_threshold = 20")

    def columns(self) -> list[SourceColumn]:
        try:
            return [SourceColumn(*row[:2]) for row in self.rows(f"DESCRIBE FROM {self.source}")]
        except duckdb.Error as error:
            raise DataError("The source does not open.", details=str(error)) from None

    def materialize(self, name: str, query: str) -> None:
        self.connection.execute(f"CREATE OR REPLACE TEMP TABLE {name} AS {query}")

    def rows(self, query: str) -> list[tuple[Any, ...]]:
        return self.connection.execute(query).fetchall()

    def integers(self, query: str, dtype: DTypeLike = np.int64) -> NDArray[Any]:
        columns = self.connection.execute(query).fetchnumpy().values()
        return np.array([np.asarray(column) for column in columns], dtype=dtype).T

    def drawn_rows(self, name: str, rate: float) -> str:
        """Flipping here is many times quicker than hashing every row in SQL."""
        ((size,),) = self.rows(f"SELECT coalesce(max(rowid), 0) + 1 FROM {name}")
        starts = range(0, size, FLIPS_AT_ONCE)
        drawn = [
            start + np.flatnonzero(coin_flips(min(FLIPS_AT_ONCE, size - start), rate))
            for start in starts
        ]
        self.connection.register("diffgen_drawn", {"id": np.concatenate(drawn)})
        return "rowid IN (SELECT id FROM diffgen_drawn)"

    def from_hex(self, digits: str) -> str:
        return f"CAST('0x' || {digits} AS BIGINT)"


@contextmanager
def open_engine(warehouse: Warehouse, spec: Spec, span: Span | None = None) -> Iterator[Engine]:
    """With a `span`, files that are partitioned into other periods are not opened."""
    read = spec._keys.read
    wanted = Wanted(spec, span)
    if read and read.spark:
        from warehouse.spark import open_spark

        with open_spark(read.spark, read.table, wanted) as engine:
            if engine.uneven_depths and _charged_in_format_1(warehouse, spec):
                raise DataError(
                    f"The files of {spec.source} lie at different depths. For its earlier charges "
                    "Spark read some of them alone, so the rest may be copies. Move those out of "
                    "the folder, or put all the files at one depth.",
                    details=engine.uneven_depths,
                )
            yield engine
        return
    # A cursor of its own, whose temporary tables go when it closes.
    cursor = warehouse.connection.cursor()
    try:
        cursor.execute(f"USE {sql.name(warehouse.catalog)}")
        if read:
            yield DuckEngine(cursor, *parquet_scan.folder_source(cursor, wanted))
        else:
            yield DuckEngine(cursor, find_table(warehouse, spec.source).sql)
    finally:
        with suppress(duckdb.Error):
            cursor.close()
            warehouse.connection.execute("RESET preserve_insertion_order")


def _charged_in_format_1(warehouse: Warehouse, spec: Spec) -> bool:
    charges = "FROM audit.ledger WHERE source = ? AND format_version IS NULL"
    return bool(warehouse.rows(charges, canonical_name(spec.source)))
