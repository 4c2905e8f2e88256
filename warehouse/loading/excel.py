"""Read a sheet of an Excel workbook as records of text."""

import re
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

from diffgen.errors import UsageError
from warehouse.loading.cells import Record, cell_text
from warehouse.loading.options import Options
from warehouse.loading.report import LoadReport

# What openpyxl raises on a damaged workbook.
DAMAGE = (KeyError, IndexError, TypeError, ValueError, ParseError, zipfile.BadZipFile, zlib.error)
# How a workbook holds a character that XML cannot. Half a surrogate pair is none.
ESCAPED = re.compile("_x((?![Dd][89A-Fa-f])[0-9A-Fa-f]{4})_")
# A spreadsheet keeps this many digits. What lies beyond is the residue of binary arithmetic.
SPREADSHEET_DIGITS = 15


def read_excel(path: Path, options: Options, report: LoadReport) -> Iterator[Record]:
    import openpyxl

    try:
        with path.open("rb") as file, path.open("rb") as again, warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")
            values = openpyxl.load_workbook(file, read_only=True, data_only=True)
            formulas = openpyxl.load_workbook(again, read_only=True)
            report.sheet = sheet = _choose(values.worksheets, options.sheet)
            if len(values.worksheets) > 1 and not options.sheet:
                report.notes.append("Set aside the other sheets, which hold no table.")
            rows = zip(_rows(values[sheet]), _rows(formulas[sheet]), strict=True)
            for line, (row, written) in enumerate(rows, 1):
                if line > (options.skip or 0) and line not in options.drop_lines:
                    yield Record(line, _cells(row, written))
    except UsageError:
        raise
    except DAMAGE:
        raise UsageError("The workbook is damaged. Open it, and save it again.") from None


def _rows(sheet: Any) -> Iterator[Any]:
    # The size that a sheet states may be too small, and rows beyond it would be lost.
    sheet.reset_dimensions()
    yield from sheet.iter_rows()


def _choose(sheets: list[Any], wanted: str | None) -> str:
    """The title of the `wanted` sheet, or of the only one with a table: a row of two cells."""

    def with_cells(least: int) -> list[Any]:
        return [
            sheet
            for sheet in sheets
            if any(sum(cell.value is not None for cell in row) >= least for row in _rows(sheet))
        ]

    named = [sheet for sheet in sheets if wanted and sheet.title.lower() == wanted.lower()]
    chosen = named if wanted else with_cells(2) or with_cells(1) or sheets[:1]
    if len(chosen) != 1:
        problem = "several sheets" if wanted is None else f"no sheet {wanted!r}"
        raise UsageError(
            f"The workbook has {problem}. Choose one with --sheet NAME.",
            details="Sheets: " + ", ".join(repr(sheet.title) for sheet in sheets),
        )
    return str(chosen[0].title)


def _cells(row: Any, written: Any) -> list[str]:
    for cell, source in zip(row, written, strict=True):
        if source.data_type == "f" and cell.value is None and cell.data_type == "n":
            raise UsageError(
                f"Cell {source.coordinate} has a formula that was never worked out. "
                "Open the workbook in a spreadsheet program, and save it again."
            )
    cells = [_text(cell) for cell in row]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, str):
        return ESCAPED.sub(lambda found: chr(int(found[1], 16)), value)
    text = cell_text(
        float(f"{value:.{SPREADSHEET_DIGITS}g}") if isinstance(value, float) else value
    )
    padded = text.lstrip("-").isdigit() and re.fullmatch("00+", cell.number_format or "")
    return text.zfill(len(cell.number_format)) if padded else text
