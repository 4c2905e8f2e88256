"""Hold the warehouse to the public file, so that a restored backup cannot spend a budget twice.

The public file *anchors* the history: a warehouse whose hash chain is shorter than the public
file's, or differs from it, may not spend.
"""

from contextlib import suppress
from pathlib import Path

from diffgen.errors import BudgetError
from warehouse.ledger import chain
from warehouse.storage.database import Warehouse
from warehouse.storage.permissions import WRITABLE
from warehouse.storage.public_file import generations_folder, open_public, public_path, stamp


def find_anchor(warehouse: Warehouse) -> Path | None:
    """The public file, or if its link is gone, the newest generation that was finished."""
    link = public_path(warehouse.path)
    if link.exists():
        return link
    written = sorted(generations_folder(link).glob("*/*.duckdb"))
    return next((path for path in reversed(written) if not path.stat().st_mode & WRITABLE), None)


def missing_anchor(warehouse: Warehouse) -> str | None:
    """The message for a public file that was published and is gone, or None."""
    if find_anchor(warehouse) or not warehouse.rows("FROM private.published"):
        return None
    return (
        f"{public_path(warehouse.path).name} is missing, so nothing shows that this warehouse is "
        "not an old backup. Put the latest copy of that file beside it. If you are sure that the "
        "warehouse is current, `diffgen publish` writes a new one."
    )


def note_head(link: Path, hashes: list[str]) -> None:
    """Record beside the public file where its chain ends, as a large file is slow to open."""
    _head_file(link).write_text(_head(link, hashes))


def _head_file(link: Path) -> Path:
    return generations_folder(link) / "head"


def _head(link: Path, hashes: list[str]) -> str:
    return f"{stamp(link)} {len(hashes)} {chain.digest(hashes)}"


def _follows_head(link: Path, own: list[str]) -> bool:
    """Whether the file is as we wrote it, and the warehouse's chain starts with its own."""
    with suppress(OSError, ValueError, IndexError):
        noted = _head_file(link).read_text()
        return noted == _head(link, own[: int(noted.split()[1])])
    return False


def anchor_problem(warehouse: Warehouse) -> str | None:
    """The message for a warehouse whose chain does not start with the public file's, or None."""
    own = chain.hashes(warehouse.connection)
    if not (path := find_anchor(warehouse)) or _follows_head(path, own):
        return None
    with open_public(path) as public:
        published = chain.hashes(public)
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
    """Refuse to go on unless the ledger is as it was chained, and has all that was published."""
    if problem := missing_anchor(warehouse) or anchor_problem(warehouse):
        raise BudgetError(f"The budget cannot be trusted: {problem}")
    if breaks := chain.breaks(warehouse.connection, ("budget", "charge", "part", "decision")):
        raise BudgetError(
            f"The budget cannot be trusted: {breaks[0]}. `diffgen audit` lists the damage. "
            "Restore a backup of the warehouse, then run `diffgen recover`."
        )
