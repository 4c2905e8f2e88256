"""List a ledger's charges, and the parts of each series, with what became of them."""

from collections.abc import Iterable

import duckdb

from warehouse.ledger.series import Payment, Row
from warehouse.storage.audit_schema import audit_rows
from warehouse.storage.connection import fetch
from warehouse.storage.status import PUBLISHED, statuses

# The status of a series' charge. Its parts each have their own.
SERIES = "series"
# The fields that a charge or a part takes from its version, and a readiness test from the version
# that it let through.
_OF_VERSION = ("release_id", "name", "version", "flow_run_id")


def list_charges(connection: duckdb.DuckDBPyConnection) -> list[Row]:
    """List every charge, with its release and that release's status.

    A charge's purpose says what was asked, if that is published. A readiness test is `stopped`
    until a run goes ahead, and then has the status of that run. A series has its `parts`.
    """
    status_of = statuses(connection)
    stored = "SELECT COLUMNS('^(.*_id|part|name|version|request)$') FROM audit.releases"
    versions = {Payment.of(row): row for row in fetch(connection, stored)}

    def outcome(payment: Payment, purpose: str, *, is_test: bool) -> Row:
        version = versions.get(payment, dict.fromkeys((*_OF_VERSION, "request")))
        status = status_of.get(version["release_id"], "stopped" if is_test else "abandoned")
        # Formats 1 and 2 wrote the request into the ledger.
        if (asked := version["request"]) and status == PUBLISHED and not purpose.endswith(asked):
            purpose += f": {asked}"
        return {"purpose": purpose, **{key: version[key] for key in _OF_VERSION}, "status": status}

    charges, by_number = list[Row](), dict[int, Row]()
    for row in audit_rows(connection, "ledger"):
        charge = {
            **{
                k: row[k] for k in ("charge_id", "charged_on", "source", "epsilon", "epsilon_exact")
            },
            **outcome(Payment.of(row), row["purpose"], is_test=bool(row.get("test_for"))),
            "delta": row.get("delta") or 0.0,
            "delta_exact": row.get("delta_exact") or "0",
        }
        if row.get("series"):
            charge |= {"name": row["name"], "status": SERIES, "series": row["series"], "parts": []}
        for test in filter(None, map(by_number.get, row.get("tests") or ())):
            test.update({key: charge[key] for key in (*_OF_VERSION, "status")})
        charges.append(by_number.setdefault(row["charge_id"], charge))
    for payment, entry in {Payment.of(row): row for row in audit_rows(connection, "parts")}.items():
        by_number.get(payment.charge_id, {}).get("parts", []).append(
            {"part": payment.part, "taken_on": entry["taken_on"]}
            | outcome(payment, entry["purpose"], is_test=entry["is_test"])
        )
    return charges


def payments_of(charges: Iterable[Row]) -> list[Row]:
    """The listed charges and parts, which are the very rows that hold a version's status."""
    return [own for charge in charges for own in (charge, *charge.get("parts", ()))]


def as_lines(charges: Iterable[Row]) -> list[Row]:
    """The lines of a table of charges. A series' parts follow it, and name themselves for an ε."""
    lines = []
    for charge in charges:
        lines.append(charge)
        for part in charge.get("parts", ()):
            cost = {
                "epsilon_exact": f"part {part['part']} of {charge['series']}",
                "delta_exact": "",
            }
            lines.append(charge | part | cost | {"charged_on": part["taken_on"]})
    return lines
