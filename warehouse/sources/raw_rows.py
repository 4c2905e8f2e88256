"""Read some of a source's columns into memory as they are, for a Great Expectations suite."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from diffgen.errors import UsageError
from warehouse.sources.cell_sql import SourceColumn
from warehouse.sources.snapshot import Snapshot
from warehouse.storage import sql

MOST_VALUES = 10_000_000
MOST_CHARACTERS = 250_000_000


def read_rows(snapshot: Snapshot, columns: Mapping[str, SourceColumn], what: str) -> pd.DataFrame:
    """The source's rows, or its period's, with each column under its key. `what` needs them."""
    engine, width = snapshot.engine, max(1, len(columns))
    most = MOST_VALUES // width
    cells = [f"{_cell(column)} AS c{i}" for i, column in enumerate(columns.values())]
    rows = (
        f"SELECT {', '.join(cells) or '1 AS c0'} FROM {engine.source} "
        f"WHERE {snapshot.inside} LIMIT {most + 1}"
    )
    lengths = "".join(
        f" + coalesce(sum(length(CAST(c{i} AS VARCHAR))), 0)"
        for i, column in enumerate(columns.values())
        if column.family in ("text", "other")
    )
    with snapshot.reading():
        ((count, characters),) = engine.rows(f"SELECT count(*), 0{lengths} FROM ({rows}) AS r")
        if count > most or characters > MOST_CHARACTERS:
            limit = f"{most:,} rows" if count > most else f"{MOST_CHARACTERS:,} characters of text"
            raise UsageError(
                f"{snapshot.spec.source} is too large for {what}, which is run in memory. For "
                f"{len(columns)} column{'' if len(columns) == 1 else 's'} the limit is {limit}. "
                "Name fewer columns, take one period at a time, or run the suite upstream."
            )
        frame = engine.frame(rows)
    cells_of = {name: _plain(frame[f"c{i}"]) for i, name in enumerate(columns)}
    return pd.DataFrame(cells_of, index=frame.index, copy=False)


def _plain(cells: "pd.Series[Any]") -> "pd.Series[Any]":
    """As pandas itself would read a column with nulls. Several expectations crash on `pd.NA`."""
    if cells.dtype.kind not in "iub" or not cells.hasnans:
        return cells
    if cells.dtype.kind != "b" and not (cells.abs() >= 2**53).any():
        return cells.astype("float64")
    return cells.astype(object).where(cells.notna(), None)


def _cell(column: SourceColumn) -> str:
    """An ENUM or a UUID is text to a suite, and a FLOAT is its shortest decimal, as 0.1 is."""
    if column.family == "single":
        return f"CAST(CAST({sql.name(column.name)} AS VARCHAR) AS DOUBLE)"
    if column.family == "text" and column.type_name != "BOOLEAN":
        return f"CAST({sql.name(column.name)} AS VARCHAR)"
    return column.cell
