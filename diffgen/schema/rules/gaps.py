"""Two dates that a rule compares are modelled as one of them and the days between."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import reduce

import numpy as np

from diffgen.arrays import Ints
from diffgen.schema import grid
from diffgen.schema.columns import Column, Scale
from diffgen.schema.rules.conditions import (
    Compare,
    Condition,
    IsNull,
    Joined,
    Not,
    Rule,
    Term,
    conjuncts,
    has_tie,
)


@dataclass(frozen=True)
class Gap:
    """The days from the date at `start` to that at `end`, as a `column`. Missing if either is.

    It comes after the spec's own columns, at `place`. It and one date give the `follower`.
    """

    start: int
    end: int
    follower: int
    place: int
    column: Column

    @property
    def leader(self) -> int:
        return self.start + self.end - self.follower

    @property
    def sign(self) -> int:
        """The follower is the leader, and the gap times this."""
        return 1 if self.follower == self.end else -1

    def leaves(self, columns: Sequence[Column], ticks: Mapping[int, Ints]) -> Ints:
        """Its leaf in each row, given the ticks of both ends."""
        start, end = ticks[self.start], ticks[self.end]
        present = (start != columns[self.start].null_tick) & (end != columns[self.end].null_tick)
        return np.where(present, self.column.leaves_of(end - start), self.column.null_code)


def find_gaps(
    columns: Sequence[Column],
    rules: Sequence[Rule],
    first: int | None,
    apart: Collection[int] = (),
    near_ancestor: Collection[int] = (),
) -> list[Gap]:
    """Each date follows at most one other, in chains. Columns `apart` have no gap.

    A chain starts at a date that is `near_ancestor`, which can then follow that ancestor's, or else
    at the column `first`. That column is never drawn from an own date that may be missing, as it
    would have nothing to follow there. Of three dates in a row, gaps lie between neighbours.
    """
    compared = {pair for rule in rules for pair in compared_dates(columns, rule.condition)}
    found = sorted(pair for pair in compared if {*pair}.isdisjoint(apart))
    pairs = sorted(found, key=lambda pair: _is_implied(pair, found))
    ends, dates = {end for _, end in pairs}, {i for pair in pairs for i in pair}
    optional = {i for i in dates if columns[i].markers is not None}
    sure = {*near_ancestor} - optional
    roots = sorted(
        dates, key=lambda i: (i not in sure, i != first, i not in near_ancestor, i in ends, i)
    )
    gaps = _chains(columns, pairs, roots)
    if optional.isdisjoint(leaders_of(first, gaps)):
        return gaps
    return _chains(columns, pairs, sorted(roots, key=lambda i: i != first))


def leaders_of(place: int | None, gaps: Sequence[Gap]) -> list[int]:
    """The date that this one follows, the one which that follows, and so on."""
    gap = next((gap for gap in gaps if gap.follower == place), None)
    return [gap.leader, *leaders_of(gap.leader, gaps)] if gap else []


def _chains(
    columns: Sequence[Column], pairs: Sequence[tuple[int, int]], roots: Sequence[int]
) -> list[Gap]:
    """Gaps along the earliest `pairs` that will do, from each of the `roots` not yet reached."""
    gaps, reached = list[Gap](), set[int]()
    for root in roots:
        reached.add(root)
        while pair := next((p for p in pairs if len(reached.intersection(p)) == 1), None):
            (follower,) = set(pair) - reached
            reached.add(follower)
            column = difference(*(columns[i] for i in pair))
            column = named_apart(column, [*columns, *(gap.column for gap in gaps)])
            gaps.append(Gap(*pair, follower, len(columns) + len(gaps), column))
    return gaps


def dates_near_ancestors(columns: Sequence[Column], rules: Sequence[Rule], width: int) -> set[int]:
    """Those of a table's `width` own columns that a rule compares with an inherited date.

    One is left out if the rules put another date between the two, which is never missing.
    """
    pairs = [pair for rule in rules for pair in compared_dates(columns, rule.condition)]
    optional = {i for i in range(width) if columns[i].markers is not None}
    certain = [pair for pair in pairs if optional.isdisjoint(pair)]
    inherited = (pair for pair in pairs if min(pair) < width <= max(pair))
    return {min(pair) for pair in inherited if not _is_implied(pair, certain)}


def named_apart(column: Column, others: Sequence[Column]) -> Column:
    """A derived column, with primes added to its name until no other has it."""
    while any(column.name.lower() == other.name.lower() for other in others):
        column = replace(column, name=column.name + "′")
    return column


def compared_dates(
    columns: Sequence[Column], condition: Condition, sign: int = 1
) -> Iterator[tuple[int, int]]:
    """The earlier and the later, as far as a comparison says. `sign` is −1 under a NOT."""
    if isinstance(condition, Not):
        yield from compared_dates(columns, condition.part, -sign)
    elif isinstance(condition, Joined):
        for part in condition.parts:
            yield from compared_dates(columns, part, sign)
    elif isinstance(condition, Compare):
        dates = [t for t in condition.terms if columns[t.column].kind == "date"]
        if sorted(term.factor for term in dates) == [-1, 1]:
            # The later less the earlier is held against a number of days, or against a column.
            others = sum(term.factor for term in condition.terms)
            days = -others or condition.constant or sign
            earlier, later = sorted(dates, key=lambda term: term.factor * days)
            yield earlier.column, later.column


def _is_implied(pair: tuple[int, int], pairs: Sequence[tuple[int, int]]) -> bool:
    """Whether other dates lie between these two."""
    later, size = {pair[0]}, 0
    while size < (size := len(later)):
        later |= {end for start, end in pairs if start in later and (start, end) != pair}
    return pair[1] in later


def difference(start: Column, end: Column) -> Column:
    """The column of the days, or whole numbers, from one column to another."""
    low = int(end.tick_edges[0]) - (start.null_tick - 1)
    high = end.null_tick - 1 - int(start.tick_edges[0])
    scale = Scale("integer", low, high, 0, grid.round_grid(low, high))
    markers = None if start.markers is None and end.markers is None else ()
    return Column(f"{end.name} - {start.name}", None, scale, markers, "fail")


def gap_rules(gaps: Sequence[Gap], rules: Sequence[Rule]) -> list[Rule]:
    """What each gap is, and what the rules say of gaps by themselves, as that none is negative.

    Such a rule is null wherever it differs from its original, so it forbids nothing more.
    """
    found = []
    for gap in gaps:
        terms = Term(gap.end), Term(gap.start, -1), Term(gap.place, -1)
        either = Joined("OR", (IsNull(gap.start), IsNull(gap.end)))
        parts = Compare(terms, "=", Fraction(0)), Joined("=", (IsNull(gap.place), either))
        found.append(Rule(gap.column.name, Joined("AND", parts)))
    # A date may follow both the previous row's and an ancestor's, so a rule is read each way.
    firsts = {gap.follower: gap for gap in reversed(gaps)}
    ways = [gaps, [gap for gap in gaps if firsts[gap.follower] is gap]]
    for rule in rules:
        for condition in filter(has_tie, conjuncts(rule.condition)):
            read = dict.fromkeys(reduce(_in_terms_of, reversed(way), condition) for way in ways)
            found += [Rule(rule.text, own) for own in read if not has_tie(own)]
    return found


def _in_terms_of(condition: Condition, gap: Gap) -> Condition:
    if isinstance(condition, Not):
        return Not(_in_terms_of(condition.part, gap))
    if isinstance(condition, Joined):
        return replace(condition, parts=tuple(_in_terms_of(p, gap) for p in condition.parts))
    if not isinstance(condition, Compare):
        return condition
    factors = Counter({term.column: term.factor for term in condition.terms if not term.keys})
    if not (factor := factors.pop(gap.follower, 0)):
        return condition
    factors[gap.leader] += factor
    factors[gap.place] += factor * gap.sign
    terms = [Term(i, factor) for i, factor in factors.items() if factor or i != gap.leader]
    return replace(condition, terms=(*terms, *(term for term in condition.terms if term.keys)))
