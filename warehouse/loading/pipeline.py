"""The steps of a load: unpack, split into cells, spool, decide the types, store."""

import unicodedata
from collections.abc import Iterator
from dataclasses import fields
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

from diffgen.errors import DiffgenError, UsageError
from warehouse.loading.deciding import decide_columns
from warehouse.loading.decoding import find_encoding
from warehouse.loading.delimited import read_delimited
from warehouse.loading.excel import read_excel
from warehouse.loading.filling import fill
from warehouse.loading.json_lines import is_json, read_json_lines
from warehouse.loading.layout import NO_HEADER, find_table
from warehouse.loading.options import Mode, Options
from warehouse.loading.parquet import copy_parquet, describe_parquet
from warehouse.loading.reading import Reading, Record
from warehouse.loading.spool import Spool
from warehouse.loading.storing import Target, find_target, store
from warehouse.loading.unpacking import unpack
from warehouse.storage.database import Warehouse, scratch_folder

NOT_FOR = {
    "csv": {"sheet"},
    "excel": {"encoding", "separator", "quote"},
    "jsonl": {"sheet", "separator", "quote", "columns", "keep_lines"},
    "parquet": {field.name for field in fields(Options)} - {"member"},
}


def load_file(
    warehouse: Warehouse,
    path: Path,
    table: str,
    mode: Mode = "create",
    options: Options | None = None,
) -> Reading:
    """Load `path` as `main.table` and say how it was read. A failure changes nothing."""
    target = find_target(warehouse, table, mode)
    if path.resolve() == warehouse.path:
        raise UsageError(f"{path.name} is the warehouse itself.")
    try:
        with TemporaryDirectory(dir=scratch_folder(warehouse.path)) as folder:
            return _load(warehouse, path, target, options or Options(), Path(folder))
    except UsageError as error:
        raise UsageError(f"{path.name} was not loaded. {error}", details=error.details) from None
    except OSError as error:
        where = error.filename or path
        raise UsageError(f"{path.name} was not loaded. {error.strerror}: {where}") from None
    except duckdb.Error as error:
        memory = isinstance(error, duckdb.OutOfMemoryException)
        cause = "Raise DIFFGEN_MEMORY, as in 4GB." if memory else "DuckDB could not store it."
        raise DiffgenError(f"{path.name} was not loaded. {cause}", details=str(error)) from None


def _load(
    warehouse: Warehouse, path: Path, target: Target, options: Options, folder: Path
) -> Reading:
    reading = Reading()
    plain = unpack(path, options, folder, reading)
    if reading.format == "csv":
        before = target.earlier.encoding if target.earlier else None
        reading.encoding = find_encoding(plain, options.encoding, before)
        reading.format = "jsonl" if is_json(plain, reading.encoding, options) else "csv"
    _check_options(options, reading)
    if reading.format == "parquet":
        digest = describe_parquet(warehouse, plain, reading, target.earlier)
        store(
            warehouse, target, path, digest, reading, partial(copy_parquet, warehouse, path=plain)
        )
        return reading
    header, records = _cells(plain, target.earlier, options, reading)
    with (folder / "spool").open("w+b") as file:
        spool = Spool(file, len(header), records)
        names = _names(header, spool, reading)
        reading.rows = spool.rows
        reading.columns = decide_columns(spool, names, options, reading, target.earlier)
        reading.notes += [
            f"Other cells disagree with how column {column.name!r} was read. To release it, load "
            f"the table again with {column.doubt} or --text."
            for column in reading.columns
            if column.doubt
        ]
        columns = dict(zip(names, reading.columns, strict=True))
        insert = partial(fill, warehouse, spool=spool, columns=columns, folder=folder)
        store(warehouse, target, path, spool.digest(names), reading, insert)
    return reading


def _check_options(options: Options, reading: Reading) -> None:
    if options.member and not reading.member:
        raise UsageError("--member is for zip files, and this is not one.")
    for name in sorted(NOT_FOR[reading.format]):
        if getattr(options, name) != getattr(Options(), name):
            flag = name.replace("_lines", "_line").replace("_", "-")
            raise UsageError(f"--{flag} does not apply to this file, which is {reading.format}.")
    if options.skip:
        reading.notes.append(f"Set aside everything up to line {options.skip}, as asked.")
    for line in sorted(options.drop_lines):
        reading.notes.append(f"Set aside line {line}, as asked.")


def _cells(
    path: Path, earlier: Reading | None, options: Options, reading: Reading
) -> tuple[list[str], Iterator[Record]]:
    if reading.encoding is None:
        records = read_excel(path, options, reading)
    elif reading.format == "jsonl":
        return read_json_lines(path, reading.encoding, options)
    else:
        records = read_delimited(path, reading.encoding, options, reading)
    known: tuple[str, ...] = ()
    if earlier and earlier.format != "jsonl" and earlier.header_line is None:
        known = tuple(column.name for column in earlier.columns)
    return find_table(records, options, reading, known)


def _names(header: list[str], spool: Spool, reading: Reading) -> dict[int, str]:
    """Names by position. A column with neither a name nor a value is no column."""
    names: dict[int, str] = {}
    seen: dict[str, int] = {}
    for index, written in enumerate(header):
        name = unicodedata.normalize("NFC", written.replace("\0", ""))
        if not name:
            if not any(spool.distinct(index)):
                continue
            name = f"column_{index + 1}"
            reading.notes.append(f"Column {index + 1} has no name, and is called {name}.")
        if (first := seen.setdefault(name.lower(), index)) != index:
            raise UsageError(
                f"Columns {first + 1} and {index + 1} have the same name. {NO_HEADER} "
                f"To replace a header, add --skip {reading.header_line or 1}.",
                details=f"The name is {name!r}.",
            )
        names[index] = name
    if not names:
        raise UsageError("The file has no columns.")
    return names
