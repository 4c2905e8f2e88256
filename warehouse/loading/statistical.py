"""Read Stata, SPSS and SAS files as records of text, with the codebook that they carry."""

import shlex
from collections.abc import Callable, Iterator
from datetime import time
from functools import partial
from itertools import count
from mmap import ACCESS_READ, mmap
from pathlib import Path
from typing import Any

import loky
import numpy as np
import pyreadstat

from diffgen.errors import UsageError
from warehouse.loading.cells import TYPED, Record, cell_text
from warehouse.loading.options import Options, check_width
from warehouse.loading.report import Codebook, LoadReport

# How many cells are read at a time, which trades memory against starting a process for each part.
# Then, what stands for the open end of a range of missing codes.
CELLS_AT_ONCE, LARGEST_RANGE_END = 4_000_000, 1e300
# The reading process ends after this long unused. It holds memory, and takes a second to start.
READER_IDLE_SECONDS = 5
# What starts each data set in a SAS transport file.
MEMBER = b"HEADER RECORD*******MEMB"
DAMAGE = pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError, OverflowError
READERS: dict[str, Callable[..., Any]] = {
    "stata": partial(pyreadstat.read_dta, user_missing=True),
    "spss": partial(pyreadstat.read_sav, user_missing=True),
    "sas": partial(pyreadstat.read_sas7bdat, user_missing=True),
    "sas transport": pyreadstat.read_xport,
}
# A SAS transport file is made of records of this length.
TRANSPORT_RECORD_BYTES = 80


def read_statistical(
    path: Path, options: Options, report: LoadReport, earlier: LoadReport | None
) -> tuple[list[str], Iterator[Record], dict[int, Codebook]]:
    """The names, the rows, and the codebook of each column that has one."""
    if report.format == "sas transport":
        _check_transport(path)
    read = partial(_read, READERS[report.format], path, encoding=options.encoding)
    about = read(metadataonly=True)[1]
    names, labels = about.column_names, about.variable_value_labels
    check_width(len(names))
    if options.catalog:
        formats = _read(pyreadstat.read_sas7bcat, options.catalog, encoding=options.encoding)[1]
        sets = about.variable_to_label.items()
        labels = {name: formats.value_labels.get(wanted, {}) for name, wanted in sets}
    as_codes = {name.lower() for name in (names if options.codes else options.text)}
    before = {c.name.lower(): c.codebook for c in (earlier.columns if earlier else ())}
    as_codes |= {name for name, codebook in before.items() if codebook and codebook.keeps_codes}
    codebooks = {}
    for index, name in enumerate(names):
        numeric = about.readstat_variable_types[name] != "string"
        named = {_code(code, numeric): label for code, label in labels.get(name, {}).items()}
        ranges = [(found["lo"], found["hi"]) for found in about.missing_ranges.get(name, ())]
        missing = [_code(low, numeric) for low, high in ranges if low == high]
        if named or ranges:
            # An open end is infinite, which JSON cannot hold.
            spans = [
                (max(a, -LARGEST_RANGE_END), min(b, LARGEST_RANGE_END))
                for a, b in ranges
                if a != b and type(a) is float
            ]
            if len(spans) + len(missing) < len(ranges):
                report.notes.append(
                    f"The missing range of {name!r} is not of numbers, and is lost."
                )
            codebook = Codebook(named, missing, spans)
            if name.lower() not in as_codes:
                _check_top_codes(name, codebook)
                codebook = codebook.with_words(before.get(name.lower()))
            if codebook.in_words and len(set(codebook.labels.values())) < len(codebook.labels):
                report.notes.append(
                    f"Some codes of {name!r} share a label, and are stored as one value. "
                    f"--text {shlex.quote(name)} keeps them apart."
                )
            codebooks[index] = codebook

    def records() -> Iterator[Record]:
        step = CELLS_AT_ONCE // max(1, len(names))
        for start in count(0, step):
            part = partial(read, row_offset=start, row_limit=step)
            data = part()[0]
            clocks = [name for name, values in data.items() if time in set(map(type, values))]
            if clocks and report.format != "stata":
                # The library would wrap a duration of 30 hours round to 06:00.
                seconds = part(usecols=clocks, disable_datetime_conversion=True)[0]
                data |= {name: list(map(_duration, seconds[name])) for name in clocks}
            kinds = (about.readstat_variable_types[name] for name in names)
            columns = list(map(_cells, names, data.values(), kinds, map(codebooks.get, count())))
            rows = zip(*columns, strict=True)
            yield from (Record(line, list(row)) for line, row in enumerate(rows, start + 1))
            if not columns or len(columns[0]) < step:
                return

    return names, records(), codebooks


def _check_top_codes(name: str, codebook: Codebook) -> None:
    """Refuse a top code that directly follows another label's code.

    In a list that was numbered from the rows, one more label would take the top code's number.
    """
    if any(str(int(code) - 1) in codebook.labels for code in codebook.top_codes):
        raise UsageError(
            f"The labels of {name!r} may be numbers or categories. Pass --text "
            f"{shlex.quote(name)} to keep its codes, if those are the numbers."
        )


def _check_transport(path: Path) -> None:
    """Refuse a SAS transport file that is cut short, or has several data sets.

    The format states no size, and the library would take a second data set for rows.
    """
    with path.open("rb") as file, mmap(file.fileno(), 0, access=ACCESS_READ) as raw:
        if len(raw) % TRANSPORT_RECORD_BYTES:
            raise UsageError("The file is cut short: SAS writes whole records of 80 bytes.")
        if raw.find(MEMBER) != raw.rfind(MEMBER):
            raise UsageError("The file holds several data sets. Export one by itself.")


def _duration(seconds: object) -> object:
    if not isinstance(seconds, float):
        return seconds
    minutes, rest = divmod(abs(seconds), 60)
    clock = f"{minutes // 60:02.0f}:{minutes % 60:02.0f}:{rest:09.6f}".removesuffix(".000000")
    return f"-{clock}" if seconds < 0 else clock


def _read(reader: Callable[..., Any], path: Path | str, **options: Any) -> Any:
    """Call a reader in a process of its own, as some damaged files crash ReadStat."""
    apart = loky.get_reusable_executor(max_workers=1, timeout=READER_IDLE_SECONDS)
    try:
        whole_path = str(Path(path).absolute())
        return apart.submit(reader, whole_path, output_format="dict", **options).result()
    except (*DAMAGE, loky.BrokenProcessPool) as error:
        apart.shutdown()
        raise UsageError(
            "The file is damaged or cut short, or its text needs another --encoding.",
            details=str(error),
        ) from None


def _code(value: object, numeric: bool) -> str:
    """A value as a codebook's key. Among numbers, a letter is a missing value, written `.a`."""
    tagged = numeric and isinstance(value, str) and len(value) == 1
    return f".{value}" if tagged else cell_text(value).lstrip(TYPED)


def _cells(name: str, values: list[Any], kind: str, codebook: Codebook | None) -> list[str]:
    words = codebook.labels if codebook and codebook.in_words else {}
    texts, labels = {}, set(words.values())
    for value in set(values):
        # A Stata float holds 0.1 as 0.10000000149.
        short = kind == "float" and type(value) is float and not value.is_integer()
        exact = float(str(np.float32(value))) if short else value
        code = _code(exact, kind != "string")
        if code in labels and code not in words:
            raise UsageError(
                f"A label of {name!r} is also a code. Pass --text {shlex.quote(name)}."
            )
        texts[value] = words.get(code) or (code if isinstance(value, str) else cell_text(exact))
    return [texts[value] for value in values]
