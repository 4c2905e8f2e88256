"""Write a release's rows as a DuckDB database that has the source's table names and keys."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

from diffgen.errors import UsageError
from warehouse.releases.export import EXPORT_MEMORY, drawn_rows
from warehouse.releases.keys import KeyedTable, keyed_tables
from warehouse.releases.versions import StoredRelease
from warehouse.storage import sql
from warehouse.storage.files import explaining_write_errors
from warehouse.storage.names import fold_name, name_parts

_CATALOG = "diffgen_export"


def export_database(stored: StoredRelease, count: int | None, file: Path) -> int:
    """Write the published rows, or draw `count` of the root's. Returns the rows of all tables.

    It replaces no file, since that might be a warehouse.
    """
    if file.exists() or Path(f"{file}.wal").exists():
        raise UsageError(f"{file.name} is there already. Name a new file, or remove that one.")
    connection, tables = stored.connection, keyed_tables(stored.spec)
    rows = {own.name: stored.table(own.prefix + "_rows") for own in tables}
    with (
        explaining_write_errors(file),
        TemporaryDirectory(dir=file.parent, prefix=".diffgen-") as folder,
    ):
        if count is not None:
            rows |= drawn_rows(stored, count, Path(folder))
        draft, spill = Path(folder, "export.duckdb"), sql.text(str(Path(folder, "spill")))
        connection.execute(f"SET memory_limit = '{EXPORT_MEMORY}'; SET temp_directory = {spill}")
        connection.execute(
            f"ATTACH {sql.text(str(draft))} AS {_CATALOG} (STORAGE_VERSION 'v1.0.0')"
        )
        try:
            written = _write_tables(stored, tables, rows)
        finally:
            connection.execute(f"DETACH {_CATALOG}")
        draft.replace(file)
    return written


def _write_tables(
    stored: StoredRelease, tables: Sequence[KeyedTable], rows: Mapping[str, str]
) -> int:
    connection, names, written = stored.connection, _table_names(tables), 0
    ((catalog,),) = connection.execute("SELECT current_database()").fetchall()
    title = f"{stored.row['name']} v{stored.row['version']}"
    for table in tables:
        columns = _columns(connection, rows[table.name]) | {**table.id_types}
        name = sql.name(_CATALOG, "main", names[table.name])
        # A foreign key can name only a table of the current catalog.
        connection.execute(f"USE {_CATALOG}")
        try:
            connection.execute(
                f"CREATE TABLE {name} ({', '.join(_definitions(table, columns, names))})"
            )
            _add_views(connection, table, names)
        finally:
            connection.execute(f"USE {sql.name(catalog)}")
        listed = ", ".join(
            f"printf('%032d', {sql.name(own)})"
            if table.id_types.get(own) == "UUID"
            else sql.name(own)
            for own in columns
        )
        ((count,),) = connection.execute(
            f"INSERT INTO {name} SELECT {listed} FROM {rows[table.name]}"
        ).fetchall()
        said = f"Synthetic rows of {title}. `diffgen ask` gives a figure from them its margin."
        said = "A true copy of a public table." if table.is_public else said
        connection.execute(f"COMMENT ON TABLE {name} IS {sql.text(said)}")
        written += count
    return written


def _columns(connection: duckdb.DuckDBPyConnection, rows: str) -> dict[str, str]:
    described = connection.execute(f"DESCRIBE FROM {rows}").fetchall()
    return {name: kind for name, kind, *_ in described if name != "_weight"}


def _table_names(tables: Sequence[KeyedTable]) -> dict[str, str]:
    """Keys cannot cross schemas. So all tables lie in `main`, each under its name's last part."""
    last = {table.name: name_parts(table.name)[-1] for table in tables}
    folded = list(map(fold_name, last.values()))
    return {name: own if folded.count(fold_name(own)) == 1 else name for name, own in last.items()}


def _definitions(
    table: KeyedTable, columns: Mapping[str, str], names: Mapping[str, str]
) -> Iterator[str]:
    for column, kind in columns.items():
        parent = table.references.get(column)
        yield f"{sql.name(column)} {kind}{' NOT NULL' * bool(parent and not parent.is_public)}"
    if table.key:
        yield f"PRIMARY KEY ({sql.name(table.key)})"
    for column, parent in table.references.items():
        yield f"FOREIGN KEY ({sql.name(column)}) REFERENCES {sql.name(names[parent.name])}"


def _add_views(
    connection: duckdb.DuckDBPyConnection, table: KeyedTable, names: Mapping[str, str]
) -> None:
    """A view for a name that has a schema, and for a source that is named otherwise."""
    for spelling in dict.fromkeys([table.name, table.source]):
        *qualifiers, name = name_parts(spelling)
        schema = qualifiers[-1] if qualifiers else "main"
        if fold_name(schema) != "main" or fold_name(name) not in map(fold_name, names.values()):
            connection.execute(
                f"CREATE SCHEMA IF NOT EXISTS {sql.name(schema)}; CREATE VIEW IF NOT EXISTS "
                f"{sql.name(schema, name)} AS FROM {sql.name('main', names[table.name])}"
            )
