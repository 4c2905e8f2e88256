"""Read Stata, SPSS and SAS files as records of text, with the codebook that they carry."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import loky
import numpy as np
import pyreadstat

from diffgen.errors import UsageError
from warehouse.loading.cells import TYPED, Record, cell_text
from warehouse.loading.options import Options, check_width
from warehouse.loading.reading import Codebook, Reading

CELLS_AT_ONCE, FAR = 4_000_000, 1e300
DAMAGE = pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError, OverflowError
READERS: dict[str, Callable[..., Any]] = {
    "stata": partial(pyreadstat.read_dta, user_missing=True),
    "spss": partial(pyreadstat.read_sav, user_missing=True),
    "sas": partial(pyreadstat.read_sas7bdat, user_missing=True),
    "sas transport": pyreadstat.read_xport,
}


def read_statistical(
    path: Path, options: Options, reading: Reading
) -> tuple[list[str], Iterator[Record], dict[int, Codebook]]:
    """The names, the rows, and the codebook of each column that has one."""
    if reading.format == "sas transport" and path.stat().st_size % 80:
        raise UsageError("The file is cut short: SAS writes whole records of 80 bytes.")
    read = partial(_read, READERS[reading.format], path, encoding=options.encoding)
    about = read(metadataonly=True)[1]
    names, labels = about.column_names, about.variable_value_labels
    check_width(len(names))
    if options.catalog:
        formats = _read(pyreadstat.read_sas7bcat, options.catalog, encoding=options.encoding)[1]
        sets = about.variable_to_label.items()
        labels = {name: formats.value_labels.get(wanted, {}) for name, wanted in sets}
    as_codes = {name.lower() for name in (names if options.codes else options.text)}
    books = {}
    for index, name in enumerate(names):
        numeric = about.readstat_variable_types[name] != "string"
        named = {_code(code, numeric): label for code, label in labels.get(name, {}).items()}
        ranges = [(found["lo"], found["hi"]) for found in about.missing_ranges.get(name, ())]
        missing = [_code(low, numeric) for low, high in ranges if low == high]
        if named or ranges:
            # An open end is infinite, which JSON cannot hold.
            spans = [(max(a, -FAR), min(b, FAR)) for a, b in ranges if a != b and type(a) is float]
            book = Codebook(named, missing, spans)
            books[index] = book if name.lower() in as_codes else book.with_words()

    def records() -> Iterator[Record]:
        step = CELLS_AT_ONCE // max(1, len(names))
        for start in count(0, step):
            data = read(row_offset=start, row_limit=step)[0]
            kinds = (about.readstat_variable_types[name] for name in names)
            columns = list(map(_cells, data.values(), kinds, map(books.get, count())))
            rows = zip(*columns, strict=True)
            yield from (Record(line, list(row)) for line, row in enumerate(rows, start + 1))
            if not columns or len(columns[0]) < step:
                return

    return names, records(), books


def _read(reader: Callable[..., Any], path: Path | str, **options: Any) -> Any:
    """In a process of its own, as some damaged files crash ReadStat."""
    try:
        with loky.ProcessPoolExecutor(1) as apart:
            return apart.submit(reader, str(path), output_format="dict", **options).result()
    except (*DAMAGE, loky.BrokenProcessPool) as error:
        raise UsageError(
            "The file is damaged or cut short, or its text needs another --encoding.",
            details=str(error),
        ) from None


def _code(value: object, numeric: bool) -> str:
    """Among numbers, a letter is one of Stata's and SAS's missing values, which they write `.a`."""
    return f".{value}" if numeric and isinstance(value, str) else cell_text(value).lstrip(TYPED)


def _cells(values: list[Any], kind: str, book: Codebook | None) -> list[str]:
    words = book.labels if book and book.in_words else {}
    texts = {}
    for value in set(values):
        # A Stata float holds 0.1 as 0.10000000149.
        exact = float(str(np.float32(value))) if kind == "float" and type(value) is float else value
        code = _code(exact, kind != "string")
        texts[value] = words.get(code) or (code if isinstance(value, str) else cell_text(exact))
    return [texts[value] for value in values]
