"""Find a Prefect server for one run: the configured one, or else a temporary one."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from diffgen.errors import DiffgenError
from flows.server.process import Server, prefect_home, started


def configured_url() -> str | None:
    """Prefect takes seconds to import, so ask it only if one of its settings files names an API."""
    if url := os.environ.get("PREFECT_API_URL"):
        return url
    profiles = os.environ.get("PREFECT_PROFILES_PATH", prefect_home() / "profiles.toml")
    texts = []
    for file in (profiles, ".env", "prefect.toml", "pyproject.toml"):
        with suppress(OSError, UnicodeError):
            texts.append(Path(file).read_text())
    if not any("PREFECT_API_URL" in t.upper() or ("url" in t and "api" in t) for t in texts):
        return None
    asked = "from prefect.settings import get_current_settings as s; print(s().api.url or '')"
    said = subprocess.run([sys.executable, "-P", "-c", asked], capture_output=True, text=True)
    return said.stdout.strip() or None


@contextmanager
def any_server() -> Iterator[Server | None]:
    """Yields at once. A temporary server starts while the caller imports, so `ready` comes next."""
    if configured_url():
        yield None
        return
    with started(temporary=True) as server:
        try:
            yield server
        finally:
            _flush()


def ready(server: Server | None) -> None:
    from prefect.client.orchestration import get_client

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


def _flush() -> None:
    """Task states travel as events and logs in batches. Hand both over while the server lives."""
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    EventsWorker.drain_all(timeout=20)
    APILogWorker.drain_all(timeout=20)
