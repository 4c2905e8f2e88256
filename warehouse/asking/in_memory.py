"""Ask a `Release` that is not stored, as if it were the only one in a public file."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import duckdb

from diffgen.spec.names import REPLICATES_SUFFIX, table_suffix
from warehouse.asking.answering import Answer, answer
from warehouse.asking.opening import lock_down
from warehouse.storage import sql
from warehouse.storage.database import OFFLINE
from warehouse.storage.formats.grids import stored_grid

if TYPE_CHECKING:
    import pandas as pd

    from diffgen import Release


@contextmanager
def open_release(release: "Release") -> Iterator[duckdb.DuckDBPyConnection]:
    """A locked connection for `answer`, which holds a release's rows and all its replicates."""
    spec, margins = release.spec, (release.margin_factor, release.empty_margin)
    name = spec.name
    with duckdb.connect(config=OFFLINE) as connection:
        connection.execute("SET temp_directory = ''; CREATE SCHEMA released; CREATE SCHEMA audit")
        connection.execute(
            "CREATE TABLE audit.releases AS SELECT 1 AS release_id, 'release' AS kind, ? AS name, "
            "1 AS version, CAST(NULL AS VARCHAR) AS period, current_date AS released_on, "
            "? AS spec, ? AS grid, CAST(? AS DOUBLE) AS margin_factor, "
            "CAST(? AS DOUBLE) AS empty_margin",
            [name, spec.to_json(), stored_grid(spec), *margins],
        )
        connection.execute(
            "CREATE TABLE audit.tables AS SELECT 1 AS release_id, unnest(?) AS suffix, "
            "unnest(CAST(? AS DOUBLE[])) AS empty_margin",
            [[own.prefix + REPLICATES_SUFFIX for own in spec.table_specs], release.empty_margins],
        )
        prefixes = {own.table.name: own.prefix for own in spec.table_specs}
        for table, frame in release.all_rows().items():
            weight = ", CAST(1 AS DOUBLE) AS _weight" if table in prefixes else ""
            _add_rows(connection, name, prefixes.get(table, table_suffix(table)), frame, weight)
        for number, drawn in enumerate(release.replicates() if release.margin_factor else (), 1):
            for table, prefix in prefixes.items():
                connection.register("frame", drawn[table] if isinstance(drawn, dict) else drawn)
                replicates = sql.name("released", f"{name}_v1{prefix}{REPLICATES_SUFFIX}")
                connection.execute(f"INSERT INTO {replicates} SELECT *, 1, {number} FROM frame")
        connection.unregister("frame")
        lock_down(connection)
        yield connection


def _add_rows(
    connection: duckdb.DuckDBPyConnection,
    name: str,
    prefix: str,
    frame: "pd.DataFrame",
    weight: str,
) -> None:
    """Make a table of rows under both its names, and an empty one for its replicates."""
    rows, replicates, latest = (
        sql.name("released", f"{name}{version}{prefix}{suffix}")
        for version, suffix in (("_v1", "_rows"), ("_v1", REPLICATES_SUFFIX), ("", "_rows"))
    )
    connection.register("frame", frame)
    # pandas gives categories as ENUMs, whose order is not that of published text.
    columns = ", ".join(
        f"CAST({sql.name(column)} AS VARCHAR) AS {sql.name(column)}"
        if kind.startswith(("ENUM", '"NULL"'))
        else sql.name(column)
        for column, kind, *_ in connection.execute("DESCRIBE frame").fetchall()
    )
    connection.execute(
        f"""CREATE TABLE {rows} AS SELECT {columns}{weight} FROM frame;
        CREATE VIEW {latest} AS FROM {rows};
        CREATE TABLE {replicates} AS SELECT *, 0 AS _replicate FROM {rows} LIMIT 0"""
    )


def ask_release(release: "Release", query: str) -> Answer:
    with open_release(release) as connection:
        return answer(connection, query)
