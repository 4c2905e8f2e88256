"""Write the public file. It is repeatable, and replaces the file whole or not at all.

Each generation gets a folder of its own, and the public name is a link to the newest. Renaming over
the old file would leave it paired with the write-ahead log of an analyst who had it open.
"""

import errno
import os
import shutil
from pathlib import Path
from tempfile import TemporaryFile

from warehouse.ledger import chain
from warehouse.ledger.anchor import missing_anchor, note_head, require_whole_history
from warehouse.ledger.generations import last_removal
from warehouse.ledger.released_tables import removed_tables
from warehouse.releases.public_copy import (
    copy_public_data,
    damage_error,
    redact_old_versions,
    unredacted,
)
from warehouse.storage.database import Warehouse
from warehouse.storage.permissions import make_public_folder
from warehouse.storage.public_file import generations_folder, public_path, stamp


def is_current(warehouse: Warehouse) -> bool:
    """Whether the public file holds all that the warehouse has to publish."""
    has_all = published_position(warehouse) == len(chain.hashes(warehouse.connection))
    return has_all and not unredacted(warehouse)


def catch_up(warehouse: Warehouse) -> None:
    """Publish whatever is stored but not public, and refuse if a table is lost.

    There is no public file until a version is stored, or a series begins.
    """
    has_begun = warehouse.rows("SELECT 1 FROM audit.releases UNION SELECT 1 FROM audit.parts")
    if has_begun and not is_current(warehouse):
        publish(warehouse)
    if removed := removed_tables(warehouse.connection):
        raise damage_error(f"released.{removed[0]} was removed")


def require_room(warehouse: Warehouse) -> None:
    """Fail now if the next generation can be foreseen to, for want of a folder or of space."""
    link = public_path(warehouse.path)
    make_public_folder(generations := generations_folder(link))
    with TemporaryFile(dir=generations):
        needed = link.stat().st_size if link.exists() else 0
        if shutil.disk_usage(generations).free <= needed:
            raise OSError(errno.ENOSPC, f"No space left for a copy of {link.name}")


def publish(warehouse: Warehouse, *, rebuild: bool = False, keep_previous: bool = True) -> Path:
    """Write a new generation of the public file if one is due, and return the file's path.

    `rebuild` writes one from nothing. It is the steward's word that the warehouse is current, even
    with no public file.
    """
    link = public_path(warehouse.path)
    if rebuild and missing_anchor(warehouse):
        warehouse.connection.execute("DELETE FROM private.published")
    require_whole_history(warehouse)
    if is_current(warehouse) and not rebuild:
        return link
    redact_old_versions(warehouse)
    generations = generations_folder(link)
    make_public_folder(generations)
    numbers = [int(old.name) for old in generations.iterdir() if old.name.isdigit()]
    draft = generations / f"{max(numbers, default=0) + 1:06}" / link.name
    make_public_folder(draft.parent)
    previous, position = link.resolve(), published_position(warehouse)
    # A dropped table's bytes would stay in the file, so a withdrawal starts from an empty one.
    withdrawn = last_removal(warehouse.connection) > (position or 0)
    try:
        # Starting from the last file keeps a release's cost apart from how many came before.
        if not (rebuild or withdrawn or position is None):
            shutil.copyfile(previous, draft)
        copy_public_data(warehouse, draft)
        seal_folder(draft)
        swap_link(link, draft)
    except BaseException:
        if link.resolve() != draft:
            shutil.rmtree(draft.parent, ignore_errors=True)
        raise
    remove_generations(
        generations, but=[draft, previous] if keep_previous and not withdrawn else [draft]
    )
    hashes = chain.hashes(warehouse.connection)
    note_head(link, hashes)
    with warehouse.transaction():
        warehouse.connection.execute("DELETE FROM private.published")
        warehouse.insert("private.published", {"position": len(hashes), "stamp": stamp(link)})
    return link


def published_position(warehouse: Warehouse) -> int | None:
    """How much of the chain the public file holds, if it is still just as we wrote it."""
    link = public_path(warehouse.path)
    known = warehouse.rows("FROM private.published")
    return (
        known[0]["position"]
        if known and link.exists() and known[0]["stamp"] == stamp(link)
        else None
    )


def remove_generations(generations: Path, but: list[Path]) -> None:
    """Remove the other generations. `cleanup.py` reports one that stays with withdrawn data."""
    for old in generations.iterdir():
        if old.is_dir() and old not in (file.parent for file in but):
            shutil.rmtree(old, ignore_errors=True)


def seal_folder(draft: Path) -> None:
    """Flush a finished draft to disk, and make it read-only."""
    with draft.open("rb+") as written:
        os.fsync(written.fileno())
    draft.chmod(0o444)


def swap_link(link: Path, draft: Path) -> None:
    """Point the public name at a draft in one step. With no symbolic links, the draft is moved."""
    pointer = draft.with_name("link")
    try:
        pointer.symlink_to(draft.relative_to(link.parent))
    except (NotImplementedError, PermissionError):
        pointer = draft
    except OSError as error:
        if getattr(error, "winerror", None) is None and error.errno not in _NO_SYMLINKS:
            raise
        pointer = draft
    if pointer == draft:
        Path(f"{link}.wal").unlink(missing_ok=True)
        if link.exists():
            link.chmod(0o644)
    pointer.replace(link)


_NO_SYMLINKS = (errno.EOPNOTSUPP, errno.ENOSYS)
