"""One read-only snapshot of a Postgres database. The connection string never leaves this file."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from diffgen.errors import DataError, DiffgenError, UsageError

BATCH_BYTES = 4 << 20
# Whatever the server's defaults are, a cell is printed in one way.
SETTINGS = ("TimeZone = 'UTC'", "DateStyle = 'ISO'", "client_encoding = 'UTF8'")
# The driver's words can quote the password, or a part that it took for a host. These stand in.
CAUSES = {
    "authentication failed": "the server refused the user or password",
    "no password supplied": "the server wants a password",
    "pg_hba.conf": "the server's pg_hba.conf does not admit this user from here",
    "does not exist": "the database or the user does not exist",
    "SSL": "SSL could not be agreed",
}
# These may pass, so they are faults and not bad usage.
OUTAGES = {
    "translate host name": "the host is unknown. In a URL, write a password's @ as %40",
    "timeout expired": "the server did not answer in time",
    "connection to server": "no server there accepts the connection",
}
UNREADABLE = "it is no connection string, such as postgresql://user:password@host/database"


@dataclass(frozen=True)
class Session:
    variable: str
    cursor: Any

    def rows(self, query: str, *parameters: object) -> list[tuple[Any, ...]]:
        with self._reading():
            self.cursor.execute(query, parameters or None)
            return list(self.cursor.fetchall())

    def batches(self, query: str) -> Iterator[Any]:
        """Arrow batches, the first of them empty. The snapshot ends with the last."""
        import pyarrow

        with self._reading():
            hint = {"adbc.postgresql.batch_size_hint_bytes": str(BATCH_BYTES)}
            self.cursor.adbc_statement.set_options(**hint)
            self.cursor.execute(query)
            reader = self.cursor.fetch_record_batch()
            yield pyarrow.RecordBatch.from_pylist([], reader.schema)
            yield from reader
            # This fails on a broken connection, so a stream that was cut short is never whole.
            self.run("COMMIT")

    def run(self, statement: str) -> None:
        with self._reading():
            self.cursor.adbc_statement.set_sql_query(statement)
            self.cursor.adbc_statement.execute_update()

    @contextmanager
    def _reading(self) -> Iterator[None]:
        """The server's errors may quote a cell, so their text is for the steward alone."""
        from adbc_driver_manager import Error
        from pyarrow import ArrowException

        try:
            yield
        except (Error, ArrowException, OSError) as error:
            said = str(error)[:2000]
            if "permission denied" in said:
                message = f"The Postgres user in {self.variable} may not read the source."
                raise UsageError(message, details=said) from None
            if "ERROR:  " in said:
                message = "Postgres raised an error as the source was read."
                raise DataError(message, details=said) from None
            message = f"The connection to Postgres in {self.variable} was lost. Run it again."
            raise DiffgenError(message, details=said) from None


@contextmanager
def snapshot(variable: str) -> Iterator[Session]:
    connection = _connect(variable)
    session = Session(variable, connection.cursor())
    try:
        session.run("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
        for setting in SETTINGS:
            session.run(f"SET LOCAL {setting}")
        yield session
    finally:
        for opened in (session.cursor, connection):
            with suppress(Exception):
                opened.close()


def _connect(variable: str) -> Any:
    try:
        from adbc_driver_postgresql import dbapi
    except ImportError:
        raise UsageError('To read Postgres, install the extra: pip install ".[postgres]"') from None
    if not os.environ.get(variable, "").strip():
        raise UsageError(
            f"The environment variable {variable} is not set. It must hold the connection string, "
            "such as postgresql://user:password@host/database."
        )
    os.environ.setdefault("PGCONNECT_TIMEOUT", "20")
    try:
        return dbapi.connect(os.environ[variable].strip(), autocommit=True)
    except (dbapi.Error, UnicodeError) as error:
        known = (ours for theirs, ours in (CAUSES | OUTAGES).items() if theirs in str(error))
        cause = next(known, UNREADABLE)
    # Raised out here, it has no link to the driver's error.
    kind = DiffgenError if cause in OUTAGES.values() else UsageError
    raise kind(f"Postgres cannot be reached through {variable}: {cause}.")
