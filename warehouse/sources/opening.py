"""Open a spec's source with the engine that its `read` names."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

import duckdb

from diffgen.domain.calendar import Span
from diffgen.errors import DataError
from diffgen.spec import Spec
from warehouse.sources import parquet_scan
from warehouse.sources.catalog import find_table
from warehouse.sources.duck import DuckEngine
from warehouse.sources.engine import Engine
from warehouse.sources.parquet_folder import Wanted
from warehouse.storage import sql
from warehouse.storage.database import Warehouse
from warehouse.storage.names import canonical_name


@contextmanager
def open_engine(
    warehouse: Warehouse, spec: Spec, span: Span | None = None, also: Sequence[str] = ()
) -> Iterator[Engine]:
    """With a `span`, files that are partitioned into other periods are not opened.

    `also` names columns to read beside the spec's.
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
        if read:
            yield DuckEngine(cursor, *parquet_scan.folder_source(cursor, wanted))
        else:
            yield DuckEngine(cursor, find_table(warehouse, spec.source).sql)
    finally:
        with suppress(duckdb.Error):
            cursor.close()
            warehouse.connection.execute("RESET preserve_insertion_order")


def _charged_in_format_1(warehouse: Warehouse, spec: Spec) -> bool:
    charges = "FROM audit.ledger WHERE source = ? AND format_version IS NULL"
    return bool(warehouse.rows(charges, canonical_name(spec.source)))
