"""Split CSV and its relatives into records."""

import csv
import re
from collections import deque
from collections.abc import Iterator
from io import StringIO
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from diffgen.errors import UsageError
from diffgen.separators import best_separators, declared_separator
from warehouse.loading.cells import Block, Record, Rows
from warehouse.loading.decoding import lines, pieces
from warehouse.loading.header import HEAD_ROWS
from warehouse.loading.options import Options
from warehouse.loading.report import LoadReport

# The longest cell, in characters. A longer one is almost always an unclosed quote.
MAX_CELL = 1 << 20
# How many lines the separator is judged by. More is surer, and each candidate splits them all.
SAMPLE_LINES = 200
# "none" is a character that no text holds, so that a line is one cell.
SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "pipe": "|", "space": " "}
SEPARATORS["none"] = "\uffff"
# The separators that are chosen unasked, and those that are only suggested.
COMMON, RARE = ",;\t|", " :^~\x01\x1f"
QUOTES: dict[str, dict[str, Any]] = {
    "double": {},
    "single": {"quotechar": "'"},
    "backslash": {"escapechar": "\\"},
    "none": {"quoting": csv.QUOTE_NONE},
}


def read_delimited(path: Path, encoding: str, options: Options, report: LoadReport) -> Rows:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL))
    declared = declared_separator(next(lines(path, encoding), ""))
    skipped = max(options.skip or 0, 1 if declared else 0)
    if options.separator:
        separator = _given(options.separator)
    else:
        sample = list(islice(lines(path, encoding), skipped, skipped + SAMPLE_LINES))
        separator = declared or _find_separator(sample, options)
    report.separator = _name(separator)
    return _rows(pieces(path, encoding), separator, options, skipped)


def _name(separator: str) -> str:
    return next((name for name, mark in SEPARATORS.items() if mark == separator), separator)


def _given(option: str) -> str:
    separator = SEPARATORS.get(option.lower(), option.replace("\\t", "\t"))
    if len(separator) != 1 or separator in "\"'\\\r\n":
        raise UsageError(f"--separator takes one character, or one of {', '.join(SEPARATORS)}.")
    return separator


def _find_separator(sample: list[str], options: Options) -> str:
    """The separator that splits the most lines into the same number of cells."""
    quoting = QUOTES[options.quote]
    best = list(best_separators(sample, COMMON, width=len(options.columns), **quoting))
    if len(best) == 1 or "\t" in best:
        return "\t" if "\t" in best else best[0]
    if not best:
        filled = sum(1 for line in sample if line.strip())
        rare = best_separators(sample, RARE, **quoting)
        best = [mark for mark, count in rare.items() if 1 < filled == count]
        if not best or len(options.columns) == 1:
            return ","
        best.append(SEPARATORS["none"])
    choices = " or ".join(f"--separator {_name(mark)!r}" for mark in best)
    raise UsageError(f"The lines can be split in more than one way. Pass {choices}.")


def _rows(text: Iterator[str], separator: str, options: Options, skipped: int) -> Rows:
    """Split text into rows. Below the head, Arrow splits plain pieces; `csv` takes any other."""
    waiting: deque[str] = deque()
    dropped = set(options.drop_lines)
    read = width = rows = 0

    def take() -> str | None:
        nonlocal read
        if not waiting:
            waiting.extend(StringIO(next(text, ""), newline=""))
        if not waiting:
            return None
        taken, read = waiting.popleft(), read + 1
        taken = taken.strip() if separator == " " else taken
        return "" if read in dropped or read <= skipped else taken

    dialect = {"delimiter": separator, **QUOTES[options.quote]}
    reader = csv.reader(iter(take, None), skipinitialspace=True, strict=True, **dialect)
    try:
        while waiting or (piece := next(text, "")):
            line = read + 1
            if not waiting:
                table = rows >= HEAD_ROWS and plain_rows(piece, separator, options.quote, width)
                if table and not any(line <= n < line + len(table) for n in dropped):
                    yield Block(line, table)
                    read += len(table)
                    continue
                waiting.extend(StringIO(piece, newline=""))
            record = Record(line, next(reader))
            if read > line and line not in options.keep_lines:
                _refuse_swallowed_rows(record, separator)
            if rows < HEAD_ROWS and record.filled:
                rows, width = rows + 1, len(record.cells)
            yield record
    except csv.Error as error:
        problem = "a quote that is not closed where its cell ends"
        if "field limit" in str(error):
            problem = f"an unclosed quote, or a cell of more than {MAX_CELL:,} characters"
        raise UsageError(
            f"Line {line} has {problem}. Mend it, or pass --drop-line {line}. If the file quotes "
            "in another way, pass --quote backslash, single or none."
        ) from None


def plain_rows(piece: str, separator: str, quote: str, width: int) -> pa.Table | None:
    """Split a piece with Arrow, or return None unless `csv` would read it alike.

    Arrow lets a misplaced quote pass, so the quotes are checked first.
    """
    odd = {"single": "'", "backslash": "\\"}.get(quote, "\ufeff")
    if separator == " " or not separator.isascii() or odd in piece or piece[0] == "\ufeff":
        return None
    raw, quoted = piece.encode(), quote in ("double", "backslash") and '"' in piece
    ends = rf"\x{ord(separator):02x}\r\n"
    cell = rf'("([^"\r\n]|"")*"|[^"{ends}]*)'
    whole = pa.array([raw], pa.binary())
    if quoted and not pc.match_substring_regex(whole, f"^({cell}[{ends}])*{cell}$")[0].as_py():
        return None
    names = list(map(str, range(width)))
    try:
        table = arrow_csv.read_csv(
            pa.py_buffer(raw),
            arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=len(raw) + 1),
            arrow_csv.ParseOptions(
                delimiter=separator, quote_char=quoted and '"', ignore_empty_lines=False
            ),
            arrow_csv.ConvertOptions(
                check_utf8=False, column_types=dict.fromkeys(names, pa.string())
            ),
        )
    except pa.ArrowInvalid:
        return None
    longest = max(pc.max(pc.binary_length(column)).as_py() for column in table.columns)
    return table if longest <= MAX_CELL else None


def _refuse_swallowed_rows(record: Record, separator: str) -> None:
    """Refuse a cell that holds whole rows, as two stray quotes make in otherwise valid CSV."""
    width = len(record.cells)
    parts = [part for part in re.split(r"[\r\n]+", separator.join(record.cells)) if part.strip()]
    if width > 1 and len(parts) > 1 and all(part.count(separator) == width - 1 for part in parts):
        raise UsageError(
            f"A quote on line {record.line} takes in lines that look like rows of their own. "
            f"Mend it or pass --quote none; if they are one cell, pass --keep-line {record.line}."
        )
