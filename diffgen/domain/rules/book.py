"""Which values the rules leave a column, when a row is filled in one column at a time.

A column's *classes* are the values that no rule's constants tell apart. Each rule is a table of
yes and no over its columns' classes. Folding later columns out of those tables tells what an early
column must be for the row to be completed at all.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from math import prod

import numpy as np

from diffgen.domain.axes import Axis, Ints, Table, shape
from diffgen.domain.columns import Column
from diffgen.domain.rules.conditions import (
    Compare,
    Condition,
    Flags,
    Judge,
    Known,
    Listed,
    Rule,
    atoms,
    columns_of,
    conjuncts,
)

Ticks = Mapping[int, Ints]
# A larger table is not made. Its rule is still obeyed, but foreseen less well.
MOST_CELLS = 1_000_000


@dataclass(frozen=True, eq=False)
class Classes:
    """The run of ticks from `starts[k]` is of the class `of_run[k]`.

    A number's class is one run, from `low` to `high`. A category's has its first leaf as both.
    """

    starts: Ints
    of_run: Ints
    low: Ints
    high: Ints

    def of(self, ticks: Ints) -> Ints:
        return self.of_run[np.searchsorted(self.starts, ticks, side="right") - 1]


@dataclass(frozen=True, eq=False)
class Factor:
    """`allowed` has an axis for the classes of each of these columns, which are in order."""

    columns: tuple[int, ...]
    allowed: Flags


class Rulebook:
    def __init__(self, columns: Sequence[Column], rules: Sequence[Rule]) -> None:
        self.columns, self.judge = columns, Judge(columns)
        self.parts = {part: columns_of(part) for r in rules for part in conjuncts(r.condition)}
        self.ruled = sorted({i for places in self.parts.values() for i in places})
        self.atoms = list(dict.fromkeys(atom for part in self.parts for atom in atoms(part)))
        # The comparisons between columns.
        self.ties = [a for a in self.atoms if isinstance(a, Compare) and len(a.terms) > 1]

    def breaks(self, condition: Condition, ticks: Ticks) -> Flags:
        return ~self.judge.may_hold(condition, exactly(ticks))

    def broken(self, ticks: Ticks, rows: int) -> Flags:
        """The rows that break any rule."""
        found = (self.breaks(part, ticks) for part in self.parts)
        return reduce(np.logical_or, found, np.zeros(rows, dtype=bool))

    def crossings(self, place: int, compare: Compare, known: Known) -> Iterator[Ints]:
        """The ticks of a number at which a comparison may start or cease to hold."""
        whole = self.judge.whole(compare)
        weight = dict(whole.parts).get(place)
        if not isinstance(weight, int) or not weight:
            return
        others = whole.sums(self.columns, known, but=place)
        is_exact = all(i in known or i == place for i, _ in whole.parts)
        for rest in others[is_exact:]:
            for end in (whole.low, whole.high + 1)[: 1 + (compare.operator == "=")]:
                yield -((rest - end) // weight) if weight > 0 else (rest - end) // -weight + 1

    def constants(self, place: int) -> list[int]:
        """The ticks of a number at which its comparisons with constants change."""
        own = [a for a in self.atoms if isinstance(a, Compare) and len(a.terms) == 1]
        found = {int(tick) for atom in own for tick in self.crossings(place, atom, {})}
        column = self.columns[place]
        return sorted(tick for tick in found if column.tick_edges[0] < tick < column.null_tick)

    @cached_property
    def classes(self) -> dict[int, Classes]:
        return {i: self._classes(i) for i in self.ruled}

    def _classes(self, place: int) -> Classes:
        column, edges = self.columns[place], self.columns[place].tick_edges
        if column.scale:
            cuts = np.unique([edges[0], *self.constants(place), column.null_tick, edges[-1]])
            return Classes(cuts[:-1], np.arange(len(cuts) - 1), cuts[:-1], cuts[1:] - 1)
        leaves = edges[:-1]
        marks: list[Sequence[object]] = [(leaves == column.null_tick).tolist()]
        for atom in self.atoms:
            if isinstance(atom, Listed) and atom.column == place:
                marks.append([leaf in atom.leaves for leaf in range(column.size)])
            elif isinstance(atom, Compare):
                marks += [(*t.keys, None) for t in atom.terms if t.column == place]
        axis = Axis.of(place, zip(*marks, strict=False))
        return Classes(leaves, axis.lookup, axis.first_leaves, axis.first_leaves)

    def axis(self, place: int) -> Axis:
        """A column's leaves by their classes. A leaf that holds several is a group of its own."""
        classes, edges = self.classes[place], self.columns[place].tick_edges
        first, last = classes.of(edges[:-1]).tolist(), classes.of(edges[1:] - 1).tolist()
        return Axis.of(place, zip(first, last, strict=True))

    @cached_property
    def factors(self) -> list[Factor]:
        found = []
        for part, places in self.parts.items():
            if prod(sizes := self._sizes(places)) <= MOST_CELLS:
                grids = zip(places, np.ix_(*map(range, sizes)), strict=True)
                known = {i: (self.classes[i].low[k], self.classes[i].high[k]) for i, k in grids}
                allowed = np.broadcast_to(self.judge.may_hold(part, known), sizes)
                found.append(Factor(tuple(places), allowed))
        return found

    def _sizes(self, places: Sequence[int]) -> list[int]:
        return [len(self.classes[i].low) for i in places]

    def possible(self, table: Table) -> Flags:
        """False for the cells of a table that some one rule leaves no row in."""
        found, places = np.ones(shape(table), dtype=bool), [axis.column for axis in table]
        for factor in self.factors:
            others = tuple(k for k, i in enumerate(factor.columns) if i not in places)
            allowed, own = factor.allowed.any(axis=others), sorted({*factor.columns} & {*places})
            for i in own:
                allowed = np.tensordot(allowed, self._holds(table[places.index(i)]), (0, 0))
            allowed = np.expand_dims(allowed, tuple(range(len(own), len(table))))
            found &= np.moveaxis(allowed, range(len(own)), [places.index(i) for i in own])
        return found

    def _holds(self, axis: Axis) -> Flags:
        """(class, group), where the group holds some tick of the class."""
        classes, edges = self.classes[axis.column], self.columns[axis.column].tick_edges
        starts = np.union1d(classes.starts, edges[:-1])
        leaves = np.searchsorted(edges, starts, side="right") - 1
        holds = np.zeros((len(classes.low), axis.size), dtype=bool)
        holds[classes.of(starts), axis.lookup[leaves]] = True
        return holds

    def live_leaves(self, place: int) -> Flags:
        return self.possible((Axis.leaves(place, self.columns[place]),))

    def guards(self, order: Sequence[int]) -> dict[int, "Guard"]:
        """For each ruled column, when columns are drawn in this order."""
        factors, guards = self.factors, {}
        for i in (i for i in reversed(order) if i in self.classes):
            own = [factor for factor in factors if i in factor.columns]
            factors = [factor for factor in factors if i not in factor.columns]
            guards[i] = Guard(self, i, own)
            places = sorted({k for factor in own for k in factor.columns})
            for group in [own] if prod(self._sizes(places)) <= MOST_CELLS else [[f] for f in own]:
                factors += _without(i, group)
        return guards

    @cached_property
    def order(self) -> list[int]:
        """One order in which to draw the ruled columns, where nothing else suggests any."""
        order: list[int] = []
        while left := [i for i in self.ruled if i not in order]:
            order.append(next((i for i in left if not self.is_adrift(i, order)), left[0]))
        return order

    def neighbours(self, place: int) -> set[int]:
        """The columns that this one is compared with."""
        groups = map(columns_of, self.ties)
        return {i for group in groups if place in group for i in group} - {place}

    @cached_property
    def wholes(self) -> dict[int, set[int]]:
        """Each column that some rule sets equal to a sum of others, with those parts."""
        found: dict[int, set[int]] = {}
        for tie in (tie for tie in self.ties if tie.operator == "=" and len(tie.terms) > 2):
            sides = ([t.column for t in tie.terms if t.factor * sign > 0] for sign in (1, -1))
            lone, parts = sorted(sides, key=len)
            if len(lone) == 1:
                found.setdefault(lone[0], set()).update(parts)
        return found

    def is_adrift(self, place: int, drawn: Sequence[int]) -> bool:
        """Whether it is tied to a drawn column only through undrawn ones, which might then find
        no value between the two.
        """
        reached = near = self.neighbours(place)
        while (further := reached.union(*map(self.neighbours, reached))) != reached:
            reached = further
        return near.isdisjoint(drawn) and not reached.isdisjoint(drawn)


def _without(place: int, factors: Sequence[Factor]) -> list[Factor]:
    """What the other columns must be, for some class of this one to pass all these factors."""
    places = sorted({i for factor in factors for i in factor.columns})
    if len(places) < 2:
        return []
    spread = (
        np.expand_dims(f.allowed, [k for k, i in enumerate(places) if i not in f.columns])
        for f in factors
    )
    allowed = np.asarray(reduce(np.logical_and, spread).any(axis=places.index(place)))
    return [] if allowed.all() else [Factor(tuple(i for i in places if i != place), allowed)]


def exactly(ticks: Ticks) -> Known:
    return {i: (own, own) for i, own in ticks.items()}


@dataclass(frozen=True, eq=False)
class Guard:
    """What the rules leave one column. Its methods take the ticks of all those drawn before it."""

    book: Rulebook
    place: int
    factors: Sequence[Factor]

    @property
    def is_tied(self) -> bool:
        """Whether it is a number whose classes are too coarse, being compared with a column."""
        return bool(self.book.columns[self.place].scale and self.book.neighbours(self.place))

    def classes(self, ticks: Ticks, rows: int) -> Flags:
        """(row, class), true where the class may be taken."""
        own = self.book.classes[self.place]
        return self.allows(ticks, rows, own.low[None], own.high[None])

    def pieces(self, ticks: Ticks, rows: int) -> tuple[Ints, Flags]:
        """For a number: (row, cut) and (row, piece). A piece is allowed whole or not at all."""
        book, edges = self.book, self.book.columns[self.place].tick_edges
        cuts = [*book.classes[self.place].starts, edges[-1]]
        for tie in book.ties:
            found = book.crossings(self.place, tie, exactly(ticks))
            cuts += [np.clip(cut, edges[0], book.columns[self.place].null_tick) for cut in found]
        lines = np.sort(np.column_stack([np.broadcast_to(cut, rows) for cut in cuts]), axis=1)
        low = np.minimum(lines[:, :-1], edges[-1] - 1)
        return lines, self.allows(ticks, rows, low, low) & (np.diff(lines) > 0)

    def allows(self, ticks: Ticks, rows: int, low: Ints, high: Ints) -> Flags:
        """(row, k), true where the column may lie from `low[row, k]` to `high[row, k]`."""
        book = self.book
        known = {i: (own[:, None], own[:, None]) for i, own in ticks.items()}
        known[self.place] = low, high
        allowed = np.ones((rows, low.shape[1]), dtype=bool)
        for part, places in book.parts.items():
            if self.place in places:
                allowed &= book.judge.may_hold(part, known)
        for factor in self.factors:
            allowed &= factor.allowed[
                tuple(book.classes[i].of(known[i][0]) for i in factor.columns)
            ]
        return allowed
