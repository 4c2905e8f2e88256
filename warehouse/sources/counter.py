"""The counting interface over a snapshot of codes, in SQL."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import prod

import numpy as np

from diffgen.arrays import Codes, Ints
from diffgen.schema.axes import Axes, Axis, shape
from diffgen.schema.knots import Knots
from warehouse.sources import cell_sql, rule_sql
from warehouse.sources.engine import Engine, InProcess
from warehouse.sources.slices import count_slices
from warehouse.sources.stacking import Stacking, count_stacked

CODED, BOUNDED, PEOPLE = "diffgen_coded", "diffgen_bounded", "diffgen_persons"
MOST_GROUPS = 40_000
# Fetching a column takes about as long as this share of a query that counts.
FETCH = 0.5


@dataclass(frozen=True)
class SqlCounter:
    """`rows` is a query for the codes, which ends in its WHERE clause.

    `exact_rows` adds the ticks of the summed columns.
    """

    engine: Engine
    rows: str
    exact_rows: str
    has_people: bool

    def counts(self, tables: Sequence[Axes], where: Axes = ()) -> list[Ints]:
        """Small tables share a query, which reads only their columns of the snapshot.

        Where that leaves many queries, one pass that fetches the codes is the quicker.
        """
        passing = _passing(where)
        if isinstance(self.engine, Stacking):
            rows = f"SELECT * FROM ({self.rows}) AS ruled WHERE {passing}"
            return list(count_stacked(self.engine, rows, tables))
        batches: list[list[Axes]] = []
        for table in tables:
            if not batches or _leaf_cells([*batches[-1], table]) > MOST_GROUPS:
                batches.append([])
            batches[-1].append(table)
        columns = sorted({axis.column for table in tables for axis in table})
        if isinstance(self.engine, InProcess) and len(batches) > 1 + FETCH * len(columns):
            named = ", ".join(f"c{i}" for i in columns)
            slices = (
                self.engine.integers(
                    f"SELECT {named} FROM ({self.rows} AND {own}) AS r WHERE {passing}", np.int16
                )
                for own in self.engine.slices(BOUNDED if self.has_people else CODED)
            )
            return count_slices(slices, columns, tables)
        return [counts for batch in batches for counts in self._count(batch, passing)]

    def _count(self, tables: Sequence[Axes], passing: str) -> Iterator[Ints]:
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

    def bands(self, by: Axes, column: int, knots: Knots, where: Axes = ()) -> tuple[Ints, Ints]:
        band, offset = rule_sql.band_and_offset(f"t{column}", knots)
        keys = [f"{key} AS k{k}" for k, key in enumerate([*map(_group, by), band])]
        *places, counted, added = self.engine.integers(
            f"SELECT {', '.join(keys)}, count(*) AS n, CAST(sum({offset}) AS BIGINT) AS s "
            f"FROM ({self.exact_rows}) AS r WHERE {_passing(where)} GROUP BY ALL"
        ).T
        rows, offsets = np.zeros((2, *shape(by), len(knots.ticks)), dtype=np.int64)
        rows[tuple(places)], offsets[tuple(places)] = counted, added
        return rows, offsets

    def sample(self, rate: float) -> Codes:
        query = self.rows
        if rate < 1 and self.has_people:
            drawn = self.engine.drawn_rows(PEOPLE, rate)
            query += f" AND person IN (SELECT person FROM {PEOPLE} WHERE {drawn})"
        elif rate < 1:
            query += f" AND {self.engine.drawn_rows(CODED, rate)}"
        return np.asfortranarray(self.engine.integers(query, np.int16))


def _group(axis: Axis) -> str:
    return cell_sql.group(axis, f"c{axis.column}")


def _passing(where: Axes) -> str:
    return " AND ".join(f"{_group(axis)} = 1" for axis in where) or "true"


def _leaf_cells(tables: Sequence[Axes]) -> int:
    return prod({axis.column: len(axis.groups) for table in tables for axis in table}.values())
