"""Keep a file's cells on disk by column, so that a load can go over them again in flat memory."""

import hashlib
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from warehouse.loading.cells import PADDING, TYPED, Block, Record, Rows

BATCH_ROWS, BATCH_BYTES = 40_000, 48_000_000
BYTES_A_CELL = 80
SCHEMA = pa.schema({"cell": pa.string()})


def changed(cells: pa.Array, change: Callable[[str], str]) -> pa.Array:
    """Each different cell is looked at once."""
    coded = cells.dictionary_encode()
    return pa.array(map(change, coded.dictionary.to_pylist()), pa.string()).take(coded.indices)


def _joined(cells: pa.Array) -> str:
    return str(pc.binary_join(pa.ListArray.from_arrays([0, len(cells)], cells), "\x1f")[0].as_py())


def _tables(rows: Rows, width: int) -> Iterator[pa.Table]:
    """Columns of cells, and last a column of their lines."""
    names = list(map(str, range(width + 1)))
    loose: list[tuple[object, ...]] = []
    size = 0
    for row in chain(rows, [None]):
        if isinstance(row, Record):
            loose.append((*row.cells, row.line))
            size += len("".join(row.cells)) + BYTES_A_CELL * (width + 4)
        if loose and (
            not isinstance(row, Record) or size >= BATCH_BYTES or len(loose) == BATCH_ROWS
        ):
            *cells, lines = zip(*loose, strict=True)
            yield pa.table(
                [*(pa.array(texts, pa.string()) for texts in cells), np.array(lines)], names
            )
            loose, size = [], 0
        if isinstance(row, Block):
            yield pa.table([*row.table.columns, row.line + np.arange(len(row.table))], names)


class Spool:
    """Cells lose the differences that nobody can see, and so nobody could type into a spec."""

    def __init__(self, file: BinaryIO, width: int, rows: Rows) -> None:
        self._file = file
        self._places: list[list[tuple[int, int]]] = []
        self._hashes = [hashlib.sha256() for _ in range(width)]
        self.rows = 0
        tables: list[pa.Table] = []
        rows_held = bytes_held = 0
        for table in _tables(rows, width):
            tables.append(table)
            rows_held, bytes_held = (
                rows_held + len(table),
                bytes_held + table.get_total_buffer_size(),
            )
            if rows_held >= BATCH_ROWS or bytes_held >= BATCH_BYTES:
                self._write(pa.concat_tables(tables))
                tables, rows_held, bytes_held = [], 0, 0
        if tables:
            self._write(pa.concat_tables(tables))

    def batches(self, column: int) -> Iterator[pa.Array]:
        for places in self._places:
            yield pa.ipc.read_record_batch(self._read(places[column]), SCHEMA)[0]

    def distinct(self, column: int) -> Iterator[pa.Array]:
        """Each batch's different values that are not empty, but for a few that recur."""
        for cells in self.batches(column):
            # Where repeats are rare, finding them costs more than it saves.
            values = cells if len(cells[:1000].unique()) > 990 else cells.unique()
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
        """The same for the same cells, however the file was packed, encoded or separated."""
        parts = sorted(self._hashes[column].digest() for column in columns)
        return hashlib.sha256(b"".join(parts)).hexdigest()

    def _write(self, table: pa.Table) -> None:
        *columns, lines = table.columns
        places = []
        for cells, digest in zip(
            map(pa.ChunkedArray.combine_chunks, columns), self._hashes, strict=True
        ):
            text = _joined(cells := pc.utf8_trim(cells, PADDING))
            if "\xa0" in text or not unicodedata.is_normalized("NFC", text):
                cells = pc.replace_substring(cells, "\xa0", " ")
                text = _joined(cells := changed(cells, partial(unicodedata.normalize, "NFC")))
            digest.update(text.replace(TYPED, "").encode() + b"\x1f")
            places.append(self._put(pa.record_batch([cells], SCHEMA).serialize()))
        self._places.append([*places, self._put(lines.to_numpy().tobytes())])
        self.rows += len(lines)

    def _put(self, data: bytes) -> tuple[int, int]:
        return self._file.tell(), self._file.write(data)

    def _read(self, place: tuple[int, int]) -> bytes:
        self._file.seek(place[0])
        return self._file.read(place[1])
