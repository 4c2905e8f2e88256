"""The engine that reads a source in DuckDB, inside this process."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from io import BytesIO
from typing import IO, TYPE_CHECKING, Any

import duckdb
import numpy as np
from numpy.typing import DTypeLike, NDArray

from diffgen.errors import DataError
from warehouse.sources.cell_sql import ENUM_LOOKUP, ListLookup
from warehouse.sources.coded_rows import CodedRows
from warehouse.sources.columns import SourceColumn
from warehouse.sources.engine import CodeStore
from warehouse.storage.database import is_disk_fault, limit_memory

if TYPE_CHECKING:
    import pandas as pd

# How many rows of codes are stored and counted together. More would take more memory for each
# thread, and fewer more calls.
BLOCK_ROWS = 1 << 17
# DuckDB groups by direct addressing, its quickest way, when the keys have up to 2 to this power
# combinations. Each thread holds an array of that size, so more would cost memory.
PERFECT_HASH_BITS = 20


class DuckDBEngine:
    """An `Engine` over a DuckDB connection, for warehouse tables and Parquet files.

    A snapshot's codes are written to `code_file`, or else kept in memory.
    """

    lookup: ListLookup = ENUM_LOOKUP
    data_errors: tuple[type[Exception], ...] = (
        duckdb.DataError,
        duckdb.ProgrammingError,
    )
    # A number from 0 is quicker to sort by than an id, and is the place of the person's coin.
    person_key = "rowid"

    def __init__(
        self,
        connection: duckdb.DuckDBPyConnection,
        source: str,
        notes: Sequence[str] = (),
        code_file: IO[bytes] | None = None,
    ) -> None:
        self.connection, self.source, self.notes = connection, source, notes
        self._code_file = BytesIO() if code_file is None else code_file
        # Whether each name that `materialize` made is a TABLE or a VIEW.
        self._kinds: dict[str, str] = {}
        connection.execute("SET preserve_insertion_order = false; SET TimeZone = 'UTC'")
        connection.execute(f"SET perfect_ht_threshold = {PERFECT_HASH_BITS}")

    def columns(self) -> list[SourceColumn]:
        try:
            return [SourceColumn(*row[:2]) for row in self.rows(f"DESCRIBE FROM {self.source}")]
        except duckdb.Error as error:
            raise DataError("The source does not open.", details=str(error)) from None

    def materialize(self, name: str, query: str, *, only_to_store: bool = False) -> None:
        self._kinds[name] = kind = "VIEW" if only_to_store else "TABLE"
        self.connection.execute(f"CREATE OR REPLACE TEMP {kind} {name} AS {query}")

    def rows(self, query: str) -> list[tuple[Any, ...]]:
        return self.connection.execute(query).fetchall()

    def frame(self, query: str) -> "pd.DataFrame":
        return self.connection.execute(query).df()

    def integers(self, query: str, dtype: DTypeLike = np.int64) -> NDArray[Any]:
        columns = self.connection.execute(query).fetchnumpy().values()
        return np.array([np.asarray(column) for column in columns], dtype=dtype).T

    def store_codes(self, rows: CodedRows, *, of_people: bool) -> CodeStore:
        """Copy the codes out, and drop the tables, so that the model's fit has their memory."""
        # This brings in numba, which `diffgen plan` does without.
        from warehouse.sources.code_blocks import CodeBlocks

        query = rows.select(*rows.codes, *(("person", "turn") if of_people else ()))
        with closing(self._batches(query)) as batches:
            store = CodeBlocks(self._code_file, len(rows.codes), batches)
        for name in self._kinds.keys() - ({rows.table} if rows.ticks else set()):
            self.connection.execute(f"DROP {self._kinds.pop(name)} temp.{name}")
        limit_memory(self.connection)
        return store

    def _batches(self, query: str) -> Generator[dict[str, NDArray[Any]], None, None]:
        """A query's columns, a block at a time.

        Arrow turns an error in mid-stream into an OSError with DuckDB's text, which may quote a
        cell. It is raised as one of `data_errors` instead, so that callers redact it.
        """
        try:
            with self.connection.sql(query).to_arrow_reader(BLOCK_ROWS) as reader:
                for batch in reader:
                    yield {name: batch[name].to_numpy() for name in batch.column_names}
        except OSError as error:
            if is_disk_fault(error):
                raise
            if str(error).startswith("Out of Memory Error"):
                raise duckdb.OutOfMemoryException(str(error)) from None
            raise duckdb.DataError(str(error)) from None

    @contextmanager
    def one_moment(self) -> Iterator[None]:
        """One transaction. What fails in it is left to go with the connection."""
        self.connection.begin()
        yield
        self.connection.commit()

    def from_hex(self, digits: str) -> str:
        return f"CAST('0x' || {digits} AS BIGINT)"
