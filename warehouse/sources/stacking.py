"""Count many marginals in one query, for an engine such as Spark on which each query is costly.

The marginals' cells are numbered one after the other. A row gives the number of its cell in each
marginal, and the query counts those numbers.
"""

from collections.abc import Iterator, Sequence
from itertools import accumulate

import numpy as np

from diffgen.arrays import Ints
from diffgen.schema.axes import Axes, cells, shape
from warehouse.sources.coded_rows import CodedRows, group_of, passes
from warehouse.sources.engine import Engine


def count_stacked(
    engine: Engine, rows: CodedRows, marginals: Sequence[Axes], where: Axes, per_query: int
) -> Iterator[Ints]:
    """The true counts of each marginal over the rows that pass `where`, `per_query` at a time."""
    passing = f"SELECT * FROM ({rows.query}) AS ruled WHERE {passes(where)}"
    for first in range(0, len(marginals), per_query):
        batch = marginals[first : first + per_query]
        *starts, end = accumulate(map(cells, batch), initial=0)
        numbers = ", ".join(map(_cell_number, batch, starts))
        found, sizes = engine.integers(
            f"SELECT k, count(*) AS n FROM (SELECT unnest([{numbers}]) AS k FROM ({passing}) AS r) "
            "AS stacked GROUP BY k"
        ).T
        counts = np.zeros(end, dtype=np.int64)
        counts[found] = sizes
        for marginal, own in zip(batch, np.split(counts, starts[1:]), strict=True):
            yield own.reshape(shape(marginal))


def _cell_number(marginal: Axes, start: int) -> str:
    """SQL for the number of a row's cell in a marginal whose cells are numbered from `start`."""
    terms = (f"{group_of(axis)} * {cells(marginal[k + 1 :])}" for k, axis in enumerate(marginal))
    return " + ".join([str(start), *terms])
