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
from diffgen.schema.siblings import Context, Siblings, add_context, with_previous
from diffgen.spelling import nearest


@dataclass(frozen=True)
class Domain(PicklesFieldsOnly):
    """The columns and rules of one table. All else names a column by its place in `columns`.

    `gaps` are the days between dates that a rule orders. `summed` has the places of the numbers
    that may be added up, as well as counted. `siblings` is there if rows belong to people. Only a
    `view` has a `context`.
    """

    columns: tuple[Column, ...]
    rules: tuple[Rule, ...] = ()
    gaps: tuple[Gap, ...] = ()
    summed: tuple[int, ...] = ()
    siblings: Siblings | None = None
    context: Context | None = None

    @cached_property
    def view(self) -> "Domain":
        """The table as a method sees it: its own columns, then its gaps, then a row's context."""
        if len(self.own_places) < len(self.columns) or not (self.gaps or self.siblings):
            return self
        columns, context = (*self.columns, *(gap.column for gap in self.gaps)), None
        rules, gaps = self.rules, self.gaps
        if self.siblings:
            columns, context, added = add_context(self.siblings, self.columns, self.gaps)
            rules, gaps = (*rules, *added), (*context.steps, *gaps)
        rules = (*rules, *gap_rules(gaps, rules))
        return replace(self, columns=columns, rules=rules, gaps=gaps, context=context)

    @cached_property
    def pairs(self) -> "Domain":
        """A row's columns and then the previous row's, with the rules that bind the two."""
        return Domain(with_previous(self.columns), self.siblings.rules if self.siblings else ())

    @property
    def own_places(self) -> range:
        """The places of the table's own columns, which those that a view adds are not."""
        end = self.context.size if self.context else len(self.columns)
        return range(min([end, *(gap.place for gap in self.gaps)]))

    @property
    def raw_order_column(self) -> str | None:
        """The `order_by`, if its cells are sorted as the source has them.

        That is so if it is not released, or is a date, whose tick lacks the time of day.
        """
        if not (siblings := self.siblings):
            return None
        place = siblings.order_place(self.columns)
        return siblings.order_by if place is None or self.columns[place].kind == "date" else None

    @property
    def parent_places(self) -> list[int]:
        """In a view, the columns that siblings share: their number, and then the constant ones."""
        return (
            [self.context.size, *self.siblings.constant] if self.context and self.siblings else []
        )

    @property
    def given_places(self) -> list[int]:
        return self.context.given if self.context else []

    @property
    def child_places(self) -> list[int]:
        """The columns that are drawn for each row."""
        others = {*self.parent_places, *self.given_places}
        return [i for i in range(len(self.columns)) if i not in others]

    @property
    def drawn_places(self) -> list[int]:
        """The columns whose distribution a method must measure, for each parent or each row."""
        return sorted([*self.parent_places[1:], *self.child_places])

    @cached_property
    def rulebook(self) -> Rulebook:
        return Rulebook(self.columns, self.rules)

    @property
    def checked_rules(self) -> list[Rule]:
        """Those that each row of a source is checked for, by itself."""
        return [rule for rule in self.rules if rule.otherwise]

    @property
    def exact_places(self) -> list[int]:
        """The columns that are read to the tick, for a rule, a gap, a sum or an order."""
        ruled = (i for rule in self.checked_rules for i in columns_of(rule.condition))
        ordered = self.siblings.exact_places(self.columns) if self.siblings else ()
        return sorted({*ruled, *self.summed, *ordered})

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
