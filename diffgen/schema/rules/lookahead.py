"""What comparisons between columns ask of the columns that are drawn first.

Under `net + tax = gross` and `paid + due = gross`, `paid` may not pass `gross`, and if `gross` came
last the two sums would have to be equal before it. Such constraints come from eliminating the
columns one by one, from the last: by substitution where an equation fixes the column, and else by
pairing its lower bounds with its upper ones (Fourier and Motzkin). This is bucket elimination
(Dechter, 1999).
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from itertools import islice, product

from diffgen.schema.rules.conditions import Compare, Condition, Not, Term, atoms, columns_of
from diffgen.schema.rules.linear import (
    Bound,
    alternatives,
    at_least,
    cancelled,
    clauses,
    either,
    negated,
    substituted,
)
from diffgen.schema.rules.rulebook import Rulebook

# Elimination can multiply constraints without end. So a column pairs at most so many bounds, and
# hands on at most so many comparisons beside those with its own range. More would foresee more dead
# ends and slow every draw. A row that meets one is drawn again.
MOST_PAIRS, MOST_COMPARISONS = 200, 120
# The share of a column that is taken to be missing, where no counts say.
USUALLY_MISSING = 0.01
# An `escape` that is taken only where nothing else is left: less than one tick in any range.
LAST_RESORT = 1e-20


@dataclass(frozen=True)
class Constraint:
    """A derived condition. A value that breaks it has its odds multiplied by `escape`.

    That is 0 where no row could follow. Where one could, but only by leaving a later column
    missing, it is the chance that this column is missing anyway.
    """

    condition: Condition
    escape: float = 0.0

    @cached_property
    def places(self) -> frozenset[int]:
        return frozenset(columns_of(self.condition))


def constraints_by_column(
    book: Rulebook, order: Sequence[int], missing: Mapping[int, float]
) -> dict[int, list[Constraint]]:
    """What each ruled column must meet, given those before it, beside the book's factors.

    `missing` has the share of each column that is missing, where that is known.
    """
    pool = [Constraint(clause) for part in book.untabled for clause in clauses(part)]
    found = {}
    for i in (i for i in reversed(order) if i in book.classes):
        found[i] = _tightest(c for c in pool if i in c.places)
        step = _Elimination(book, i, missing.get(i, USUALLY_MISSING))
        pool = [*(c for c in pool if i not in c.places), *step.without(found[i])]
    return found


def _tightest(constraints: Iterable[Constraint]) -> list[Constraint]:
    """Of the lower bounds on one sum, only those that no other makes needless."""
    groups: dict[object, list[tuple[Fraction, Constraint]]] = {}
    for own in constraints:
        found = own.condition
        if isinstance(found, Compare) and found.operator == ">=":
            groups.setdefault(frozenset(found.terms), []).append((found.constant, own))
        else:
            groups.setdefault(found, []).append((Fraction(0), own))
    kept = []
    for group in groups.values():
        least = float("inf")
        for _, own in sorted(group, key=lambda entry: (-entry[0], entry[1].escape)):
            if own.escape < least:
                kept.append(own)
                least = own.escape
    return kept


@dataclass(frozen=True)
class _Elimination:
    """One step of elimination, for the column at `place`, of which a share is `missing`."""

    book: Rulebook
    place: int
    missing: float

    def without(self, own: Sequence[Constraint]) -> list[Constraint]:
        """What the other columns must meet, for this one to have a value that meets `own`."""
        bounds = [(b, c) for c in own if (b := Bound.of(c.condition, self.place))]
        equations = [(b, c) for b, c in bounds if b.compare.operator == "=" and b.term.factor]
        equations.sort(key=lambda pair: (len(pair[0].unless), pair[1].escape))
        if always := bool(equations) and not equations[0][0].unless:
            del equations[1:]
        ranged = [found for pair in bounds for found in self._within_range(*pair)]
        more = [found for pair in equations for found in self._substituted(*pair, own)]
        if not always:
            more += self._paired([pair for pair in bounds if pair[0].compare.operator != "="])
        # These are judged as they stand, with this column free to be anything.
        bounded = {id(constraint) for _, constraint in bounds}
        others = [c for c in own if id(c) not in bounded and len(c.places) > 1]
        return [*self._needed(ranged), *_first_few(self._needed(more)), *others]

    def _within_range(self, bound: Bound, source: Constraint) -> Iterator[Constraint]:
        compare, term = bound.compare, replace(bound.term, factor=1)
        low, high = self.book.value_range(term)
        ends = Compare((term,), ">=", low), negated(Compare((term,), ">=", high))
        sides = [compare, negated(compare)] if compare.operator == "=" else [compare]
        for side, sign in zip(sides, (1, -1), strict=False):
            end = ends[bound.term.factor * sign > 0]
            inequality = at_least(side, self.book.columns)
            found = cancelled(inequality, end, end.terms[0], self.book.columns)
            if columns_of(found) != [self.place]:
                yield self._derived([*bound.unless, found], source)
            elif found.constant > 0 and bound.unless:
                yield self._derived(bound.unless, source)

    def _substituted(
        self, equation: Bound, source: Constraint, own: Sequence[Constraint]
    ) -> Iterator[Constraint]:
        tabled = (Constraint(part) for part in self.book.tabled_parts(self.place))
        for other in (*(c for c in own if c is not source), *tabled):
            parts = list(alternatives(other.condition))
            if len(parts) == 1 and isinstance(parts[0], Not):
                continue  # To avoid one value takes no foresight.
            changed = substituted(other.condition, equation, self.book.columns)
            if changed != other.condition:
                found = self._derived([*equation.unless, changed], source, other)
                is_equation = any(isinstance(p, Compare) and p.operator == "=" for p in parts)
                # Against the single tick that an equation leaves, any real chance would win.
                yield replace(found, escape=LAST_RESORT) if is_equation and found.escape else found

    def _paired(self, bounds: Sequence[tuple[Bound, Constraint]]) -> Iterator[Constraint]:
        columns = self.book.columns
        lower, upper = ([p for p in bounds if p[0].term.factor * sign > 0] for sign in (1, -1))
        for (a, first), (b, second) in islice(product(lower, upper), MOST_PAIRS):
            low, high = (at_least(bound.compare, columns) for bound in (a, b))
            if self.place not in columns_of(found := cancelled(low, high, b.term, columns)):
                yield self._derived([*a.unless, *b.unless, found], first, second)

    def _derived(self, parts: Sequence[Condition], *sources: Constraint) -> Constraint:
        condition, escape = either(parts), max(source.escape for source in sources)
        present = columns_of(parts[-1]) if isinstance(parts[-1], Compare) else []
        if self.book.may_be_missing(self.place, present):
            escape = max(escape, self.missing, LAST_RESORT)
        return Constraint(condition, escape)

    def _needed(self, constraints: Iterable[Constraint]) -> Iterator[Constraint]:
        """Split into clauses, less those that always hold or that 64 bits cannot work out."""
        for constraint in constraints:
            for clause in clauses(constraint.condition):
                if not any(map(self._always_holds, alternatives(clause))) and self._fits(clause):
                    yield replace(constraint, condition=clause)

    def _always_holds(self, condition: Condition) -> bool:
        if not isinstance(condition, Compare):
            return False
        if condition.operator == "=":
            return not condition.constant and not any(term.factor for term in condition.terms)
        least = sum(map(self._least, condition.terms))
        return least >= at_least(condition, self.book.columns).constant

    def _least(self, term: Term) -> Fraction:
        return term.factor * self.book.value_range(term)[term.factor < 0]

    def _fits(self, condition: Condition) -> bool:
        try:
            for atom in atoms(condition):
                if isinstance(atom, Compare):
                    self.book.evaluator.in_integers(atom)
        except OverflowError:
            return False
        return True


def _first_few(constraints: Iterable[Constraint]) -> Iterator[Constraint]:
    left = MOST_COMPARISONS
    for constraint in constraints:
        if (size := len(list(atoms(constraint.condition)))) <= left:
            left -= size
            yield constraint
