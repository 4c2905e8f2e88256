"""Keep every file that holds true data to its owner, from its first byte."""

import os
import stat
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

# The permission bits of everyone but the owner, and those that let anyone write.
OTHERS = stat.S_IRWXG | stat.S_IRWXO
WRITABLE = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH

_lock = threading.Lock()
# The umask that each open warehouse found. The first is the user's own.
_found: list[int] = []


@contextmanager
def owner_only() -> Iterator[None]:
    """Make every new file private to its owner, for as long as the context lasts.

    DuckDB makes its write-ahead log anew after each checkpoint, so only a umask can guard it. A
    umask is the whole process's, so it is put back when the last open warehouse closes.
    """
    with _lock:
        _found.append(os.umask(OTHERS))
    try:
        yield
    finally:
        with _lock:
            os.umask(_found.pop())


def make_public_folder(folder: Path) -> None:
    """Under `owner_only`, make a folder as the user's own umask would."""
    if not folder.exists():
        folder.mkdir()
        folder.chmod(folder.stat().st_mode | (OTHERS & ~_found[0]))


def restrict(file: Path, say: Callable[[str], None]) -> None:
    """Take others' access away from a file that the steward made, copied or restored."""
    if os.name != "posix" or not file.exists() or not file.stat().st_mode & OTHERS:
        return
    try:
        file.chmod(file.stat().st_mode & ~OTHERS)
    except PermissionError:
        say(f"Warning: {file.name} holds true data, and its owner lets others read it.")
    else:
        say(f"{file.name} holds true data, so only its owner can read it now.")
