"""Add up each source's charges, and compare them with its caps on ε and δ.

Charges on the same rows add (sequential composition). Charges on different periods of a source
whose unit is a row fall on disjoint rows, so only the costliest day counts (parallel composition:
McSherry, "Privacy Integrated Queries", SIGMOD 2009). For ε, and likewise for δ:

    spent = Σ over sources of max over days of Σ of the charges that cover that day
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from fractions import Fraction
from functools import cached_property
from itertools import accumulate
from typing import Any

import duckdb

from diffgen.schema.calendar import LEVELS, Span
from diffgen.spec.epsilon_delta import exact, exact_delta
from warehouse.ledger.amounts import Part, amount
from warehouse.ledger.series import Series, series_among
from warehouse.storage.audit_schema import audit_rows
from warehouse.storage.connection import fetch

Row = dict[str, Any]
# A period that no charge has named, which stands for any new one.
_UNCHARGED_PERIOD = Span("day", date(9999, 1, 1))


@dataclass(frozen=True)
class Budget:
    """A cap on ε and one on δ, with the sources that share them and all their charges.

    `owner` is the source that holds the caps, and `members` are all that share them. `cap`, `spent`
    and `left` are of ε. Each of `series` is one of the `charges`, and covers all time.
    """

    owner: str
    cap: Fraction
    delta_cap: Fraction
    members: tuple[str, ...]
    charges: tuple[Row, ...]
    series: tuple[Series, ...]

    @cached_property
    def spent(self) -> Fraction:
        return total_spent(self.charges)

    @property
    def left(self) -> Fraction:
        return max(self.cap - self.spent, Fraction(0))

    @cached_property
    def delta_spent(self) -> Fraction:
        return total_spent(self.charges, "delta")

    def cap_on(self, part: Part) -> Fraction:
        return self.cap if part == "epsilon" else self.delta_cap

    def left_for(self, source: str, span: Span | None, part: Part = "epsilon") -> Fraction:
        """What a new charge on one period of a source, or on all of it, may take."""
        own = [charge for charge in self.charges if charge["source"] == source]
        others = [charge for charge in self.charges if charge["source"] != source]
        taken = total_spent(others, part) + _worst_day(own, span, part)
        return max(self.cap_on(part) - taken, Fraction(0))

    def latest_series(self, name: str) -> Series | None:
        named = [own for own in self.series if own.charge["name"] == name.lower()]
        return named[-1] if named else None

    def worst_period(self, source: str) -> Span | None:
        """The period that has spent the most, or the latest of several. None if periods add up."""
        own = [charge for charge in self.charges if charge["source"] == source]
        totals = _totals_by_day(own, None, "epsilon")
        day = max(totals, key=lambda day: (totals[day], day), default=date.min)
        dated = (c for c in reversed(own) if c["period_start"] and c["unit_column"] is None)
        return next(
            (charged_span(c) for c in dated if c["period_start"] <= day < c["period_end"]), None
        )

    def describe(self, source: str) -> Row:
        """The budget as one source sees it, in the fields that commands print and export."""
        worst = self.worst_period(source)
        amounts = {"cap": self.cap, "spent": self.spent, "left": self.left}
        deltas = {"delta_cap": self.delta_cap, "delta_spent": self.delta_spent}
        deltas["delta_left"] = max(self.delta_cap - deltas["delta_spent"], Fraction(0))
        return (
            {"source": source, "shares": None if source == self.owner else self.owner}
            | {key: float(value) for key, value in (amounts | deltas).items()}
            | {f"{key}_exact": exact(value) for key, value in amounts.items()}
            | {f"{key}_exact": exact_delta(value) for key, value in deltas.items()}
            | {"worst_period": worst and worst.label}
            | {"left_for_new_period": worst and exact(self.left_for(source, _UNCHARGED_PERIOD))}
            | {"series": [own.describe() for own in self.series if own.charge["source"] == source]}
        )


def charged_span(charge: Row) -> Span | None:
    """The period that a charge is for, or None if it is for the whole source."""
    spans = (Span(every, charge["period_start"]) for every in LEVELS if charge["period_start"])
    return next((span for span in spans if span.end == charge["period_end"]), None)


def total_spent(charges: Iterable[Row], part: Part = "epsilon") -> Fraction:
    """What these charges spend: each source's costliest day, added over the sources.

    Sources that share a budget are added, as nothing shows that a copy dates its rows alike.
    """
    by_source = defaultdict(list)
    for charge in charges:
        by_source[charge["source"]].append(charge)
    return sum((_worst_day(own, None, part) for own in by_source.values()), Fraction(0))


def _worst_day(charges: Sequence[Row], within: Span | None, part: Part) -> Fraction:
    """The largest sum of charges that cover one day."""
    return max(_totals_by_day(charges, within, part).values(), default=Fraction(0))


def _totals_by_day(charges: Sequence[Row], within: Span | None, part: Part) -> dict[date, Fraction]:
    """The sum of the charges that cover a day, for each day on which that sum changes."""
    changes: dict[date, Fraction] = defaultdict(Fraction)
    for charge in charges:
        start, end = date.min, date.max
        # A person's rows fall in many periods, so a charge per person covers all time.
        if charge["period_start"] and charge["unit_column"] is None:
            start, end = charge["period_start"], charge["period_end"]
        if within:
            start, end = max(start, within.start), min(end, within.end)
        if start < end and (cost := amount(charge, part)):
            changes[start] += cost
            changes[end] -= cost
    days = sorted(changes)
    return dict(zip(days, accumulate(changes[day] for day in days), strict=True))


def read_budgets(connection: duckdb.DuckDBPyConnection) -> dict[str, Budget]:
    """The budget of every source that has one. It reads a warehouse or a public file."""
    return budgets_of(
        fetch(connection, "FROM audit.budgets ORDER BY entry"),
        fetch(connection, "FROM audit.ledger ORDER BY charge_id"),
        audit_rows(connection, "parts"),
    )


def budgets_of(
    settings: Sequence[Row], charges: Sequence[Row], parts: Sequence[Row] = ()
) -> dict[str, Budget]:
    """The budgets that these rows of `audit.budgets`, `ledger` and `parts` give, oldest first."""
    entries = {row["source"]: row for row in settings}

    def owner(source: str) -> str:
        for _ in entries:
            source = entries.get(source, {}).get("shares") or source
        return source

    members = defaultdict(list)
    for source in entries:
        members[owner(source)].append(source)
    budgets: dict[str, Budget] = {}
    for name, group in members.items():
        entry = entries.get(name, {})
        caps = Fraction(entry.get("epsilon_exact") or 0), amount(entry, "delta")
        own = tuple(charge for charge in charges if charge["source"] in group)
        series = series_among(own, parts, settings)
        budgets |= dict.fromkeys(group, Budget(name, *caps, tuple(group), own, series))
    return budgets
