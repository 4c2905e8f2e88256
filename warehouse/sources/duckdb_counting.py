"""Count marginals in DuckDB, in whichever of two ways is the quicker.

Small marginals share one GROUP BY, which reads only their columns. Where that would take many
queries, the codes are fetched once, in slices, and counted in NumPy.
"""

from collections.abc import Iterator, Sequence
from math import prod

import numpy as np

from diffgen.arrays import Codes, Ints
from diffgen.schema.axes import Axes, shape
from warehouse.sources.coded_rows import CodedRows, group_of, passes
from warehouse.sources.engine import Engine
from warehouse.sources.slices import count_slices

# The most groups in one query. More lets more marginals share a scan, but slows each row once the
# groups outgrow the processor's cache.
MAX_GROUPS = 40_000
# Fetching one column takes about this share of the time of a query that counts.
FETCH_COST = 0.5
# How many rows are fetched at a time: four of DuckDB's row groups, each of which it reads or skips
# as a whole. More would use more memory for fewer queries.
SLICE_ROWS = 4 * 122_880


def count_marginals(
    engine: Engine, rows: CodedRows, marginals: Sequence[Axes], where: Axes
) -> list[Ints]:
    """The true counts of each marginal, over the rows that pass `where`."""
    batches: list[list[Axes]] = []
    for marginal in marginals:
        if not batches or _leaf_cells([*batches[-1], marginal]) > MAX_GROUPS:
            batches.append([])
        batches[-1].append(marginal)
    columns = sorted({axis.column for marginal in marginals for axis in marginal})
    if len(batches) > 1 + FETCH_COST * len(columns):
        return count_slices(_fetch_slices(engine, rows, columns, where), columns, marginals)
    return [counts for batch in batches for counts in _count_grouped(engine, rows, batch, where)]


def rowid_limit(engine: Engine, name: str) -> int:
    """One more than the largest `rowid` of a temporary table."""
    ((limit,),) = engine.rows(f"SELECT coalesce(max(rowid), 0) + 1 FROM {name}")
    return int(limit)


def _fetch_slices(
    engine: Engine, rows: CodedRows, columns: Sequence[int], where: Axes
) -> Iterator[Codes]:
    """The codes of these columns, a slice at a time. Each row is in exactly one slice."""
    named = ", ".join(f"c{i}" for i in columns)
    for start in range(0, rowid_limit(engine, rows.table), SLICE_ROWS):
        part = rows.where(f"rowid >= {start} AND rowid < {start + SLICE_ROWS}")
        yield engine.integers(
            f"SELECT {named} FROM ({part.query}) AS r WHERE {passes(where)}", np.int16
        )


def _count_grouped(
    engine: Engine, rows: CodedRows, marginals: Sequence[Axes], where: Axes
) -> Iterator[Ints]:
    """Count several marginals with one GROUP BY over all their columns.

    Grouping by leaf is the quickest, so a column is coarsened only if there would be too many
    groups.
    """
    axes = {axis.column: axis for marginal in marginals for axis in marginal}
    sizes, coarsened = {i: len(axis.groups) for i, axis in axes.items()}, set()
    for axis in sorted(axes.values(), key=lambda axis: axis.size / len(axis.groups)):
        if prod(sizes.values()) > MAX_GROUPS:
            sizes[axis.column] = axis.size
            coarsened.add(axis.column)
    # `%` changes nothing, but tells DuckDB how few groups there are.
    keys = [
        f"{group_of(axis)} % {axis.size} AS k{i}" if i in coarsened else f"c{i} AS k{i}"
        for i, axis in axes.items()
    ]
    *found, group_counts = engine.integers(
        f"SELECT {', '.join(keys)}, count(*) AS n "
        f"FROM ({rows.query}) AS r WHERE {passes(where)} GROUP BY ALL"
    ).T
    key = dict(zip(axes, found, strict=True))
    for marginal in marginals:
        places = [
            key[a.column] if a.column in coarsened else a.lookup[key[a.column]] for a in marginal
        ]
        counts = np.zeros(shape(marginal), dtype=np.int64)
        np.add.at(counts, tuple(places), group_counts)
        yield counts


def _leaf_cells(marginals: Sequence[Axes]) -> int:
    """How many combinations of leaves the columns of these marginals have."""
    return prod(
        {axis.column: len(axis.groups) for marginal in marginals for axis in marginal}.values()
    )
