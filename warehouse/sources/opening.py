"""Open a spec's source with the engine that its `read` names."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace

import duckdb

from diffgen.errors import DataError, DiffgenError
from diffgen.schema.calendar import Span
from diffgen.spec import Spec
from warehouse.sources import parquet_scan
from warehouse.sources.catalog import find_table
from warehouse.sources.cell_sql import SourceColumn
from warehouse.sources.duck import DuckEngine
from warehouse.sources.engine import Engine
from warehouse.sources.parquet_folder import Wanted
from warehouse.sources.places import Places
from warehouse.sources.postgres.catalog import describe
from warehouse.sources.postgres.copying import open_postgres
from warehouse.sources.postgres.identity import Identity
from warehouse.storage import sql
from warehouse.storage.database import Warehouse, scratch_folder
from warehouse.storage.names import canonical_name, location


def places_of(spec: Spec) -> Places:
    if spec.read and spec.read.postgres:
        return Places(postgres=describe(spec.read.postgres, str(spec.read.table)).identity)
    return Places(location(spec))


def list_columns(warehouse: Warehouse, spec: Spec) -> Sequence[SourceColumn]:
    """No row is read. Of a folder's columns, only those that the spec names have their types."""
    if spec.read and spec.read.postgres:
        return describe(spec.read.postgres, str(spec.read.table)).columns
    with open_engine(warehouse, spec) as engine:
        return engine.columns()


@contextmanager
def open_engine(
    warehouse: Warehouse,
    spec: Spec,
    span: Span | None = None,
    also: Sequence[str] = (),
    places: Places | None = None,
    ids: Sequence[str] = (),
) -> Iterator[Engine]:
    """With a `span`, files that are partitioned into other periods are not opened.

    `also` names columns to read beside the spec's. `places` are those that a charge will be for.
    `ids` are columns to read as the spec's unit is, where that is yet to be chosen.
    """
    read = spec.read
    wanted = Wanted(spec, span, also)
    if read and read.spark:
        from warehouse.sources.spark import open_spark

        with open_spark(read.spark, read.table, wanted) as engine:
            if engine.uneven_depths and _charged_in_format_1(warehouse, spec):
                raise DataError(
                    f"The files of {spec.source} lie at different depths. For its earlier charges "
                    "Spark read some of them alone, so the rest may be copies. Move those out of "
                    "the folder, or put all the files at one depth.",
                    details=engine.uneven_depths,
                )
            yield engine
        return
    # A cursor of its own, whose temporary tables go when it closes.
    cursor = warehouse.connection.cursor()
    try:
        cursor.execute(f"USE {sql.name(warehouse.catalog)}")
        if spec.in_postgres:
            with open_postgres(cursor, scratch_folder(warehouse.path), wanted, ids) as copied:
                claimed = places.postgres if places else None
                if claimed and not _is_as_claimed(warehouse, claimed, copied.relation.identity):
                    raise DiffgenError(f"{spec.source} was not the same table twice. Run it again.")
                yield copied
        elif read:
            yield DuckEngine(cursor, *parquet_scan.folder_source(cursor, wanted))
        else:
            yield DuckEngine(cursor, find_table(warehouse, spec.source).sql)
    finally:
        with suppress(duckdb.Error):
            cursor.close()
            warehouse.connection.execute("RESET preserve_insertion_order")


def _is_as_claimed(warehouse: Warehouse, claimed: Identity, found: Identity) -> bool:
    """A table may have been replaced under its name meanwhile, by one that no charge has read."""
    new = set(found.inputs) - set(claimed.inputs)
    names = {replace(address, table_oid=None) for address in claimed.inputs}
    charged = "FROM private.postgres_tables WHERE cluster = ? AND table_oid = ?"
    return all(
        replace(address, table_oid=None) in names
        and not warehouse.rows(charged, address.cluster, address.table_oid)
        for address in new
    )


def _charged_in_format_1(warehouse: Warehouse, spec: Spec) -> bool:
    charges = "FROM audit.ledger WHERE source = ? AND format_version IS NULL"
    return bool(warehouse.rows(charges, canonical_name(spec.source)))
