"""Fetch rows from a DuckDB connection as dicts, and run a block in one transaction."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import duckdb


def fetch(
    connection: duckdb.DuckDBPyConnection, query: str, *parameters: object
) -> list[dict[str, Any]]:
    result = connection.execute(query, parameters) if parameters else connection.execute(query)
    columns = [column[0] for column in result.description]
    return [dict(zip(columns, row, strict=True)) for row in result.fetchall()]


@contextmanager
def transaction(connection: duckdb.DuckDBPyConnection) -> Iterator[None]:
    connection.begin()
    try:
        yield
    except BaseException:
        with suppress(duckdb.Error):
            connection.rollback()
        raise
    connection.commit()
