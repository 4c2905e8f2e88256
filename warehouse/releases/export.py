"""Write published data to CSV or Parquet. It reads the public file alone."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

from diffgen.errors import UsageError
from diffgen.spec.names import REPLICATE_COLUMN
from diffgen.synthesis.release import Release
from warehouse.releases.versions import StoredRelease, find_release
from warehouse.storage import sql
from warehouse.storage.connection import fetch
from warehouse.storage.files import explaining_write_errors
from warehouse.storage.status import PUBLISHED, versions
from warehouse.storage.views import has_old_views, latest_views, release_names

FORMATS = {
    ".csv": "FORMAT csv",
    ".csv.gz": "FORMAT csv, COMPRESSION gzip",
    ".parquet": "FORMAT parquet",
}
# DuckDB's memory while it writes an export. Rows are streamed, so more would gain little.
EXPORT_MEMORY = "1GB"


def export_table(
    connection: duckdb.DuckDBPyConnection, name: str, version: int | None, file: Path
) -> int:
    """Write any table or view of `released` to a file, and return the number of rows."""
    query = f"FROM {_find_table(connection, name, version)}"
    with _staging(file) as folder:
        return _write(connection, query, Path(folder), file)


def table_weight(
    connection: duckdb.DuckDBPyConnection, name: str, version: int | None
) -> float | None:
    """How many real rows a table of synthetic ones stands for. None for any other table."""
    table = _find_table(connection, name, version)
    columns = [row[:2] for row in connection.execute(f"DESCRIBE FROM {table}").fetchall()]
    # Replicates have weights of 1, and the table behind them has lists.
    if ("_weight", "DOUBLE") not in columns or columns[-1][0] == REPLICATE_COLUMN:
        return None
    (row,) = fetch(connection, f"SELECT coalesce(fsum(_weight), 0) AS weight FROM {table}")
    return float(row["weight"])


def _find_table(connection: duckdb.DuckDBPyConnection, name: str, version: int | None) -> str:
    table = name.removeprefix("released.")
    if version:
        found = fetch(
            connection,
            f"SELECT table_name FROM {versions(connection)} JOIN audit.tables USING (release_id) "
            "WHERE lower(name || suffix) = lower(?) AND version = ? AND status = ? "
            "ORDER BY length(name) DESC",
            table,
            version,
            PUBLISHED,
        )
    else:
        found = fetch(
            connection,
            "SELECT table_name FROM information_schema.tables "
            "WHERE table_schema = 'released' AND lower(table_name) = lower(?)",
            table,
        )
    if found:
        return _readable(connection, found[0]["table_name"])
    owners = [
        n for n in release_names(connection) if f"{table}_".lower().startswith(f"{n.lower()}_")
    ]
    owner = max(owners, key=len, default=table)
    numbered = re.match(r"_v([0-9]{1,9})(_|$)", table[len(owner) :])
    stored = find_release(
        connection, owner, int(numbered[1]) if numbered else version, any_kind=True
    )
    listed = ", ".join(owner + table["suffix"] for table in stored.records("tables"))
    raise UsageError(f"There is no table {name!r}. {owner} v{stored.row['version']} has {listed}.")


def _readable(connection: duckdb.DuckDBPyConnection, table: str) -> str:
    """SQL for a table. A view of periods from format 1 or 2 may be wrong, so it is made again."""
    for name in release_names(connection) if has_old_views(connection) else ():
        if query := latest_views(connection, name).get(table):
            return f"({query})"
    return sql.name("released", table)


def export_rows(stored: StoredRelease, count: int, file: Path) -> int:
    """Draw any number of rows from the published noisy tables."""
    with _staging(file) as folder:
        rows = drawn_rows(stored, count, Path(folder))[stored.spec.table.name]
        return _write(stored.connection, f"FROM {rows}", Path(folder), file)


def drawn_rows(stored: StoredRelease, count: int, folder: Path) -> dict[str, str]:
    """Draw `count` of the root's rows into files, a chunk at a time. Returns SQL for each table."""
    connection, tables = stored.connection, stored.tables
    release = Release(stored.spec, [each for own in tables for each in own.measurements()], ())
    weight = f"CAST({release.row_count / max(count, 1)!r} AS DOUBLE) AS _weight"
    casts, parts = list(map(_casts, tables)), defaultdict(list)
    for number, chunks in enumerate(release.table_chunks(count, compact=True)):
        for own, columns, chunk in zip(tables, casts, chunks, strict=True):
            part = str(folder / f"{own.position}_{number}.parquet")
            connection.register("diffgen_chunk", chunk)
            connection.execute(
                f"COPY (SELECT {columns}, {weight} FROM diffgen_chunk) TO {sql.text(part)}"
            )
            parts[own.spec.table.name].append(sql.file(part))
    return {
        name: f"read_parquet([{', '.join(files)}], hive_partitioning = false)"
        for name, files in parts.items()
    }


def _casts(stored: StoredRelease) -> str:
    """The SELECT items that give drawn rows the types of the stored ones."""
    columns = stored.connection.execute(
        f"DESCRIBE SELECT * EXCLUDE (_weight) FROM {stored.stored_rows}"
    )
    return ", ".join(
        f"{sql.cast(sql.name(name), kind)} AS {sql.name(name)}"
        for name, kind, *_ in columns.fetchall()
    )


def export_tree(stored: StoredRelease, file: Path) -> int:
    if stored.row["kind"] != "tree":
        raise UsageError(f"Only a tree is written as {file.suffix}. Use .csv or .parquet.")
    (model,) = fetch(stored.connection, f"FROM {stored.table('_model')}")
    with explaining_write_errors(file):
        file.write_text(model[file.suffix.lower()[1:]], encoding="utf-8")
    return 1


def export_spec(stored: StoredRelease, file: Path) -> int:
    if stored.row["kind"] != "discovery":
        raise UsageError(f"Only a discovery is written as {file.suffix}. Use .csv or .parquet.")
    with explaining_write_errors(file):
        file.write_text(stored.found_spec, encoding="utf-8")
    return 1


def _staging(file: Path) -> TemporaryDirectory[str]:
    """A temporary folder beside the file, from which the finished export is renamed."""
    if not file.name.lower().endswith(tuple(FORMATS)):
        raise UsageError(f"{file.name} must end in one of {', '.join(FORMATS)}, .duckdb.")
    try:
        return TemporaryDirectory(dir=file.parent, prefix=".diffgen-")
    except OSError as error:
        raise UsageError(f"Cannot write to {file.parent}: {error.strerror}.") from None


def _write(connection: duckdb.DuckDBPyConnection, query: str, folder: Path, file: Path) -> int:
    """Write a query's rows in `folder` and rename them, so that a failure leaves any old file."""
    options = next(v for ending, v in FORMATS.items() if file.name.lower().endswith(ending))
    if "csv" in options:
        columns = [row[:2] for row in connection.execute(f"DESCRIBE {query}").fetchall()]
        query = f"SELECT {', '.join(_as_spreadsheet_text(columns))} FROM ({query})"
    draft = folder / "export"
    connection.execute(f"SET memory_limit = '{EXPORT_MEMORY}'")
    ((rows,),) = connection.execute(
        f"COPY ({query}) TO {sql.text(str(draft))} ({options})"
    ).fetchall()
    with explaining_write_errors(file):
        draft.replace(file)
    return int(rows)


def _as_spreadsheet_text(columns: Iterable[tuple[str, ...]]) -> Iterator[str]:
    """Put an apostrophe before text that a spreadsheet would run. Numbers stay numbers."""
    for name, kind in columns:
        cell = sql.name(name)
        if kind == "VARCHAR":
            formula = rf"regexp_matches({cell}, '^(\s*[=+@-]|[\t\r])')"
            number = f"regexp_full_match({cell}, '-|-[0-9]+([.][0-9]+)?')"
            cell = f"CASE WHEN {formula} AND NOT {number} THEN '''' || {cell} ELSE {cell} END"
        heading = "'" + name if name.lstrip().startswith(tuple("=+@-")) else name
        yield f"{cell} AS {sql.name(heading)}"
