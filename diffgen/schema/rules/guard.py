"""Which values the rules leave a column, when a row is filled in one column at a time.

Later columns are folded out of the rules, which tells what an early column must be for the row to
be completed at all: out of the book's factors here, and out of comparisons in `lookahead`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from diffgen.arrays import Flags, Floats, Ints
from diffgen.schema.rules.conditions import Compare, Condition, Joined, atoms, columns_of
from diffgen.schema.rules.linear import Bound
from diffgen.schema.rules.lookahead import Constraint, constraints_by_column
from diffgen.schema.rules.rulebook import Factor, Rulebook, Ticks, exactly, merged

# From the first tick to the one after the last, for each row.
Interval = tuple[Ints, Ints]


def guards(
    book: Rulebook, order: Sequence[int], missing: Mapping[int, float] | None = None
) -> dict[int, "Guard"]:
    """For each ruled column, when columns are drawn in this order.

    `missing` has the share of each column that is missing, where that is known.
    """
    factors, found = book.factors, {}
    apart = [guards(own, order) for own in book.apart.values()]
    for i, constraints in constraints_by_column(book, order, missing or {}).items():
        own = merged(factor for factor in factors if i in factor.columns)
        factors = [factor for factor in factors if i not in factor.columns]
        found[i] = Guard(book, i, own, constraints, [g[i] for g in apart if i in g])
        places = sorted({k for factor in own for k in factor.columns})
        for group in [own] if book.can_tabulate(places) else [[factor] for factor in own]:
            factors += _without(i, group)
    return found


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


@dataclass(frozen=True, eq=False)
class Guard:
    """The values that rules leave one column, given the ticks of all those drawn before it.

    Its methods give weights: 1 where a value is allowed, 0 where it is not, and between those where
    it would force a later column to be missing.
    """

    book: Rulebook
    place: int
    factors: Sequence[Factor]
    constraints: Sequence[Constraint]
    # The guards of the parts that have a book of their own.
    apart: Sequence["Guard"]

    @property
    def is_tied(self) -> bool:
        """Whether it is a number whose classes are too coarse, being compared with a column."""
        return bool(self.book.columns[self.place].scale and self.book.neighbours[self.place])

    def distinct(self, ticks: Ticks, rows: int) -> tuple[Ints, Ints]:
        """One row of each kind that this guard tells apart, and the kind of every row."""
        exact = {i for constraint in self.constraints for i in constraint.places}
        classed = {i for own in (self, *self.apart) for f in own.factors for i in f.columns}
        first, kinds = np.arange(min(rows, 1)), np.zeros(rows, dtype=np.int64)
        for i in (exact | classed) & ticks.keys():
            own = ticks[i] if i in exact else self.book.classes[i].of(ticks[i])
            keys = kinds * rows + np.unique_inverse(own).inverse_indices
            _, first, kinds, _ = np.unique_all(keys)
            if len(first) > rows // 2:
                return np.arange(rows), np.arange(rows)
        return first, kinds

    def classes(self, ticks: Ticks, rows: int) -> Floats:
        """(row, class), for a column that is not tied."""
        return self.weights(ticks, rows, self.book.classes[self.place].low[None])

    def weights(self, ticks: Ticks, rows: int, own: Ints) -> Floats:
        """(row, k), of the tick `own[row, k]`."""
        return self._weights(ticks, rows, own, self._intervals(ticks, rows))

    def pieces(self, ticks: Ticks, rows: int) -> tuple[Ints, Floats]:
        """For a number: (row, cut), and the weight of each (row, piece) between two cuts."""
        book, column, known = self.book, self.book.columns[self.place], exactly(ticks)
        edges, intervals = column.tick_edges, self._intervals(ticks, rows)
        moving = [end for interval in intervals.values() for end in interval]
        moving += [cut for atom in self._ties for cut in book.crossings(self.place, atom, known)]
        fixed = np.append(book.classes[self.place].starts, edges[-1])
        cuts = np.empty((rows, len(fixed) + len(moving)), dtype=np.int64)
        cuts[:, : len(fixed)] = fixed
        for k, cut in enumerate(moving, len(fixed)):
            cuts[:, k] = np.clip(cut, edges[0], column.null_tick)
        cuts.sort(axis=1)
        low = np.minimum(cuts[:, :-1], edges[-1] - 1)
        return cuts, self._weights(ticks, rows, low, intervals) * (np.diff(cuts) > 0)

    @cached_property
    def _bounds(self) -> list[tuple[Bound | None, Constraint]]:
        """A number's bounds come to one interval, however many they are. That is far quicker."""
        is_number = self.book.columns[self.place].scale
        return [
            (Bound.of(c.condition, self.place) if is_number else None, c) for c in self.constraints
        ]

    @cached_property
    def _others(self) -> dict[float, Condition]:
        """The constraints of each `escape` that are no bounds, as one."""
        found: dict[float, list[Condition]] = {}
        for constraint in (constraint for bound, constraint in self._bounds if not bound):
            found.setdefault(constraint.escape, []).append(constraint.condition)
        return {escape: Joined("AND", tuple(parts)) for escape, parts in found.items()}

    @cached_property
    def _ties(self) -> list[Compare]:
        """The comparisons that cut this column elsewhere than its classes and intervals do."""
        found = (atom for condition in self._others.values() for atom in atoms(condition))
        own = [a for a in found if isinstance(a, Compare) and self.place in columns_of(a)]
        stated = set(self.book.compared_with_constants(self.place))
        return [atom for atom in dict.fromkeys(own) if atom not in stated]

    def _intervals(self, ticks: Ticks, rows: int) -> dict[float, Interval]:
        """What the bounds of each `escape` leave."""
        evaluator, known, found = self.book.evaluator, exactly(ticks), dict[float, Interval]()
        column = self.book.columns[self.place]
        everything = np.full(rows, column.tick_edges[0]), np.full(rows, column.null_tick)
        for bound, constraint in self._bounds:
            if not bound:
                continue
            first, after = evaluator.interval(bound.compare, self.place, known)
            low, high = found.get(constraint.escape, everything)
            first, after = np.maximum(low, first), np.minimum(high, after)
            for unless in bound.unless:
                excused = evaluator.may_hold(unless, known)
                first, after = np.where(excused, low, first), np.where(excused, high, after)
            found[constraint.escape] = first, after
        return found

    def _weights(
        self, ticks: Ticks, rows: int, own: Ints, intervals: Mapping[float, Interval]
    ) -> Floats:
        book, weights = self.book, np.ones((rows, own.shape[1]))
        known = exactly({i: found[:, None] for i, found in ticks.items()} | {self.place: own})
        for escape, (first, after) in intervals.items():
            outside = (own < first[:, None]) | (own >= after[:, None])
            outside &= own != book.columns[self.place].null_tick
            np.minimum(weights, escape, out=weights, where=outside)
        for escape, condition in self._others.items():
            np.minimum(
                weights, escape, out=weights, where=~book.evaluator.may_hold(condition, known)
            )
        allowed = np.ones(weights.shape, dtype=bool)
        for guard in (self, *self.apart):
            for factor in guard.factors:
                allowed &= guard.passes(factor, ticks, own)
        weights *= allowed
        return weights

    def passes(self, factor: Factor, ticks: Ticks, own: Ints) -> Flags:
        """Where one of its factors allows the tick `own[row, k]`."""
        classes, axis = self.book.classes, factor.columns.index(self.place)
        table, ours = np.moveaxis(factor.allowed, axis, -1), classes[self.place].of(own)
        theirs = tuple(classes[i].of(ticks[i]) for i in factor.columns if i != self.place)
        if len(own) == 1 and len(theirs) == 1 and len(table) < len(theirs[0]):
            # Whole lines are far quicker to copy than single cells.
            return np.asarray(table.take(ours[0], axis=1)[theirs])
        return np.asarray(table[(*(found[:, None] for found in theirs), ours)])
