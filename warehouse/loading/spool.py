"""Keep a file's cells on disk by column, so that a load can go over them again in flat memory."""

import hashlib
import marshal
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from typing import Any, BinaryIO

from warehouse.loading.reading import Record

BATCH_CELLS = 400_000
BATCH_CHARACTERS = 16_000_000


def _tidied(cell: str) -> str:
    """Without the differences that nobody can see, and so nobody could type into a spec."""
    return unicodedata.normalize("NFC", cell.replace("\xa0", " ").strip("\0 "))


class Spool:
    def __init__(self, file: BinaryIO, width: int, records: Iterable[Record]) -> None:
        self._file = file
        self._places: list[list[tuple[int, int]]] = []
        self._hashes = [hashlib.sha256() for _ in range(width)]
        self.rows = self.longest_row = 0
        batch: list[Record] = []
        size, most = 0, BATCH_CELLS // (width + 4)
        for record in records:
            batch.append(record)
            size += (length := len("".join(record.cells)))
            if length > self.longest_row:
                self.longest_row = length
            if len(batch) >= most or size >= BATCH_CHARACTERS:
                self._write(batch)
                batch, size = [], 0
        if batch:
            self._write(batch)

    def batches(self, column: int) -> Iterator[list[str]]:
        """A column's cells, a batch at a time, tidied and without outer spaces."""
        for places in self._places:
            yield self._read(places[column])

    def distinct(self, column: int) -> Iterator[list[str]]:
        """Each batch's different values that are not empty, in the order of the file."""
        for cells in self.batches(column):
            yield list(filter(None, dict.fromkeys(cells)))

    def find(self, column: int, wanted: Callable[[str], object]) -> tuple[int, str]:
        """The line and text of the first cell that is `wanted`, or line 0."""
        for places, cells in zip(self._places, self.batches(column), strict=True):
            for cell in dict.fromkeys(cells):
                if cell and wanted(cell):
                    return self._read(places[-1])[cells.index(cell)], cell
        return 0, ""

    def digest(self, columns: Iterable[int]) -> str:
        """The same for the same cells, however the file was packed, encoded or separated."""
        parts = sorted(self._hashes[column].digest() for column in columns)
        return hashlib.sha256(b"".join(parts)).hexdigest()

    def _write(self, batch: list[Record]) -> None:
        places = []
        columns = zip(*(record.cells for record in batch), strict=True)
        for column, digest in zip(columns, self._hashes, strict=True):
            cells = list(map(str.strip, column))
            joined = "\x1f".join(cells)
            if "\xa0" in joined or "\0" in joined or not unicodedata.is_normalized("NFC", joined):
                cells = list(map(_tidied, cells))
                joined = "\x1f".join(cells)
            digest.update(joined.encode() + b"\x1f")
            places.append(self._put(cells))
        self._places.append([*places, self._put([record.line for record in batch])])
        self.rows += len(batch)

    def _put(self, values: list[str] | list[int]) -> tuple[int, int]:
        return self._file.tell(), self._file.write(marshal.dumps(values, 2))

    def _read(self, place: tuple[int, int]) -> list[Any]:
        self._file.seek(place[0])
        values: list[Any] = marshal.loads(self._file.read(place[1]))
        return values
