"""Approve, reject or withdraw a version. `by` and `reason` are published, and no ε is refunded."""

from typing import Any

from pydantic import PositiveInt

from diffgen.errors import DiffgenError
from flows.run.arguments import AnyPath, type_checked
from flows.run.warehouse_access import hold_warehouse
from warehouse.ledger import decisions
from warehouse.ledger.released_tables import release_damage
from warehouse.releases.cleanup import not_removed, remove_stale_generations
from warehouse.releases.column_types import refuse_type_conflict
from warehouse.releases.publish import catch_up, publish
from warehouse.releases.versions import find_version, release_by_id
from warehouse.storage.database import is_disk_fault
from warehouse.storage.status import HELD, PUBLISHED, REJECTED, WITHDRAWN


@type_checked
def approve(
    name: str,
    *,
    by: str,
    version: PositiveInt | None = None,
    reason: str | None = None,
    warehouse: AnyPath = None,
) -> dict[str, Any]:
    """Publish a held version. `version` is needed if several are held."""
    return _decide(decisions.APPROVED, name, version, by, reason, warehouse)


@type_checked
def reject(
    name: str,
    *,
    by: str,
    version: PositiveInt | None = None,
    reason: str | None = None,
    warehouse: AnyPath = None,
) -> dict[str, Any]:
    """Keep a held version back for good. `version` is needed if several are held."""
    return _decide(REJECTED, name, version, by, reason, warehouse)


@type_checked
def withdraw(
    name: str,
    *,
    by: str,
    version: PositiveInt | None = None,
    reason: str | None = None,
    warehouse: AnyPath = None,
) -> dict[str, Any]:
    """Take a published version out of later public files. Copies that were handed out remain."""
    return _decide(WITHDRAWN, name, version, by, reason, warehouse)


def _decide(
    decision: str, name: str, version: int | None, by: str, reason: str | None, warehouse: AnyPath
) -> dict[str, Any]:
    """The row of `audit.decisions`, with the versions that are now `latest` and still `held`."""
    with hold_warehouse(warehouse) as held:
        catch_up(held)
        release = find_version(held.connection, name, version)
        if version is None and decision != WITHDRAWN:
            decisions.refuse_ambiguous_version(held, name, decision)
        if decision == decisions.APPROVED and not release_damage(
            held.connection, release["release_id"]
        ):
            refuse_type_conflict(release_by_id(held.connection, release["release_id"]))
        row = decisions.decide(held, release, decision, by, reason)
        try:
            public_file = publish(held)
        except Exception as error:
            if not (isinstance(error, DiffgenError) or is_disk_fault(error)):
                raise
            raise DiffgenError(
                f"The decision is recorded, but the public file is as it was. Mend the cause, "
                f"and run `diffgen publish`. {error}"
            ) from None
        if decision == WITHDRAWN and (left := remove_stale_generations(held)):
            raise DiffgenError(f"It is withdrawn from {public_file.name}, but {not_removed(left)}")
        return row | {
            "period": release["period"],
            "public_file": public_file,
            "latest": max(decisions.with_status(held, name, PUBLISHED), default=None),
            "held": decisions.with_status(held, name, HELD),
        }
