"""Public facts about a table: its columns' leaves, and whom the guarantee protects.

Nothing in this package knows a label, a method or a true row count.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from diffgen.domain import limits
from diffgen.domain.axes import Axis, Table, cells, counting_axis
from diffgen.domain.columns import Column
from diffgen.domain.spelling import nearest
from diffgen.errors import SpecError


@dataclass(frozen=True)
class Unit:
    """A row, or with `person` all the rows that share that column, cut down to `max_rows`."""

    person: str | None = None
    max_rows: int = 1

    def __str__(self) -> str:
        return f"{self.person}, at most {self.max_rows} rows each" if self.person else "row"


@dataclass(frozen=True)
class Domain:
    """An `Axis` names a column by its place in `columns`."""

    columns: tuple[Column, ...]
    unit: Unit = Unit()

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def leaves(self, name: str) -> Axis:
        """The axis that gives each of a column's leaves a group of its own."""
        place = self.names.index(name)
        return Axis.leaves(place, self.columns[place])

    def title(self, table: Table) -> str:
        return " by ".join(self.columns[axis.column].name for axis in table)

    def counting_table(self, group: Sequence[str]) -> Table:
        """The table that `keep` or a query gets when it counts by these columns."""
        for name in group:
            if name not in self.names:
                raise SpecError(f"{name!r} is not in `columns`.{nearest(name, self.names)}")
        if not group or len(set(group)) < len(group):
            raise SpecError("name each column to count by once, as in `[region, sex]`.")
        table = tuple(counting_axis(i, self.columns[i]) for i in map(self.names.index, group))
        if cells(table) > limits.CELLS:
            raise SpecError(
                f"{' by '.join(group)} has {cells(table):,} cells, past the limit of "
                f"{limits.CELLS:,}. Count by fewer columns, or give numbers wider `bands`."
            )
        return table
