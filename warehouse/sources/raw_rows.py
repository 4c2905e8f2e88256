"""Read some of a source's columns into memory as they are, for a Great Expectations suite."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from diffgen.errors import UsageError
from warehouse.sources.columns import SourceColumn
from warehouse.sources.snapshot import Snapshot
from warehouse.storage import sql

# The most cells, and the most text, that are read into memory. Higher limits would let a suite take
# a larger table, at the risk of running out of memory.
MAX_VALUES = 10_000_000
MAX_CHARACTERS = 250_000_000


def read_rows(snapshot: Snapshot, columns: Mapping[str, SourceColumn], what: str) -> pd.DataFrame:
    """The rows of the source, or of its period, with each column under its key in `columns`.

    `what` names the thing that needs them, for the error that says that there are too many.
    """
    engine, width = snapshot.engine, max(1, len(columns))
    max_rows = MAX_VALUES // width
    cells = [f"{_cell(column)} AS c{i}" for i, column in enumerate(columns.values())]
    rows = (
        f"SELECT {', '.join(cells) or '1 AS c0'} FROM {engine.source} "
        f"WHERE {snapshot.read_condition} LIMIT {max_rows + 1}"
    )
    lengths = "".join(
        f" + coalesce(sum(length(CAST(c{i} AS VARCHAR))), 0)"
        for i, column in enumerate(columns.values())
        if column.family in ("text", "other")
    )
    with snapshot.redacted_errors():
        ((count, characters),) = engine.rows(f"SELECT count(*), 0{lengths} FROM ({rows}) AS r")
        if count > max_rows or characters > MAX_CHARACTERS:
            limit = (
                f"{max_rows:,} rows"
                if count > max_rows
                else f"{MAX_CHARACTERS:,} characters of text"
            )
            source = snapshot.request.source.name
            raise UsageError(
                f"{source} is too large for {what}, which is run in memory. For "
                f"{len(columns)} column{'' if len(columns) == 1 else 's'} the limit is {limit}. "
                "Name fewer columns, take one period at a time, or run the suite upstream."
            )
        frame = engine.frame(rows)
    cells_of = {name: _plain(frame[f"c{i}"]) for i, name in enumerate(columns)}
    return pd.DataFrame(cells_of, index=frame.index, copy=False)


def _plain(cells: "pd.Series[Any]") -> "pd.Series[Any]":
    """A column with nulls as pandas itself would read it, as some expectations crash on `pd.NA`."""
    if cells.dtype.kind not in "iub" or not cells.hasnans:
        return cells
    if cells.dtype.kind != "b" and not (cells.abs() >= sql.MAX_EXACT_DOUBLE).any():
        return cells.astype("float64")
    return cells.astype(object).where(cells.notna(), None)


def _cell(column: SourceColumn) -> str:
    """SQL for a cell as a suite expects it: an ENUM or UUID as text, and a FLOAT's 0.1 as 0.1."""
    if column.family == "single":
        return f"CAST(CAST({sql.name(column.name)} AS VARCHAR) AS DOUBLE)"
    if column.family == "text" and column.type_name != "BOOLEAN":
        return f"CAST({sql.name(column.name)} AS VARCHAR)"
    return column.cell
