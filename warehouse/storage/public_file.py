"""Open the public file, which holds the `released` and `audit` schemas alone."""

import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

from diffgen.errors import DiffgenError, UsageError
from warehouse.storage import audit_schema, sql
from warehouse.storage.database import OFFLINE

SUFFIX = ".public.duckdb"
# A name proves nothing, as a link or a copy of the warehouse can bear any.
_PRIVATE_SCHEMA = (
    "FROM duckdb_schemas() WHERE database_name = 'public_file' AND lower(schema_name) = 'private'"
)


def public_path(warehouse: Path) -> Path:
    """The public file beside a warehouse. A public file's own path stands for itself."""
    if warehouse.name.endswith(SUFFIX):
        return warehouse
    resolved = warehouse.resolve()
    return resolved.with_name(resolved.name.removesuffix(".duckdb") + SUFFIX)


def generations_folder(link: Path) -> Path:
    """The folder that holds each written copy of the public file."""
    return link.with_suffix(".d")


def stamp(link: Path) -> str:
    """A text that changes whenever the public file does."""
    status = link.stat()
    return f"{status.st_size}:{status.st_ctime_ns}:{Path(f'{link.resolve()}.wal').exists()}"


@contextmanager
def open_public(path: Path) -> Iterator[duckdb.DuckDBPyConnection]:
    if not path.exists() and not path.is_symlink():
        raise UsageError(f"Nothing is published at {path} yet. `diffgen release SPEC` makes it.")
    with duckdb.connect(config=OFFLINE) as connection, ExitStack() as stack:
        connection.execute("SET enable_progress_bar = false; SET temp_directory = ''")
        try:
            stack.enter_context(attached(connection, path, "public_file"))
            connection.execute("USE public_file")
            stack.callback(connection.execute, "USE memory")
            audit_schema.check_version(connection, "public file")
        except duckdb.Error as error:
            raise DiffgenError(
                f"{path.name} does not open: {error}\nPut back a copy of it. If there is none, "
                f"and the warehouse is not a restored backup, remove it and "
                f"{generations_folder(path).name}, then run `diffgen publish`."
            ) from None
        if connection.execute(_PRIVATE_SCHEMA).fetchall():
            raise UsageError(
                f"{path.name} is not a public file: it has the schema `private`, as a warehouse "
                "does. Do not hand it out. Use the public file that lies beside the warehouse."
            )
        yield connection


@contextmanager
def attached(connection: duckdb.DuckDBPyConnection, path: Path, alias: str) -> Iterator[None]:
    """Attach the public file to read. If an analyst holds it for writing, read a copy."""
    with TemporaryDirectory() as folder:
        try:
            connection.execute(f"ATTACH {sql.text(str(path.resolve()))} AS {alias} (READ_ONLY)")
        except duckdb.Error:
            if not path.exists():
                raise
            copy = shutil.copyfile(path, Path(folder, "copy.duckdb"))
            connection.execute(f"ATTACH {sql.text(str(copy))} AS {alias} (READ_ONLY)")
        try:
            yield
        finally:
            connection.execute(f"DETACH {alias}")
