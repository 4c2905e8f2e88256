"""Open the warehouse for a run or a command, and record private findings in it."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from diffgen.errors import UsageError
from flows.run.arguments import AnyPath, warehouse_path
from flows.run.callbacks import tell_steward
from warehouse.releases.cleanup import finish_removals, renew_views
from warehouse.storage.database import Warehouse, open_warehouse, read_warehouse

# The warehouses that this caller has open. Opening one again would wait for its own lock.
_already_held: ContextVar[tuple[Path, ...]] = ContextVar("diffgen_already_held", default=())


@contextmanager
def hold_warehouse(
    warehouse: AnyPath, *, create: bool = False, to_read: bool = False
) -> Iterator[Warehouse]:
    """Take the warehouse's lock, and first finish what an interrupted command left undone."""
    path = warehouse_path(warehouse)
    if path.resolve() in _already_held.get():
        raise UsageError(f"Your own session holds {path.name}. Do this before or after it.")
    opening = read_warehouse if to_read else partial(open_warehouse, create=create)
    with opening(path, say=tell_steward) as held:
        if not held.is_read_only:
            renew_views(held)
        if not to_read:
            finish_removals(held, tell_steward)
        token = _already_held.set((*_already_held.get(), held.path))
        try:
            yield held
        finally:
            _already_held.reset(token)


def record_finding(warehouse: Warehouse, name: str, message: str, details: str) -> None:
    """Keep text that may hold true values in `private.findings`, where only the steward looks."""
    finding = {"name": name, "message": message, "details": details}
    warehouse.insert("private.findings", {"found_at": datetime.now(UTC)} | finding)
