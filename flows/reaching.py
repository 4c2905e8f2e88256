"""Call a Prefect server that may have gone. Prefect's own client would try for minutes."""

from collections.abc import Iterator
from contextlib import contextmanager

from httpx import ConnectError, HTTPError
from prefect import get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.logging import get_logger, get_run_logger
from prefect.runtime import flow_run
from prefect.settings import PREFECT_CLIENT_MAX_RETRIES, temporary_settings


@contextmanager
def impatient_client() -> Iterator[SyncPrefectClient]:
    """For what only adds to a run's record, so that a failure is just a warning."""
    try:
        with _client(retries=1, seconds=5) as client:
            yield client
    except (HTTPError, RuntimeError) as error:
        log = get_run_logger() if flow_run.id else get_logger("diffgen")
        log.warning("Prefect did not take a part of this run's record (%s).", type(error).__name__)


def answers() -> bool:
    return _trouble() is None


def is_listening() -> bool:
    """A server that is only slow still is."""
    return not isinstance(_trouble(), ConnectError)


def _trouble() -> Exception | None:
    with _client(retries=0, seconds=2) as client:
        return client.api_healthcheck()


@contextmanager
def _client(retries: int, seconds: float) -> Iterator[SyncPrefectClient]:
    with (
        temporary_settings({PREFECT_CLIENT_MAX_RETRIES: retries}),
        get_client(sync_client=True, httpx_settings={"timeout": seconds}) as client,
    ):
        yield client
