"""Hold one read-only transaction in Postgres. The connection string never leaves this module.

TRUNCATE and a table's rewrite are not MVCC-safe: a snapshot from before they committed finds the
table empty ("Caveats", in the chapter on concurrency of Postgres's manual). So the snapshot must be
younger than the locks on all that it reads. REPEATABLE READ takes its snapshot at the first query,
and `LOCK TABLE` takes neither a materialized view nor a grant on columns. The transaction is
therefore READ COMMITTED: earlier statements take the locks, and one statement reads every row.

A function may lock a table late, and if it is volatile each of its queries has a snapshot of its
own. So a source that calls one is read under REPEATABLE READ, and again if that snapshot was stale.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from diffgen.errors import UsageError
from warehouse.sources.postgres import failures

# The size of a batch of rows from the driver. Larger ones take more memory, and fewer calls.
BATCH_BYTES = 4 << 20
# Whatever the defaults of the server, the database and the user are, all the rows are read, and a
# cell is printed in one way.
SETTINGS = {
    "client_encoding": "UTF8",
    "TimeZone": "UTC",
    "DateStyle": "ISO",
    "IntervalStyle": "postgres",
    "extra_float_digits": "3",
    "bytea_output": "hex",
    "xmlbinary": "base64",
    "gin_fuzzy_search_limit": "0",
    "row_security": "off",
}
# Postgres's own relations have OIDs below this.
FIRST_USER_OID = 16384
# The version of each locked relation's row in pg_class, as this transaction's snapshot has it.
_LOCKED = f"""
    SELECT DISTINCT l.relation::int8, coalesce(c.xmin::text, '')
    FROM pg_locks l LEFT JOIN pg_class c ON c.oid = l.relation
    WHERE pid = pg_backend_pid() AND l.relation >= {FIRST_USER_OID}
"""
_VERSIONS = "SELECT oid::int8, xmin::text FROM pg_class WHERE oid = ANY(CAST($1 AS oid[]))"
# How long to wait for a server, unless PGCONNECT_TIMEOUT says. libpq itself would wait for ever.
CONNECT_TIMEOUT_SECONDS = 20


@dataclass(frozen=True)
class PostgresTransaction:
    """An open, read-only transaction, whose errors are safe to log.

    `variable` is the name of the environment variable that holds the connection string.
    """

    variable: str
    connection: Any

    def rows(self, query: str, *parameters: object) -> list[tuple[Any, ...]]:
        with self._cursor() as cursor:
            cursor.execute(query, parameters or None)
            return list(cursor.fetchall())

    def batches(self, query: str) -> Iterator[Any]:
        """Stream a query's rows as Arrow batches. The first is empty, and gives the schema."""
        import pyarrow

        with self._cursor() as cursor:
            hint = {"adbc.postgresql.batch_size_hint_bytes": str(BATCH_BYTES)}
            cursor.adbc_statement.set_options(**hint)
            cursor.execute(query)
            # `fetch_record_batch` unwraps this reader, and its errors then lack their SQLSTATE.
            reader = cursor._results.reader  # noqa: SLF001
            yield pyarrow.RecordBatch.from_pylist([], reader.schema)
            yield from reader
            # This fails on a broken connection, so a stream that was cut short is never whole.
            self.run("SELECT")

    def run(self, statement: str, denied: str | None = None) -> None:
        """Run a statement. `denied` replaces the usual message for a lack of privilege."""
        with self._cursor(denied) as cursor:
            cursor.adbc_statement.set_sql_query(statement)
            cursor.adbc_statement.execute_update()

    def lock(self, relation: str) -> None:
        """Wait for any change to a relation's definition, and hold further ones off.

        The same query is tried with row-level security and then without, as one SQLSTATE stands
        both for a missing grant and for a policy that applies.
        """
        probe = f"SELECT FROM {relation} WHERE false"
        self.run("SET LOCAL row_security = on")
        self.run(probe)
        self.run("SET LOCAL row_security = off")
        self.run(
            probe,
            denied=f"Row-level security may hide rows of the source from the Postgres user in "
            f"{self.variable}. Read as a user with BYPASSRLS, or through a view that one owns.",
        )

    def is_stale(self) -> bool:
        """Whether a table that it has read was made, renamed or rewritten after its snapshot."""
        seen = set(self.rows(_LOCKED))
        with read_only(self.variable) as fresh:
            now = fresh.rows(_VERSIONS, "{" + ",".join(str(oid) for oid, _ in seen) + "}")
        return seen != set(now)

    @contextmanager
    def _cursor(self, denied: str | None = None) -> Iterator[Any]:
        """A new cursor for each statement, as a cursor remembers its last query."""
        from adbc_driver_manager import Error
        from pyarrow import ArrowException

        try:
            with self.connection.cursor() as cursor:
                yield cursor
        except (Error, ArrowException, OSError) as error:
            failure = failures.read_failure(error, self.variable)
            if denied and failures.sqlstate(error) == failures.NO_PRIVILEGE:
                failure = UsageError(denied, details=failure.details)
            raise failure from None


@contextmanager
def read_only(variable: str, *, repeatable: bool = False) -> Iterator[PostgresTransaction]:
    """Connect through an environment variable, and hold one transaction for the context."""
    connection = _connect(variable)
    transaction = PostgresTransaction(variable, connection)
    try:
        level = "REPEATABLE READ" if repeatable else "READ COMMITTED"
        transaction.run(f"BEGIN ISOLATION LEVEL {level} READ ONLY")
        for name, value in SETTINGS.items():
            transaction.run(f"SET LOCAL {name} = '{value}'")
        yield transaction
    finally:
        with suppress(Exception):
            connection.close()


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
    os.environ.setdefault("PGCONNECT_TIMEOUT", str(CONNECT_TIMEOUT_SECONDS))
    try:
        return dbapi.connect(os.environ[variable].strip(), autocommit=True)
    except (dbapi.Error, UnicodeError) as error:
        failure = failures.connection_failure(str(error), variable)
    # Raised out here, it has no link to the driver's error.
    raise failure
