"""Define the options of `diffgen load`, and the limit on a file's width."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from diffgen.errors import UsageError

Mode = Literal["create", "replace", "append"]

# The widest file that is loaded. Each column is kept and judged apart, in time and memory.
MAX_COLUMNS = 2_000


@dataclass(frozen=True)
class Options:
    """What the steward says about a file, where it should not be guessed.

    Each field is the `diffgen load` option of the same name. One that is unset is read off the
    file.
    """

    member: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    separator: str | None = None
    quote: str = "double"
    columns: tuple[str, ...] = ()
    skip: int | None = None
    drop_lines: tuple[int, ...] = ()
    keep_lines: tuple[int, ...] = ()
    decimal: str | None = None
    date_order: str | None = None
    first_year: int | None = None
    text: tuple[str, ...] = ()
    day_numbers: tuple[str, ...] = ()
    codes: bool = False
    catalog: str | Path | None = None

    def __post_init__(self) -> None:
        try:
            "".encode(self.encoding or "utf-8")
        except LookupError:
            raise UsageError(
                f"--encoding {self.encoding} is unknown. Examples: utf-8, cp1251, shift_jis."
            ) from None


def check_width(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise UsageError(
            f"The file has more than {MAX_COLUMNS:,} columns, which is the limit. "
            "Export only the columns that you need."
        )
