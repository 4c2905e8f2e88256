"""Sort what goes wrong in Postgres into bad usage, bad data, and faults that may pass.

A server words its messages in its own language, so an error in a session is sorted by its SQLSTATE:
see "PostgreSQL Error Codes" in Postgres's manual. libpq gives none for a failure to connect.
"""

import re

from diffgen.errors import DataError, DiffgenError, UsageError
from warehouse.sources.engine import MAX_ERROR_CHARACTERS

NO_PRIVILEGE = "42501"
_LOST = "The connection to Postgres in {variable} was lost. Run it again."
_BUSY = "Postgres in {variable} gave the read up in favour of another transaction. Run it again."
_UNWELL = "The Postgres server in {variable} failed, or is short of room. See its log."
# By a whole SQLSTATE, or else by its class. Any other comes from a cell or from a view's SQL.
_BY_STATE: dict[str, tuple[type[DiffgenError], str]] = {
    NO_PRIVILEGE: (
        UsageError,
        "The Postgres user in {variable} may not read the source, or not all of its rows. "
        "Grant it SELECT on the columns that are read.",
    ),
    "57014": (
        DiffgenError,
        "Postgres cancelled the read. Run it again, or raise `statement_timeout` for the user in "
        "{variable}.",
    ),
    "55P03": (
        DiffgenError,
        "The source stayed locked for longer than the `lock_timeout` of the user in {variable}. "
        "Run it again.",
    ),
    "55006": (DiffgenError, _BUSY),
    "40": (DiffgenError, _BUSY),
    **dict.fromkeys(("", "08", "57", "25P03", "25P04"), (DiffgenError, _LOST)),
    **dict.fromkeys(("53", "58", "72", "F0", "XX"), (DiffgenError, _UNWELL)),
}

# libpq's own words, which the driver has in English alone.
_OUTAGES = {
    "translate host name": "the host is unknown. In a URL, write a password's @ as %40",
    "timeout expired": "the server did not answer in time",
}
_MISTAKES = {
    "no password supplied": "the server wants a password",
    "pg_hba.conf": "the server's pg_hba.conf does not admit this user from here",
}
# libpq passes on what a server said as `failed: SEVERITY:  message`.
_SERVER_SAID = re.compile(r"failed: [^:\n]+:  (.*)")
# A server that turns a login away quotes its user or database, in whichever language. One that is
# starting, stopping or full quotes nothing.
_QUOTATION = re.compile('["«»“”„「]|<<')


def read_failure(error: Exception, variable: str) -> DiffgenError:
    """The error to raise for one of the server's, whose text goes only into the details.

    That text may quote a cell.
    """
    state = sqlstate(error)
    in_data = DataError, "Postgres raised an error as the source was read."
    kind, message = _BY_STATE.get(state) or _BY_STATE.get(state[:2], in_data)
    return kind(message.format(variable=variable), details=str(error)[:MAX_ERROR_CHARACTERS])


def sqlstate(error: Exception) -> str:
    """An error's SQLSTATE code, which is empty unless the server itself reported the error."""
    return getattr(error, "sqlstate", None) or ""


def connection_failure(said: str, variable: str) -> DiffgenError:
    """The error to raise when a connection fails.

    None of the driver's words is kept, as they can quote the password, even in place of a host.
    """
    kind, cause = _connection_cause(said)
    return kind(f"Postgres cannot be reached through {variable}: {cause}.")


def _connection_cause(said: str) -> tuple[type[DiffgenError], str]:
    for kind, causes in ((UsageError, _MISTAKES), (DiffgenError, _OUTAGES)):
        for words, cause in causes.items():
            if words in said:
                return kind, cause
    if answers := _SERVER_SAID.findall(said):
        if not any(map(_QUOTATION.search, answers)):
            return DiffgenError, "the server is starting, stopping or full"
        return UsageError, (
            "the server refused the user or password, or the database does not exist or is closed "
            "to that user"
        )
    if "SSL" in said:
        return UsageError, "SSL could not be agreed"
    if "connection to server" in said:
        return DiffgenError, "no server there accepts the connection"
    return (
        UsageError,
        "it is no connection string, such as postgresql://user:password@host/database",
    )
