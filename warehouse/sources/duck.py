"""Read a source in DuckDB."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import duckdb
import numpy as np
from numpy.typing import DTypeLike, NDArray

from diffgen.errors import DataError
from diffgen.privacy.mechanisms import coin_flips
from warehouse.sources.cell_sql import SourceColumn

if TYPE_CHECKING:
    import pandas as pd

FLIPS_AT_ONCE = 1 << 22
# A few of DuckDB's row groups, each of which it reads or skips as a whole.
SLICE_ROWS = 4 * 122_880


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

    def frame(self, query: str) -> "pd.DataFrame":
        return self.connection.execute(query).df()

    def integers(self, query: str, dtype: DTypeLike = np.int64) -> NDArray[Any]:
        columns = self.connection.execute(query).fetchnumpy().values()
        return np.array([np.asarray(column) for column in columns], dtype=dtype).T

    def drawn_rows(self, name: str, rate: float) -> str:
        """Flipping here is many times quicker than hashing every row in SQL."""
        size = self._size(name)
        starts = range(0, size, FLIPS_AT_ONCE)
        drawn = [
            start + np.flatnonzero(coin_flips(min(FLIPS_AT_ONCE, size - start), rate))
            for start in starts
        ]
        self.connection.register("diffgen_drawn", {"id": np.concatenate(drawn)})
        return "rowid IN (SELECT id FROM diffgen_drawn)"

    def slices(self, name: str) -> list[str]:
        starts = range(0, self._size(name), SLICE_ROWS)
        return [f"rowid >= {start} AND rowid < {start + SLICE_ROWS}" for start in starts]

    def _size(self, name: str) -> int:
        ((size,),) = self.rows(f"SELECT coalesce(max(rowid), 0) + 1 FROM {name}")
        return int(size)

    def from_hex(self, digits: str) -> str:
        return f"CAST('0x' || {digits} AS BIGINT)"
