"""How a file was read: told to the steward, and kept so that the next file can be held to it."""

import json
import re
from collections import Counter
from dataclasses import asdict, dataclass, field, replace
from typing import Literal

from warehouse.loading.numbers import parse_number

Kind = Literal["empty", "text", "code", "number", "date", "day number", "stored"]


@dataclass(frozen=True)
class Codebook:
    """What a Stata, SPSS or SAS file says of a column's codes."""

    labels: dict[str, str]
    missing: list[str]
    ranges: list[tuple[float, float]]
    """Codes in these mean missing too."""
    in_words: bool = False
    """Whether the table holds the labels in place of the codes."""

    def means_missing(self, code: str) -> bool:
        number = parse_number(code, "point")
        ranges = (low <= float(number.plain) <= high for low, high in self.ranges if number)
        return code in self.missing or bool(re.fullmatch(r"[.][A-Za-z_]", code)) or any(ranges)

    def with_words(self) -> "Codebook":
        """Labels that count up from 0 or 1 name categories. Others remark on some of the numbers.

        The cells have no say, or one row could change how all the others are stored.
        """
        codes = {code for code in self.labels if not self.means_missing(code)}
        counts_up = "1" in codes and (len(codes) == 1 or not codes.isdisjoint("02"))
        words = Counter(self.labels.values())
        labels = {
            c: f"{w} ({c})" if words[w] > 1 else w for c, w in self.labels.items() if w.strip()
        }
        return replace(self, labels=labels, in_words=True) if counts_up else self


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
    was: str = ""
    """The type that held the earlier files' cells, if a later file made the column text."""
    codebook: Codebook | None = None

    @property
    def as_asked(self) -> bool:
        """Whether an option, or the file's own types, settled how each cell is read."""
        return self.kind in ("stored", "day number") or (self.kind == "code" and not self.remark)


@dataclass
class Reading:
    """Each step of a load adds what it found. Only `accented` holds cells, and is not kept."""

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
    accented: list[str] = field(default_factory=list, repr=False)
    """A few words by which to judge a code page that was guessed."""

    @property
    def points_are_usual(self) -> bool:
        """Whether 1.234 has a decimal point unless something shows otherwise."""
        return self.separator == "comma" or self.format == "jsonl"

    def to_json(self) -> str:
        return json.dumps(asdict(replace(self, accented=[])))

    @classmethod
    def from_json(cls, text: str) -> "Reading":
        fields = json.loads(text)
        for column in fields["columns"]:
            column["codebook"] = (book := column.get("codebook")) and Codebook(**book)
        return cls(**fields | {"columns": [Column(**column) for column in fields["columns"]]})
