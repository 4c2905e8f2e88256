"""Gather from a public file all that a statement says of one budget."""

import json
from dataclasses import dataclass
from datetime import date
from itertools import groupby
from typing import Any

import duckdb

from diffgen.errors import DiffgenError, UsageError
from diffgen.spec.document import StatementKeys
from diffgen.spelling import nearest
from flows.run.version_statuses import VersionStatus, read_version_statuses
from warehouse.ledger import chain
from warehouse.ledger.audit import audit_public
from warehouse.ledger.budgets import Budget, read_budgets
from warehouse.ledger.charges import today
from warehouse.ledger.listing import as_lines
from warehouse.storage.audit_schema import audit_rows
from warehouse.storage.connection import fetch
from warehouse.storage.status import PUBLISHED

Row = dict[str, Any]


@dataclass(frozen=True)
class Facts:
    """A budget's whole history, as its public file has it.

    `charges` are as `audit` lists them, and `releases` are rows of `audit.releases`. Only a
    `published` one has a spec and steps. `draws` counts those steps by their mechanism. `settings`
    are all the rows of `audit.budgets`. `given` is what the steward wrote, in `given_in`.
    """

    budget: Budget
    charges: list[Row]
    versions: list[VersionStatus]
    releases: dict[int, Row]
    decisions: list[Row]
    draws: dict[str, int]
    settings: list[Row]
    chain_links: int
    chain_hash: str
    given: StatementKeys
    given_in: str | None
    written_on: date

    @property
    def published(self) -> list[Row]:
        return [self.releases[v.release_id] for v in self.versions if v.status == PUBLISHED]

    @property
    def specs(self) -> list[Row]:
        """The distinct specs of the published versions."""
        return list(map(json.loads, dict.fromkeys(row["spec"] for row in self.published)))

    @property
    def person(self) -> str | None:
        """The column that names the unit. None if that is a row."""
        named = [charge["unit_column"] for charge in self.budget.charges if charge["unit_column"]]
        return named[-1] if named else None

    @property
    def child_sources(self) -> list[str]:
        listed = (json.loads(own.get("child_sources") or "{}") for own in self.budget.charges)
        return list(dict.fromkeys(name for names in listed for name in names))

    @property
    def root_source(self) -> str:
        roots = [own["source"] for own in self.budget.charges if own.get("child_sources")]
        return str(roots[-1]) if roots else self.budget.owner

    @property
    def separate_from(self) -> list[str]:
        """The sources that were declared to hold none of these people."""
        pairs = [
            {row["source"], other}
            for row in self.settings
            for other in json.loads(row.get("separate_from") or "[]")
        ]
        members = set(self.budget.members)
        return sorted({source for pair in pairs if pair & members for source in pair - members})

    @property
    def cap_changes(self) -> list[Row]:
        """The rows of `audit.budgets` that gave this budget other caps, oldest first."""
        own = (row for row in self.settings if row["source"] == self.budget.owner)
        runs = groupby(own, lambda row: (row["epsilon_exact"], row.get("delta_exact") or "0"))
        return [next(rows) for (epsilon, _), rows in runs if epsilon]

    @property
    def last_entry_on(self) -> date:
        """The day of the latest charge, part or decision. A later public file may have more."""
        days: list[date] = [line["charged_on"] for line in as_lines(self.charges)]
        return max(days + [row["decided_on"] for row in self.decisions])

    @property
    def has_periods(self) -> bool:
        return any(version.period for version in self.versions)

    @property
    def has_disjoint_periods(self) -> bool:
        """Whether any charge covers only the rows of its own period."""
        return any(own["period_start"] and not own["unit_column"] for own in self.budget.charges)


def read_facts(
    public: duckdb.DuckDBPyConnection, name: str | None, given: tuple[StatementKeys, str] | None
) -> Facts:
    """`name` is a source's or a release's. `given` replaces what the published specs state."""
    audit = audit_public(public)
    if audit.problems:
        raise DiffgenError(
            f"No statement was written, as the public file fails its audit: {audit.problems[0]}. "
            "`diffgen audit` lists the damage."
        )
    budget = _find_budget(read_budgets(public), name)
    releases = {
        row["release_id"]: row
        for row in fetch(public, "SELECT * EXCLUDE (layout) FROM audit.releases")
        if row["source"] in budget.members
    }
    versions = [own for own in read_version_statuses(public) if own.release_id in releases]
    draws = fetch(
        public,
        "SELECT mechanism, count(*) AS n FROM audit.steps WHERE list_contains(?, release_id) "
        "GROUP BY 1 ORDER BY 2 DESC, 1",
        list(releases),
    )
    hashes = chain.hashes(public)
    return Facts(
        budget,
        [charge for charge in audit.charges if charge["source"] in budget.members],
        versions,
        releases,
        [row for row in audit.decisions if row["release_id"] in releases],
        {row["mechanism"]: row["n"] for row in draws},
        audit_rows(public, "budgets"),
        len(hashes),
        hashes[-1],
        *(given or _latest_given(versions, releases)),
        today(),
    )


def _find_budget(budgets: dict[str, Budget], name: str | None) -> Budget:
    charged = {own.owner: own for own in budgets.values() if own.charges}
    if name is None:
        if len(charged) != 1:
            raise UsageError(f"Name the source to write of: {', '.join(charged) or 'none yet'}.")
        return next(iter(charged.values()))
    known = {charge["name"]: own for own in charged.values() for charge in own.charges}
    known |= {source.lower(): own for source, own in budgets.items()}
    if not (budget := known.get(name.lower())):
        raise UsageError(f"No source or release is named {name!r}.{nearest(name, list(known))}")
    if not budget.charges:
        raise UsageError(f"Nothing has been charged to {name}, so there is nothing to state.")
    return budget


def _latest_given(
    versions: list[VersionStatus], releases: dict[int, Row]
) -> tuple[StatementKeys, str | None]:
    for version in reversed(versions):
        spec = json.loads(releases[version.release_id]["spec"] or "{}")
        if stated := spec.get("statement"):
            return StatementKeys.model_validate(stated), f"the spec of {version.title}"
    return StatementKeys.model_validate({}), None
