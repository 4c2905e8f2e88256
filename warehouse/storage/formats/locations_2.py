"""Turn format 2's records of Postgres tables into addresses.

Format 2 kept each table, and each of its partitions, as two locations:
`postgres:CLUSTER/DATABASE/SCHEMA/NAME/` and `postgres:CLUSTER/DATABASE//OID/`. A charge's own
record had the name alone.
"""

from collections import defaultdict
from itertools import groupby
from urllib.parse import unquote

import duckdb

_INSERT = """INSERT INTO private.postgres_tables
    (charge_id, source, cluster, database_name, schema_name, table_name, table_oid)
    VALUES (?, ?, ?, ?, ?, ?, ?)"""
_POSTGRES = "starts_with(location, 'postgres:')"

# The cluster, the database, the schema and the name; or for a number, no schema and the OID.
Location = tuple[str, ...]


def record_addresses(connection: duckdb.DuckDBPyConnection) -> None:
    locations = defaultdict(list)
    for source, text in connection.execute(
        f"SELECT source, location FROM private.locations WHERE {_POSTGRES} ORDER BY rowid"
    ).fetchall():
        locations[source].append(location := _parse(text))
        cluster, database, schema, last = location
        table = (schema, last, None) if schema else (None, None, int(last))
        connection.execute(_INSERT, [None, source, cluster, database, *table])
    for charge_id, source, text in connection.execute(
        "SELECT charge_id, source, location FROM private.readings "
        f"JOIN audit.ledger USING (charge_id) WHERE {_POSTGRES}"
    ).fetchall():
        oids: list[int | None] = [*_oids(_parse(text), locations[source])]
        for oid in oids or [None]:
            connection.execute(_INSERT, [charge_id, source, *_parse(text), oid])
    connection.execute(f"DELETE FROM private.locations WHERE {_POSTGRES}")


def _parse(text: str) -> Location:
    return tuple(map(unquote, text.removeprefix("postgres:").split("/")[:4]))


def _oids(name: Location, recorded: list[Location]) -> list[int]:
    """The OIDs that a name stood for, from the order in which a source's locations were recorded.

    A charge added its new OIDs and then its new names, and a reload added an OID alone. Among a
    table and its partitions, the table is taken to be the oldest.
    """
    own = [location for location in recorded if location[:2] == name[:2]]
    if [location for location in own if location[2]] == [name]:
        return [int(location[3]) for location in own if not location[2]]
    oids: list[int] = []
    for is_name, group in groupby(own, key=lambda location: bool(location[2])):
        run = list(group)
        if not is_name:
            oids = [int(location[3]) for location in run]
        elif name in run:
            return sorted(oids[-len(run) :])[:1]
    return []
