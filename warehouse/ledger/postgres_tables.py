"""Record which Postgres tables each source was charged for, and match new claims to them.

`private.postgres_tables` has a row with a `charge_id` for the table that a charge named, and one
without for each table whose rows that took in.
"""

from collections import defaultdict
from dataclasses import asdict, fields
from typing import Any

from warehouse.sources.postgres.identity import MatchReason, TableAddress, TableIdentity
from warehouse.storage.database import Warehouse

_FIELDS = [field.name for field in fields(TableAddress)]
_ADDRESSES = f"""SELECT DISTINCT source, charge_id IS NOT NULL AS was_named, {", ".join(_FIELDS)}
    FROM private.postgres_tables"""


def record(warehouse: Warehouse, source: str, charge_id: int, identity: TableIdentity) -> None:
    known = {_address(row) for row in warehouse.rows(f"{_ADDRESSES} WHERE source = ?", source)}
    known.add(identity.table)
    new = [address for address in identity.inputs if address not in known]
    rows = [(charge_id, identity.table), *((None, address) for address in new)]
    warehouse.insert(
        "private.postgres_tables",
        *({"charge_id": number, "source": source} | asdict(address) for number, address in rows),
    )


def charged_sources(warehouse: Warehouse, source: str, identity: TableIdentity) -> dict[str, bool]:
    """The sources that were charged for any of this table's rows.

    Each maps to True if it was certainly charged for this very table.
    """
    rows = warehouse.rows(_ADDRESSES)
    by_key = defaultdict(list)
    for row in rows:
        by_key[row["table_name"]].append(row)
        by_key[row["table_oid"]].append(row)
    matches = [
        (own, row, match)
        for own in identity.relatives
        for row in (*by_key[own.table_name], *by_key[own.table_oid])
        if (match := identity.match(own, _address(row)))
    ]
    # Tables on two servers that have each been charged for stay two, though their names agree.
    is_established = any(
        row["source"] == source and own == identity.table and match is MatchReason.SAME_DATABASE
        for own, row, match in matches
    )
    found: dict[str, bool] = defaultdict(bool)
    for own, row, match in matches:
        if not (match is MatchReason.RESTORED and is_established):
            is_this = (
                own == identity.table and row["was_named"] and match is MatchReason.SAME_DATABASE
            )
            found[row["source"]] |= is_this
    return found


def charges_that_read(warehouse: Warehouse, identity: TableIdentity) -> set[int]:
    """The charges whose stored answers are answers about this table.

    That asks more than `charged_sources` does, as a mistake would give a wrong figure. Another
    server must have taken the first one's variable, or have been set up since the charge.
    """
    own, of_ancestors = set(), set()
    for row in warehouse.rows(
        "SELECT t.*, charged_on FROM private.postgres_tables t JOIN audit.ledger USING (charge_id)"
    ):
        earlier = _address(row)
        could_follow = (
            earlier.cluster == identity.table.cluster
            or earlier.variable == identity.table.variable
            or identity.cluster_made_on >= row["charged_on"]
        )
        if could_follow and identity.match(identity.table, earlier):
            own.add(row["charge_id"])
        if any(identity.match(ancestor, earlier) for ancestor in identity.ancestors):
            of_ancestors.add(row["charge_id"])
    return own - of_ancestors


def _address(row: dict[str, Any]) -> TableAddress:
    return TableAddress(*(row[name] for name in _FIELDS))
