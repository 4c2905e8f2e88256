"""Recognize a Postgres table that an earlier charge read, even after a renaming or a restore.

No one identifier lasts. A reload keeps the name and a renaming the OID. `pg_upgrade` keeps both,
under a new system identifier, and a restored dump keeps the names alone. Yet two servers that one
script set up, or two databases from one template, agree in names and OIDs and hold other people.
"""

from dataclasses import dataclass
from datetime import UTC, date, datetime
from enum import Enum, auto

from warehouse.sources.postgres.lineage import TableLineage
from warehouse.sources.postgres.transaction import PostgresTransaction

# `initdb` makes the information schema after it last changes the catalog's row for pg_largeobject.
# `pg_upgrade` updates that row again, in each database, to carry over its frozen transaction id.
_DATABASE = """
    SELECT system_identifier::text, datname::text, d.oid::int8, coalesce(
        (SELECT xmin::text::int8 FROM pg_class WHERE oid = 'pg_largeobject'::regclass)
        > (SELECT xmin::text::int8 FROM pg_namespace WHERE nspname = 'information_schema'), true)
    FROM pg_control_system(), pg_database d WHERE datname = current_database()
"""
_NAMES = """
    SELECT nspname::text, relname::text, c.oid::int8
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE c.oid = ANY(CAST($1 AS oid[])) AND relkind IN ('r', 'p', 'v', 'm', 'f') ORDER BY c.oid
"""


@dataclass(frozen=True)
class TableAddress:
    """Where a Postgres table was found: its server, database, name and OID.

    `cluster` is the server's system identifier, and `variable` the environment variable that held
    the connection string. None stands for what format 2 did not record.
    """

    variable: str | None
    cluster: str
    database_name: str
    database_oid: int | None
    schema_name: str | None
    table_name: str | None
    table_oid: int | None

    @property
    def name(self) -> tuple[str | None, str | None]:
        return self.schema_name, self.table_name


class MatchReason(Enum):
    """A reason to take two addresses for one table. Only the first is certain."""

    SAME_DATABASE = auto()
    RENAMED_DATABASE = auto()
    UPGRADED = auto()
    RESTORED = auto()


@dataclass(frozen=True)
class TableIdentity:
    """All that is known of which Postgres table a source is, to compare with earlier charges.

    `table` is its own address, and the next three fields hold the addresses of its `TableLineage`.
    `databases` are the names of all those on its server. The server `was_upgraded` if `pg_upgrade`
    may have filled it.
    """

    table: TableAddress
    inputs: tuple[TableAddress, ...]
    relatives: tuple[TableAddress, ...]
    ancestors: tuple[TableAddress, ...]
    databases: frozenset[str]
    was_upgraded: bool

    @property
    def cluster_made_on(self) -> date:
        return datetime.fromtimestamp(_unsigned(self.table.cluster) >> 32, UTC).date()

    def match(self, own: TableAddress, earlier: TableAddress) -> MatchReason | None:
        """Whether one of this identity's addresses is that of a table which was read earlier."""
        same_name, same_oid = own.name == earlier.name, own.table_oid == earlier.table_oid
        same_database = own.database_name == earlier.database_name
        database_is_gone = earlier.database_name not in self.databases
        if own.cluster == earlier.cluster:
            if same_database or own.database_oid == earlier.database_oid:
                return MatchReason.SAME_DATABASE if same_name or same_oid else None
            is_renamed = earlier.database_oid is None and database_is_gone and same_oid
            return MatchReason.RENAMED_DATABASE if is_renamed else None
        is_younger = _unsigned(own.cluster) > _unsigned(earlier.cluster)
        could_be_upgrade = self.was_upgraded and is_younger
        if could_be_upgrade and same_oid and (same_database or (same_name and database_is_gone)):
            return MatchReason.UPGRADED
        took_its_place = could_be_upgrade or (
            own.variable == earlier.variable if earlier.variable else is_younger
        )
        return MatchReason.RESTORED if same_database and same_name and took_its_place else None


def identify(transaction: PostgresTransaction, oid: int, lineage: TableLineage) -> TableIdentity:
    ((cluster, database, database_oid, was_upgraded),) = transaction.rows(_DATABASE)
    listed = "{" + ",".join(map(str, lineage.relatives)) + "}"
    found = {
        own: TableAddress(transaction.variable, cluster, database, database_oid, schema, name, own)
        for schema, name, own in transaction.rows(_NAMES, listed)
    }
    inputs, relatives, ancestors = (
        tuple(address for own, address in found.items() if own in oids)
        for oids in (lineage.inputs, lineage.relatives, lineage.ancestors)
    )
    databases = frozenset(
        name for (name,) in transaction.rows("SELECT datname::text FROM pg_database")
    )
    return TableIdentity(found[oid], inputs, relatives, ancestors, databases, was_upgraded)


def _unsigned(cluster: str) -> int:
    """A system identifier as an unsigned number, whose high half is when `initdb` ran."""
    return int(cluster) % 2**64
