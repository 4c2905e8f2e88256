"""Find a command's Prefect server: the configured one, a running `serve`'s, or a temporary one."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from prefect.client.orchestration import get_client
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogWorker
from prefect.settings import get_current_settings

from diffgen.errors import DiffgenError
from flows.orchestration.prefect_client import server_takes_calls
from flows.run.callbacks import tell_steward
from flows.server.address import ServerAddress, advertised
from flows.server.process import Server, point_settings_at, started

# A longer wait would lose fewer task states and logs to a slow server, and delay the command's end.
FLUSH_TIMEOUT_SECONDS = 20


def configured_url() -> str | None:
    return get_current_settings().api.url


def current_address(*, is_own: bool) -> ServerAddress:
    """Where this process's settings point. A server that it started `is_own`."""
    api = get_current_settings().api
    assert api.url
    auth_string = api.auth_string.get_secret_value() if api.auth_string else None
    return ServerAddress(api.url, auth_string, is_own)


def use_lasting_server(warehouse: Path) -> bool:
    """Whether a server is configured, or a `serve` for this warehouse has one, which is now."""
    if configured_url():
        return True
    if not (address := advertised(warehouse)):
        return False
    point_settings_at(address.api_url, address.auth_string, direct=address.is_direct)
    if not (answers := server_takes_calls()):
        tell_steward(f"Warning: `diffgen serve` is running, but {address.api_url} does not answer.")
    return answers


@contextmanager
def any_server(warehouse: Path) -> Iterator[Server | None]:
    """Yields at once. A temporary server starts while the caller imports, so `ready` comes next."""
    if use_lasting_server(warehouse):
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
