"""The `Counter` interface in SQL: true counts, sums and samples from a snapshot of codes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from diffgen.arrays import Codes, Ints
from diffgen.schema.axes import Axes, shape
from diffgen.schema.knots import Knots
from warehouse.sources import person_totals, rule_sql
from warehouse.sources.coded_rows import PEOPLE, CodedRows, group_of, passes
from warehouse.sources.engine import Engine


@dataclass(frozen=True)
class SqlCounter:
    """A `Counter` that answers from a snapshot's `rows`, on whichever engine holds them.

    With a person as the unit, `uncapped` has all the rows, each with its `person` and its `turn`.
    A sample then draws whole people.
    """

    engine: Engine
    rows: CodedRows
    uncapped: CodedRows | None = None

    def capped(self, max_rows: int) -> "SqlCounter":
        if self.uncapped is None:
            return self
        return replace(self, rows=self.uncapped.where(f"turn <= {max_rows}"))

    def counts(self, marginals: Sequence[Axes], where: Axes = ()) -> list[Ints]:
        return self.engine.count_marginals(self.rows, marginals, where)

    def bands(self, by: Axes, column: int, knots: Knots, where: Axes = ()) -> tuple[Ints, Ints]:
        band, offset = rule_sql.band_and_offset(f"t{column}", knots)
        keys = [f"{key} AS k{k}" for k, key in enumerate([*map(group_of, by), band])]
        with_ticks = self.rows.select(*self.rows.codes, *self.rows.ticks)
        *places, counted, added = self.engine.integers(
            f"SELECT {', '.join(keys)}, count(*) AS n, CAST(sum({offset}) AS BIGINT) AS s "
            f"FROM ({with_ticks}) AS r WHERE {passes(where)} GROUP BY ALL"
        ).T
        rows, offsets = np.zeros((2, *shape(by), len(knots.ticks)), dtype=np.int64)
        rows[tuple(places)], offsets[tuple(places)] = counted, added
        return rows, offsets

    def person_bands(
        self, by: Axes, column: int, knots: Knots, where: Axes = ()
    ) -> tuple[Ints, Ints]:
        assert self.uncapped
        query = person_totals.weigh_parts(self.uncapped, by, column, knots, where)
        *places, shared, raised = self.engine.integers(query).T
        shares, uppers = np.zeros((2, *shape(by), len(knots.widths)), dtype=np.int64)
        shares[tuple(places)], uppers[tuple(places)] = shared, raised
        return shares, uppers

    def sample(self, rate: float) -> Codes:
        rows = self.rows
        if rate < 1 and self.uncapped:
            drawn = self.engine.sampling_condition(PEOPLE, rate)
            rows = rows.where(f"person IN (SELECT person FROM {PEOPLE} WHERE {drawn})")
        elif rate < 1:
            rows = rows.where(self.engine.sampling_condition(rows.table, rate))
        return np.asfortranarray(self.engine.integers(rows.query, np.int16))
