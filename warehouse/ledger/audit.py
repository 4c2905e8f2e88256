"""The history of every source, and a check that ledger, steps, releases and public file agree."""

from collections import defaultdict
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import duckdb

from diffgen.errors import DiffgenError
from warehouse.ledger import chain
from warehouse.ledger.anchor import anchor_problem
from warehouse.ledger.budgets import read_budgets
from warehouse.storage import sql
from warehouse.storage.connection import fetch
from warehouse.storage.database import Warehouse
from warehouse.storage.public_file import open_public, public_path
from warehouse.storage.views import latest_views


@dataclass(frozen=True)
class Audit:
    charges: list[dict[str, Any]]
    budgets: list[dict[str, Any]]
    problems: list[str]


def audit_public(connection: duckdb.DuckDBPyConnection) -> Audit:
    """All that can be checked from one file, whether warehouse or public."""
    charges = fetch(
        connection,
        """SELECT l.charge_id, l.charged_on, l.source, l.epsilon, l.epsilon_exact, l.purpose,
            r.release_id, r.name, r.version, r.flow_run_id,
            CASE WHEN release_id IS NULL THEN 'abandoned' ELSE 'published' END AS status
        FROM audit.ledger l LEFT JOIN audit.releases r USING (charge_id) ORDER BY charge_id""",
    )
    problems = chain.breaks(connection) + chain.altered_tables(connection)
    try:
        problems += _disagreements(connection) + _altered_views(connection)
        budgets = [budget.describe(source) for source, budget in read_budgets(connection).items()]
    except (ValueError, TypeError, ZeroDivisionError):
        budgets, problems = [], [*problems, "an ε in the audit tables is not a number"]
    return Audit(charges, budgets, problems)


def audit_warehouse(warehouse: Warehouse) -> Audit:
    audit, path = audit_public(warehouse.connection), public_path(warehouse.path)
    published: set[int] = set()
    try:
        if path.exists():
            with open_public(path) as public:
                theirs = audit_public(public)
            published = {charge["release_id"] for charge in theirs.charges}
            audit.problems.extend(f"in {path.name}, {problem}" for problem in theirs.problems)
        audit.problems.extend(filter(None, [anchor_problem(warehouse)]))
    except DiffgenError as error:
        audit.problems.append(str(error))
    for charge in audit.charges:
        if charge["release_id"] and charge["release_id"] not in published:
            charge["status"] = "stored"
    return audit


def _disagreements(connection: duckdb.DuckDBPyConnection) -> list[str]:
    spent: dict[int, Fraction] = defaultdict(Fraction)
    for step in fetch(connection, "SELECT release_id, epsilon_exact FROM audit.steps"):
        spent[step["release_id"]] += Fraction(step["epsilon_exact"])
    found = []
    for row in fetch(
        connection,
        """SELECT release_id, r.epsilon_exact AS claimed, l.epsilon_exact AS charged,
            r.source = l.source AS same_source, count(*) OVER (PARTITION BY charge_id) AS sharing
        FROM audit.releases r LEFT JOIN audit.ledger l USING (charge_id) ORDER BY 1""",
    ):
        if row["charged"] != row["claimed"] or not row["same_source"] or row["sharing"] > 1:
            found.append(f"release {row['release_id']} has no charge of its own that matches it")
        elif spent[row["release_id"]] > Fraction(row["charged"]):
            found.append(f"the steps of release {row['release_id']} spend more than its charge")
    return found


def _altered_views(connection: duckdb.DuckDBPyConnection) -> list[str]:
    """The names that analysts query must still show the stored versions."""
    found = []
    for row in fetch(connection, "SELECT DISTINCT name FROM audit.releases"):
        for view, query in latest_views(connection, row["name"]).items():
            if query is None:
                continue
            summary = "SELECT count(*), sum(hash(diffgen_row)) FROM ({}) AS diffgen_row"
            try:
                shown = connection.execute(summary.format(f"FROM {sql.name('released', view)}"))
                same = shown.fetchall() == connection.execute(summary.format(query)).fetchall()
            except duckdb.Error:
                same = False
            if not same:
                found.append(f"released.{view} does not show what was stored")
    return found
