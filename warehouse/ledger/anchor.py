"""The public file anchors the history: a warehouse that knows less than it may not spend."""

from functools import lru_cache
from pathlib import Path

from diffgen.errors import BudgetError
from warehouse.ledger import chain
from warehouse.storage.database import Warehouse
from warehouse.storage.public_file import generations_folder, open_public, public_path, stamp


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


@lru_cache(maxsize=1)
def _published_hashes(path: Path, _stamp: str) -> list[str]:
    """A run asks several times, and a file of many versions is slow to open."""
    with open_public(path) as public:
        return chain.hashes(public)


def anchor_problem(warehouse: Warehouse) -> str | None:
    if not (path := find_anchor(warehouse)):
        return None
    published = _published_hashes(path, stamp(path))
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
    if breaks := chain.breaks(warehouse.connection, ("budget", "charge", "decision")):
        raise BudgetError(
            f"The budget cannot be trusted: {breaks[0]}. `diffgen audit` lists the damage. "
            "Restore a backup of the warehouse, then run `diffgen recover`."
        )
