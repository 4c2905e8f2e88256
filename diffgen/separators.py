"""Which character separates the cells of a table or a hierarchy.

`csv.Sniffer` wants nine lines in ten to be equally wide, which titles and ragged hierarchies break.
"""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any


def declared_separator(line: str) -> str | None:
    """The one in Excel's `sep=;` line, which a spreadsheet may have quoted or padded."""
    declared = re.fullmatch(r'"?sep=([^"\r\n])"?\1*\s*', line, re.IGNORECASE)
    return declared[1] if declared else None


def best_separators(
    lines: Sequence[str], marks: str, *, width: int = 0, ragged: bool = False, **dialect: Any
) -> dict[str, int]:
    """Those of `marks` that split the most records, in their order, each with that number.

    Unless `ragged`, only records of a mark's usual width count, and a mark whose usual width is
    `width` beats the others. `dialect` is for `csv.reader`.
    """
    fits = {}
    for mark in marks:
        reader = csv.reader(lines, delimiter=mark, skipinitialspace=True, **dialect)
        try:
            widths = Counter(len(cells) for cells in reader if len(cells) > 1)
        except csv.Error:
            continue
        if widths:
            [(usual, count)] = widths.most_common(1)
            fits[mark] = (usual == width, widths.total() if ragged else count)
    return {mark: fit[1] for mark, fit in fits.items() if fit == max(fits.values())}
