"""Public facts about a table: its columns' leaves, its rules, and whom the guarantee protects.

Nothing in this package knows a label, a method or a true row count.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from diffgen.domain import limits
from diffgen.domain.axes import Axis, Table, cells, counting_axis
from diffgen.domain.columns import Column
from diffgen.domain.rules.book import Rulebook
from diffgen.domain.rules.conditions import Rule, columns_of
from diffgen.domain.rules.gaps import Gap, gap_rules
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
    """An `Axis` names a column by its place in `columns`.

    `summed` has the places of the numbers that may be added up, as well as counted.
    """

    columns: tuple[Column, ...]
    unit: Unit = Unit()
    rules: tuple[Rule, ...] = ()
    gaps: tuple[Gap, ...] = ()
    summed: tuple[int, ...] = ()

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A pickle may hold what an earlier diffgen cached, in that diffgen's form."""
        vars(self).update({key: state[key] for key in state.keys() - {"book", "widened"}})

    @cached_property
    def widened(self) -> "Domain":
        """With each gap between two dates as a column, after the table's own."""
        if not self.gaps or self.gaps[0].place < len(self.columns):
            return self
        columns = (*self.columns, *(gap.column for gap in self.gaps))
        rules = (*self.rules, *gap_rules(self.gaps, self.rules))
        return replace(self, columns=columns, rules=rules)

    @property
    def own(self) -> range:
        """The places of the table's own columns, which a gap is not."""
        return range(self.gaps[0].place if self.gaps else len(self.columns))

    @cached_property
    def book(self) -> Rulebook:
        return Rulebook(self.columns, self.rules)

    @property
    def checked_rules(self) -> list[Rule]:
        """Those that a source is checked for."""
        return [rule for rule in self.rules if rule.otherwise]

    @property
    def exact(self) -> list[int]:
        """The columns that are read to the tick, for a rule, a gap or a sum."""
        ruled = (i for rule in self.checked_rules for i in columns_of(rule.condition))
        return sorted({*ruled, *self.summed})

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
