"""Ask the public file, through a DuckDB that can reach nothing else."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb

from diffgen.errors import UsageError
from diffgen.margins import Estimate, Statistic, estimate_from
from diffgen.spec.names import table_suffix
from warehouse.asking.answering import Answer, answer
from warehouse.asking.tables import PublishedTables, ReplicateSet
from warehouse.storage import sql
from warehouse.storage.names import fold_name
from warehouse.storage.public_file import open_public


def lock_down(connection: duckdb.DuckDBPyConnection) -> None:
    """Keep a whole database from files, extensions and Python's variables, for good."""
    connection.execute(
        "SET GLOBAL python_enable_replacements = false; SET enable_external_access = false; "
        "SET allowed_configs = ['enable_progress_bar']; SET lock_configuration = true"
    )


@contextmanager
def open_locked(path: Path) -> Iterator[duckdb.DuckDBPyConnection]:
    with open_public(path) as connection:
        lock_down(connection)
        yield connection


def ask_file(path: Path, query: str, *, as_objects: bool = False) -> Answer:
    with open_locked(path) as connection:
        return answer(connection, query, as_objects=as_objects)


def estimate_in_file(path: Path, statistic: Statistic, table: str, *, counts: bool) -> Estimate:
    """A function of a table of rows, or of a release's latest rows, with its margin.

    Those of a release with several tables come in a dict, as `Release.all_rows` gives them.
    """
    with open_locked(path) as connection:
        tables, given = PublishedTables(connection), table.removeprefix("released.")
        name = given if given.lower().endswith(("_rows", "_sample")) else f"{given}_rows"
        if not (found := tables.replicates_of(name := tables.find("released", name) or "")):
            raise UsageError(f"{table} is not a release or a table of its rows.")
        spec, shown = tables.shown[name].versions[-1]["spec"], {"": name}
        others = [*spec.get("tables", ()), *spec.get("public_tables", ())]
        if others and name != fold_name(given):
            shown = {spec["source"]: name} | {
                o: f"{found.stem}{table_suffix(o)}_rows" for o in others
            }
        sets = {key: tables.replicates_of(own) for key, own in shown.items()}

        def read(number: int | None) -> Any:
            frames = {
                key: connection.sql(_query(shown[key], sets[key], number)).df() for key in shown
            }
            return frames.get("", frames)

        empty = max(own.empty_margin for own in sets.values() if own) if counts else None
        replicates = map(read, range(1, found.count + 1))
        return estimate_from(statistic, read(None), replicates, found.factor, empty)


def _query(table: str, replicates: ReplicateSet | None, number: int | None) -> str:
    """The rows of a table, or those of one of its replicates. A public table has none."""
    if replicates is None or number is None:
        return f"FROM {replicates.rows if replicates else sql.name('released', table)}"
    return f"SELECT * EXCLUDE (_replicate) FROM {replicates.replicates} WHERE _replicate = {number}"
