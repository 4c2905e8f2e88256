"""A table's domain: every value that its columns can take, and the rules that its rows obey."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from diffgen.errors import SpecError
from diffgen.schema import limits
from diffgen.schema.axes import Axes, Axis, cells
from diffgen.schema.binning import counting_axis
from diffgen.schema.columns import Column
from diffgen.schema.fields_only import PicklesFieldsOnly
from diffgen.schema.rules.conditions import Rule, columns_of
from diffgen.schema.rules.gaps import Gap, gap_rules
from diffgen.schema.rules.rulebook import Rulebook
from diffgen.spelling import nearest


@dataclass(frozen=True)
class Domain(PicklesFieldsOnly):
    """The columns and rules of one table. All else names a column by its place in `columns`.

    `gaps` are the days between dates that a rule orders. `summed` has the places of the numbers
    that may be added up, as well as counted.
    """

    columns: tuple[Column, ...]
    rules: tuple[Rule, ...] = ()
    gaps: tuple[Gap, ...] = ()
    summed: tuple[int, ...] = ()

    @cached_property
    def with_gaps(self) -> "Domain":
        """With each gap between two dates as a column, after the table's own."""
        if not self.gaps or self.gaps[0].place < len(self.columns):
            return self
        columns = (*self.columns, *(gap.column for gap in self.gaps))
        rules = (*self.rules, *gap_rules(self.gaps, self.rules))
        return replace(self, columns=columns, rules=rules)

    @property
    def own_places(self) -> range:
        """The places of the table's own columns, which a gap is not."""
        return range(self.gaps[0].place if self.gaps else len(self.columns))

    @cached_property
    def rulebook(self) -> Rulebook:
        return Rulebook(self.columns, self.rules)

    @property
    def checked_rules(self) -> list[Rule]:
        """Those that a source is checked for."""
        return [rule for rule in self.rules if rule.otherwise]

    @property
    def exact_places(self) -> list[int]:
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

    def title(self, axes: Axes) -> str:
        return " by ".join(self.columns[axis.column].name for axis in axes)

    def counting_axes(self, group: Sequence[str]) -> Axes:
        """The table that `keep` or a query gets when it counts by these columns."""
        for name in group:
            if name not in self.names:
                raise SpecError(f"{name!r} is not in `columns`.{nearest(name, self.names)}")
        if not group or len(set(group)) < len(group):
            raise SpecError("name each column to count by once, as in `[region, sex]`.")
        axes = tuple(counting_axis(i, self.columns[i]) for i in map(self.names.index, group))
        if cells(axes) > limits.CELLS:
            raise SpecError(
                f"{' by '.join(group)} has {cells(axes):,} cells, past the limit of "
                f"{limits.CELLS:,}. Count by fewer columns, or give numbers wider `bands`."
            )
        return axes


def full_cut(domain: Domain, axes: Axes) -> list[Axis]:
    """An axis for every column. One that `axes` do not split stays whole."""
    split = {axis.column: axis for axis in axes}
    return [split.get(i) or Axis.whole(i, column) for i, column in enumerate(domain.columns)]
