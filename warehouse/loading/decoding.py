"""Turn a file's bytes into lines of text."""

import codecs
import re
from collections.abc import Generator
from itertools import islice
from pathlib import Path

import charset_normalizer

from diffgen.errors import UsageError

MAX_LINE = 16_000_000
BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}
# What other code pages look like through cp1252: runs of accents, or signs and capitals in a word.
GARBLED = re.compile(r"[^\x00-\xa0]{4}|[a-z][À-ÖØ-ÞŠŒŽŸ]|[A-Za-z][¡-¬¯-³¶¹-¿ƒ†‡‰][a-z]|\ufffd")


def find_encoding(path: Path, given: str | None, earlier: str | None) -> str:
    """`earlier` is the encoding of the file before this one in the same table."""
    with path.open("rb") as file:
        start = file.read(4096)
    marked = next((name for mark, name in BYTE_ORDER_MARKS.items() if start.startswith(mark)), None)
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
    even, odd = start[::2].count(0), start[1::2].count(0)
    if max(even, odd) > len(start) / 8 > min(even, odd):
        return "utf-16-be" if even > odd else "utf-16-le"
    if len(re.findall(rb"[\x00-\x08\x0e-\x19]", start)) > max(2, len(start) / 20):
        raise UsageError(
            "The file is not CSV, JSON Lines, Parquet or Excel. If it is text, name its --encoding."
        )
    line = _first_bad_line(path, "utf-8")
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
    with path.open(encoding="latin-1") as file:
        beyond_ascii = (line.encode("latin-1") for line in file if not line.isascii())
        sample = list(islice(beyond_ascii, 500))
        any_utf8 = any(map(_is_utf8, sample)) or any(map(_is_utf8, beyond_ascii))
    garbled = any(GARBLED.search(line.decode("cp1252", "replace")) for line in sample)
    if not any_utf8 and not garbled:
        return "cp1252"
    if any_utf8:
        raise UsageError(
            f"Line {bad_line} is not UTF-8, though other lines are. Save the file in one "
            "encoding; or, if it is in one, name that with --encoding."
        )
    guesses = [match.encoding for match in charset_normalizer.from_bytes(b"".join(sample))]
    raise UsageError(
        f"Line {bad_line} is not UTF-8, and the file does not look like cp1252. "
        f"Name its encoding, as in --encoding {guesses[0] if guesses else 'cp1250'}."
    )


def _is_utf8(line: bytes) -> bool:
    return "\ufffd" not in line.decode("utf-8", "replace")
