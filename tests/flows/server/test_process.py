"""Who may call a server of ours. test_serve.py asks a running one, and these need none."""

import asyncio
import os
import subprocess
from unittest import mock

import pytest

from flows.server import process


@pytest.mark.parametrize(
    ("origin", "answer"),
    [
        ("http://127.0.0.1:4200", "websocket.accept"),
        ("http://127.0.0.1:4201", "websocket.close"),
        ("https://other.example", "websocket.close"),
    ],
)
def test_only_the_servers_own_pages_may_open_a_websocket(origin, answer):
    """CORS does not cover websockets, and Prefect's events travel over them."""
    sent = []

    async def send(message):
        sent.append(message["type"])

    async def app(_scope, _receive, send):
        await send({"type": "websocket.accept"})

    headers = [(b"host", b"127.0.0.1:4200"), (b"origin", origin.encode())]
    guarded = process.same_origin_only(app, loopback=True)
    asyncio.run(guarded({"type": "websocket", "headers": headers}, None, send))
    assert sent == [answer]


def test_a_temporary_server_is_given_loopback_and_a_password_of_its_own(monkeypatch):
    """`test_authentication` shows that a server with this setting refuses other callers."""
    monkeypatch.setattr(process, "refresh_global_settings_context", lambda: None)
    monkeypatch.setattr(subprocess, "Popen", start := mock.Mock())
    passwords = set()
    for _ in range(2):
        with mock.patch.dict(os.environ), process.started(temporary=True) as server:
            (command,), settings = start.call_args.args, start.call_args.kwargs["env"]
            assert command[-3] == "127.0.0.1"
            assert settings["PREFECT_SERVER_CORS_ALLOWED_ORIGINS"] == server.url
            assert settings[process.AUTH] == os.environ["PREFECT_API_AUTH_STRING"]
            passwords.add(settings[process.AUTH])
    assert len(passwords) == 2
