"""Let commands find the Prefect server that a running `diffgen serve` uses for their warehouse.

`serve` leaves its address in a file beside the warehouse, and holds a lock for as long as it runs.
A file with no lock is from a `serve` that was killed, and anything may now listen at that address.
"""

import json
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from filelock import FileLock, Timeout

# A command holds a free lock for a moment, to remove the file. `serve` waits that out for the first
# of these, and another command for the second, which it also spends whenever `serve` is running.
SERVE_WAIT_SECONDS, COMMAND_WAIT_SECONDS = 2, 0.25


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
        lock.acquire(timeout=SERVE_WAIT_SECONDS)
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
    """The address that a running `serve` left on this machine, unless another user wrote it."""
    file, lock = _file_and_lock(warehouse)
    with suppress(OSError, ValueError):
        owner = file.stat().st_uid
        if owner != warehouse.stat().st_uid and owner != os.geteuid():
            return None
        with suppress(Timeout), lock.acquire(timeout=COMMAND_WAIT_SECONDS):
            file.unlink(missing_ok=True)
        address = ServerAddress(**json.loads(file.read_text()))
        return address if address.machine == socket.gethostname() else None
    return None


def _file_and_lock(warehouse: Path) -> tuple[Path, FileLock]:
    """Neither name starts with the warehouse's own, so a backup of `NAME*` takes no password."""
    resolved = warehouse.resolve()
    file = resolved.with_name(f".{resolved.name}.serve")
    return file, FileLock(f"{file}.lock", mode=0o600, thread_local=False)
