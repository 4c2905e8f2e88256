"""Two dates that a rule compares are modelled as one of them and the days between."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

from diffgen.domain import grid
from diffgen.domain.columns import Column, Scale
from diffgen.domain.rules.conditions import (
    Compare,
    Condition,
    IsNull,
    Joined,
    Not,
    Rule,
    Term,
    atoms,
)


@dataclass(frozen=True)
class Gap:
    """`column` counts the days from `start` to `end`, and is missing if either is.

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


def find_gaps(columns: Sequence[Column], rules: Sequence[Rule], first: int | None) -> list[Gap]:
    """Each date follows at most one other, and the column `first` follows none."""
    pairs = list(dict.fromkeys(_compared_dates(columns, rules)))
    ends = {end for _, end in pairs}
    roots = sorted({i for pair in pairs for i in pair}, key=lambda i: (i != first, i in ends, i))
    gaps, reached = list[Gap](), set[int]()
    names = {column.name.lower() for column in columns}
    for root in roots:
        reached.add(root)
        while pair := next((p for p in pairs if len(reached.intersection(p)) == 1), None):
            (follower,) = set(pair) - reached
            reached.add(follower)
            column = _days_between(*(columns[i] for i in pair))
            while column.name.lower() in names:
                column = replace(column, name=column.name + "′")
            names.add(column.name.lower())
            gaps.append(Gap(*pair, follower, len(columns) + len(gaps), column))
    return gaps


def _compared_dates(columns: Sequence[Column], rules: Sequence[Rule]) -> Iterator[tuple[int, int]]:
    """The earlier and the later, as far as the comparison says."""
    for atom in (atom for rule in rules for atom in atoms(rule.condition)):
        if isinstance(atom, Compare):
            dates = {t.factor: t.column for t in atom.terms if columns[t.column].kind == "date"}
            if len(atom.terms) == 2 and set(dates) == {-1, 1}:
                yield dates[-1], dates[1]


def _days_between(start: Column, end: Column) -> Column:
    low = int(end.tick_edges[0]) - (start.null_tick - 1)
    high = end.null_tick - 1 - int(start.tick_edges[0])
    scale = Scale("integer", low, high, 0, grid.round_grid(low, high))
    markers = None if start.markers is None and end.markers is None else ()
    return Column(f"{end.name} - {start.name}", None, scale, markers, "fail")


def gap_rules(gaps: Sequence[Gap], rules: Sequence[Rule]) -> list[Rule]:
    """What each gap is, and each rule again in terms of the gaps, which are drawn first.

    Such a rule is null wherever it differs from its original, so it forbids nothing more.
    """
    found = []
    for gap in gaps:
        terms = Term(gap.end), Term(gap.start, -1), Term(gap.place, -1)
        either = Joined("OR", (IsNull(gap.start), IsNull(gap.end)))
        parts = Compare(terms, "=", Fraction(0)), Joined("=", (IsNull(gap.place), either))
        found.append(Rule(gap.column.name, Joined("AND", parts)))
    for rule in rules:
        condition = rule.condition
        for gap in reversed(gaps):
            if (changed := _in_terms_of(gap, condition)) != condition:
                found.append(Rule(rule.text, condition := changed))
    return found


def _in_terms_of(gap: Gap, condition: Condition) -> Condition:
    if isinstance(condition, Not):
        return Not(_in_terms_of(gap, condition.part))
    if isinstance(condition, Joined):
        return replace(condition, parts=tuple(_in_terms_of(gap, p) for p in condition.parts))
    if not isinstance(condition, Compare):
        return condition
    factors = Counter({term.column: term.factor for term in condition.terms if not term.keys})
    if not (factor := factors.pop(gap.follower, 0)):
        return condition
    factors[gap.leader] += factor
    factors[gap.place] += factor if gap.follower == gap.end else -factor
    terms = [Term(i, factor) for i, factor in factors.items() if factor or i != gap.leader]
    return replace(condition, terms=(*terms, *(term for term in condition.terms if term.keys)))
