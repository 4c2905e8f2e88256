"""Ask the public file, through a DuckDB that can reach nothing else."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb
import pandas as pd

from diffgen.errors import UsageError
from diffgen.margins import Estimate, Statistic, estimate_from
from warehouse.asking.answering import Answer, answer
from warehouse.asking.tables import PublishedTables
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
    """A function of a table of rows, or of a release's latest rows, with its margin."""
    with open_locked(path) as connection:
        tables, name = PublishedTables(connection), table.removeprefix("released.")
        name = name if name.lower().endswith(("_rows", "_sample")) else f"{name}_rows"
        if not (found := tables.replicates_of(tables.find("released", name) or "")):
            raise UsageError(f"{table} is not a release or a table of its rows.")

        def replicate(number: int) -> pd.DataFrame:
            frame: pd.DataFrame = connection.sql(
                f"SELECT * EXCLUDE (_replicate) FROM {found.replicates} WHERE _replicate = {number}"
            ).df()
            return frame

        rows, each = connection.sql(f"FROM {found.rows}").df(), range(1, found.count + 1)
        empty = found.empty_margin if counts else None
        return estimate_from(statistic, rows, map(replicate, each), found.factor, empty)
