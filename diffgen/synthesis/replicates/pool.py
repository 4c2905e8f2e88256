"""The rows that replicates weigh, as the marginals saw the source's: by person, in the view."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from diffgen.arrays import Codes, Ints, Singles
from diffgen.model.membership import Places
from diffgen.schema.axes import Axes, Axis
from diffgen.synthesis.chunks import Chunk
from diffgen.synthesis.families import Families


@dataclass(frozen=True, eq=False)
class Pool:
    """A chunk's rows, sorted by person. Each person's begin at their entry in `starts`.

    `codes` has the columns of the table's view, of which only those in `places` mean anything.
    `ticks` has the exact values of the table's own numbers.
    """

    codes: Codes
    ticks: dict[int, Ints]
    starts: Ints
    places: list[int]

    @classmethod
    def of(cls, families: Families, position: int = 0) -> "Pool":
        """In a tree the people are the units, of whom some may have no row in this table."""
        if len(families.chunks) == 1:
            order = np.argsort(families.root.people, kind="stable")
            chunk = Chunk(families.root.rows.take(order), families.root.people[order])
            families = Families(families.schema, (chunk,))
        table, codes = families.schema.tables[position], families.view_codes(position)
        context = table.domain.view.context
        # With no ids the rows are shuffled, so nothing is known of their order.
        known = context.size + 1 if context and not table.ids.person else codes.shape[1]
        starts = np.searchsorted(families.units[position], range(families.unit_count + 1))
        return cls(codes, families.chunks[position].rows.ticks, starts, list(range(known)))

    def __len__(self) -> int:
        return len(self.codes)

    @cached_property
    def sizes(self) -> Ints:
        """Each person's number of rows."""
        return np.diff(self.starts)

    @cached_property
    def are_rows(self) -> bool:
        """Whether each person has just one row."""
        return bool((self.sizes == 1).all())

    @cached_property
    def _groups(self) -> Callable[[Axis], Places]:
        codes = self.codes
        return cache(lambda axis: axis.lookup.astype(np.int32).take(codes[:, axis.column]))

    def cells_of(self, axes: Axes) -> Places:
        """Each row's place among a marginal's cells. Each axis is looked up once."""
        places = np.zeros(len(self), dtype=np.int32)
        for axis in axes:
            places *= axis.size
            places += self._groups(axis)
        return places

    def read(self, cap: int | None) -> Singles:
        """For each row, the chance that this cap on its person's rows reads it."""
        shares = np.minimum((cap or np.inf) / np.maximum(self.sizes, 1), 1)
        return np.repeat(shares.astype(np.float32), self.sizes)

    def by_person(self, by_row: Singles) -> Singles:
        """The mean of each person's lines, or zeros for one who has none."""
        if self.are_rows:
            return by_row
        means, some = np.zeros((len(self.sizes), by_row.shape[1]), np.float32), self.sizes > 0
        means[some] = np.add.reduceat(by_row, self.starts[:-1][some]) / self.sizes[some, None]
        return means
