"""Find the table among a file's records: where it starts, and what its columns are called."""

from collections import Counter
from functools import partial
from itertools import chain

from diffgen.errors import UsageError
from diffgen.schema.markers import is_marker
from warehouse.loading.body import body_rows, figure_columns, is_figure
from warehouse.loading.cells import Block, Record, Rows
from warehouse.loading.options import Options, check_width
from warehouse.loading.reading import Reading, may_be_a_gap

HEAD_ROWS = 200
# A word above a column with this share of figures is a name. Lower, it is too often a stray cell.
MOSTLY_FIGURES = 0.98
NO_HEADER = "If the file has no header, name its columns with --columns a,b,c."


def find_table(
    records: Rows, options: Options, reading: Reading, earlier: Reading | None
) -> tuple[list[str], Rows]:
    """The names, blank where the header has none, and the rows, all of that width."""
    head, given = _head(records), list(options.columns)
    if earlier and earlier.format in ("csv", "excel") and earlier.header_line is None:
        given = given or [column.name for column in earlier.columns]
    if not head:
        raise UsageError("The file is empty. A table with no rows still needs a header.")
    if reading.format == "excel":
        width = max(len(record.cells) for record in head)
        pad = partial(_padded, width=width)
        head, records = list(map(pad, head)), map(pad, records)
    start = 0 if options.skip is not None else _start(head, given)
    if start:
        _check_title(head, start)
        first, last = head[0].line, head[start - 1].line
        where = f"line {first}" if first == last else f"lines {first} to {last}"
        reading.notes.append(f"Set aside {where}, above the table.")
    top, below = head[start], head[start + 1 :]
    names = [" ".join(cell.split()) for cell in top.cells]
    if given and [name.lower() for name in names if name] != [name.lower() for name in given]:
        _check_given(given, top, below, options)
        names, below = given, [top, *below]
    else:
        reading.header_line = top.line
        if options.skip is None:
            _check_header(top, below)
        is_stated = options.skip is not None or bool(given)
        reading.header_is_sure = is_stated or _stands_above_figures(top, below)
    names = _fitted(names, below)
    return names, body_rows(chain(below, records), names, below, options, reading)


def _head(records: Rows) -> list[Record]:
    """The first records, without the blank ones above them."""
    head: list[Record] = []
    count = 0
    for record in records:
        assert isinstance(record, Record)
        check_width(len(record.cells))
        count += bool(record.filled)
        if count:
            head.append(record)
        if count == HEAD_ROWS or len(head) == 10 * HEAD_ROWS:
            break
    return head


def _padded(record: Record | Block, width: int) -> Record:
    return Record(record.line, record[1] + [""] * (width - len(record[1])))


def _usual_width(records: list[Record]) -> int:
    widths = Counter(len(record.cells) for record in records if record.filled)
    return max(widths, key=lambda width: (widths[width] * (width - 0.9), width), default=0)


def _start(head: list[Record], given: list[str]) -> int:
    """Pass over titles, comments and export details, which are narrower than the table."""
    width = _usual_width(head)
    full = max(len(record.filled) for record in head if len(record.cells) == width)
    for index, record in enumerate(head):
        cells = record.filled
        if not cells:
            continue
        narrow = len(cells) < full
        above_gap = narrow and _ends_in_gap(head[index:], full)
        comment = cells[0].startswith("#") and len(record.cells) != width
        detail = narrow and len(cells) <= 2 and cells[0].endswith(":")
        index_header = len(record.cells) == 2 and not record.cells[0].strip()
        title = narrow and len(cells) <= max(1, full / 2) and not index_header
        sparse_row = len(record.cells) == width and given
        if sparse_row or not (above_gap or comment or detail or title):
            return index
        if not above_gap and all(map(is_figure, cells)):
            return 0 if len(record.cells) != width else index
    return 0


def _check_title(head: list[Record], start: int) -> None:
    """One column with a separator in some cells looks like a title above a wider table."""
    above, top = head[start - 1], head[start]
    if len(above.cells) != 1 or not above.filled or above.cells[0].startswith(("#", "`")):
        return
    one_word = len(top.cells) == 2 and " " not in above.cells[0].strip()
    if one_word or start > max(1, len(head) - start):
        raise UsageError(
            f"Line {top.line} has more cells than the lines above it. If it is the header, pass "
            f"--skip {top.line - 1}; if the file has one column, pass --separator none.",
            details=top.shown,
        )


def _ends_in_gap(records: list[Record], full: int) -> bool:
    """Whether these begin with a few short lines and then a blank one."""
    for record in records[:20]:
        if not record.filled:
            return True
        if len(record.filled) > min(2, full - 1):
            break
    return False


def _check_header(top: Record, below: list[Record]) -> None:
    """Data shows itself by a number or a date, or among words by one that comes again below."""
    rows = [
        row
        for row in below
        if len(row.cells) == len(top.cells) and [c.lstrip("\ufeff") for c in row.cells] != top.cells
    ]
    repeats = any(
        name.strip() and name == cell
        for row in rows
        for name, cell in zip(top.cells, row.cells, strict=True)
    )
    above_figures = any(
        not is_marker(top.cells[i].strip() or "?") for i in figure_columns(rows, top)
    )
    if (repeats and not above_figures) or any(map(is_figure, top.filled)):
        raise UsageError(
            f"Line {top.line} looks like data, not column names. {NO_HEADER} If this line is the "
            f"header, pass --skip {top.line - 1}; if line N is, pass --skip N-1.",
            details=top.shown,
        )


def _stands_above_figures(top: Record, below: list[Record]) -> bool:
    """Whether a word of this line heads a column of numbers or dates, and so is no cell of it."""
    rows = (row.cells for row in below if len(row.cells) >= len(top.cells))
    for name, column in zip(map(str.strip, top.cells), zip(*rows, strict=False), strict=False):
        cells = [text for cell in column if (text := cell.strip()) and not is_marker(text)]
        if not cells or may_be_a_gap(name) or name in map(str.strip, column):
            continue
        # A name with a digit may be a code, as V57 is among diagnoses.
        needed = 1 if any(map(str.isdigit, name)) else MOSTLY_FIGURES
        if sum(map(is_figure, cells)) >= needed * len(cells):
            return True
    return False


def _check_given(given: list[str], top: Record, below: list[Record], options: Options) -> None:
    if len(top.cells) < len(given) or any(cell.strip() for cell in top.cells[len(given) :]):
        raise UsageError(
            f"--columns names {len(given)} columns, but line {top.line} has {len(top.cells)}.",
            details=top.shown,
        )
    figures = any(is_figure(cell) for record in below[:5] for cell in record.filled)
    words = [cell for cell in top.filled if not is_figure(cell) and not is_marker(cell)]
    if options.skip is None and figures and len(words) >= len(given):
        raise UsageError(
            f"Line {top.line} looks like a header, though --columns gives the names. Pass "
            f"--skip {top.line} to leave it out, or --skip {top.line - 1} to load it as a row.",
            details=top.shown,
        )


def _fitted(names: list[str], below: list[Record]) -> list[str]:
    """Allow for a separator at the end of the header alone, or of every row alone."""
    width = _usual_width(below)
    if width and not any(names[width:]) and width < len(names):
        return names[:width]
    surplus = (cell for row in below if len(row.cells) == width for cell in row.cells[len(names) :])
    if width > len(names) and not any(map(str.strip, surplus)):
        return names + [""] * (width - len(names))
    return names
