"""Call a Prefect server that may have gone. Prefect's own client would keep trying for minutes."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import UTC, datetime
from logging import INFO
from typing import Any, TypeVar
from uuid import UUID

from httpx import ConnectError, HTTPError
from prefect import get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import LogCreate
from prefect.context import SettingsContext, get_settings_context
from prefect.exceptions import ObjectNotFound
from prefect.logging import get_logger, get_run_logger
from prefect.runtime import flow_run

# For a part of a run's record. More patience would lose fewer artifacts to a busy server, and hold
# a run up for longer when the server has gone.
RECORD_RETRIES, RECORD_TIMEOUT_SECONDS = 1, 5
# A shorter wait would notice a frozen server sooner, and take more busy ones for frozen.
HEALTH_CHECK_TIMEOUT_SECONDS = 2
CLIENT_ERRORS = (HTTPError, ObjectNotFound, RuntimeError)
T = TypeVar("T")


def impatient_client() -> AbstractContextManager[SyncPrefectClient]:
    """A client that soon gives up, with one of CLIENT_ERRORS."""
    return _client(RECORD_RETRIES, RECORD_TIMEOUT_SECONDS)


@contextmanager
def best_effort_client() -> Iterator[SyncPrefectClient]:
    """A client for what only adds to a run's record. A failure in its block is just a warning."""
    try:
        with impatient_client() as client:
            yield client
    except CLIENT_ERRORS as error:
        log = get_run_logger() if flow_run.id else get_logger("diffgen")
        log.warning("Prefect did not take a part of this run's record (%s).", type(error).__name__)


def every_page(read: Callable[..., list[T]], **filters: Any) -> list[T]:
    """All that one of a client's `read_` methods finds. One call gives a page at most."""
    found = list[T]()
    while page := read(**filters, offset=len(found)):
        found += page
    return found


def add_to_log(client: SyncPrefectClient, run_id: UUID, message: str) -> None:
    """Write to the log of a flow run that is not running here. Its page opens on that log."""
    entry = {"name": "diffgen", "level": INFO, "message": message, "timestamp": datetime.now(UTC)}
    client.create_logs([LogCreate.model_validate(entry | {"flow_run_id": run_id})])


def server_takes_calls() -> bool:
    """Unlike its health check, this needs any password to be right."""
    try:
        with impatient_client() as client:
            client.read_flow_runs(limit=1)
    except CLIENT_ERRORS:
        return False
    return True


def server_is_healthy() -> bool:
    return _health_check_error() is None


def server_accepts_connections() -> bool:
    """True also of a server that is too slow to be healthy."""
    return not isinstance(_health_check_error(), ConnectError)


def retrying_at_most(retries: int) -> SettingsContext:
    """A context in which Prefect's clients send a failed request again at most this often.

    Prefect's `temporary_settings` would read and validate every setting anew, in a quarter second.
    """
    current = get_settings_context()
    client = current.settings.client.model_copy(update={"max_retries": retries})
    settings = current.settings.model_copy(update={"client": client})
    return SettingsContext(profile=current.profile, settings=settings)


def _health_check_error() -> Exception | None:
    with _client(retries=0, seconds=HEALTH_CHECK_TIMEOUT_SECONDS) as client:
        return client.api_healthcheck()


@contextmanager
def _client(retries: int, seconds: float) -> Iterator[SyncPrefectClient]:
    with (
        retrying_at_most(retries),
        get_client(sync_client=True, httpx_settings={"timeout": seconds}) as client,
    ):
        yield client
