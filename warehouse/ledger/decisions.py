"""Record an officer's decisions on stored versions. Rows are only ever added, and each is final."""

from typing import Any

from diffgen.errors import UsageError
from warehouse.ledger import chain
from warehouse.ledger.anchor import require_whole_history
from warehouse.ledger.charges import today
from warehouse.ledger.released_tables import release_damage
from warehouse.storage.database import Warehouse
from warehouse.storage.status import HELD, PUBLISHED, REJECTED, VERSIONS, WITHDRAWN, statuses
from warehouse.storage.views import refresh_views

APPROVED = "approved"
# Each decision: its command, and the status that it applies to.
DECISIONS = {
    APPROVED: ("approve", HELD),
    REJECTED: ("reject", HELD),
    WITHDRAWN: ("withdraw", PUBLISHED),
}
# The longest name or reason, in characters. It is published for good, so it is kept short.
MAX_TEXT_LENGTH = 2000


def decide(
    warehouse: Warehouse, release: dict[str, Any], decision: str, by: str, reason: str | None
) -> dict[str, Any]:
    """Commit a decision on a row of `audit.releases`, and return its row of `audit.decisions`."""
    by, reason = _plain(by), _plain(reason or "") or None
    if not any(map(str.isalnum, by)):
        raise UsageError("Say who decides, by name or by role. It is published with the decision.")
    require_whole_history(warehouse)
    _check_applies(warehouse, release, decision)
    row = {key: release[key] for key in ("release_id", "name", "version")}
    row |= {"decision": decision, "decided_by": by, "reason": reason, "decided_on": today()}
    with warehouse.transaction():
        row["decision_id"] = chain.next_id(warehouse, "decision")
        warehouse.insert("audit.decisions", row)
        chain.append(warehouse, "decision", row["decision_id"])
        refresh_views(warehouse.connection)
        warehouse.insert("private.unannounced", {"release_id": release["release_id"]})
    return row


def _plain(text: str) -> str:
    """A name or reason as one printable line.

    The two zero-width joiners are allowed, as some scripts need them.
    """
    text = " ".join(text.split())
    if len(text) > MAX_TEXT_LENGTH:
        raise UsageError(f"A name or a reason holds at most {MAX_TEXT_LENGTH:,} characters.")
    if odd := [c for c in text if not c.isprintable() and c not in "\u200c\u200d"]:
        raise UsageError(f"A name or a reason holds {odd[0]!a}, which is not printable UTF-8 text.")
    return text


def with_status(warehouse: Warehouse, name: str, status: str) -> list[int]:
    """The numbers of a release's versions that have this status."""
    rows = warehouse.rows(
        f"SELECT version FROM ({VERSIONS}) WHERE lower(name) = lower(?) AND status = ? ORDER BY 1",
        name,
        status,
    )
    return [row["version"] for row in rows]


def refuse_ambiguous_version(warehouse: Warehouse, name: str, decision: str) -> None:
    """Refuse a decision that names no version while several are held.

    The latest of them may be one that the officer has not read.
    """
    held = warehouse.rows(
        f"FROM ({VERSIONS}) WHERE lower(name) = lower(?) AND status = ? ORDER BY version",
        name,
        HELD,
    )
    if len(held) > 1:
        listed = (" for ".join(filter(None, (f"v{r['version']}", r["period"]))) for r in held)
        raise UsageError(
            f"{held[0]['name']} has {len(held)} versions awaiting approval: {', '.join(listed)}. "
            f"Nothing was decided. Name the one to {DECISIONS[decision][0]} with --version."
        )


def _check_applies(warehouse: Warehouse, release: dict[str, Any], decision: str) -> None:
    (verb, wanted), name = DECISIONS[decision], release["name"]
    title = f"{name} v{release['version']}"
    status = statuses(warehouse.connection)[release["release_id"]]
    if status != wanted:
        said = {
            HELD: "is held, and was never published. `diffgen reject` keeps it back for good",
            PUBLISHED: "is published already. `diffgen withdraw` takes it back",
        }.get(status, f"was {status}, and that is final")
        others = with_status(warehouse, name, wanted)
        raise UsageError(
            f"{title} {said}."
            + (f" To {verb} v{others[-1]}, pass --version {others[-1]}." if others else "")
        )
    if decision == APPROVED and (
        damage := release_damage(warehouse.connection, release["release_id"])
    ):
        raise UsageError(
            f"{title} cannot be approved: {damage}. The public file has no copy of a held version, "
            "so restore a backup that has it, or reject it and release again."
        )
