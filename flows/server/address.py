"""Let commands find the Prefect server that a running `diffgen serve` uses for their warehouse.

`serve` leaves its address in a file beside the warehouse, and holds a lock for as long as it runs.
A file with no lock is from a `serve` that was killed, and anything may now listen at that address.
"""

import json
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from filelock import FileLock, Timeout

# A command holds the lock for a moment, to see whether it is free. `serve` waits that out.
LOCK_SECONDS = 2


@dataclass(frozen=True)
class ServerAddress:
    """The URL of a Prefect API, with any `user:password`, as it is reached from one machine.

    It `is_direct` if it must be called through no proxy.
    """

    api_url: str
    auth_string: str | None = field(repr=False)
    is_direct: bool
    machine: str = field(default_factory=socket.gethostname)


@contextmanager
def advertising(warehouse: Path, address: ServerAddress) -> Iterator[bool]:
    """Yields False, and does nothing, if another `serve` has this warehouse's file."""
    file, lock = _file_and_lock(warehouse)
    try:
        lock.acquire(timeout=LOCK_SECONDS)
    except Timeout:
        yield False
        return
    try:
        file.unlink(missing_ok=True)
        file.touch(0o600, exist_ok=False)
        file.write_text(json.dumps(asdict(address)))
        yield True
    finally:
        file.unlink(missing_ok=True)
        lock.release()


def advertised(warehouse: Path) -> ServerAddress | None:
    file, lock = _file_and_lock(warehouse)
    if not file.exists():
        return None
    with suppress(OSError, ValueError):
        with suppress(Timeout), lock.acquire(blocking=False):
            file.unlink(missing_ok=True)
        address = ServerAddress(**json.loads(file.read_text()))
        return address if address.machine == socket.gethostname() else None
    return None


def _file_and_lock(warehouse: Path) -> tuple[Path, FileLock]:
    """Neither name starts with the warehouse's own, so a backup of `NAME*` takes no password."""
    resolved = warehouse.resolve()
    file = resolved.with_name(f".{resolved.name}.serve")
    return file, FileLock(f"{file}.lock", mode=0o600, thread_local=False)
