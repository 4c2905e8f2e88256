"""Decide which files of a Parquet folder hold a source's rows. Both engines use these rules."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

from diffgen.errors import DataError, UsageError
from warehouse.storage.names import fold_name

MAGIC = b"PAR1"
NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
# Under these, a folder keeps replaced and uncommitted files beside its current ones.
TABLE_LOGS = ("_delta_log", ".hoodie")
# Spark goes by this log of its own streams, and lists only what that has committed.
STREAM_LOG = "_spark_metadata"
# How many file names a message lists.
NAMES_SHOWN = 5
_PARQUET_NAME = re.compile(r"[.](parquet|parq|pq)\Z", re.IGNORECASE)
_COPY_NAME = re.compile(r"(~|[.](te?mp|bak|backup|old|orig|part|inprogress))\Z", re.IGNORECASE)


@dataclass(frozen=True)
class DataFile:
    """One file of a source's folder.

    `name` is the path below the source. `path` is how the engine knows the file.
    """

    name: str
    path: str

    @cached_property
    def partitions(self) -> Mapping[str, str | None]:
        """The value of each column that a folder in its path gives, as `ward=A` does."""
        pairs = (folder.partition("=") for folder in self.name.split("/")[:-1])
        return {
            fold_name(unquote(key)): None if value == NULL_PARTITION else unquote(value)
            for key, equals, value in pairs
            if key and equals
        }


def list_local(root: Path) -> tuple[list[DataFile], list[DataFile]]:
    """The Parquet files at or below `root`, and the other files that lie among them."""
    if not root.exists():
        raise UsageError("`read.parquet` names no file or folder here.")
    try:
        refuse_logs([STREAM_LOG] if (root / STREAM_LOG).exists() else [])
        paths = sorted(_walk(root)) if root.is_dir() else [root]
        base = root if root.is_dir() else root.parent
        files: tuple[list[DataFile], list[DataFile]] = [], []
        for path in paths:
            file = DataFile(path.relative_to(base).as_posix(), str(path))
            with path.open("rb") as opened:
                start = opened.read(len(MAGIC))
            if start:
                files[is_not_parquet(file, start)].append(file)
    except OSError as error:
        raise DataError("A part of the source cannot be read.", details=str(error)) from None
    return files


def _walk(folder: Path) -> Iterator[Path]:
    """Every file below a folder that is not hidden.

    As in Spark, a name that starts with `.` or `_` is hidden, unless it names a partition.
    """
    for path in folder.iterdir():
        name = path.name
        if name.startswith(".") or name.endswith("._COPYING_"):
            continue
        if not name.startswith("_") or "=" in name:
            yield from _walk(path) if path.is_dir() else [path]


def is_not_parquet(file: DataFile, start: bytes) -> bool:
    """Whether neither a file's name nor its first bytes say that it is Parquet."""
    return start != MAGIC and not _PARQUET_NAME.search(file.name)


def refuse_logs(found: Iterable[str]) -> None:
    """Refuse a folder that keeps a table format's log, if any was `found`."""
    if log := next(iter(found), None):
        raise DataError(
            f"The source is a table that keeps a log in {log}, so its folder may hold a row "
            "several times. Read it through Spark's catalog, with `read.table`."
        )


def refuse_copies(
    files: Sequence[DataFile], others: Sequence[DataFile], local_paths: Iterable[str | None]
) -> None:
    """Refuse a folder that seems to hold a row twice, which would be protected at twice the ε."""
    refuse_logs("Iceberg's metadata" for file in others if ".metadata.json" in file.name)
    if not files:
        raise DataError("The source has no Parquet files.")
    local = {file: Path(path) for file, path in zip(files, local_paths, strict=True) if path}
    folders = {folder for path in local.values() for folder in path.parents}
    refuse_logs(log for folder in folders for log in TABLE_LOGS if (folder / log).exists())
    copies, first = [], dict[object, DataFile]()
    for file in files:
        same = first.setdefault(_identity(local[file]), file) if file in local else file
        names = (name for name in file.name.split("/") if "=" not in name)
        if same is not file:
            copies.append(f"  {file.name} is the same file as {same.name}.")
        elif len(files) > 1 and any(map(_COPY_NAME.search, names)):
            copies.append(f"  {file.name} is named like a copy.")
    if copies:
        raise DataError(
            "The source's folder seems to hold rows twice. Move the copies out of it, or start "
            "their names with `_`.",
            details="\n".join(copies[:NAMES_SHOWN]),
        )


def _identity(path: Path) -> object:
    """What two links to one file have in common: its inode, or else its path.

    A `file:` URL may name another machine's disk, so the file need not exist here.
    """
    status = path.stat() if path.exists() else None
    return (status.st_dev, status.st_ino) if status and status.st_ino else path


def skipped_file_notes(others: Sequence[DataFile]) -> list[str]:
    return [f"Passed over what is not Parquet: {list_names(others)}."] if others else []


def list_names(files: Sequence[DataFile]) -> str:
    """The first few names, for the steward alone, as they hold the values of partitions."""
    more = f" and {len(files) - NAMES_SHOWN:,} more" if files[NAMES_SHOWN:] else ""
    return ", ".join(file.name for file in files[:NAMES_SHOWN]) + more
