"""Tell Prefect of decisions: at once from a command, and from `serve` of any that it missed."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import duckdb

from diffgen.errors import DiffgenError
from flows.orchestration import monitoring
from flows.orchestration.decisions import follow_decisions
from flows.orchestration.prefect_client import CLIENT_ERRORS, impatient_client, server_takes_calls
from flows.run.callbacks import tell_steward
from flows.run.stored_versions import take_unannounced
from flows.run.warehouse_access import hold_warehouse
from flows.server import connecting
from warehouse.releases.publish import is_current
from warehouse.storage.public_file import public_path, stamp

# `serve` looks at the public file this often, and acts on a change once that has stood for as long,
# so that the command which made it goes first.
LOOK_SECONDS = 10
# It also compares Prefect with an unchanged file this often, as waiting runs grow old.
COMPARE_SECONDS = 600
_FAILURES = (*CLIENT_ERRORS, DiffgenError, OSError, duckdb.Error)


def tell_prefect(warehouse: Path) -> None:
    """After a command's decision. The steward hears if Prefect could not be told."""
    later = "It will learn when `diffgen serve` next starts, or from the next run."
    if not connecting.use_lasting_server(warehouse):
        tell_steward(
            f"Prefect was not told, as no `diffgen serve` answers for this warehouse. {later}"
        )
    elif not (server_takes_calls() and catch_prefect_up(warehouse)):
        tell_steward(f"Prefect could not be told, at {connecting.configured_url()}. {later}")


def catch_prefect_up(warehouse: Path) -> bool:
    """Emit the events that are owed, and update runs and artifacts. False if that failed."""
    try:
        with hold_warehouse(warehouse) as held:
            changed = take_unannounced(held) if is_current(held) else []
        monitoring.announce(changed)
        with impatient_client() as client:
            follow_decisions(client, public_path(warehouse))
    except _FAILURES:
        return False
    finally:
        connecting.flush()
    return True


@contextmanager
def following_public_file(public_file: Path) -> Iterator[None]:
    """Keep Prefect up to the decisions that are made from Python, or on another machine.

    To open the warehouse now and then would make the steward's own programs fail to. So this reads
    only the public file, and leaves such a decision's event to the next run.
    """
    over = threading.Event()

    def follow() -> None:
        seen, followed, compared_at = None, None, time.monotonic()
        while not over.wait(LOOK_SECONDS):
            with suppress(*_FAILURES):
                before, seen = seen, stamp(public_file)
                is_due = seen != followed or time.monotonic() - compared_at > COMPARE_SECONDS
                if seen == before and is_due:
                    with impatient_client() as client:
                        follow_decisions(client, public_file)
                    followed, compared_at = seen, time.monotonic()

    follower = threading.Thread(target=follow, daemon=True)
    follower.start()
    try:
        yield
    finally:
        over.set()
        follower.join()
