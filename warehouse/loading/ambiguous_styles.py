"""Find the columns whose decimal mark or date order depends on which rows the file has.

A cell such as 1.234 or 03/04/2024 is read in a style that other cells show. Each further row can
only rule more styles out. So if nothing in the table rules out the style that was used, then fewer
rows would have led to the same one, or to a refusal.
"""

from collections.abc import Iterable

from warehouse.loading.dates import ORDERS
from warehouse.loading.numbers import MARKS
from warehouse.loading.options import Options
from warehouse.loading.report import LoadedColumn, LoadReport
from warehouse.loading.type_evidence import TypeEvidence


def note_styles(
    report: LoadReport,
    last: LoadReport | None,
    options: Options,
    evidence_by_column: Iterable[TypeEvidence],
) -> None:
    """Record which styles the options gave, and which the cells of the table rule out."""
    ruled_out = set(last.ruled_out if last else ())
    for evidence in evidence_by_column:
        ruled_out |= {*MARKS, *ORDERS} - evidence.numbers.styles - evidence.dates.styles
    for styles, given in ((MARKS, options.decimal), (ORDERS, options.date_order)):
        before = [style for style in (last.stated if last else ()) if style in styles]
        report.stated += [given] if given else before
    report.ruled_out = sorted(ruled_out)


def option_needed(column: LoadedColumn, evidence: TypeEvidence, report: LoadReport) -> str:
    """The option that would settle an ambiguous column's style, or nothing if it is settled."""

    def is_open(style: str | None, styles: Iterable[str], against: list[str]) -> bool:
        stated = set(report.stated).intersection(styles)
        return style not in stated if stated else style in against

    dates = column.kind == "date" and "ambiguous order" in evidence.dates.traits
    if dates and is_open(column.style, ORDERS, report.ruled_out):
        return "--date-order"
    # A point in a cell that was kept as typed reads as a decimal point.
    mark = column.style if column.kind == "number" else "point"
    # Between commas, 1.234 has a decimal point unless its own column shows otherwise.
    against = ["comma"] if report.points_are_usual else report.ruled_out
    points = "." in evidence.numbers.ambiguous_marks and is_open(mark, MARKS, against)
    commas = column.kind == "number" and "," in evidence.numbers.ambiguous_marks
    return "--decimal" if points or (commas and is_open(mark, MARKS, report.ruled_out)) else ""
