"""Audit a warehouse or a public file: list its history, and check that its records agree."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from fractions import Fraction
from itertools import filterfalse, groupby
from typing import Any

import duckdb

from diffgen.errors import DiffgenError
from diffgen.privacy.budget import fit_charge
from warehouse.ledger import chain, released_tables
from warehouse.ledger.amounts import SYMBOLS, amount, step_cost
from warehouse.ledger.anchor import anchor_problem, find_anchor
from warehouse.ledger.budgets import Row, budgets_of, read_budgets, total_spent
from warehouse.ledger.generations import stale_problems
from warehouse.ledger.listing import list_charges, payments_of
from warehouse.ledger.series_audit import series_problems
from warehouse.storage import packing, replicates
from warehouse.storage.audit_schema import audit_rows
from warehouse.storage.connection import fetch
from warehouse.storage.database import Warehouse
from warehouse.storage.public_file import open_public, public_path
from warehouse.storage.status import PUBLISHED, WITHDRAWN, versions
from warehouse.storage.views import has_old_views, latest_views, release_names, shows, written_views

# The fields in which a release must equal its charge.
_AS_CHARGED = ("source", "delta_exact")


@dataclass(frozen=True)
class Audit:
    """The result of an audit: the history that it read, and a sentence for each problem found."""

    charges: list[dict[str, Any]]
    budgets: list[dict[str, Any]]
    problems: list[str]
    decisions: list[dict[str, Any]] = field(default_factory=list)


def audit_public(connection: duckdb.DuckDBPyConnection) -> Audit:
    """Check all that can be checked from one file, whether it is a warehouse or a public file."""
    ledger = {row["charge_id"]: row for row in fetch(connection, "FROM audit.ledger")}
    problems = chain.breaks(connection) + released_tables.altered_tables(connection)
    problems += [
        f"release {row['release_id']} has lost its tables"
        for row in fetch(
            connection,
            f"FROM {versions(connection)} ANTI JOIN audit.tables USING (release_id) "
            "WHERE status = ?",
            PUBLISHED,
        )
    ]
    try:
        problems += _disagreements(connection, ledger) + _past_caps(connection, ledger)
        problems += _altered_views(connection)
        budgets = [budget.describe(source) for source, budget in read_budgets(connection).items()]
    except (ValueError, TypeError, ArithmeticError):
        budgets, problems = [], [*problems, "an ε, δ or ρ in the audit tables is not a number"]
    return Audit(list_charges(connection), budgets, problems, audit_rows(connection, "decisions"))


def audit_warehouse(warehouse: Warehouse) -> Audit:
    """Audit a warehouse, its public file, and the agreement between the two."""
    audit, path = audit_public(warehouse.connection), public_path(warehouse.path)
    published: set[int] = set()
    try:
        if path.exists():
            with open_public(path) as public:
                theirs = audit_public(public)
            listed = payments_of(theirs.charges)
            published = {own["release_id"] for own in listed if own["status"] == PUBLISHED}
            audit.problems.extend(f"in {path.name}, {problem}" for problem in theirs.problems)
        audit.problems.extend(filter(None, [anchor_problem(warehouse)]))
    except DiffgenError as error:
        audit.problems.append(str(error))
    audit.problems.extend(stale_problems(warehouse.connection, path, find_anchor(warehouse)))
    lost = {row["release_id"] for row in released_tables.lost_versions(warehouse.connection)}
    for charge in payments_of(audit.charges):
        if charge["release_id"] in lost:
            charge["status"] = "lost"
        if charge["status"] == PUBLISHED and charge["release_id"] not in published:
            charge["status"] = "stored"
        if charge["status"] == WITHDRAWN and charge["release_id"] in published:
            audit.problems.append(
                f"{charge['name']} v{charge['version']} was withdrawn, and {path.name} still has "
                "it: run `diffgen publish`"
            )
    return replace(audit, problems=list(dict.fromkeys(audit.problems)))


def _disagreements(connection: duckdb.DuckDBPyConnection, ledger: dict[int, Row]) -> list[str]:
    """The releases that have no matching charge or part, or whose steps spend more than that."""
    steps, thresholds = defaultdict(list), defaultdict[int, Fraction](Fraction)
    for step in fetch(connection, "FROM audit.steps"):
        steps[step["release_id"]].append(step_cost(step))
        thresholds[step["release_id"]] += abs(amount(step, "delta"))
    releases = fetch(
        connection,
        "SELECT COLUMNS('release_id|charge_id|part|source|_exact') FROM audit.releases ORDER BY 1",
    )

    def is_in_series(release: Row) -> bool:
        size = ledger.get(release["charge_id"], {}).get("series")
        return release.get("part") is not None or size is not None

    in_series = list(filter(is_in_series, releases))
    found = series_problems(ledger, audit_rows(connection, "parts"), in_series, steps)
    found += [
        f"release {release['release_id']} spends a δ, which no part has"
        for release in in_series
        if thresholds[release["release_id"]]
    ]
    releases = list(filterfalse(is_in_series, releases))
    sharing = Counter(release["charge_id"] for release in releases)
    listed = Counter(test for charge in ledger.values() for test in charge.get("tests") or ())
    # A release is paid for by its charge, and by the readiness tests that only this charge lists.
    tests = {
        n: amount(c, "epsilon") for n, c in ledger.items() if c.get("test_for") and listed[n] == 1
    }
    for release in releases:
        number, charge = release["release_id"], ledger.get(release["charge_id"])
        tested = sum(tests.get(test, 0) for test in (charge or {}).get("tests") or ())
        if (
            charge is None
            or sharing[release["charge_id"]] > 1
            or any(release.get(key) != charge.get(key) for key in _AS_CHARGED)
            or amount(release, "epsilon") != amount(charge, "epsilon") + tested
        ):
            found.append(f"release {number} has no charge of its own that matches it")
        elif not fit_charge(
            steps[number], amount(release, "epsilon"), amount(charge, "delta") - thresholds[number]
        ):
            found.append(f"the steps of release {number} spend more than its charge")
    return found


def _past_caps(connection: duckdb.DuckDBPyConnection, ledger: dict[int, Row]) -> list[str]:
    """The sources that were charged past a cap.

    A cap may be lowered below what is spent, so each charge is held to the cap of its time.
    """
    entries = {row["entry"]: row for row in fetch(connection, "FROM audit.budgets")}
    links = fetch(
        connection, "FROM audit.chain WHERE kind IN ('budget', 'charge') ORDER BY position"
    )
    settings: list[Row] = []
    charges: list[Row] = []
    found = []
    for kind, run in groupby(links, lambda link: link["kind"]):
        numbers = [link["id"] for link in run]
        if kind == "budget":
            settings += [entries[number] for number in numbers if number in entries]
            continue
        before = budgets_of(settings, charges)
        charges += [ledger[number] for number in numbers if number in ledger]
        for source, budget in budgets_of(settings, charges).items():
            found += [
                f"{source} was charged past its cap on {symbol}"
                for part, symbol in SYMBOLS.items()
                if source == budget.owner
                and (spent := total_spent(budget.charges, part)) > budget.cap_on(part)
                and spent > total_spent(before[source].charges, part)
            ]
    return list(dict.fromkeys(found))


def _altered_views(connection: duckdb.DuckDBPyConnection) -> list[str]:
    """The views in `released` that no longer show the stored versions."""
    found = []
    written, is_old = written_views(connection), has_old_views(connection)
    for name in release_names(connection):
        views = latest_views(connection, name, use_packs=False, as_format_2=is_old)
        views |= _packed_weights(connection, name)
        for view, query in views.items():
            if query is None:
                found += [f"released.{view} shows what is not published"] * (view in written)
            elif not shows(connection, view, query, written):
                found.append(f"released.{view} does not show what was stored")
    return found


def _packed_weights(connection: duckdb.DuckDBPyConnection, name: str) -> dict[str, str]:
    """The query of each view of weights that lie in a pack.

    A digest covers such a view, and the replicates of all periods read the pack itself.
    """
    entries = fetch(
        connection,
        "SELECT DISTINCT suffix FROM audit.releases JOIN audit.tables USING (release_id) "
        "WHERE lower(name) = lower(?)",
        name,
    )
    suffixes = [entry["suffix"] for entry in entries if replicates.is_replicates(entry)]
    return {
        replicates.weights_name({"name": name, "version": number, "suffix": suffix}): (
            packing.view_query(pack, number)
        )
        for suffix, packs in packing.packs_of(connection, name, suffixes).items()
        for number, pack in packs.items()
    }
