"""A hash chain over the audit's history: every budget, charge and release, in order.

It covers published fields alone, so an auditor can check it from the public file, and it tells
nothing about the source.
"""

import hashlib
import json
from collections import defaultdict
from typing import Any

import duckdb

from warehouse.storage import sql
from warehouse.storage.connection import fetch
from warehouse.storage.database import Warehouse

# Each kind of entry: the table that holds it, and the column that numbers it.
KINDS = {
    "budget": ("budgets", "entry"),
    "charge": ("ledger", "charge_id"),
    "release": ("releases", "release_id"),
}
Row = dict[str, Any]


def digest(value: object) -> str:
    text = json.dumps(value, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()


def table_digest(connection: duckdb.DuckDBPyConnection, table: str) -> str:
    """A published table's column names, types and rows, whatever order the rows lie in."""
    quoted = sql.name("released", table)
    columns = [row[:2] for row in connection.execute(f"DESCRIBE {quoted}").fetchall()]
    cells = ", ".join(_spelled(name, kind) for name, kind in columns)
    rows = connection.execute(
        f"SELECT sha256(string_agg(h, '' ORDER BY h)) FROM "
        f"(SELECT sha256(concat({cells})) AS h FROM {quoted})"
    ).fetchall()
    return digest([columns, rows[0][0]])


def _spelled(name: str, kind: str) -> str:
    """Text carries its length, so that no two rows are spelled alike."""
    cell = sql.name(name)
    if kind == "VARCHAR":
        return f"strlen({cell}), ':', {cell}, ','"
    return f"{cell}, ','"


def next_id(warehouse: Warehouse, kind: str) -> int:
    table, key = KINDS[kind]
    return int(
        warehouse.rows(f"SELECT coalesce(max({key}), 0) + 1 AS n FROM audit.{table}")[0]["n"]
    )


def append(warehouse: Warehouse, kind: str, number: int) -> None:
    """Chain an entry, in the transaction that wrote it."""
    last = warehouse.rows("SELECT * FROM audit.chain ORDER BY position DESC LIMIT 1")
    position, before = (last[0]["position"] + 1, last[0]["hash"]) if last else (1, "")
    (content,) = _contents(warehouse.connection, kind, number)[number]
    link = {"position": position, "kind": kind, "id": number, "content": content}
    warehouse.insert("audit.chain", link | {"hash": digest([before, link])})


def hashes(connection: duckdb.DuckDBPyConnection) -> list[str]:
    return [
        row["hash"] for row in fetch(connection, "SELECT hash FROM audit.chain ORDER BY position")
    ]


def breaks(
    connection: duckdb.DuckDBPyConnection, kinds: tuple[str, ...] = tuple(KINDS)
) -> list[str]:
    """Every way in which the entries of these kinds differ from what was chained."""
    found, before = [], ""
    unchained = {kind: _contents(connection, kind) for kind in kinds}
    links = fetch(connection, "SELECT * FROM audit.chain ORDER BY position")
    for position, link in enumerate(links, 1):
        recorded = link.pop("hash")
        if link["position"] != position or digest([before, link]) != recorded:
            found.append(f"the chain is broken at position {link['position']}")
        before = recorded
        if link["kind"] in unchained:
            contents = unchained[link["kind"]].pop(link["id"], None)
            if contents != [link["content"]]:
                change = "was removed" if contents is None else "was edited"
                found.append(f"{link['kind']} {link['id']} {change}")
    for kind, numbers in unchained.items():
        found += [f"{kind} {number} is not in the chain" for number in numbers]
    return found


def _contents(
    connection: duckdb.DuckDBPyConnection, kind: str, only: int | None = None
) -> dict[int, list[str]]:
    table, key = KINDS[kind]

    def grouped(table: str, order: str) -> dict[int, list[Row]]:
        where = "" if only is None else f"WHERE {key} = {only:d}"
        groups = defaultdict(list)
        for row in fetch(connection, f"SELECT * FROM audit.{table} {where} ORDER BY {order}"):
            # Leaving out NULLs keeps old hashes true when a later format adds a column.
            groups[row[key]].append({k: v for k, v in row.items() if v is not None})
        return groups

    parts = [grouped("steps", "step"), grouped("tables", "table_name")] if kind == "release" else []
    entries = grouped(table, key)
    strays = {number for part in parts for number in part} - set(entries)
    contents = {
        number: [digest([row, *(part.get(number, []) for part in parts)]) for row in rows]
        for number, rows in entries.items()
    }
    return contents | {number: [] for number in strays}


def removed_tables(connection: duckdb.DuckDBPyConnection) -> list[str]:
    rows = fetch(
        connection,
        """SELECT table_name FROM audit.tables WHERE table_name NOT IN (
            SELECT table_name FROM duckdb_tables()
            WHERE schema_name = 'released' AND database_name = current_database()
        ) ORDER BY release_id, table_name""",
    )
    return [row["table_name"] for row in rows]


def table_changes(connection: duckdb.DuckDBPyConnection) -> dict[str, str]:
    """Every stored table that is no longer what its release recorded, with what befell it."""
    changes = dict.fromkeys(removed_tables(connection), "was removed")
    for row in fetch(connection, "FROM audit.tables ORDER BY release_id, table_name"):
        name = row["table_name"]
        if name not in changes and table_digest(connection, name) != row["digest"]:
            changes[name] = "was edited"
    return changes


def altered_tables(connection: duckdb.DuckDBPyConnection) -> list[str]:
    return [f"released.{name} {change}" for name, change in table_changes(connection).items()]
