"""Where a source that is outside the warehouse lives."""

from dataclasses import dataclass

from warehouse.sources.postgres.identity import Identity


@dataclass(frozen=True)
class Places:
    """`location` is a folder's or a Spark table's. A source in the warehouse has neither field."""

    location: str = ""
    postgres: Identity | None = None

    @property
    def name(self) -> str:
        """What a charge's record says that it read. It is empty only for the warehouse."""
        return "postgres:" if self.postgres else self.location
