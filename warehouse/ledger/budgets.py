"""Each source's cap, and what its charges add up to."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from fractions import Fraction
from typing import Any

import duckdb

from diffgen.domain.calendar import Span
from diffgen.domain.cost import exact
from warehouse.storage.connection import fetch

Row = dict[str, Any]


@dataclass(frozen=True)
class Budget:
    """The cap that `owner` holds for itself and for the sources that share it."""

    owner: str
    cap: Fraction
    members: tuple[str, ...]
    charges: tuple[Row, ...]

    @property
    def spent(self) -> Fraction:
        return spend(self.charges)

    @property
    def left(self) -> Fraction:
        return max(self.cap - self.spent, Fraction(0))

    def left_for(self, source: str, span: Span | None) -> Fraction:
        """What a new charge on one period of a source, or on all of it, may take."""
        own = [charge for charge in self.charges if charge["source"] == source]
        others = [charge for charge in self.charges if charge["source"] != source]
        return max(self.cap - spend(others) - _worst_day(own, span), Fraction(0))

    def describe(self, source: str) -> Row:
        amounts = {"cap": self.cap, "spent": self.spent, "left": self.left}
        return (
            {"source": source, "shares": None if source == self.owner else self.owner}
            | {key: float(amount) for key, amount in amounts.items()}
            | {f"{key}_exact": exact(amount) for key, amount in amounts.items()}
        )


def spend(charges: Iterable[Row]) -> Fraction:
    """Each source's largest sum of charges that cover one day, added over the sources.

    Sources that share a budget are added, as nothing shows that a copy dates its rows alike.
    """
    by_source = defaultdict(list)
    for charge in charges:
        by_source[charge["source"]].append(charge)
    return sum((_worst_day(own, None) for own in by_source.values()), Fraction(0))


def _worst_day(charges: Sequence[Row], within: Span | None) -> Fraction:
    changes: dict[date, Fraction] = defaultdict(Fraction)
    for charge in charges:
        start, end = date.min, date.max
        # A person's rows fall in many periods, so a charge per person covers all time.
        if charge["period_start"] and charge["unit_column"] is None:
            start, end = charge["period_start"], charge["period_end"]
        if within:
            start, end = max(start, within.start), min(end, within.end)
        if start < end:
            changes[start] += Fraction(charge["epsilon_exact"])
            changes[end] -= Fraction(charge["epsilon_exact"])
    worst = running = Fraction(0)
    for day in sorted(changes):
        running += changes[day]
        worst = max(worst, running)
    return worst


def read_budgets(connection: duckdb.DuckDBPyConnection) -> dict[str, Budget]:
    """The budget of every source that has one. It reads a warehouse or a public file."""
    entries = {r["source"]: r for r in fetch(connection, "FROM audit.budgets ORDER BY entry")}
    charges = fetch(connection, "FROM audit.ledger ORDER BY charge_id")

    def owner(source: str) -> str:
        for _ in entries:
            source = entries.get(source, {}).get("shares") or source
        return source

    members = defaultdict(list)
    for source in entries:
        members[owner(source)].append(source)
    budgets: dict[str, Budget] = {}
    for name, group in members.items():
        cap = Fraction(entries.get(name, {}).get("epsilon_exact") or 0)
        own = tuple(charge for charge in charges if charge["source"] in group)
        budgets |= dict.fromkeys(group, Budget(name, cap, tuple(group), own))
    return budgets
