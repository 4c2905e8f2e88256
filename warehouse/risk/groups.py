"""Reduce a table to its equivalence classes, in one pass over the source."""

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

# Up to the first number of quasi-identifiers, every subset is tried, and up to the second, every
# pair. Each subset costs a query, so higher limits would be slow.
EVERY_SUBSET, EVERY_PAIR = 5, 8


@dataclass(frozen=True)
class GroupedTable:
    """A table's equivalence classes, held in the temporary tables ROWS and CELLS.

    `width` is the number of quasi-identifiers. If `by_person`, a class's size is its number of
    people.
    """

    warehouse: Warehouse
    width: int
    by_person: bool

    @property
    def keys(self) -> str:
        return _keys(range(self.width))

    def units(self) -> int:
        query = f"SELECT coalesce(sum(n), 0) AS n FROM ({self._sizes(())})"
        return int(self.warehouse.rows(query)[0]["n"])

    def unique_units(self, columns: Sequence[int]) -> int:
        """How many units are alone in some class of these columns."""
        query = f"SELECT 1 FROM ({self._sizes(columns)}) WHERE n = 1"
        if self.by_person:
            query = f"""SELECT DISTINCT who FROM (SELECT DISTINCT {_keys(columns)}, who FROM {ROWS})
                QUALIFY count(*) OVER (PARTITION BY {_keys(columns)}) = 1"""
        return int(self.warehouse.rows(f"SELECT count(*) AS n FROM ({query})")[0]["n"])

    def subsets(self) -> list[tuple[int, ...]]:
        """The sets of quasi-identifiers to try.

        Of a few columns, that is every subset. Of more, it is each one alone, all but one, all of
        them, and the pairs if those are few enough.
        """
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
        """Make the table CELLS. It uses windows and no joins, so that NULL is an ordinary value."""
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
def group_table(
    warehouse: Warehouse, table: str, quasi: Sequence[str], sensitive: str, person: str | None
) -> Iterator[GroupedTable]:
    """Group a table for the length of the context. The columns are given as SQL expressions.

    A person counts once for each sensitive value in each class.
    """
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
        groups = GroupedTable(warehouse, len(quasi), person is not None)
        groups.make_cells()
        yield groups
    finally:
        with suppress(duckdb.Error):
            warehouse.connection.execute(
                f"DROP TABLE IF EXISTS {ROWS}; DROP TABLE IF EXISTS {CELLS}"
            )


def _keys(columns: Sequence[int]) -> str:
    return ", ".join(f"q{i}" for i in columns)
