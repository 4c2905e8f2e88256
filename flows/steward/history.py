"""Audit the ledger, write the public file afresh, and recover the warehouse from that file."""

from pathlib import Path

from diffgen.errors import DiffgenError
from flows.run.arguments import AnyPath, warehouse_path
from flows.run.callbacks import tell_steward
from flows.run.warehouse_access import hold_warehouse
from warehouse.ledger import chain, recovery, released_tables
from warehouse.ledger.anchor import find_anchor, missing_anchor
from warehouse.ledger.audit import Audit, audit_public, audit_warehouse
from warehouse.ledger.generations import stale_problems
from warehouse.releases import cleanup
from warehouse.releases import publish as public_file
from warehouse.storage.public_file import SUFFIX, open_public, public_path
from warehouse.storage.views import has_wrong_views


def audit(*, warehouse: AnyPath = None) -> Audit:
    """Every charge and budget, and the `problems` found. `warehouse` may be a public file."""
    if (path := warehouse_path(warehouse)).name.endswith(SUFFIX):
        with open_public(path) as public:
            found = audit_public(public)
            found.problems.extend(stale_problems(public, path, path))
            return found
    with hold_warehouse(path, to_read=True) as held:
        if warning := missing_anchor(held):
            tell_steward(f"Warning: {warning}")
        if not held.is_read_only and cleanup.awaits_new_views(held):
            tell_steward(
                "Warning: a view in the public file has a day twice, types that do not go "
                "together, or only a sample of its rows. `diffgen publish` mends it."
            )
        return audit_warehouse(held)


def publish(*, warehouse: AnyPath = None) -> Path:
    """Write the public file afresh from what is stored."""
    with hold_warehouse(warehouse) as held:
        if damage := chain.breaks(held.connection) or released_tables.altered_tables(
            held.connection
        ):
            raise DiffgenError(f"Nothing was published: {damage[0]}. Run `diffgen recover`.")
        return public_file.publish(held, rebuild=True)


def recover(*, warehouse: AnyPath = None) -> recovery.Recovery:
    """Bring back from the public file what the warehouse has lost."""
    with hold_warehouse(warehouse, create=True) as held:
        done = recovery.recover(held)
        with open_public(find_anchor(held) or public_path(held.path)) as public:
            is_wrong = has_wrong_views(public)
        if is_wrong:
            public_file.publish(held, rebuild=True)
        cleanup.finish_removals(held, tell_steward)
        for lost in released_tables.lost_versions(held.connection):
            tell_steward(
                f"{lost['name']} v{lost['version']} was held, so the public file has no copy, "
                "and it is lost. Reject it, and release again by hand."
            )
        return done
