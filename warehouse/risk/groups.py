"""Reduce a table to its groups, in one pass over the source."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import combinations

import duckdb

from warehouse.storage.database import Warehouse

# q0, q1, ...: the quasi-identifiers. s: the sensitive value. who: the person. n: units counted.
ROWS = "temp.main.diffgen_risk_rows"
# A row for each sensitive value of each group: the group's number g, its size, s and n.
CELLS = "temp.main.diffgen_risk_cells"

EVERY_SUBSET, EVERY_PAIR = 5, 8


@dataclass(frozen=True)
class Grouped:
    warehouse: Warehouse
    width: int
    by_person: bool

    @property
    def keys(self) -> str:
        return _keys(range(self.width))

    def units(self) -> int:
        query = f"SELECT coalesce(sum(n), 0) AS n FROM ({self._sizes(())})"
        return int(self.warehouse.rows(query)[0]["n"])

    def singled_out(self, columns: Sequence[int]) -> int:
        """The units that are alone in some group of these columns."""
        query = f"SELECT 1 FROM ({self._sizes(columns)}) WHERE n = 1"
        if self.by_person:
            query = f"""SELECT DISTINCT who FROM (SELECT DISTINCT {_keys(columns)}, who FROM {ROWS})
                QUALIFY count(*) OVER (PARTITION BY {_keys(columns)}) = 1"""
        return int(self.warehouse.rows(f"SELECT count(*) AS n FROM ({query})")[0]["n"])

    def subsets(self) -> list[tuple[int, ...]]:
        """Every subset of a few columns. Of more: each alone, all but one, and perhaps pairs."""
        lengths = {1, self.width - 1, self.width} | ({2} if self.width <= EVERY_PAIR else set())
        if self.width <= EVERY_SUBSET:
            lengths = set(range(1, self.width + 1))
        return [part for n in sorted(lengths) for part in combinations(range(self.width), n)]

    def _sizes(self, columns: Sequence[int]) -> str:
        keys = _keys(columns) or "1 AS everyone"
        if self.by_person:
            people = f"SELECT DISTINCT {keys}, who FROM {ROWS}"
            return f"SELECT * EXCLUDE (who), count(*) AS n FROM ({people}) GROUP BY ALL"
        return f"SELECT {keys}, sum(n)::BIGINT AS n FROM {ROWS} GROUP BY ALL"

    def make_cells(self) -> None:
        """Joining groups by window keeps NULL a value like any other."""
        keys = self.keys
        size = "count(DISTINCT who)" if self.by_person else "sum(n)"
        self.warehouse.connection.execute(
            f"""CREATE OR REPLACE TEMP TABLE {CELLS} AS
            WITH sized AS (SELECT *, {size} OVER (PARTITION BY {keys}) AS size FROM {ROWS})
            SELECT dense_rank() OVER (ORDER BY {keys}) AS g, {keys}, size::BIGINT AS size, s,
                sum(n)::BIGINT AS n
            FROM sized GROUP BY {keys}, size, s"""
        )


@contextmanager
def grouped(
    warehouse: Warehouse, table: str, quasi: Sequence[str], sensitive: str, person: str | None
) -> Iterator[Grouped]:
    """Takes SQL expressions. A person counts once for each sensitive value in each group."""
    picked = [f"{expression} AS q{i}" for i, expression in enumerate(quasi)]
    picked.append(f"{sensitive} AS s")
    count = "count(*)"
    if person:
        # Wrapped, so that counting distinct people counts NULL as one.
        picked.append(f"[{person}] AS who")
        count = "1"
    source = f"SELECT {', '.join(picked)} FROM {table}"
    try:
        warehouse.connection.execute(
            f"""CREATE OR REPLACE TEMP TABLE {ROWS} AS
            SELECT {"DISTINCT" if person else ""} *, {count} AS n FROM ({source})
            {"" if person else "GROUP BY ALL"}"""
        )
        groups = Grouped(warehouse, len(quasi), person is not None)
        groups.make_cells()
        yield groups
    finally:
        with suppress(duckdb.Error):
            warehouse.connection.execute(
                f"DROP TABLE IF EXISTS {ROWS}; DROP TABLE IF EXISTS {CELLS}"
            )


def _keys(columns: Sequence[int]) -> str:
    return ", ".join(f"q{i}" for i in columns)
