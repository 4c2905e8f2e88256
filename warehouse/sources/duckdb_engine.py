"""The engine that reads a source in DuckDB, inside this process."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import duckdb
import numpy as np
from numpy.typing import DTypeLike, NDArray

from diffgen.arrays import Ints
from diffgen.errors import DataError
from diffgen.privacy.mechanisms import coin_flips
from diffgen.schema.axes import Axes
from warehouse.sources import duckdb_counting
from warehouse.sources.cell_sql import ENUM_LOOKUP, ListLookup
from warehouse.sources.coded_rows import CodedRows
from warehouse.sources.columns import SourceColumn

if TYPE_CHECKING:
    import pandas as pd

# How many sampling coins are flipped at a time, which bounds the memory that they take.
FLIPS_AT_ONCE = 1 << 22
# DuckDB groups by direct addressing, its quickest way, when the keys have up to 2 to this power
# combinations. Each thread holds an array of that size, so more would cost memory.
PERFECT_HASH_BITS = 20


class DuckDBEngine:
    """An `Engine` over a DuckDB connection, for warehouse tables and Parquet files."""

    lookup: ListLookup = ENUM_LOOKUP
    data_errors: tuple[type[Exception], ...] = (
        duckdb.DataError,
        duckdb.ProgrammingError,
    )

    def __init__(
        self, connection: duckdb.DuckDBPyConnection, source: str, notes: Sequence[str] = ()
    ) -> None:
        self.connection, self.source, self.notes = connection, source, notes
        connection.execute("SET preserve_insertion_order = false; SET TimeZone = 'UTC'")
        connection.execute(f"SET perfect_ht_threshold = {PERFECT_HASH_BITS}")

    def columns(self) -> list[SourceColumn]:
        try:
            return [SourceColumn(*row[:2]) for row in self.rows(f"DESCRIBE FROM {self.source}")]
        except duckdb.Error as error:
            raise DataError("The source does not open.", details=str(error)) from None

    def materialize(self, name: str, query: str) -> None:
        self.connection.execute(f"CREATE OR REPLACE TEMP TABLE {name} AS {query}")

    def rows(self, query: str) -> list[tuple[Any, ...]]:
        return self.connection.execute(query).fetchall()

    def frame(self, query: str) -> "pd.DataFrame":
        return self.connection.execute(query).df()

    def integers(self, query: str, dtype: DTypeLike = np.int64) -> NDArray[Any]:
        columns = self.connection.execute(query).fetchnumpy().values()
        return np.array([np.asarray(column) for column in columns], dtype=dtype).T

    def count_marginals(
        self, rows: CodedRows, marginals: Sequence[Axes], where: Axes
    ) -> list[Ints]:
        return duckdb_counting.count_marginals(self, rows, marginals, where)

    def sampling_condition(self, name: str, rate: float) -> str:
        """Flip the coins in NumPy, which is many times quicker than hashing every row in SQL."""
        size = duckdb_counting.rowid_limit(self, name)
        starts = range(0, size, FLIPS_AT_ONCE)
        drawn = [
            start + np.flatnonzero(coin_flips(min(FLIPS_AT_ONCE, size - start), rate))
            for start in starts
        ]
        self.connection.register("diffgen_drawn", {"id": np.concatenate(drawn)})
        return "rowid IN (SELECT id FROM diffgen_drawn)"

    def from_hex(self, digits: str) -> str:
        return f"CAST('0x' || {digits} AS BIGINT)"
