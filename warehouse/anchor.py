"""The public file anchors the history: a warehouse that knows less than it may not spend."""

from diffgen.errors import BudgetError, DiffgenError
from warehouse import chain, sql
from warehouse.database import Warehouse
from warehouse.public import attached, open_public, public_path
from warehouse.schema import AUDIT_TABLES
from warehouse.views import refresh_views


def anchor_problem(warehouse: Warehouse) -> str | None:
    path = public_path(warehouse.path)
    if not path.exists() and not path.is_symlink():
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
    if problem := anchor_problem(warehouse):
        raise BudgetError(f"The budget cannot be trusted: {problem}")
    if breaks := chain.breaks(warehouse.connection, ("budget", "charge")):
        raise BudgetError(
            f"The budget cannot be trusted: {breaks[0]}. `diffgen audit` lists the damage. "
            "Restore a backup of the warehouse, then run `diffgen recover`."
        )


def recover(warehouse: Warehouse) -> int:
    """Copy in the budgets, charges and releases that only the public file has. Returns how many."""
    path, own = public_path(warehouse.path), chain.hashes(warehouse.connection)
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
