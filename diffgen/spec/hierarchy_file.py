"""Read a hierarchy CSV as ARX writes it: a value, then its ancestors, on each line."""

import csv
import io
import re
from itertools import groupby
from pathlib import Path as File

from diffgen.errors import SpecError
from diffgen.schema.taxonomy import Path
from diffgen.separators import best_separators, declared_separator
from diffgen.spec.text_file import read_text

SEPARATORS = ";\t,|"
HEADING = re.compile(
    r"((level|lvl|l|tier|parent|group|ancestor|generali[sz]ation)[ _-]?\d*"
    r"|value|leaf|code|category|root|top|all)",
    re.IGNORECASE,
)
Line = tuple[int, list[str]]


def read_hierarchy(file: File, column: str) -> list[Path]:
    lines = _without_heading(_lines(read_text(file), file.name), column)
    tops = {cells[-1] for _, cells in lines}
    has_root = len(tops) == 1 and all(len(cells) > 1 for _, cells in lines)
    paths: dict[str, tuple[int, Path]] = {}
    for number, cells in lines:
        if not cells[0]:
            raise SpecError(f"{file.name} line {number} has no value in its first field.")
        above = [cell for cell in cells[1 : -1 if has_root else None] if cell not in ("", "*")]
        path = (*reversed([cell for cell, _ in groupby(above)]), cells[0])
        first, known = paths.setdefault(cells[0], (number, path))
        if known != path:
            raise SpecError(
                f"{file.name} puts {cells[0]!r} under two parents, on line {first} and line "
                f"{number}. Keep one of them."
            )
    return [path for _, path in paths.values()]


def _lines(text: str, name: str) -> list[Line]:
    """Semicolons win ties, as they are ARX's. A mark inside quotes counts for nothing."""
    written = io.StringIO(text, newline="").readlines()
    if written and (separator := declared_separator(written[0])):
        written[0] = ""
    else:
        bare = re.sub(r'"[^"\n]*"', "", text).splitlines()
        best = best_separators(bare, SEPARATORS, ragged=True, quoting=csv.QUOTE_NONE)
        separator = next(iter(best), ";")
    reader = csv.reader(written, delimiter=separator, skipinitialspace=True, strict=True)
    lines = []
    try:
        for fields in reader:
            cells = [field.strip() for field in fields]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                lines.append((reader.line_num, cells))
    except csv.Error as error:
        raise SpecError(f"{name} line {reader.line_num} is not valid CSV: {error}.") from None
    return lines


def _without_heading(lines: list[Line], column: str) -> list[Line]:
    """Leading lines are a heading if they lack the root of all the others, or read like one."""
    for start in range(min(4, len(lines) - 2), 0, -1):
        root = lines[-1][1][-1]
        body_has_root = all(len(cells) > 1 and cells[-1] == root for _, cells in lines[start:])
        if root == "*" and body_has_root and all(c[-1] != root for _, c in lines[:start]):
            if any(len(cells) > 1 and _is_used(cells, lines[start:]) for _, cells in lines[:start]):
                break
            return lines[start:]
    if len(lines) > 1:
        first = lines[0][1]
        named = first[0].lower() == column.lower() or all(map(HEADING.fullmatch, first))
        if named and first[-1] != "*" and not _is_used(first, lines[1:]):
            return lines[1:]
    return lines


def _is_used(cells: list[str], others: list[Line]) -> bool:
    """Whether a line's ancestors recur below, which shows that it is data."""
    return any(set(cells[1:]) & set(other[1:]) for _, other in others)
