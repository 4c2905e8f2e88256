"""The public file anchors the history: a warehouse that knows less than it may not spend."""

from pathlib import Path

from diffgen.errors import BudgetError, DiffgenError
from warehouse import chain, sql
from warehouse.database import Warehouse
from warehouse.public import attached, generations_folder, open_public, public_path
from warehouse.schema import AUDIT_TABLES
from warehouse.views import refresh_views


def find_anchor(warehouse: Warehouse) -> Path | None:
    """The public file, or if its link is gone, the newest generation that was finished."""
    link = public_path(warehouse.path)
    if link.exists():
        return link
    written = sorted(generations_folder(link).glob("*/*.duckdb"))
    return next((path for path in reversed(written) if not path.stat().st_mode & 0o222), None)


def missing_anchor(warehouse: Warehouse) -> str | None:
    if find_anchor(warehouse) or not warehouse.rows("FROM private.published"):
        return None
    return (
        f"{public_path(warehouse.path).name} is missing, so nothing shows that this warehouse is "
        "not an old backup. Put the latest copy of that file beside it. If you are sure that the "
        "warehouse is current, `diffgen publish` writes a new one."
    )


def anchor_problem(warehouse: Warehouse) -> str | None:
    if not (path := find_anchor(warehouse)):
        return None
    with open_public(path) as public:
        published = chain.hashes(public)
    own = chain.hashes(warehouse.connection)
    if own[: len(published)] == published:
        return None
    if published[: len(own)] == own:
        return (
            f"{path.name} records {len(published) - len(own)} entries that this warehouse lacks, "
            "as after restoring a backup. Run `diffgen recover` to bring them back."
        )
    return (
        f"{path.name} and this warehouse record different histories. Restore a backup of the "
        "warehouse that made the public file, then run `diffgen recover`."
    )


def require_whole_history(warehouse: Warehouse) -> None:
    if problem := missing_anchor(warehouse) or anchor_problem(warehouse):
        raise BudgetError(f"The budget cannot be trusted: {problem}")
    if breaks := chain.breaks(warehouse.connection, ("budget", "charge")):
        raise BudgetError(
            f"The budget cannot be trusted: {breaks[0]}. `diffgen audit` lists the damage. "
            "Restore a backup of the warehouse, then run `diffgen recover`."
        )


def recover(warehouse: Warehouse) -> int:
    """Copy in the budgets, charges and releases that only the public file has. Returns how many."""
    path = find_anchor(warehouse) or public_path(warehouse.path)
    own = chain.hashes(warehouse.connection)
    with open_public(path) as public:
        published = chain.hashes(public)
        damage = chain.breaks(public) or chain.altered_tables(public)
    if damage:
        raise DiffgenError(f"{path.name} cannot be recovered from: {damage[0]}.")
    if own[: len(published)] == published:
        return 0
    if published[: len(own)] != own or chain.breaks(warehouse.connection):
        raise DiffgenError(
            f"This warehouse is not an earlier state of {path.name}. Restore a backup of the "
            "warehouse that made it, or move the warehouse away and recover into a new one."
        )
    run = warehouse.connection.execute
    with attached(warehouse.connection, path, "diffgen_public"), warehouse.transaction():
        missing = warehouse.rows(
            "SELECT table_name FROM diffgen_public.audit.tables "
            "WHERE release_id NOT IN (SELECT release_id FROM audit.releases)"
        )
        for row in missing:
            table = sql.name("released", row["table_name"])
            run(f"CREATE TABLE {table} AS FROM diffgen_public.{table}")
        for table in AUDIT_TABLES:
            run(f"DELETE FROM audit.{table}")
            run(f"INSERT INTO audit.{table} FROM diffgen_public.audit.{table}")
        for row in warehouse.rows("SELECT DISTINCT name FROM audit.releases"):
            refresh_views(warehouse.connection, row["name"])
    return len(published) - len(own)
