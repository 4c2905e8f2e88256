"""Write the public file. It is repeatable, and replaces the file whole or not at all.

Each generation gets a folder of its own, and the public name is a link to the newest. Renaming over
the old file would leave it paired with the write-ahead log of an analyst who had it open.
"""

import errno
import os
import shutil
from pathlib import Path

from diffgen.errors import DiffgenError
from warehouse.ledger import chain
from warehouse.ledger.anchor import missing_anchor, require_whole_history
from warehouse.storage import schema, sql
from warehouse.storage.database import Warehouse
from warehouse.storage.permissions import make_public_folder
from warehouse.storage.public_file import generations_folder, public_path
from warehouse.storage.views import refresh_views


def is_current(warehouse: Warehouse) -> bool:
    return _published_position(warehouse) == len(chain.hashes(warehouse.connection))


def catch_up(warehouse: Warehouse) -> None:
    """Publish whatever is stored and not yet public, as after a crash."""
    if warehouse.rows("SELECT 1 FROM audit.releases LIMIT 1"):
        publish(warehouse)


def publish(warehouse: Warehouse, *, rebuild: bool = False) -> Path:
    """`rebuild` is the steward's word that the warehouse is current, even with no public file."""
    link = public_path(warehouse.path)
    if rebuild and missing_anchor(warehouse):
        warehouse.connection.execute("DELETE FROM private.published")
    require_whole_history(warehouse)
    if removed := chain.removed_tables(warehouse.connection):
        raise _damaged(f"released.{removed[0]} was removed")
    if is_current(warehouse) and not rebuild:
        return link
    generations = generations_folder(link)
    make_public_folder(generations)
    numbers = [int(old.name) for old in generations.iterdir() if old.name.isdigit()]
    draft = generations / f"{max(numbers, default=0) + 1:06}" / link.name
    make_public_folder(draft.parent)
    previous = link.resolve()
    try:
        # Starting from the last file keeps a release's cost apart from how many came before.
        if not rebuild and _published_position(warehouse) is not None:
            shutil.copyfile(previous, draft)
        _fill(warehouse, draft)
        seal_folder(draft)
        swap_link(link, draft)
    except BaseException:
        if link.resolve() != draft:
            shutil.rmtree(draft.parent, ignore_errors=True)
        raise
    with warehouse.transaction():
        warehouse.connection.execute("DELETE FROM private.published")
        position = len(chain.hashes(warehouse.connection))
        warehouse.insert("private.published", {"position": position, "stamp": _stamp(link)})
    for old in generations.iterdir():
        if old not in (draft.parent, previous.parent):
            shutil.rmtree(old, ignore_errors=True)
    return link


def _damaged(damage: str) -> DiffgenError:
    return DiffgenError(
        f"In the warehouse, {damage}. `diffgen recover` brings back what was published."
    )


def _stamp(link: Path) -> str:
    status = link.stat()
    return f"{status.st_size}:{status.st_ctime_ns}:{Path(f'{link.resolve()}.wal').exists()}"


def _published_position(warehouse: Warehouse) -> int | None:
    """How much of the chain the public file holds, if it is still just as we wrote it."""
    link = public_path(warehouse.path)
    known = warehouse.rows("FROM private.published")
    return (
        known[0]["position"]
        if known and link.exists() and known[0]["stamp"] == _stamp(link)
        else None
    )


def _fill(warehouse: Warehouse, draft: Path) -> None:
    """Only tables that a release recorded are copied, whatever else the schemas have gained."""
    connection = warehouse.connection
    # The oldest storage version lets analysts use any DuckDB since 1.0.
    options = "STORAGE_VERSION 'v1.0.0'"
    connection.execute(f"ATTACH {sql.text(str(draft))} AS diffgen_public ({options})")
    try:
        with warehouse.transaction():
            schema.lay_out(connection, "diffgen_public")
            added = warehouse.rows(
                "SELECT name, table_name, digest FROM audit.releases JOIN audit.tables "
                "USING (release_id) "
                "WHERE release_id NOT IN (SELECT release_id FROM diffgen_public.audit.releases)"
            )
            for row in added:
                if chain.table_digest(connection, row["table_name"]) != row["digest"]:
                    raise _damaged(f"released.{row['table_name']} was edited")
                table = sql.name("released", row["table_name"])
                connection.execute(f"CREATE TABLE diffgen_public.{table} AS FROM {table}")
            for table, key in schema.ENTRY_KEYS.items():
                target = f"diffgen_public.audit.{table}"
                columns = ", ".join(map(sql.name, schema.audit_columns(table)))
                connection.execute(
                    f"INSERT INTO {target} BY NAME SELECT {columns} FROM audit.{table} "
                    f"WHERE {key} NOT IN (SELECT {key} FROM {target})"
                )
            connection.execute("DELETE FROM diffgen_public.audit.format")
            warehouse.insert("diffgen_public.audit.format", {"version": schema.FORMAT_VERSION})
        catalog = warehouse.catalog
        connection.execute("USE diffgen_public")
        try:
            for name in {row["name"] for row in added}:
                refresh_views(connection, name)
            connection.execute("CHECKPOINT diffgen_public")
        finally:
            connection.execute(f"USE {sql.name(catalog)}")
    finally:
        connection.execute("DETACH diffgen_public")


def seal_folder(draft: Path) -> None:
    with draft.open("rb+") as written:
        os.fsync(written.fileno())
    draft.chmod(0o444)


def swap_link(link: Path, draft: Path) -> None:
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
