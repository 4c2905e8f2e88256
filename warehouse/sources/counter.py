"""The counting interface over a snapshot of codes, in SQL."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import prod

import numpy as np

from diffgen.domain.axes import Axis, Codes, Ints, Table, shape
from warehouse.sources import cell_sql
from warehouse.sources.engine import Engine, drawn_by_hash

CODED = "diffgen_coded"
MOST_GROUPS = 40_000


@dataclass(frozen=True)
class SqlCounter:
    """`rows` is a query for the codes, which ends in its WHERE clause."""

    engine: Engine
    rows: str
    has_people: bool

    def counts(self, tables: Sequence[Table], where: Table = ()) -> list[Ints]:
        """Small tables share a query, which reads only their columns of the snapshot."""
        passing = " AND ".join(f"{_group(axis)} = 1" for axis in where) or "true"
        batches: list[list[Table]] = []
        for table in tables:
            if not batches or _leaf_cells([*batches[-1], table]) > MOST_GROUPS:
                batches.append([])
            batches[-1].append(table)
        return [counts for batch in batches for counts in self._count(batch, passing)]

    def _count(self, tables: Sequence[Table], passing: str) -> Iterator[Ints]:
        """Grouping by leaf is the quickest, so only a table too large for that is coarsened."""
        axes = {axis.column: axis for table in tables for axis in table}
        sizes, coarsened = {i: len(axis.groups) for i, axis in axes.items()}, set()
        for axis in sorted(axes.values(), key=lambda axis: axis.size / len(axis.groups)):
            if prod(sizes.values()) > MOST_GROUPS:
                sizes[axis.column] = axis.size
                coarsened.add(axis.column)
        # `%` changes nothing, but tells DuckDB how few groups there are.
        keys = [
            f"{_group(axis)} % {axis.size} AS k{i}" if i in coarsened else f"c{i} AS k{i}"
            for i, axis in axes.items()
        ]
        *found, rows = self.engine.integers(
            f"SELECT {', '.join(keys)}, count(*) AS n "
            f"FROM ({self.rows}) AS r WHERE {passing} GROUP BY ALL"
        ).T
        key = dict(zip(axes, found, strict=True))
        for table in tables:
            places = [
                key[a.column] if a.column in coarsened else a.lookup[key[a.column]] for a in table
            ]
            counts = np.zeros(shape(table), dtype=np.int64)
            np.add.at(counts, tuple(places), rows)
            yield counts

    def sample(self, rate: float) -> Codes:
        query = self.rows
        if rate < 1 and self.has_people:
            query += f" AND {drawn_by_hash('person', rate)}"
        elif rate < 1:
            query += f" AND {self.engine.drawn_rows(CODED, rate)}"
        return np.asfortranarray(self.engine.integers(query, np.int16))


def _group(axis: Axis) -> str:
    return cell_sql.group(axis, f"c{axis.column}")


def _leaf_cells(tables: Sequence[Table]) -> int:
    return prod({axis.column: len(axis.groups) for table in tables for axis in table}.values())
