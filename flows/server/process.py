"""Start a Prefect server in a process of its own, which other web sites cannot call.

Run as a module, this is that process. It ends when its parent closes the pipe, or dies.
"""

import gc
import os
import secrets
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Awaitable, Callable, Iterator, MutableMapping
from contextlib import contextmanager
from dataclasses import dataclass
from ipaddress import ip_address
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any
from urllib.parse import urlsplit

from filelock import FileLock
from prefect.context import refresh_global_settings_context
from prefect.settings import get_current_settings

from diffgen.errors import DiffgenError, UsageError

AUTH = "PREFECT_SERVER_API_AUTH_STRING"
# A first start migrates Prefect's database, perhaps after waiting for another server to. A shorter
# limit would report a hung server sooner, and fail on a slow machine.
START_SECONDS = 300
# How often to look whether the server has started. Less often would add to every command's time.
POLL_SECONDS = 0.1
# One try to connect. A longer one would only delay noticing that the process has died.
CONNECT_SECONDS = 1
# On shutdown, open requests get the first of these. The server then ends itself after the second,
# and its parent kills it after the third. Longer would save more records, and delay the exit.
REQUESTS_END_SECONDS, SELF_EXIT_SECONDS, KILL_SECONDS = 2, 12, 15
# The end of a failed server's log that the steward is shown: enough for a traceback's last frames.
LOG_CHARACTERS_SHOWN = 2000
Message = MutableMapping[str, Any]
App = Callable[[Message, Any, Any], Awaitable[None]]


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


def same_origin_only(app: App, *, loopback: bool) -> App:
    """Refuse what a browser sends on behalf of another site.

    CORS alone hides the answer but lets a simple POST through. The check of `Host` stops a site
    that points its own name at 127.0.0.1.
    """

    async def guarded(scope: Message, receive: Any, send: Any) -> None:
        if scope["type"] != "lifespan":
            headers = {k.decode("latin-1"): v.decode("latin-1") for k, v in scope["headers"]}
            host, origin = headers.get("host", ""), headers.get("origin")
            foreign = origin is not None and origin.partition("://")[2] != host
            name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
            if foreign or (loopback and not is_loopback(name)):
                if scope["type"] == "websocket":
                    await send({"type": "websocket.close"})
                else:
                    await send({"type": "http.response.start", "status": 403, "headers": []})
                    await send(
                        {"type": "http.response.body", "body": b"Another site may not call."}
                    )
                return
        await app(scope, receive, send)

    return guarded


@dataclass(frozen=True)
class Server:
    """A Prefect server that this process has started, and which may not be listening yet."""

    url: str
    process: "subprocess.Popen[bytes]"
    log: IO[bytes]

    def wait(self) -> None:
        address, deadline = urlsplit(self.url), time.monotonic() + START_SECONDS
        while self.process.poll() is None and time.monotonic() < deadline:
            try:
                socket.create_connection(
                    (address.hostname, address.port), timeout=CONNECT_SECONDS
                ).close()
                return
            except OSError:
                time.sleep(POLL_SECONDS)
        self.log.seek(0)
        raise DiffgenError(
            "The Prefect server did not start. No ε was spent.",
            details=self.log.read().decode(errors="replace")[-LOG_CHARACTERS_SHOWN:],
        )


def prefect_home() -> Path:
    return get_current_settings().home


def point_settings_at(api_url: str, auth_string: str | None, *, direct: bool) -> None:
    """Have this process and its children call that API, and with `direct` through no proxy."""
    os.environ["PREFECT_API_URL"] = api_url
    if auth_string:
        os.environ["PREFECT_API_AUTH_STRING"] = auth_string
    for name in ("NO_PROXY", "no_proxy") if direct else ():
        hosts = [os.environ.get(name), urlsplit(api_url).hostname]
        os.environ[name] = ",".join(filter(None, hosts))
    refresh_global_settings_context()


@contextmanager
def started(host: str = "127.0.0.1", port: int = 0, *, temporary: bool) -> Iterator[Server]:
    """Start a server and point this process's settings at it."""
    if not is_loopback(host) and not os.environ.get(AUTH):
        raise UsageError(
            f"{host} can be reached from other machines, and whoever can start a run can spend "
            f"budget. Set {AUTH} to `user:password`, or leave out --host."
        )
    port = _free_port(host, port)
    client_host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    url = f"http://[{client_host}]:{port}" if ":" in client_host else f"http://{client_host}:{port}"
    prefect_home().mkdir(parents=True, exist_ok=True)
    if temporary:
        os.environ[AUTH] = f"diffgen:{secrets.token_hex()}"
    point_settings_at(f"{url}/api", os.environ.get(AUTH), direct=True)
    settings = {
        "PREFECT_SERVER_API_PORT": str(port),
        "PREFECT_SERVER_UI_API_URL": "/api",
        "PREFECT_SERVER_UI_ENABLED": str(not temporary),
        "PREFECT_SERVER_CORS_ALLOWED_ORIGINS": url,
        "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": str(not temporary),
        # Prefect would remember a start that skipped the blocks as one that registered them.
        "PREFECT_SERVER_MEMOIZE_BLOCK_AUTO_REGISTRATION": "false",
    }
    defaults = {"PREFECT_SERVER_UI_STATIC_DIRECTORY": str(prefect_home() / "diffgen-ui")}
    with TemporaryFile() as log:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, host, str(port), str(temporary)],
            env=defaults | dict(os.environ) | settings,
            stdin=subprocess.PIPE,
            stdout=log if temporary else None,
            stderr=log if temporary else None,
            start_new_session=True,
        )
        try:
            yield Server(url, process, log)
        finally:
            assert process.stdin
            process.stdin.close()
            try:
                process.wait(timeout=KILL_SECONDS)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()


def _free_port(host: str, port: int) -> int:
    with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET) as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, int(os.name == "posix"))
        try:
            probe.bind((host, port))
        except OSError as error:
            raise UsageError(
                f"Cannot listen on {host} port {port}: {error.strerror}. Pass another --port."
            ) from None
        return int(probe.getsockname()[1])


def _serve(host: str, port: int, temporary: bool) -> None:
    # Starting makes a million objects that live on, and searching them for garbage costs seconds.
    gc.disable()
    import uvicorn
    from prefect.server.api.server import create_app

    app = same_origin_only(create_app(ephemeral=temporary, final=True), loopback=is_loopback(host))
    config = uvicorn.Config(
        app,
        host,
        port,
        log_level="error",
        lifespan="on",
        timeout_graceful_shutdown=REQUESTS_END_SECONDS,
    )
    server = uvicorn.Server(config)
    # Servers that start together share one database, and must not migrate it together.
    migrating = FileLock(prefect_home() / "diffgen-start.lock", thread_local=False)

    def release_when_started() -> None:
        while not server.started:
            time.sleep(POLL_SECONDS)
        migrating.release()
        gc.freeze()
        gc.enable()

    def end_with_parent() -> None:
        while os.read(0, 1):
            pass
        server.should_exit = True
        time.sleep(SELF_EXIT_SECONDS)
        os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()
    migrating.acquire()
    threading.Thread(target=release_when_started, daemon=True).start()
    server.run()
    os._exit(0 if server.started else 1)


if __name__ == "__main__":
    _serve(sys.argv[1], int(sys.argv[2]), sys.argv[3] == "True")
