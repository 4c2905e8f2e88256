"""Read some of a source's columns into memory as they are, for a Great Expectations suite."""

from collections.abc import Mapping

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
    return frame.iloc[:, : len(columns)].set_axis(list(columns), axis=1)


def _cell(column: SourceColumn) -> str:
    """An ENUM or a UUID is text to a suite, whichever engine reads it."""
    if column.family == "text" and column.type_name != "BOOLEAN":
        return f"CAST({sql.name(column.name)} AS VARCHAR)"
    return column.cell
