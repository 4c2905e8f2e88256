"""Tell a table's rows from the blank lines, repeated headers and footers among and below them.

Each line that is set aside gets a note in the report.
"""

import re
from collections import deque
from collections.abc import Iterable
from typing import NoReturn

import pyarrow as pa
import pyarrow.compute as pc

from diffgen.errors import UsageError
from diffgen.schema.markers import is_marker
from warehouse.loading.cells import PADDING, Block, Record, Rows
from warehouse.loading.dates import NUMERIC, date_parses
from warehouse.loading.numbers import number_parses
from warehouse.loading.options import Options
from warehouse.loading.report import LoadReport

# How many lines at the end may be a footer. They are held back, and looked at one by one.
FOOTER_ROWS = 20
INVISIBLE = dict.fromkeys(map(ord, PADDING + "\ufeff"))
SUBTOTALS = {"total", "subtotal", "sub-total", "summe", "zwischensumme"}
TOTAL = re.compile(r"(grand |sub-?)?(totals?|totale|totaal|sum|summe|gesamt|insgesamt)\b", re.I)
# A note above or below a table fills at most this many cells, as `Source:, a survey` does. More
# would take short rows for notes.
MAX_NOTE_CELLS = 2
# A lone cell of this many words may be a note, so the steward is asked about it.
MIN_SENTENCE_WORDS = 3
# With fewer rows above it, a sparse last line of numbers is not odd enough to ask about.
MIN_ROWS_FOR_TOTAL = 10


def is_number_or_date(text: str) -> bool:
    """Whether a text is a number or a date, in any style."""
    return bool(number_parses(text) or NUMERIC.fullmatch(text) or date_parses(text))


def body_rows(
    records: Rows, names: list[str], head: list[Record], options: Options, report: LoadReport
) -> Rows:
    """The records that are rows of the table. One that may be a footer is asked about.

    `head` is the first of `records` again, as a sample of what a row looks like.
    """
    sample = [record for record in head if len(record.cells) == len(names) and record.filled]
    if report.header_line and sample and sample[0].line not in options.keep_lines:
        _refuse_second_header(sample)
    tail: deque[Record] = deque()
    after_gap: deque[int] = deque(maxlen=FOOTER_ROWS)
    blank = repeated = subtotal = 0
    gap = False
    for record in (part for row in records for part in _parts(row, names, not subtotal)):
        if isinstance(record, Block):
            yield from (_require_width(tail.popleft(), len(names)) for _ in range(len(tail)))
            yield record
            gap = False
            continue
        first = record.cells[0].strip() if record.cells else ""
        if not first and not record.filled:
            if record.line not in options.drop_lines:
                blank, gap = blank + 1, True
        elif first.lstrip("\ufeff") == names[0] and _is_header(record, names, options):
            repeated += 1
        else:
            if gap:
                after_gap.append(record.line)
                gap = False
            if not subtotal and first.lower() in SUBTOTALS:
                subtotal = record.line
            tail.append(record)
            if len(tail) > FOOTER_ROWS:
                yield _require_width(tail.popleft(), len(names))
    footer = []
    while tail and tail[-1].line not in options.keep_lines:
        apart = bool(after_gap) and all(
            len(record.filled) <= MAX_NOTE_CELLS for record in tail if record.line >= after_gap[-1]
        )
        if not _is_footer(tail[-1], len(names), sample, apart and after_gap[-1] >= tail[0].line):
            break
        footer.append(tail.pop().line)
    yield from (_require_width(record, len(names)) for record in tail)
    if blank:
        report.notes.append(f"Set aside {blank:,} blank line{'s' * (blank > 1)}.")
    if repeated:
        report.notes.append(f"Set aside {repeated:,} repeat{'s' * (repeated > 1)} of the header.")
    if subtotal and subtotal not in (*footer, *options.keep_lines):
        report.notes.append(
            f"Loaded line {subtotal} as a row, though it starts as a total does, and later lines "
            "may too. --drop-line leaves a line out."
        )
    for line in reversed(footer):
        report.notes.append(f"Set aside line {line}, a footer or total below the table.")


def _parts(row: Record | Block, names: list[str], seek_total: bool) -> Iterable[Record | Block]:
    """Split a block into records, unless its lines can only be rows.

    Its last lines are always split off, as they may be a footer.
    """
    if isinstance(row, Record):
        return [row]
    table, body = row.table, len(row.table) - FOOTER_ROWS
    first = pc.utf8_lower(pc.utf8_trim(table[0], PADDING + "\ufeff"))
    suspects = table.filter(pc.is_in(first, pc.utf8_lower(pa.array(["", names[0]]))))
    joined = pc.binary_join_element_wise(*suspects.columns, "").to_pylist()
    odd = {"", "".join(names).translate(INVISIBLE)} & {text.translate(INVISIBLE) for text in joined}
    total = seek_total and pc.any(pc.is_in(first, pa.array(SUBTOTALS))).as_py()
    if body < 1 or table.num_columns != len(names) or total or odd:
        return row.records()
    return [Block(row.line, table[:body]), *row.records(body)]


def _is_header(record: Record, names: list[str], options: Options) -> bool:
    cells = [" ".join(cell.lstrip("\ufeff").split()) for cell in record.cells]
    return cells == names and record.line not in options.keep_lines


def _require_width(record: Record, width: int) -> Record:
    if len(record.cells) != width:
        raise UsageError(
            f"Line {record.line} has {len(record.cells)} cell{'s' * (len(record.cells) > 1)}, and "
            f"the table has {width}. Mend it, or leave it out with --drop-line {record.line}. "
            "If the table itself was misjudged, --separator and --skip settle that.",
            details=record.shown,
        )
    return record


def number_or_date_columns(sample: list[Record], without: Record) -> list[int]:
    """The columns that hold nothing but numbers or dates in the rows other than `without`."""
    columns = zip(*(record.cells for record in sample if record.line != without.line), strict=True)
    return [
        index
        for index, column in enumerate(columns)
        if (values := [text for cell in column if (text := cell.strip())])
        and all(map(is_number_or_date, values))
    ]


def _refuse_second_header(sample: list[Record]) -> None:
    """Refuse a first row of words above numbers or dates, which may be a line of units."""
    top = sample[0]
    if any(map(is_number_or_date, top.filled)):
        return
    words = [top.cells[index].strip() for index in number_or_date_columns(sample, top)]
    words = [word for word in words if word and not is_marker(word)]
    if len(set(words)) > 1 or (words and len(top.filled) < len(top.cells)):
        raise UsageError(
            f"Line {top.line} has words where later rows have numbers or dates. If it gives units, "
            f"pass --drop-line {top.line}; if it is the header, --skip {top.line - 1}; "
            f"if it is a row, --keep-line {top.line}.",
            details=top.shown,
        )


def _is_footer(record: Record, width: int, sample: list[Record], apart: bool) -> bool:
    """Whether a last record is a footer. `apart` says that a blank line parts it from the rows."""
    cells = record.filled
    if len(record.cells) != width:
        return len(record.cells) < width and (apart or (len(cells) == 1 and _is_prose(cells[0])))
    if width == 1 or is_marker(cells[0]):
        return False
    column = [cell.strip() for cell in record.cells].index(cells[0])
    others = [row for row in sample if row.line != record.line]
    if is_number_or_date(cells[0]):
        return column > 0 and _is_bare_total(record, others, apart) and _ask_about(record)
    if any(row.cells[column].strip() == cells[0] for row in others):
        return False
    out_of_place = column in number_or_date_columns(sample, record)
    labelled = TOTAL.fullmatch(cells[0].rstrip(": ")) or (out_of_place and TOTAL.match(cells[0]))
    numbers_follow = all(map(is_number_or_date, cells[1:]))
    lone = len(cells) == 1 and column == 0
    if (labelled and numbers_follow) or (lone and apart and (out_of_place or _is_prose(cells[0]))):
        return True
    sentence = ":" in cells[0] or len(cells[0].split()) >= MIN_SENTENCE_WORDS
    total = labelled or (TOTAL.match(cells[0]) and numbers_follow)
    return bool(total or (lone and (out_of_place or sentence))) and _ask_about(record)


def _is_bare_total(record: Record, others: list[Record], apart: bool) -> bool:
    """Whether a record has only numbers, where every other row has a first cell and more cells."""
    fuller = all(row.cells[0].strip() and len(row.filled) > len(record.filled) for row in others)
    return (
        fuller
        and (apart or len(others) >= MIN_ROWS_FOR_TOTAL)
        and all(map(is_number_or_date, record.filled))
    )


def _ask_about(record: Record) -> NoReturn:
    raise UsageError(
        f"Line {record.line} may be a footer or a total. Leave it out with --drop-line "
        f"{record.line}, or load it as a row with --keep-line {record.line}.",
        details=record.shown,
    )


def _is_prose(text: str) -> bool:
    """Whether a cell reads as a note. A lone number or word is more likely a row cut short."""
    return not is_number_or_date(text) and (" " in text or not text[0].isalnum())
