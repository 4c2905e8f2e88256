"""Turn a file's bytes into lines of text."""

import codecs
import re
from collections.abc import Generator
from contextlib import closing
from itertools import chain, islice
from pathlib import Path

from diffgen.charsets import guess_encoding, marked_encoding
from diffgen.errors import UsageError

MAX_LINE = 16_000_000
CONTROLS = re.compile(rb"[\x00-\x08\x0e-\x19]")
# What other code pages look like through cp1252: runs of accents, or signs and capitals in a word.
# The library's own measure cannot tell: it finds "Wroc³aw" cleaner than a column of "€5".
GARBLED = re.compile(r"[^\x00-\xa0]{4}|[a-z][À-ÖØ-ÞŠŒŽŸ]|[A-Za-z][¡-¬¯-³¶¹-¿ƒ†‡‰][a-z]")


def find_encoding(path: Path, given: str | None, earlier: str | None) -> str:
    """`earlier` is the encoding of the file before this one in the same table."""
    with path.open("rb") as file:
        start = file.read(4096)
    marked = marked_encoding(start)
    if given:
        try:
            "".encode(given)
        except LookupError:
            raise UsageError(
                f"--encoding {given} is unknown. Examples: utf-8, cp1252, cp1251, shift_jis."
            ) from None
        return marked or given
    if marked:
        return marked
    # `guess_encoding` cannot tell unmarked UTF-16. The zero halves of its digits and commas can.
    even, odd = start[::2].count(0), start[1::2].count(0)
    if max(even, odd) > len(start) / 8 > min(even, odd):
        return "utf-16-be" if even > odd else "utf-16-le"
    # The first byte beyond ASCII may come anywhere, so the start cannot show the rest to be UTF-8.
    line = _first_bad_line(path, "utf-8")
    if (line or b"\0" in start) and len(CONTROLS.findall(start)) > max(2, len(start) / 20):
        raise UsageError(
            "The file is not CSV, JSON Lines, Parquet or Excel. If it is text, name its --encoding."
        )
    if line is None:
        return "utf-8"
    if earlier and not codecs.lookup(earlier).name.startswith(("utf", "cp1252")):
        return earlier
    return _code_page(path, line)


def lines(path: Path, encoding: str) -> Generator[str]:
    """The lines with their ends, whichever kind those are."""
    try:
        with path.open(encoding=encoding, newline="") as file:
            line = file.readline(MAX_LINE).lstrip("\ufeff")
            while line:
                if len(line) >= MAX_LINE - 1:
                    raise UsageError(
                        f"A line is longer than {MAX_LINE:,} characters, which is the limit. "
                        "Save the table with one row a line."
                    )
                yield line
                line = file.readline(MAX_LINE)
    except UnicodeError:
        raise UsageError(
            f"Line {_first_bad_line(path, encoding)} is not {encoding} text. "
            "Mend it, or name the file's --encoding."
        ) from None


def _first_bad_line(path: Path, encoding: str) -> int | None:
    line = 1
    try:
        with path.open(encoding=encoding) as file:
            while file.read(1 << 20):
                pass
        return None
    except UnicodeError:
        pass
    try:
        with path.open(encoding=encoding, errors="replace") as file:
            while (block := file.read(1 << 20)) and "\ufffd" not in block:
                line += block.count("\n")
        return line + block.partition("\ufffd")[0].count("\n")
    except UnicodeError:
        return line


def _code_page(path: Path, bad_line: int) -> str:
    """cp1252 where the text looks Western European in it. No other code page is guessed."""
    with closing(lines(path, "latin-1")) as text:
        beyond_ascii = (line.encode("latin-1") for line in text if not line.isascii())
        sample = list(islice(beyond_ascii, 500))
        if any(map(_is_utf8, chain(sample, beyond_ascii))):
            raise UsageError(
                f"Line {bad_line} is not UTF-8, though other lines are. Save the file in one "
                "encoding; or, if it is in one, name that with --encoding."
            )
    raw = b"".join(sample)
    if guess_encoding(raw) != "cp1252" or GARBLED.search(raw.decode("cp1252")):
        raise UsageError(
            f"Line {bad_line} is not UTF-8, and the file does not look like cp1252. "
            "Name its encoding with --encoding, or save it as UTF-8."
        )
    return "cp1252"


def _is_utf8(line: bytes) -> bool:
    return "\ufffd" not in line.decode("utf-8", "replace")
