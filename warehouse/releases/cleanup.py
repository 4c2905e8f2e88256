"""Finish, as a warehouse opens, any withdrawal or upgrade that was cut short."""

import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import duckdb

from diffgen.errors import DiffgenError
from warehouse.ledger.anchor import find_anchor
from warehouse.ledger.audit import audit_public
from warehouse.ledger.generations import is_from_before, last_removal, stale_generations
from warehouse.releases.public_copy import unredacted
from warehouse.releases.publish import publish, published_position
from warehouse.storage.database import Warehouse, is_disk_fault
from warehouse.storage.public_file import public_path
from warehouse.storage.views import has_wrong_views, refresh_views

# In place of the public file's stamp, when its views must be written again.
_WRONG_VIEWS = "wrong views"
# A warehouse that lost a table by hand must still open, to be audited and recovered.
_DAMAGE = (duckdb.CatalogException, duckdb.BinderException)


def renew_views(warehouse: Warehouse) -> None:
    """Replace the wrong views of format 1 or 2, and note that the public file needs the same."""
    connection = warehouse.connection
    with suppress(*_DAMAGE):
        # Writing the views again would hide an edit from the audit.
        if has_wrong_views(connection) and not audit_public(connection).problems:
            with warehouse.transaction():
                connection.execute("UPDATE private.published SET stamp = ?", [_WRONG_VIEWS])
                refresh_views(connection)


def finish_removals(warehouse: Warehouse, say: Callable[[str], None]) -> None:
    """Take out of the public file, and its generations, whatever should no longer be there.

    A failure is only told, as the command that follows may be the one that mends its cause.
    """
    try:
        if _shows_too_much(warehouse):
            publish(warehouse)
        left = remove_stale_generations(warehouse)
    except _DAMAGE:
        return
    except Exception as error:
        if not (isinstance(error, DiffgenError) or is_disk_fault(error)):
            raise
        say(f"Warning: the public file is out of date, and could not be written again. {error}")
        return
    if left:
        say(f"Warning: {not_removed(left)}")


def _shows_too_much(warehouse: Warehouse) -> bool:
    """Whether the public file still has something that was withdrawn, or views that are wrong."""
    if unredacted(warehouse) or awaits_new_views(warehouse):
        return True
    position = last_removal(warehouse.connection)
    if position <= (published_position(warehouse) or 0):
        return False
    anchor = find_anchor(warehouse)
    return anchor is not None and is_from_before(anchor, position)


def awaits_new_views(warehouse: Warehouse) -> bool:
    return bool(warehouse.rows(f"FROM private.published WHERE stamp = '{_WRONG_VIEWS}'"))


def remove_stale_generations(warehouse: Warehouse) -> list[Path]:
    """Remove the generations from before the last withdrawal, and return those that remain."""
    link = public_path(warehouse.path)
    stale = stale_generations(warehouse.connection, link, find_anchor(warehouse))
    for folder in stale:
        shutil.rmtree(folder, ignore_errors=True)
    return [folder for folder in stale if folder.exists()]


def not_removed(folders: list[Path]) -> str:
    """The message for generations that could not be removed."""
    return (
        f"{', '.join(map(str, folders))} may still hold what was withdrawn, and could not be "
        "removed. Delete it, or mend the cause and run `diffgen publish`."
    )
