"""Algebra on conditions: split them into clauses, and put a sum in the place of a column.

All of it keeps SQL's meaning, in which a row breaks a condition only by making it false.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

from diffgen.schema.columns import Column
from diffgen.schema.rules.conditions import (
    Compare,
    Condition,
    IsNull,
    Joined,
    Not,
    Term,
    columns_of,
    has_tie,
    tick_size,
)


@dataclass(frozen=True)
class Bound:
    """A clause as it bears on one column: `compare` must hold, unless one of `unless` does.

    The column is in `compare`, as `term`, and in none of `unless`.
    """

    compare: Compare
    term: Term
    unless: tuple[Condition, ...]

    @classmethod
    def of(cls, clause: Condition, place: int) -> "Bound | None":
        found = list(alternatives(clause))
        own = [part for part in found if place in columns_of(part)]
        if len(own) != 1 or not isinstance(compare := own[0], Compare):
            return None
        term = next(term for term in compare.terms if term.column == place)
        return cls(compare, term, tuple(part for part in found if part is not compare))


def either(parts: Sequence[Condition]) -> Condition:
    unique = tuple(dict.fromkeys(parts))
    return unique[0] if len(unique) == 1 else Joined("OR", unique)


def alternatives(condition: Condition) -> Iterator[Condition]:
    """The condition is the OR of these."""
    condition = _not_moved_in(condition)
    if isinstance(condition, Joined) and condition.operator == "OR":
        for part in condition.parts:
            yield from alternatives(part)
    else:
        yield condition


def clauses(condition: Condition) -> Iterator[Condition]:
    """The condition is the AND of these. Where it can, each has one comparison of columns."""
    condition = _not_moved_in(condition)
    if not isinstance(condition, Joined):
        yield condition
    elif condition.operator == "AND":
        for part in condition.parts:
            yield from clauses(part)
    elif condition.operator == "=":
        a, b = condition.parts
        if any(isinstance(part, Compare) and has_tie(part) for part in (a, b)):
            yield from (either([Not(a), b]), either([a, Not(b)]))
        else:
            yield condition
    else:
        found = list(alternatives(condition))
        if len(tied := [part for part in found if has_tie(part)]) != 1:
            yield condition
            return
        for clause in clauses(tied[0]):
            # A comparison with a missing value is never false, so there is no need to say so.
            said = [*map(IsNull, columns_of(clause))] if isinstance(clause, Compare) else []
            yield either([*(p for p in found if p is not tied[0] and p not in said), clause])


def _not_moved_in(condition: Condition) -> Condition:
    if not isinstance(condition, Not):
        return condition
    part = condition.part
    if isinstance(part, Not):
        return _not_moved_in(part.part)
    if isinstance(part, Joined) and part.operator != "=":
        return Joined("OR" if part.operator == "AND" else "AND", tuple(map(Not, part.parts)))
    if isinstance(part, Compare) and part.operator != "=":
        return replace(negated(part), operator=">" if part.operator == ">=" else ">=")
    return condition


def negated(compare: Compare) -> Compare:
    """With the signs of both sides changed, and the same operator."""
    terms = tuple(replace(term, factor=-term.factor) for term in compare.terms)
    return Compare(terms, compare.operator, -compare.constant)


def substituted(condition: Condition, equation: Bound, columns: Sequence[Column]) -> Condition:
    """With what the equation makes of its column in that column's place, in every comparison."""
    if isinstance(condition, Not):
        return Not(substituted(condition.part, equation, columns))
    if isinstance(condition, Joined):
        parts = tuple(substituted(part, equation, columns) for part in condition.parts)
        return replace(condition, parts=parts)
    if isinstance(condition, Compare):
        return cancelled(condition, equation.compare, equation.term, columns)
    return condition


def cancelled(compare: Compare, other: Compare, term: Term, columns: Sequence[Column]) -> Compare:
    """`compare` plus the multiple of `other` that cancels the column of `other`'s `term`.

    That follows from the two if `other` is an equation, or bounds the column from the other side.
    """
    key = term.column, term.keys
    own = next((t.factor for t in compare.terms if (t.column, t.keys) == key), None)
    if own is None:
        return compare
    factors: dict[int, Term] = {}
    scales = abs(term.factor), -own if term.factor > 0 else own
    for side, scale in zip((compare, other), scales, strict=True):
        for t in side.terms:
            before = factors.get(t.column, replace(t, factor=0))
            if before.keys != t.keys:
                return compare
            factors[t.column] = replace(t, factor=before.factor + scale * t.factor)
    rest = [factors[i] for i in sorted(factors) if i != term.column] or [factors[term.column]]
    # A column that cancels still makes the comparison null by being missing.
    terms = [t for t in rest if t.factor or columns[t.column].markers is not None] or rest[:1]
    shared = math.gcd(*(t.factor for t in terms)) or 1
    constant = (scales[0] * compare.constant + scales[1] * other.constant) / shared
    terms = [replace(t, factor=t.factor // shared) for t in terms]
    return Compare(tuple(terms), compare.operator, constant)


def at_least(compare: Compare, columns: Sequence[Column]) -> Compare:
    """An inequality in the form `>=`, against the least sum that its columns can meet it with."""
    amounts = (key for t in compare.terms for key in t.keys or [tick_size(columns[t.column])])
    unit = math.lcm(*(amount.denominator for amount in amounts))
    constant = compare.constant * unit
    least = math.floor(constant) + 1 if compare.operator == ">" else math.ceil(constant)
    return Compare(compare.terms, ">=", Fraction(least, unit))
