"""Count many tables in one query, for an engine on which every query is costly.

The tables' cells are numbered one after the other. A row gives the number of its cell in each
table, and the query counts those numbers.
"""

from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Protocol, runtime_checkable

import numpy as np

from diffgen.arrays import Ints
from diffgen.schema.axes import Axes, cells, shape
from warehouse.sources import cell_sql
from warehouse.sources.engine import Engine


@runtime_checkable
class Stacking(Engine, Protocol):
    """`tables_at_once` is the most that one query should count."""

    tables_at_once: int


def count_stacked(engine: Stacking, rows: str, tables: Sequence[Axes]) -> Iterator[Ints]:
    """`rows` is a query for the codes."""
    for first in range(0, len(tables), engine.tables_at_once):
        batch = tables[first : first + engine.tables_at_once]
        *starts, end = accumulate(map(cells, batch), initial=0)
        numbers = ", ".join(map(_cell_number, batch, starts))
        found, sizes = engine.integers(
            f"SELECT k, count(*) AS n FROM (SELECT unnest([{numbers}]) AS k FROM ({rows}) AS r) "
            "AS stacked GROUP BY k"
        ).T
        counts = np.zeros(end, dtype=np.int64)
        counts[found] = sizes
        for table, own in zip(batch, np.split(counts, starts[1:]), strict=True):
            yield own.reshape(shape(table))


def _cell_number(table: Axes, start: int) -> str:
    terms = (
        f"{cell_sql.group(axis, f'c{axis.column}')} * {cells(table[k + 1 :])}"
        for k, axis in enumerate(table)
    )
    return " + ".join([str(start), *terms])
