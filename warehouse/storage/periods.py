"""Choose the versions that `NAME_periods` shows, so that each day is there once.

Periods overlap once `every` has changed. Noisy counts cannot be split by day, so a version is shown
whole or not at all. The choice is weighted interval scheduling: the versions that cover the most
days with no day twice, and among equals the newest.
"""

import json
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date

import duckdb

from diffgen.schema.calendar import Every, Span
from warehouse.storage.connection import fetch
from warehouse.storage.status import PUBLISHED, versions


@dataclass(frozen=True)
class Coverage:
    """The days that one version's rows cover: from `first` up to, but not including, `end`."""

    version: int
    period: str
    first: date
    end: date


def latest_of_each_period(connection: duckdb.DuckDBPyConnection) -> str:
    """A query for the latest published version of each name and period."""
    return f"""
        SELECT release_id, name, version, period FROM {versions(connection)}
        WHERE status = '{PUBLISHED}' AND period IS NOT NULL
        QUALIFY version = max(version) OVER (PARTITION BY lower(name), period)"""


def overlapped(connection: duckdb.DuckDBPyConnection) -> list[int]:
    """The `release_id` of each period's latest version that gives way to others."""
    lengths = defaultdict(set)
    latest = fetch(connection, latest_of_each_period(connection))
    for row in latest:
        lengths[row["name"].lower()].add(_every(row["period"]))
    shown = {
        name: {covered.version for covered in disjoint(coverages(connection, name))}
        for name, kinds in lengths.items()
        if len(kinds) > 1
    }
    return sorted(
        row["release_id"]
        for row in latest
        if (name := row["name"].lower()) in shown and row["version"] not in shown[name]
    )


def shown_with(connection: duckdb.DuckDBPyConnection, name: str, new: Coverage) -> set[int]:
    """The versions that would be shown once another is published."""
    latest = {new.period: new}
    for covered in coverages(connection, name):
        if covered.version > latest.setdefault(covered.period, covered).version:
            latest[covered.period] = covered
    return {covered.version for covered in disjoint(latest.values())}


def coverages(connection: duckdb.DuckDBPyConnection, name: str) -> list[Coverage]:
    """The days covered by the latest published version of each of a name's periods."""
    rows = fetch(
        connection,
        f"SELECT p.version, p.period, spec FROM ({latest_of_each_period(connection)}) p "
        "JOIN audit.releases USING (release_id) WHERE lower(p.name) = lower(?)",
        name,
    )
    since = {spec: _since(spec) for spec in {row["spec"] for row in rows}}
    return [coverage(row["version"], row["period"], since[row["spec"]]) for row in rows]


def coverage(version: int, period: str, since: date | None) -> Coverage:
    """The days that a version of this period covers, if rows before `since` are left out."""
    span = Span.parse(period, _every(period))
    return Coverage(version, period, max(span.start, since or date.min), span.end)


def disjoint(candidates: Iterable[Coverage]) -> list[Coverage]:
    """The versions that cover the most days with no day twice, in order of date."""
    ordered = sorted(candidates, key=lambda covered: covered.end)
    ends = [covered.end for covered in ordered]
    # The best choice among the first n: its days, and a bit for each of its versions. So of two
    # choices with as many days, the one that has the newest version wins.
    best = [(0, 0)]
    for place, covered in enumerate(ordered):
        days, chosen = best[bisect_right(ends, covered.first, hi=place)]
        taken = days + (covered.end - covered.first).days, chosen | 1 << covered.version
        best.append(max(best[-1], taken))
    return [covered for covered in ordered if best[-1][1] >> covered.version & 1]


def _every(label: str) -> Every:
    """The length of a period, from its stored label, which is all that an old file has of it."""
    if "Q" in label or "W" in label:
        return "quarter" if "Q" in label else "week"
    by_dashes: dict[int, Every] = {0: "year", 1: "month"}
    return by_dashes.get(label.count("-"), "day")


def _since(spec: str | None) -> date | None:
    since = json.loads(spec or "{}").get("period", {}).get("since")
    return date.fromisoformat(since) if since else None
