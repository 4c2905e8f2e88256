"""Find a Prefect server for one run: the configured one, or else a temporary one."""

from collections.abc import Iterator
from contextlib import contextmanager

from prefect.client.orchestration import get_client
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogWorker
from prefect.settings import get_current_settings

from diffgen.errors import DiffgenError
from flows.server.process import Server, started

# A longer wait would lose fewer task states and logs to a slow server, and delay the command's end.
FLUSH_TIMEOUT_SECONDS = 20


def configured_url() -> str | None:
    return get_current_settings().api.url


@contextmanager
def any_server() -> Iterator[Server | None]:
    """Yields at once. A temporary server starts while the caller imports, so `ready` comes next."""
    if configured_url():
        yield None
        return
    with started(temporary=True) as server:
        yield server


def ready(server: Server | None) -> None:
    """Wait for our own server to start, if there is one, and check that the API answers."""
    if server:
        server.wait()
    with get_client(sync_client=True) as client:
        try:
            client.read_flow_runs(limit=1)
        except Exception as error:
            raise DiffgenError(
                f"The Prefect server at {client.api_url} does not answer ({type(error).__name__}). "
                "No ε was spent. Start it and check PREFECT_API_AUTH_STRING, or unset "
                "PREFECT_API_URL to use a temporary one."
            ) from None


def flush() -> None:
    """Task states travel as events and logs in batches. Hand both over while the server lives."""
    EventsWorker.drain_all(timeout=FLUSH_TIMEOUT_SECONDS)
    APILogWorker.drain_all(timeout=FLUSH_TIMEOUT_SECONDS)
