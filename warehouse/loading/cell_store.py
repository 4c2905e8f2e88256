"""Keep a file's cells on disk by column, so that a load can go over them in bounded memory."""

import hashlib
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import groupby
from typing import Any, BinaryIO, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from warehouse.loading.cells import PADDING, TYPED, Block, Rows

# A batch ends at this many rows or bytes. Larger batches are quicker, and take more memory.
BATCH_ROWS, BATCH_BYTES = 40_000, 48_000_000
# About what Python needs for a cell beyond its text.
BYTES_PER_CELL = 80
T = TypeVar("T")
SCHEMA = pa.schema({"cell": pa.string()})
# If more than nearly all of a batch's first cells differ, its repeats are not looked for.
PROBED_CELLS, NEARLY_ALL = 1000, 990


def map_cells(cells: pa.Array, change: Callable[[str], str]) -> pa.Array:
    """Apply a function to each cell, calling it once for each distinct one."""
    coded = cells.dictionary_encode()
    return pa.array(map(change, coded.dictionary.to_pylist()), pa.string()).take(coded.indices)


def _joined(cells: pa.Array) -> str:
    return str(pc.binary_join(pa.ListArray.from_arrays([0, len(cells)], cells), "\x1f")[0].as_py())


def _batched(items: Iterable[T], size: Callable[[T], tuple[int, int]]) -> Iterator[list[T]]:
    """Gather items into batches of the greatest size. `size` gives an item's rows and bytes."""
    batch: list[T] = []
    share = 0.0
    for item in items:
        rows, memory = size(item)
        batch.append(item)
        if (share := share + max(rows / BATCH_ROWS, memory / BATCH_BYTES)) >= 1:
            yield batch
            batch, share = [], 0
    yield from [batch] if batch else []


def _tables(rows: Iterator[Any], width: int) -> Iterator[pa.Table]:
    """The rows as Arrow tables, each with a column of line numbers and then those of the cells."""
    schema = pa.schema({"line": pa.int64()} | dict.fromkeys(map(str, range(width)), pa.string()))
    for kind, run in groupby(rows, type):
        if kind is Block:
            for line, table in run:
                yield pa.table([line + np.arange(len(table)), *table.columns], schema=schema)
        for batch in _batched(run, lambda r: (1, len("".join(r.cells)) + BYTES_PER_CELL * width)):
            yield pa.table(
                list(zip(*((r.line, *r.cells) for r in batch), strict=True)), schema=schema
            )


class CellStore:
    """A file's cells in a temporary file, from which each column can be read back in batches.

    Cells are trimmed and their Unicode is normalized. That removes the differences that nobody can
    see, and that nobody could type into a spec.
    """

    def __init__(self, file: BinaryIO, width: int, rows: Rows) -> None:
        self._file = file
        self._places: list[list[tuple[int, int]]] = []
        self._hashes = [hashlib.sha256() for _ in range(width)]
        self.rows = 0
        for tables in _batched(_tables(rows, width), lambda t: (len(t), t.get_total_buffer_size())):
            self._write(*pa.concat_tables(tables).columns)

    def batches(self, column: int) -> Iterator[pa.Array]:
        for places in self._places:
            yield pa.ipc.read_record_batch(self._read(places[column]), SCHEMA)[0]

    def distinct(self, column: int) -> Iterator[pa.Array]:
        """Each batch's distinct values that are not empty. A batch with few repeats keeps them."""
        for cells in self.batches(column):
            # Where repeats are rare, finding them costs more than it saves.
            values = cells if len(cells[:PROBED_CELLS].unique()) > NEARLY_ALL else cells.unique()
            yield values.filter(pc.not_equal(values, ""))

    def find(self, column: int, wanted: Callable[[str], object]) -> tuple[int, str]:
        """The line and text of the first cell that is `wanted`, or line 0."""
        for places, cells in zip(self._places, self.batches(column), strict=True):
            for cell in cells.unique().to_pylist():
                if cell and wanted(cell):
                    lines = np.frombuffer(self._read(places[-1]), np.int64)
                    return int(lines[cells.index(cell).as_py()]), cell.lstrip(TYPED)
        return 0, ""

    def digest(self, columns: Iterable[int]) -> str:
        """A hash of the cells, whichever way the file was packed, encoded or separated."""
        parts = sorted(self._hashes[column].digest() for column in columns)
        return hashlib.sha256(b"".join(parts)).hexdigest()

    def _write(self, lines: pa.ChunkedArray, *columns: pa.ChunkedArray) -> None:
        places = []
        for column, digest in zip(columns, self._hashes, strict=True):
            text = _joined(cells := pc.utf8_trim(column.combine_chunks(), PADDING))
            if "\xa0" in text or not unicodedata.is_normalized("NFC", text):
                cells = pc.replace_substring(cells, "\xa0", " ")
                text = _joined(cells := map_cells(cells, partial(unicodedata.normalize, "NFC")))
            digest.update(text.replace(TYPED, "").encode() + b"\x1f")
            places.append(self._put(pa.record_batch([cells], SCHEMA).serialize()))
        self._places.append([*places, self._put(lines.to_numpy().tobytes())])
        self.rows += len(lines)

    def _put(self, data: bytes) -> tuple[int, int]:
        return self._file.tell(), self._file.write(data)

    def _read(self, place: tuple[int, int]) -> bytes:
        self._file.seek(place[0])
        return self._file.read(place[1])
