"""Open the warehouse file: one diffgen process at a time, the others waiting their turn."""

import errno
import os
import re
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb
from filelock import FileLock, Timeout

from diffgen.errors import DiffgenError, UsageError
from warehouse.storage import audit_schema, permissions, sql
from warehouse.storage.connection import fetch, transaction
from warehouse.storage.formats.migrations import migrate

# Settings that keep DuckDB from fetching extensions over the network.
OFFLINE: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
}
# How long to wait for another diffgen run, unless DIFFGEN_WAIT says. It is long enough for most
# releases to finish, and short enough that a stuck one is noticed.
WAIT_SECONDS = 900.0
# How long to wait for any other program that holds the file, which seldom lets go by itself.
FOREIGN_WAIT_SECONDS = 5.0
# How often to try a file that another program holds.
RETRY_SECONDS = 0.25
# DuckDB's memory, unless DIFFGEN_MEMORY says. Past it, DuckDB spills to disk and slows down.
DEFAULT_MEMORY = "1.3GB"


@dataclass(frozen=True)
class Warehouse:
    """An open warehouse: the private DuckDB file that holds sources, the ledger and releases."""

    path: Path
    connection: duckdb.DuckDBPyConnection
    is_read_only: bool = False

    @property
    def catalog(self) -> str:
        return str(self.rows("SELECT current_database() AS name")[0]["name"])

    def rows(self, query: str, *parameters: object) -> list[dict[str, Any]]:
        return fetch(self.connection, query, *parameters)

    def insert(self, table: str, *rows: dict[str, Any]) -> None:
        columns = ", ".join(map(sql.name, rows[0]))
        marks = ", ".join([f"({', '.join('?' * len(rows[0]))})"] * len(rows))
        values = [value for row in rows for value in row.values()]
        self.connection.execute(f"INSERT INTO {table} ({columns}) VALUES {marks}", values)

    def transaction(self) -> AbstractContextManager[None]:
        return transaction(self.connection)


def scratch_folder(path: Path) -> Path:
    """The private folder beside the warehouse for temporary true data. Each opening empties it."""
    return path.with_name(path.name + ".scratch")


def require_warehouse(path: Path, *, create: bool = False) -> None:
    if path.name.endswith(".public.duckdb"):
        raise UsageError(f"{path.name} is a public file. Pass the warehouse that lies beside it.")
    if not (path.is_file() or (create and path.parent.is_dir() and not path.exists())):
        raise UsageError(
            f"There is no warehouse at {path}. `diffgen load` makes one in an existing folder.",
            details="--warehouse or DIFFGEN_WAREHOUSE names another.",
        )


@contextmanager
def open_warehouse(
    path: Path, *, create: bool = False, say: Callable[[str], None] = lambda _: None
) -> Iterator[Warehouse]:
    """Lock a warehouse, bring it to the current format, and hold it open for the context.

    `say` is given each message for the steward, such as that another run is being waited for.
    """
    path = path.resolve()
    require_warehouse(path, create=create)
    with _exclusive_lock(path, say), permissions.owner_only():
        scratch = scratch_folder(path)
        shutil.rmtree(scratch, ignore_errors=True)
        scratch.mkdir(mode=0o700)
        try:
            with _connect(path) as connection:
                _refuse_public_copy(connection, path)
                _configure(connection, scratch)
                for file in (path, path.with_name(path.name + ".wal")):
                    permissions.restrict(file, say)
                migrate(connection)
                yield Warehouse(path, connection)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


@contextmanager
def read_warehouse(path: Path, *, say: Callable[[str], None]) -> Iterator[Warehouse]:
    """Open a warehouse to read. A copy that cannot be written is not locked or migrated."""
    path = path.resolve()
    require_warehouse(path)
    if all(
        os.access(p, os.W_OK) and p.stat().st_mode & permissions.WRITABLE
        for p in (path, path.parent)
    ):
        with open_warehouse(path, say=say) as warehouse:
            yield warehouse
        return
    with duckdb.connect(config=OFFLINE) as connection:
        connection.execute("SET enable_progress_bar = false; SET temp_directory = ''")
        try:
            connection.execute(f"ATTACH {sql.text(str(path))} AS warehouse (READ_ONLY)")
            connection.execute("USE warehouse")
            audit_schema.check_version(connection, "warehouse")
        except duckdb.Error as error:
            raise UsageError(f"{path.name} does not open as a warehouse: {error}") from None
        _refuse_public_copy(connection, path)
        yield Warehouse(path, connection, is_read_only=True)


def _refuse_public_copy(connection: duckdb.DuckDBPyConnection, path: Path) -> None:
    private = "FROM duckdb_schemas() WHERE database_name = current_database() AND schema_name ILIKE"
    if audit_schema.has_table(connection, "chain") and not fetch(
        connection, f"{private} 'private'"
    ):
        raise UsageError(
            f"{path.name} is a copy of a public file, and no warehouse. Give it a name that ends "
            "in `.public.duckdb`, by which diffgen knows one."
        )


def _wait_limit() -> float:
    try:
        return max(0.0, float(os.environ.get("DIFFGEN_WAIT", WAIT_SECONDS)))
    except ValueError:
        raise UsageError("DIFFGEN_WAIT must be a number of seconds, such as 900.") from None


@contextmanager
def _exclusive_lock(path: Path, say: Callable[[str], None]) -> Iterator[None]:
    lock, limit = FileLock(path.with_name(path.name + ".lock")), _wait_limit()
    try:
        lock.acquire(timeout=0)
    except Timeout:
        say(f"Another diffgen run is using {path.name}. Waiting up to {limit:g} s for it.")
        try:
            lock.acquire(timeout=limit)
        except Timeout:
            raise DiffgenError(
                f"Another diffgen run still holds {path.name} after {limit:g} s. Try again later.",
                details="To wait longer, raise DIFFGEN_WAIT.",
            ) from None
    try:
        yield
    finally:
        lock.release()


def _connect(path: Path) -> duckdb.DuckDBPyConnection:
    deadline = time.monotonic() + min(_wait_limit(), FOREIGN_WAIT_SECONDS)
    while True:
        try:
            return _attach(path)
        except duckdb.Error as error:
            if "different configuration" in str(error) or "Unique file handle" in str(error):
                raise UsageError(
                    f"This program has its own DuckDB connection to {path.name}. Close it first."
                ) from None
            if "Conflicting lock" not in str(error) and "already open" not in str(error):
                raise UsageError(f"{path.name} does not open as a DuckDB file: {error}") from None
            if time.monotonic() >= deadline:
                holder = re.search(
                    r"(?:held|open) in\s+(.+?\(PID \d+\)(?: by user \w+)?)", str(error)
                )
                raise DiffgenError(
                    f"{path.name} is held open by {holder[1] if holder else 'another program'}. "
                    "Close it there and run again. Analysts should open the public file."
                ) from None
            time.sleep(RETRY_SECONDS)


def _attach(path: Path) -> duckdb.DuckDBPyConnection:
    if not path.exists():
        _create(path)
    if path.name.split(".")[0].lower() not in audit_schema.SCHEMAS:
        return duckdb.connect(path, config=OFFLINE)
    # DuckDB names a catalog after its file, and `private.x` would then be ambiguous.
    connection = duckdb.connect(config=OFFLINE)
    connection.execute(f"ATTACH {sql.text(str(path))} AS warehouse; USE warehouse")
    return connection


def _create(path: Path) -> None:
    """Make an empty warehouse under another name and rename it, so that it appears whole."""
    draft = scratch_folder(path) / "new.duckdb"
    duckdb.connect(draft, config=OFFLINE).close()
    draft.rename(path)


def _configure(connection: duckdb.DuckDBPyConnection, scratch: Path) -> None:
    connection.execute(f"SET temp_directory = {sql.text(str(scratch / 'spill'))}")
    connection.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
    limit_memory(connection)


def limit_memory(connection: duckdb.DuckDBPyConnection) -> None:
    """Set DuckDB's limit. That also makes it return to the system what dropped tables had used."""
    try:
        connection.execute(
            f"SET memory_limit = {sql.text(os.environ.get('DIFFGEN_MEMORY', DEFAULT_MEMORY))}"
        )
    except duckdb.Error:
        raise UsageError("DIFFGEN_MEMORY must be a size, such as 4GB.") from None


def is_disk_fault(error: Exception) -> bool:
    """Whether an error comes from a disk that is full or cannot be written."""
    if isinstance(error, OSError) and error.errno:
        return error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EACCES)
    # DuckDB's errors have only their text, and through an Arrow stream they come as an OSError.
    said = ("No space left", "File too large", "quota exceeded")
    return isinstance(error, duckdb.Error | OSError) and any(part in str(error) for part in said)
