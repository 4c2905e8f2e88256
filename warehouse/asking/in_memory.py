"""Ask a `Release` that is not stored, as if it were the only one in a public file."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import duckdb

from warehouse.asking.answering import Answer, answer
from warehouse.asking.opening import lock_down
from warehouse.storage import sql
from warehouse.storage.database import OFFLINE
from warehouse.storage.formats.grids import stored_grid

if TYPE_CHECKING:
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
            [name, spec.to_json(), stored_grid(spec.domain), *margins],
        )
        rows, replicates, latest = (
            sql.name("released", name + suffix)
            for suffix in ("_v1_rows", "_v1_replicates", "_rows")
        )
        connection.register("frame", release.rows())
        # pandas gives categories as ENUMs, whose order is not that of published text.
        columns = ", ".join(
            f"CAST({sql.name(column)} AS VARCHAR) AS {sql.name(column)}"
            if kind.startswith(("ENUM", '"NULL"'))
            else sql.name(column)
            for column, kind, *_ in connection.execute("DESCRIBE frame").fetchall()
        )
        selected = f"{columns}, CAST(1 AS DOUBLE) AS _weight"
        connection.execute(f"CREATE TABLE {rows} AS SELECT {selected} FROM frame")
        connection.execute(f"CREATE VIEW {latest} AS FROM {rows}")
        connection.execute(
            f"CREATE TABLE {replicates} AS SELECT *, 0 AS _replicate FROM {rows} LIMIT 0"
        )
        for number, frame in enumerate(release.replicates() if release.margin_factor else (), 1):
            connection.register("frame", frame)
            connection.execute(f"INSERT INTO {replicates} SELECT {selected}, {number} FROM frame")
        connection.unregister("frame")
        lock_down(connection)
        yield connection


def ask_release(release: "Release", query: str) -> Answer:
    with open_release(release) as connection:
        return answer(connection, query)
