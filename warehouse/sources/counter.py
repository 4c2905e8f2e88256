"""The `Counter` interface in SQL: true counts, sums and samples from a snapshot of codes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from diffgen.arrays import Codes, Ints
from diffgen.schema.axes import Axes, shape
from diffgen.schema.knots import Knots
from warehouse.sources import person_totals, rule_sql
from warehouse.sources.coded_rows import CodedRows, group_of, passes
from warehouse.sources.engine import CodeStore, Engine


@dataclass(frozen=True)
class SqlCounter:
    """A `Counter` that answers from a snapshot's `rows`, on whichever engine holds them.

    The `store` of their codes counts and samples, and sums are queried. With a person as the unit,
    each row has its `person` and its `turn`, and only the turns up to `cap` are read.
    """

    engine: Engine
    rows: CodedRows
    store: CodeStore
    cap: int | None = None

    def capped(self, max_rows: int) -> "SqlCounter":
        return self if self.cap is None else replace(self, cap=max_rows)

    def counts(self, marginals: Sequence[Axes], where: Axes = ()) -> list[Ints]:
        return self.store.counts(marginals, where, self.cap)

    def bands(self, by: Axes, column: int, knots: Knots, where: Axes = ()) -> tuple[Ints, Ints]:
        band, offset = rule_sql.band_and_offset(f"t{column}", knots)
        keys = [f"{key} AS k{k}" for k, key in enumerate([*map(group_of, by), band])]
        with_ticks = self.rows.capped(self.cap).select(*self.rows.codes, *self.rows.ticks)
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
        assert self.cap is not None
        query = person_totals.weigh_parts(self.rows, by, column, knots, where)
        *places, shared, raised = self.engine.integers(query).T
        shares, uppers = np.zeros((2, *shape(by), len(knots.widths)), dtype=np.int64)
        shares[tuple(places)], uppers[tuple(places)] = shared, raised
        return shares, uppers

    def sample(self, rate: float) -> Codes:
        return self.store.sample(rate, self.cap)
