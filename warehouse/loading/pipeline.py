"""The steps of a load: unpack, split into cells, spool, decide the types, store."""

import unicodedata
from dataclasses import fields, replace
from functools import partial
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

import duckdb

from diffgen.errors import DiffgenError, UsageError
from warehouse.loading.cells import TYPED, Rows
from warehouse.loading.deciding import decide_columns
from warehouse.loading.decoding import find_encoding
from warehouse.loading.delimited import read_delimited
from warehouse.loading.excel import read_excel
from warehouse.loading.filling import fill
from warehouse.loading.json_lines import is_json, read_json_lines
from warehouse.loading.layout import find_table
from warehouse.loading.options import Mode, Options
from warehouse.loading.parquet import copy_parquet, describe_parquet
from warehouse.loading.reading import Codebook, Reading
from warehouse.loading.spool import Spool
from warehouse.loading.statistical import READERS, read_statistical
from warehouse.loading.storing import Target, find_target, store
from warehouse.loading.unpacking import copy, unpack
from warehouse.storage.database import Warehouse, is_disk_fault, scratch_folder

TYPING = {"decimal", "date_order", "first_year", "text", "day_numbers"}
LINES = {*TYPING, "skip", "drop_lines"}
STATISTICAL = {*TYPING, "encoding", "codes"}
APPLY = {
    "csv": {*LINES, "columns", "keep_lines", "encoding", "separator", "quote"},
    "excel": {*LINES, "columns", "keep_lines", "sheet"},
    "jsonl": {*LINES, "encoding"},
    "parquet": set(),
    **dict.fromkeys(("stata", "spss"), STATISTICAL),
    **dict.fromkeys(("sas", "sas transport"), STATISTICAL | {"catalog"}),
}


def load_file(
    warehouse: Warehouse,
    path: Path,
    table: str,
    mode: Mode = "create",
    options: Options | None = None,
    piped: IO[bytes] | None = None,
) -> Reading:
    """Load `path`, or else `piped`, and say how it was read. A failure changes nothing."""
    target = find_target(warehouse, table, mode, path)
    if path.resolve() == warehouse.path:
        raise UsageError(f"{path.name} is the warehouse itself.")
    reading, failed = Reading(), f"{path.name} was not loaded."
    try:
        with TemporaryDirectory(dir=scratch_folder(warehouse.path)) as name:
            if piped or not path.is_file():
                path = copy(piped or path.open("rb"), Path(name, "piped"))
            _load(warehouse, path, target, options or Options(), reading, Path(name))
    except UsageError as error:
        raise UsageError(f"{failed} {error}", details=error.details) from None
    except OSError as error:
        raise UsageError(f"{failed} {error.strerror}: {error.filename or path}") from None
    except duckdb.OutOfMemoryException as error:
        raise DiffgenError(
            f"{failed} Raise DIFFGEN_MEMORY, as in 4GB.", details=str(error)
        ) from None
    except duckdb.Error as error:
        if reading.format != "parquet" or is_disk_fault(error):
            raise DiffgenError(f"{failed} DuckDB could not store it.", details=str(error)) from None
        raise UsageError(f"{failed} It is damaged or cut short.", details=str(error)) from None
    return reading


def _load(
    warehouse: Warehouse,
    path: Path,
    target: Target,
    options: Options,
    reading: Reading,
    folder: Path,
) -> None:
    path, earlier = unpack(path, options, folder, reading), target.earlier
    if reading.format == "csv":
        before = earlier.encoding if earlier else None
        reading.encoding = find_encoding(path, options.encoding, before, reading)
        reading.format = "jsonl" if is_json(path, reading.encoding, options) else "csv"
    _check_options(options, reading)
    if reading.format == "parquet":
        digest = describe_parquet(warehouse, path, reading, earlier)
        store(warehouse, target, digest, reading, partial(copy_parquet, warehouse, path=path))
        return
    books: dict[int, Codebook] = {}
    rows: Rows
    if reading.format in READERS:
        header, rows, books = read_statistical(path, options, reading, earlier)
    elif reading.encoding is None:
        header, rows = find_table(read_excel(path, options, reading), options, reading, earlier)
    elif reading.format == "jsonl":
        header, rows = read_json_lines(path, reading.encoding, options)
    else:
        rows = read_delimited(path, reading.encoding, options, reading)
        header, rows = find_table(rows, options, reading, earlier)
    with (folder / "spool").open("w+b") as file:
        spool = Spool(file, len(header), rows)
        names, made_up = _names(header, spool, reading)
        worded = (names[index] for index, book in books.items() if book.in_words)
        options = replace(options, text=(*options.text, *worded))
        columns = decide_columns(spool, names, options, reading, earlier)
        reading.rows = spool.rows
        reading.columns = [
            replace(column, codebook=books.get(i), named_by_load=i in made_up)
            for i, column in columns.items()
        ]
        insert = partial(fill, warehouse, spool=spool, columns=columns)
        store(warehouse, target, spool.digest(names), reading, insert)


def _check_options(options: Options, reading: Reading) -> None:
    applying = APPLY[reading.format] | ({"member"} if reading.member else set())
    for option in fields(Options):
        if option.name not in applying and getattr(options, option.name) != option.default:
            flag = option.name.replace("_lines", "_line").replace("_", "-")
            raise UsageError(f"--{flag} does not apply to this file, which is {reading.format}.")
    if options.skip:
        reading.notes.append(f"Set aside everything up to line {options.skip}, as asked.")
    reading.notes += [f"Set aside line {line}, as asked." for line in sorted(options.drop_lines)]


def _names(header: list[str], spool: Spool, reading: Reading) -> tuple[dict[int, str], set[int]]:
    """Names by position, and where they are made up. A column needs a name or a value."""
    header = [unicodedata.normalize("NFC", name.replace("\0", "").lstrip(TYPED)) for name in header]
    written = set(map(str.lower, header))
    taken: set[str] = set()
    names = {}
    for index, name in enumerate(header):
        if not name or name.lower() in taken:
            others = (f"{name or 'column'}_{n}" for n in count(2 if name else index + 1))
            name = next(other for other in others if other.lower() not in written | taken)
        taken.add(name.lower())
        if header[index] or any(map(len, spool.distinct(index))):
            names[index] = name
            has = f"repeats the name {header[index]!r}" if header[index] else "has no name"
            if name != header[index]:
                reading.notes.append(f"Column {index + 1} {has}, and is called {name}.")
    if not names:
        raise UsageError("The file has no columns.")
    return names, {index for index, name in names.items() if name != header[index]}
