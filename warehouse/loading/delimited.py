"""Split CSV and its relatives into records."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from diffgen.errors import UsageError
from diffgen.separators import best_separators, declared_separator
from warehouse.loading.decoding import lines
from warehouse.loading.options import Options
from warehouse.loading.reading import Reading, Record

MAX_CELL = 1 << 20
SAMPLE_LINES = 200
# "none" is a character that no text holds, so that a line is one cell.
SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "pipe": "|", "space": " "}
SEPARATORS["none"] = "\uffff"
COMMON, RARE = ",;\t|", " :^~\x01\x1f"
QUOTES: dict[str, dict[str, Any]] = {
    "double": {},
    "single": {"quotechar": "'"},
    "backslash": {"escapechar": "\\"},
    "none": {"quoting": csv.QUOTE_NONE},
}


def read_delimited(
    path: Path, encoding: str, options: Options, reading: Reading
) -> Iterator[Record]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL))
    text = lines(path, encoding)
    first = next(text, "")
    declared = declared_separator(first)
    skipped = max(options.skip or 0, 1 if declared else 0)
    rest = islice(chain([first], text), skipped, None)
    sample = list(islice(rest, SAMPLE_LINES))
    if options.separator:
        separator = _given(options.separator)
    else:
        separator = declared or _find_separator(sample, options)
    reading.separator = _name(separator)
    return _records(chain(sample, rest), separator, options, skipped)


def _name(separator: str) -> str:
    return next((name for name, mark in SEPARATORS.items() if mark == separator), separator)


def _given(option: str) -> str:
    separator = SEPARATORS.get(option.lower(), option.replace("\\t", "\t"))
    if len(separator) != 1 or separator in "\"'\\\r\n":
        raise UsageError(f"--separator takes one character, or one of {', '.join(SEPARATORS)}.")
    return separator


def _find_separator(sample: list[str], options: Options) -> str:
    """The one that splits the most lines into the same number of cells."""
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


def _records(
    text: Iterable[str], separator: str, options: Options, skipped: int
) -> Iterator[Record]:
    if separator == " ":
        text = map(str.strip, text)
    if dropped := set(options.drop_lines):
        text = ("" if n in dropped else line for n, line in enumerate(text, skipped + 1))
    reader = csv.reader(
        text, delimiter=separator, skipinitialspace=True, strict=True, **QUOTES[options.quote]
    )
    line = skipped + 1
    try:
        for cells in reader:
            end = skipped + reader.line_num
            record = Record(line, cells)
            if end > line and line not in options.keep_lines:
                _refuse_swallowed_rows(record, separator)
            yield record
            line = end + 1
    except csv.Error as error:
        problem = "a quote that is not closed where its cell ends"
        if "field limit" in str(error):
            problem = f"an unclosed quote, or a cell of more than {MAX_CELL:,} characters"
        raise UsageError(
            f"Line {line} has {problem}. Mend it, or pass --drop-line {line}. If the file quotes "
            "in another way, pass --quote backslash, single or none."
        ) from None


def _refuse_swallowed_rows(record: Record, separator: str) -> None:
    """Two stray quotes make valid CSV, in which the rows between them are one cell."""
    width = len(record.cells)
    parts = [part for part in re.split(r"[\r\n]+", separator.join(record.cells)) if part.strip()]
    if width > 1 and len(parts) > 1 and all(part.count(separator) == width - 1 for part in parts):
        raise UsageError(
            f"A quote on line {record.line} takes in lines that look like rows of their own. "
            f"Mend it or pass --quote none; if they are one cell, pass --keep-line {record.line}."
        )
