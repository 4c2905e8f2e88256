"""Open a source with the engine that its `read` options name."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import replace
from tempfile import SpooledTemporaryFile
from typing import IO

import duckdb

from diffgen.errors import DataError, DiffgenError
from warehouse.sources import parquet_scan
from warehouse.sources.catalog import find_table
from warehouse.sources.columns import SourceColumn
from warehouse.sources.duckdb_engine import DuckDBEngine
from warehouse.sources.engine import Engine
from warehouse.sources.location import SourceLocation
from warehouse.sources.postgres.catalog import describe
from warehouse.sources.postgres.engine import open_postgres
from warehouse.sources.postgres.identity import TableIdentity
from warehouse.sources.request import ReadRequest, Source
from warehouse.storage import sql
from warehouse.storage.database import Warehouse, scratch_folder
from warehouse.storage.names import canonical_name, location

# A snapshot's codes stay in memory up to this size. Past it they go to the private scratch folder.
CODE_BYTES_IN_MEMORY = 32 << 20


def locate_source(source: Source) -> SourceLocation:
    """Where a source lives. For Postgres this asks the server, and reads no row."""
    if (read := source.read) and read.postgres:
        return SourceLocation(postgres=describe(read.postgres, str(read.table)).identity)
    return SourceLocation(location(read))


def list_columns(warehouse: Warehouse, request: ReadRequest) -> Sequence[SourceColumn]:
    """A source's columns, with no row read. In a folder, only the requested ones have types."""
    if (read := request.source.read) and read.postgres:
        return describe(read.postgres, str(read.table)).columns
    with open_engine(warehouse, request) as engine:
        return engine.columns()


@contextmanager
def open_engine(
    warehouse: Warehouse, request: ReadRequest, claimed: SourceLocation | None = None
) -> Iterator[Engine]:
    """As `open_engines`, for one source."""
    with open_engines(warehouse, [request], [claimed] if claimed else ()) as (engine,):
        yield engine


def open_engines(
    warehouse: Warehouse, requests: Sequence[ReadRequest], claimed: Sequence[SourceLocation] = ()
) -> AbstractContextManager[Sequence[Engine]]:
    """Open sources for the length of a context. This is the only place that picks an engine.

    They share one connection, so any one's queries can read the others' temporary tables. `claimed`
    are the locations that a charge will be for, which the sources must still have.
    """
    read = requests[0].source.read
    if read and read.spark:
        return _open_on_spark(warehouse, read.spark, requests)
    if read and read.postgres:
        return _open_postgres(warehouse, requests, claimed)
    return _open_in_duckdb(warehouse, requests)


@contextmanager
def _open_in_duckdb(
    warehouse: Warehouse, requests: Sequence[ReadRequest]
) -> Iterator[list[Engine]]:
    with _own_cursor(warehouse) as cursor, _code_files(warehouse, len(requests)) as files:
        yield [
            DuckDBEngine(cursor, *parquet_scan.folder_source(cursor, request), code_file=file)
            if request.source.read
            else DuckDBEngine(
                cursor, find_table(warehouse, request.source.name).sql, code_file=file
            )
            for request, file in zip(requests, files, strict=True)
        ]


@contextmanager
def _open_postgres(
    warehouse: Warehouse, requests: Sequence[ReadRequest], claimed: Sequence[SourceLocation]
) -> Iterator[Sequence[Engine]]:
    scratch = scratch_folder(warehouse.path)
    with (
        _own_cursor(warehouse) as cursor,
        _code_files(warehouse, len(requests)) as files,
        open_postgres(cursor, scratch, requests, files) as engines,
    ):
        for request, engine, place in zip(requests, engines, claimed, strict=False):
            if place.postgres and not _is_as_claimed(
                warehouse, place.postgres, engine.relation.identity
            ):
                name = request.source.name
                raise DiffgenError(f"{name} was not the same table twice. Run it again.")
        yield engines


@contextmanager
def _open_on_spark(
    warehouse: Warehouse, address: str, requests: Sequence[ReadRequest]
) -> Iterator[Sequence[Engine]]:
    from warehouse.sources.spark import open_spark

    with open_spark(address, requests) as engines:
        for name, engine in zip((own.source.name for own in requests), engines, strict=True):
            if engine.uneven_depths and _charged_in_format_1(warehouse, name):
                raise DataError(
                    f"The files of {name} lie at different depths. For its earlier charges "
                    "Spark read some of them alone, so the rest may be copies. Move those out of "
                    "the folder, or put all the files at one depth.",
                    details=engine.uneven_depths,
                )
        yield engines


@contextmanager
def _own_cursor(warehouse: Warehouse) -> Iterator[duckdb.DuckDBPyConnection]:
    """A cursor on the warehouse, whose temporary tables go when it closes."""
    cursor = warehouse.connection.cursor()
    try:
        cursor.execute(f"USE {sql.name(warehouse.catalog)}")
        yield cursor
    finally:
        with suppress(duckdb.Error):
            cursor.close()
            warehouse.connection.execute("RESET preserve_insertion_order")


@contextmanager
def _code_files(warehouse: Warehouse, count: int) -> Iterator[list[IO[bytes]]]:
    """Files for snapshots' codes, which only their owner can read, and which go as they close."""
    scratch = str(scratch_folder(warehouse.path))
    with ExitStack() as files:
        each = (SpooledTemporaryFile(CODE_BYTES_IN_MEMORY, dir=scratch) for _ in range(count))  # noqa: SIM115
        yield list(map(files.enter_context, each))


def _is_as_claimed(warehouse: Warehouse, claimed: TableIdentity, found: TableIdentity) -> bool:
    """Whether the table read is the one claimed, or a new, uncharged one under the same name."""
    new = set(found.inputs) - set(claimed.inputs)
    names = {replace(address, table_oid=None) for address in claimed.inputs}
    charged = "FROM private.postgres_tables WHERE cluster = ? AND table_oid = ?"
    return all(
        replace(address, table_oid=None) in names
        and not warehouse.rows(charged, address.cluster, address.table_oid)
        for address in new
    )


def _charged_in_format_1(warehouse: Warehouse, source: str) -> bool:
    charges = "FROM audit.ledger WHERE source = ? AND format_version IS NULL"
    return bool(warehouse.rows(charges, canonical_name(source)))
