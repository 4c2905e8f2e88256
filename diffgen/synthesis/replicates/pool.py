"""The rows that replicates weigh, as the marginals saw the source's: by person, in the view."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from diffgen.arrays import Codes, Ints, Singles
from diffgen.model.membership import Places
from diffgen.schema.axes import Axes, Axis
from diffgen.schema.context_codes import with_context
from diffgen.schema.tables import Table
from diffgen.synthesis.chunks import Chunk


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
    def of(cls, table: Table, chunk: Chunk) -> "Pool":
        domain, order = table.domain, np.argsort(chunk.people, kind="stable")
        rows, people = chunk.rows.take(order), chunk.people[order]
        gaps = [gap.leaves(domain.columns, rows.ticks) for gap in domain.gaps]
        codes = np.column_stack([rows.codes, *gaps]).astype(np.int16, order="F")
        places = list(range(codes.shape[1]))
        if context := domain.view.context:
            codes = with_context(domain, codes, rows.ticks, people)
            # With no ids the rows are shuffled, so nothing is known of their order.
            places = list(range(codes.shape[1] if table.ids.person else context.size + 1))
        return cls(
            codes, rows.ticks, np.searchsorted(people, range(chunk.people_count + 1)), places
        )

    def __len__(self) -> int:
        return len(self.codes)

    @cached_property
    def sizes(self) -> Ints:
        """Each person's number of rows."""
        return np.diff(self.starts)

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
        shares = np.minimum((cap or np.inf) / self.sizes, 1)
        return np.repeat(shares.astype(np.float32), self.sizes)

    def by_person(self, by_row: Singles) -> Singles:
        """The mean of each person's lines."""
        if len(self.sizes) == len(self):
            return by_row
        return np.asarray(np.add.reduceat(by_row, self.starts[:-1]) / self.sizes[:, None], "f4")
