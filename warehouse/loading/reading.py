"""How a file was read: told to the steward, and kept so that the next file can be held to it."""

import json
from dataclasses import asdict, dataclass, field
from typing import Literal, NamedTuple

Kind = Literal["empty", "text", "code", "number", "date", "day number", "stored"]


class Record(NamedTuple):
    """A row of cells, and the line on which it starts."""

    line: int
    cells: list[str]


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    kind: Kind
    """`code` looks like numbers or dates, but is kept as typed. `stored` is typed by its file."""
    style: str | None = None
    """The decimal mark or the date order, where the values need one."""
    unit: str = ""
    first_year: int | None = None
    rewritten: bool = False
    remark: str = ""
    doubt: str = ""
    """The option that must settle this column's style before it is released, if any."""

    @property
    def as_asked(self) -> bool:
        """Whether an option, or the file's own types, settled how each cell is read."""
        return self.kind in ("stored", "day number") or (self.kind == "code" and not self.remark)


@dataclass
class Reading:
    """Each step of a load adds what it found. It holds no cell's value."""

    format: str = "csv"
    member: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    separator: str | None = None
    header_line: int | None = None
    rows: int = 0
    columns: list[Column] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    stated: list[str] = field(default_factory=list)
    """The decimal mark and date order that options gave, for this file or an earlier one."""
    ruled_out: list[str] = field(default_factory=list)
    """The styles in which some cell of this file, or of an earlier one, cannot be read."""

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> "Reading":
        fields = json.loads(text)
        return cls(**fields | {"columns": [Column(**column) for column in fields["columns"]]})


def shown(record: Record) -> str:
    """A line as the steward sees it under an error: short, and with control characters escaped."""
    cells = [cell[:40] for cell in record.cells[:12]]
    return f"Line {record.line}: {cells!r}{' ...' if len(record.cells) > 12 else ''}"
