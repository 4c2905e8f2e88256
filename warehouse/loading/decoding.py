"""Find a file's encoding, and decode it in pieces."""

import codecs
import re
from collections.abc import Generator
from contextlib import suppress
from io import StringIO
from itertools import chain, islice
from pathlib import Path

from diffgen.charsets import guess_encoding, marked_encoding
from diffgen.errors import UsageError
from warehouse.loading.report import LoadReport

# The longest line, in characters. It keeps a file with no line ends from filling the memory.
MAX_LINE = 16_000_000
# Pieces double in size from the first to the second of these, in characters. The head is read line
# by line, so it should be short. Large pieces are quicker to split, and take more memory.
FIRST_PIECE, PIECE = 1 << 14, 1 << 22
CONTROLS = re.compile(rb"[\x00-\x08\x0e-\x19]")
# What other code pages look like through cp1252: runs of accents, or signs and capitals in a word.
# The library's own measure cannot tell: it finds "Wroc³aw" cleaner than a column of "€5".
GARBLED = re.compile(r"[^\x00-\xa0]{4}|[a-z][À-ÖØ-ÞŠŒŽŸ]|[A-Za-z][¡-¬¯-³¶¹-¿ƒ†‡‰][a-z]")
# How much of a file's start is looked at to tell UTF-16, or a binary file.
SNIFFED_BYTES = 4096
# In UTF-16, more than this share of those bytes are zeros that all lie on one side of a pair.
UTF_16_ZERO_SHARE = 1 / 8
# A file is taken for binary if it has more control characters than both of these allow.
MAX_CONTROLS, BYTES_PER_CONTROL = 2, 20
# How many accented lines a code page is judged by. More is surer, and slower.
SAMPLED_LINES = 500
# How many accented words the steward is shown, to confirm a guessed code page.
WORDS_SHOWN = 8
# How much is decoded at a time when a whole file is only checked.
READ_CHARACTERS = 1 << 20


def find_encoding(path: Path, given: str | None, earlier: str | None, report: LoadReport) -> str:
    """The file's encoding: as marked, as `given`, or as guessed from its bytes.

    `earlier` is the encoding of the file before this one in the same table.
    """
    with path.open("rb") as file:
        start = file.read(SNIFFED_BYTES)
    if known := marked_encoding(start) or given:
        return known
    # `guess_encoding` cannot tell unmarked UTF-16. The zero halves of its digits and commas can.
    even, odd = start[::2].count(0), start[1::2].count(0)
    if max(even, odd) > len(start) * UTF_16_ZERO_SHARE > min(even, odd):
        return "utf-16-be" if even > odd else "utf-16-le"
    # The first byte beyond ASCII may come anywhere, so the start cannot show the rest to be UTF-8.
    utf8 = _decodes(path, "utf-8")
    if (not utf8 or b"\0" in start) and len(CONTROLS.findall(start)) > max(
        MAX_CONTROLS, len(start) / BYTES_PER_CONTROL
    ):
        raise UsageError(
            "The file is not CSV, nor another format that `load` reads. If it is text, name its "
            "--encoding."
        )
    if utf8:
        return "utf-8"
    if earlier and not codecs.lookup(earlier).name.startswith(("utf", "cp1252")):
        return earlier
    words = re.findall(r"(\w{0,30}?([^\x00-\xa0])\w{0,30})", _western_sample(path))
    report.accented = list({letter: word for word, letter in words}.values())[:WORDS_SHOWN]
    return "cp1252"


def pieces(path: Path, encoding: str) -> Generator[str]:
    """Decode a file in runs of whole lines, with their line ends. The first runs are short."""
    try:
        with path.open(encoding=encoding, newline="") as file:
            size, piece = FIRST_PIECE, file.read(1).lstrip("\ufeff")
            while piece := piece + file.read(size) + (end := file.readline(MAX_LINE)):
                if len(end) == MAX_LINE:
                    raise UsageError(
                        f"A line is longer than {MAX_LINE:,} characters, which is the limit. "
                        "Save the table with one row a line."
                    )
                yield piece
                size, piece = min(2 * size, PIECE), ""
    except UnicodeError:
        raise UsageError(
            f"Line {_first_bad_line(path, encoding)} is not {encoding} text. "
            "Mend it, or name the file's --encoding."
        ) from None


def lines(path: Path, encoding: str) -> Generator[str]:
    for piece in pieces(path, encoding):
        yield from StringIO(piece, newline="")


def _decodes(path: Path, encoding: str) -> bool:
    with path.open(encoding=encoding, newline="") as file, suppress(UnicodeError):
        while file.read(READ_CHARACTERS):
            pass
        return True
    return False


def _first_bad_line(path: Path, encoding: str) -> int:
    line = 1
    with path.open(encoding=encoding, errors="replace") as file, suppress(UnicodeError):
        while (piece := file.read(READ_CHARACTERS)) and "\ufffd" not in piece:
            line += piece.count("\n")
        line += piece.partition("\ufffd")[0].count("\n")
    return line


def _western_sample(path: Path) -> str:
    """The file's accented lines, if they look Western European in cp1252. No other is guessed."""
    beyond_ascii = (line.encode("latin-1") for line in lines(path, "latin-1") if not line.isascii())
    sample = list(islice(beyond_ascii, SAMPLED_LINES))
    raw = b"".join(sample)
    if any("\ufffd" not in line.decode(errors="replace") for line in chain(sample, beyond_ascii)):
        problem = "though other lines are. Save the file in one encoding; or, if it is in one, name"
        problem += " that with --encoding"
    elif guess_encoding(raw) != "cp1252" or GARBLED.search(raw.decode("cp1252")):
        problem = "and the file does not look like cp1252. Name its encoding with --encoding, or "
        problem += "save it as UTF-8"
    else:
        return raw.decode("cp1252")
    raise UsageError(f"Line {_first_bad_line(path, 'utf-8')} is not UTF-8, {problem}.")
