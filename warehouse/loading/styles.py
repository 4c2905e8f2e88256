"""Find the columns whose decimal mark or date order hangs on which rows the file happens to have.

A cell such as 1.234 or 03/04/2024 is read in a style that other cells show. Each further row can
only rule more styles out. So if nothing in the table rules out the style that was used, then fewer
rows would have led to the same one, or to a refusal.
"""

from collections.abc import Iterable

from warehouse.loading.dates import ORDERS
from warehouse.loading.numbers import MARKS
from warehouse.loading.options import Options
from warehouse.loading.reading import Column, Reading
from warehouse.loading.survey import Survey


def note_styles(
    reading: Reading, last: Reading | None, options: Options, surveys: Iterable[Survey]
) -> None:
    ruled_out = set(last.ruled_out if last else ())
    for survey in surveys:
        ruled_out |= {*MARKS, *ORDERS} - survey.numbers.styles - survey.dates.styles
    for styles, given in ((MARKS, options.decimal), (ORDERS, options.date_order)):
        before = [style for style in (last.stated if last else ()) if style in styles]
        reading.stated += [given] if given else before
    reading.ruled_out = sorted(ruled_out)


def doubt(column: Column, survey: Survey, reading: Reading) -> str:
    """The option that would settle the column, or nothing if it is settled."""

    def is_open(style: str | None, styles: Iterable[str], against: list[str]) -> bool:
        stated = set(reading.stated).intersection(styles)
        return style not in stated if stated else style in against

    dates = column.kind == "date" and "ambiguous" in survey.dates.traits
    if dates and is_open(column.style, ORDERS, reading.ruled_out):
        return "--date-order"
    # A point in a cell that was kept as typed reads as a decimal point.
    mark = column.style if column.kind == "number" else "point"
    # Between commas, 1.234 has a decimal point unless its own column shows otherwise.
    against = ["comma"] if reading.points_are_usual else reading.ruled_out
    points = "ambiguous ." in survey.numbers.traits and is_open(mark, MARKS, against)
    commas = column.kind == "number" and "ambiguous ," in survey.numbers.traits
    return "--decimal" if points or (commas and is_open(mark, MARKS, reading.ruled_out)) else ""
