"""Read what has become of each version from a public file, and say it in a sentence."""

from dataclasses import dataclass
from typing import Any

import duckdb

from warehouse.storage.audit_schema import audit_rows
from warehouse.storage.connection import fetch
from warehouse.storage.status import HELD, versions


@dataclass(frozen=True)
class VersionStatus:
    """A version with its status, the flow run that stored it, and the latest decision on it.

    All of it is public, even of a version that is not.
    """

    release_id: int
    name: str
    version: int
    kind: str
    period: str | None
    status: str
    flow_run_id: str | None
    decision: dict[str, Any] | None

    @property
    def identity(self) -> str:
        """Tells it from the version of the same name and number in another warehouse."""
        return f"{self.name}/{self.version}/{self.flow_run_id}"

    @property
    def outcome(self) -> str:
        """`approved`, `rejected` or `withdrawn`, or with no decision `published` or `held`."""
        return str(self.decision["decision"]) if self.decision else self.status

    @property
    def title(self) -> str:
        return f"{self.name} v{self.version}" + (f" for {self.period}" if self.period else "")

    @property
    def sentence(self) -> str:
        if not (decision := self.decision):
            return f"{self.title} is {'awaiting approval' if self.status == HELD else self.status}."
        reason = f" The reason given: “{decision['reason']}”." if decision["reason"] else ""
        return (
            f"{self.title} was {self.outcome} on {decision['decided_on']}, by "
            f"{decision['decided_by'].removesuffix('.')}.{reason}"
        )


def read_version_statuses(connection: duckdb.DuckDBPyConnection) -> list[VersionStatus]:
    latest = {row["release_id"]: row for row in audit_rows(connection, "decisions")}
    rows = fetch(
        connection,
        f"SELECT v.* EXCLUDE (released_on), flow_run_id FROM {versions(connection)} v "
        "JOIN audit.releases USING (release_id) ORDER BY release_id",
    )
    return [VersionStatus(**row, decision=latest.get(row["release_id"])) for row in rows]
