"""Count and sample a snapshot's codes by queries, on an engine such as Spark that keeps its rows.

Each query is costly there, so many marginals share one. Their cells are numbered one after the
other. A row gives the number of its cell in each marginal, and the query counts those numbers.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from diffgen.arrays import Codes, Ints
from diffgen.schema.axes import Axes, cells, shape
from warehouse.sources.coded_rows import CodedRows, group_of, passes
from warehouse.sources.engine import Engine, sampled_by_hash


@dataclass(frozen=True)
class QueriedCodes:
    """A `CodeStore` that leaves its `rows` in the engine, and counts `per_query` marginals at once.

    `row_id` is the engine's SQL for a number that tells apart the rows of a temporary table.
    """

    engine: Engine
    rows: CodedRows
    row_id: str
    per_query: int

    def counts(self, marginals: Sequence[Axes], where: Axes, cap: int | None) -> list[Ints]:
        passing = f"SELECT * FROM ({self.rows.capped(cap).query}) AS ruled WHERE {passes(where)}"
        return [
            counts
            for first in range(0, len(marginals), self.per_query)
            for counts in self._count_stacked(passing, marginals[first : first + self.per_query])
        ]

    def sample(self, rate: float, cap: int | None) -> Codes:
        rows = self.rows.capped(cap)
        if rate < 1:
            drawn = sampled_by_hash(f"CAST({self.row_id} AS VARCHAR)", rate)
            people = f"person IN (SELECT {self.engine.person_key} FROM {rows.people} WHERE {drawn})"
            rows = rows.where(drawn if cap is None else people)
        return np.asfortranarray(self.engine.integers(rows.query, np.int16))

    def _count_stacked(self, rows: str, marginals: Sequence[Axes]) -> list[Ints]:
        *starts, end = accumulate(map(cells, marginals), initial=0)
        numbers = ", ".join(map(_cell_number, marginals, starts))
        found, sizes = self.engine.integers(
            f"SELECT k, count(*) AS n FROM (SELECT unnest([{numbers}]) AS k FROM ({rows}) AS r) "
            "AS stacked GROUP BY k"
        ).T
        counts = np.zeros(end, dtype=np.int64)
        counts[found] = sizes
        parts = zip(marginals, np.split(counts, starts[1:]), strict=True)
        return [own.reshape(shape(marginal)) for marginal, own in parts]


def _cell_number(marginal: Axes, start: int) -> str:
    """SQL for the number of a row's cell in a marginal whose cells are numbered from `start`."""
    terms = (f"{group_of(axis)} * {cells(marginal[k + 1 :])}" for k, axis in enumerate(marginal))
    return " + ".join([str(start), *terms])
