"""Where a source lives, if it is outside the warehouse. The ledger ties each place to a budget."""

from dataclasses import dataclass

from warehouse.sources.postgres.identity import TableIdentity


@dataclass(frozen=True)
class SourceLocation:
    """The place that a source's rows are read from.

    `path` names a folder or a Spark table, and `postgres` identifies a Postgres table. A
    source in the warehouse has neither.
    """

    path: str = ""
    postgres: TableIdentity | None = None

    @property
    def name(self) -> str:
        """What a charge's record says that it read. It is empty only for the warehouse."""
        return "postgres:" if self.postgres else self.path
