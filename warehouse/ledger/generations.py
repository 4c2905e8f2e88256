"""Find old generations of the public file that may still hold what was withdrawn.

A *generation* is one copy of that file, in a numbered folder. Each is judged by its own chain, and
by no record of ours. So one is found whatever left it there: a kill, a removal that failed, or a
restore.
"""

from pathlib import Path

import duckdb

from diffgen.errors import DiffgenError
from warehouse.ledger import chain
from warehouse.storage.audit_schema import has_table
from warehouse.storage.connection import fetch
from warehouse.storage.public_file import generations_folder, open_public
from warehouse.storage.status import WITHDRAWN


def last_removal(connection: duckdb.DuckDBPyConnection) -> int:
    """The position in the chain of the latest withdrawal or redaction, or 0."""
    if not has_table(connection, "decisions"):
        return 0
    (row,) = fetch(
        connection,
        "SELECT coalesce(max(position), 0) AS position FROM audit.chain "
        "LEFT JOIN audit.decisions ON kind = 'decision' AND id = decision_id "
        f"WHERE decision = '{WITHDRAWN}' OR kind = '{chain.REDACTION}'",
    )
    return int(row["position"])


def is_from_before(file: Path, position: int) -> bool:
    """Whether a public file's chain stops short of a position, or the file does not open."""
    try:
        with open_public(file) as public:
            return len(chain.hashes(public)) < position
    except (DiffgenError, duckdb.Error, OSError):
        return True


def stale_generations(
    connection: duckdb.DuckDBPyConnection, link: Path, current: Path | None
) -> list[Path]:
    """The folders written before the last withdrawal or redaction, other than the `current` one."""
    if not (position := last_removal(connection)):
        return []
    return [
        folder
        for folder in sorted(generations_folder(link).glob("[0-9]*/"))
        if not (current and current.resolve().parent == folder.resolve())
        and not _is_empty(folder)
        and is_from_before(folder / link.name, position)
    ]


def stale_problems(
    connection: duckdb.DuckDBPyConnection, link: Path, current: Path | None
) -> list[str]:
    return [
        f"the old generation {folder.parent.name}/{folder.name} may still hold what was withdrawn: "
        "run `diffgen publish`, or delete that folder"
        for folder in stale_generations(connection, link, current)
    ]


def _is_empty(folder: Path) -> bool:
    """Whether a generation's folder is empty, as it is where there are no symbolic links."""
    try:
        return not any(folder.iterdir())
    except OSError:
        return False
