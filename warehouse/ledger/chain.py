"""Keep a hash chain over every budget, charge, part, release and decision, so that edits show.

The chain covers published fields alone, so an auditor can check it from the public file, and it
tells nothing about the source. A release's *details*, such as its spec, enter through its *seal*: a
salted hash of them. So the chain checks with those details or without them.

Formats 1 and 2 chained fields of a release that would let anyone test a guess at its spec. If such
a version is not published, a public file gets only its *outline*, and a later link of the kind
`redaction` stands for that. The first link stays. It covers the seal, or in format 1 the digests of
noisy tables, and as the outline has neither, that link confirms no guess.
"""

import hashlib
import json
import secrets
from collections import defaultdict
from typing import Any

import duckdb

from warehouse.storage.audit_schema import DETAILS, DETAILS_2, ENTRY_KEYS, has_table
from warehouse.storage.connection import fetch
from warehouse.storage.database import Warehouse
from warehouse.storage.status import WITHDRAWN

# The audit table that holds each kind of entry.
KINDS = {
    "budget": "budgets",
    "charge": "ledger",
    "part": "parts",
    "release": "releases",
    "decision": "decisions",
}
REDACTION = "redaction"
Row = dict[str, Any]
_JSON = json.JSONEncoder(sort_keys=True, default=str)
# The length of a seal's salt, which is too long to guess.
SALT_BYTES = 16
# From this format on, a seal hides all the details of a release, so none needs a redaction.
_FIRST_FORMAT_WITH_TAGS = 3


def digest(value: object) -> str:
    """The SHA-256 of a value's JSON, with its keys sorted."""
    return hashlib.sha256(_JSON.encode(value).encode()).hexdigest()


def next_id(warehouse: Warehouse, kind: str) -> int:
    """The number for the next entry of a kind."""
    table, key = KINDS[kind], ENTRY_KEYS[KINDS[kind]]
    return int(
        warehouse.rows(f"SELECT coalesce(max({key}), 0) + 1 AS n FROM audit.{table}")[0]["n"]
    )


def append(warehouse: Warehouse, kind: str, number: int) -> None:
    """Chain an entry, in the transaction that wrote it."""
    (content,) = _contents(warehouse.connection, kind, number)[number]
    _link(warehouse, kind, number, content)


def redact(warehouse: Warehouse, release_id: int) -> None:
    """Chain the outline of a release of format 1 or 2."""
    (row,) = _grouped(warehouse.connection, "releases", release_id)[release_id]
    _link(warehouse, REDACTION, release_id, digest([REDACTION, _outline(row)]))


def _link(warehouse: Warehouse, kind: str, number: int, content: str) -> None:
    last = warehouse.rows("SELECT * FROM audit.chain ORDER BY position DESC LIMIT 1")
    position, before = (last[0]["position"] + 1, last[0]["hash"]) if last else (1, "")
    link = {"position": position, "kind": kind, "id": number, "content": content}
    warehouse.insert("audit.chain", link | {"hash": digest([before, link])})


def hashes(connection: duckdb.DuckDBPyConnection) -> list[str]:
    """The hash of every link, in order."""
    return [
        row["hash"] for row in fetch(connection, "SELECT hash FROM audit.chain ORDER BY position")
    ]


def breaks(
    connection: duckdb.DuckDBPyConnection, kinds: tuple[str, ...] = tuple(KINDS)
) -> list[str]:
    """A sentence for each way in which the entries of these kinds differ from what was chained."""
    found, before = [], ""
    unchained = {kind: _contents(connection, kind) for kind in kinds}
    links = fetch(connection, "SELECT * FROM audit.chain ORDER BY position")
    outlines, misplaced = _redactions(connection, links)
    found += [f"release {number} has a redaction that no upgrade explains" for number in misplaced]
    for position, link in enumerate(links, 1):
        recorded = link.pop("hash")
        if link["position"] != position or digest([before, link]) != recorded:
            found.append(f"the chain is broken at position {link['position']}")
        before = recorded
        if link["kind"] in unchained:
            contents = unchained[link["kind"]].pop(link["id"], None)
            is_outline = link["kind"] == "release" and contents == [outlines.get(link["id"])]
            if contents != [link["content"]] and not is_outline:
                change = "was removed" if contents is None else "was edited"
                found.append(f"{link['kind']} {link['id']} {change}")
    for kind, numbers in unchained.items():
        found += [f"{kind} {number} is not in the chain" for number in numbers]
    return found


def _redactions(
    connection: duckdb.DuckDBPyConnection, links: list[Row]
) -> tuple[dict[int, str], list[int]]:
    """Sort the redactions: the hash of each valid one by its release, and the releases of the rest.

    A redaction replaces what was chained, so it could hide an edit. An upgrade needs just one for a
    release from before format 3's first charge: before that charge too, or after a withdrawal.
    """
    if not any(link["kind"] == REDACTION for link in links):
        return {}, []
    charges = _grouped(connection, "ledger", None)
    withdrawals = {
        number: rows[0].get("release_id")
        for number, rows in _grouped(connection, "decisions", None).items()
        if rows[0].get("decision") == WITHDRAWN
    }
    sound, misplaced, old, withdrawn = {}, [], set(), set()
    is_upgraded = False
    for link in links:
        kind, number = link["kind"], link["id"]
        if kind == "charge":
            formats = (row.get("format_version", 1) for row in charges.get(number, ()))
            is_upgraded |= any(version >= _FIRST_FORMAT_WITH_TAGS for version in formats)
        elif kind == "release" and not is_upgraded:
            old.add(number)
        elif kind == "decision":
            withdrawn.add(withdrawals.get(number))
        elif kind == REDACTION:
            if number in old and number not in sound and (number in withdrawn or not is_upgraded):
                sound[number] = link["content"]
            else:
                misplaced.append(number)
    return sound, misplaced


def seal(warehouse: Warehouse, release_id: int) -> None:
    """Bind a release's details to its row, before that is chained.

    The salt keeps anyone from finding a small table that is held back by trying every value.
    """
    run, connection = warehouse.connection.execute, warehouse.connection
    where = f"WHERE release_id = {release_id:d}"
    run(f"UPDATE audit.releases SET salt = ? {where}", [secrets.token_hex(SALT_BYTES)])
    row, steps, tables = (
        _grouped(connection, table, release_id)[release_id]
        for table in ("releases", "steps", "tables")
    )
    run(f"UPDATE audit.releases SET seal = ? {where}", [digest(_details(row[0], steps, tables))])


def _sealed_fields(row: Row) -> tuple[str, ...]:
    return DETAILS if "request_tag" in row else DETAILS_2


def _details(row: Row, *parts: list[Row]) -> list[Any]:
    return [{key: row[key] for key in _sealed_fields(row) if key in row}, *parts]


def _outline(row: Row) -> Row:
    """A row of `audit.releases` without its details or its seal."""
    return {key: value for key, value in row.items() if key not in (*DETAILS, "seal")}


def _content(row: Row, parts: list[list[Row]]) -> str:
    """The hash that the chain holds for an entry, given its row and its rows in other tables.

    A sealed release has the same hash with its details as with none of them. An outline has the
    hash of its redaction.
    """
    if "seal" in row and (
        not any(details := _details(row, *parts)) or digest(details) == row["seal"]
    ):
        return digest({key: value for key, value in row.items() if key not in _sealed_fields(row)})
    if parts and not any(parts) and row == _outline(row):
        return digest([REDACTION, row])
    return digest([row, *parts])


def _grouped(
    connection: duckdb.DuckDBPyConnection, table: str, only: int | None
) -> dict[int, list[Row]]:
    """An audit table's rows by their entry's number: all of them, or `only` one entry's."""
    key, groups = ENTRY_KEYS[table], defaultdict(list)
    where = "" if only is None else f"WHERE {key} = {only:d}"
    order = {"steps": "step", "tables": "table_name"}.get(table, key)
    if table not in ("decisions", "parts") or has_table(connection, table):
        for row in fetch(connection, f"SELECT * FROM audit.{table} {where} ORDER BY {order}"):
            # Leaving out NULLs keeps old hashes true when a later format adds a column.
            groups[row[key]].append({k: v for k, v in row.items() if v is not None})
    return groups


def _contents(
    connection: duckdb.DuckDBPyConnection, kind: str, only: int | None = None
) -> dict[int, list[str]]:
    """The hash of each entry of a kind as it stands now. A sound entry has exactly one."""
    parts = [_grouped(connection, t, only) for t in ("steps", "tables") if kind == "release"]
    entries = _grouped(connection, KINDS[kind], only)
    strays = {number for part in parts for number in part} - set(entries)
    contents = {
        number: [_content(row, [part.get(number, []) for part in parts]) for row in rows]
        for number, rows in entries.items()
    }
    return contents | {number: [] for number in strays}


def is_as_chained(connection: duckdb.DuckDBPyConnection, release_id: int) -> bool:
    """Whether a release's records are still those that were chained."""
    links = fetch(
        connection,
        f"SELECT content FROM audit.chain WHERE kind IN ('release', '{REDACTION}') AND id = ?",
        release_id,
    )
    contents = _contents(connection, "release", release_id).get(release_id)
    return any(contents == [link["content"]] for link in links)
