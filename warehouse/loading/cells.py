"""What every reader gives: rows of text, one at a time or in blocks."""

from collections.abc import Iterator
from datetime import datetime, time
from typing import NamedTuple

import pyarrow as pa

PADDING = "\0" + "".join(filter(str.isspace, map(chr, range(0x3001))))
# Starts a fraction that its file holds as a number, so that no decimal mark applies to it.
TYPED = "\ufdd0"


class Record(NamedTuple):
    """A row of cells, and the line on which it starts."""

    line: int
    cells: list[str]

    @property
    def filled(self) -> list[str]:
        return [text for cell in self.cells if (text := cell.strip())]

    @property
    def shown(self) -> str:
        """As the steward sees it under an error: short, and with control characters escaped."""
        cells = [cell.lstrip(TYPED + " ")[:40] for cell in self.cells[:12]]
        return f"Line {self.line}: {cells!r}{' ...' if len(self.cells) > 12 else ''}"


class Block(NamedTuple):
    """Rows of one line each and of one width, from `line` on."""

    line: int
    table: pa.Table

    def records(self, start: int = 0) -> Iterator[Record]:
        rows = zip(*(column.to_pylist() for column in self.table[start:].columns), strict=True)
        return (Record(line, list(row)) for line, row in enumerate(rows, self.line + start))


Rows = Iterator[Record | Block]


def cell_text(value: object) -> str:
    """A value of a format that has types of its own."""
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() and abs(value) < 2**53 else f"{TYPED}{value}"
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else str(value)
