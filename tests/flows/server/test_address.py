"""Commands find a `serve` only while it runs, and only for its own warehouse."""

import json
import os
import signal
from dataclasses import replace

import pytest

from flows.server.address import ServerAddress, advertised, advertising
from tests.support import exit_code, free_port

ADDRESS = ServerAddress("http://127.0.0.1:4200/api", "ann:pw", is_direct=True)


def test_the_address_is_there_for_as_long_as_serve_is(site):
    (site.folder / "link.duckdb").symlink_to(site.path)
    (site.folder / "other.duckdb").touch()
    with advertising(site.path, ADDRESS) as is_first:
        assert is_first
        assert advertised(site.path) == advertised(site.folder / "link.duckdb") == ADDRESS
        assert advertised(site.folder / "other.duckdb") is None
        (file,) = (own for own in site.folder.glob("*serve") if "ann:pw" in own.read_text())
        assert file.stat().st_mode & 0o077 == 0
        assert file not in site.folder.glob(f"{site.path.name}*")
    assert (advertised(site.path), file.exists()) == (None, False)
    assert "pw" not in repr(ADDRESS)


def test_a_second_serve_leaves_the_first_ones_address(site):
    with advertising(site.path, ADDRESS):
        with advertising(site.path, replace(ADDRESS, auth_string=None)) as is_first:
            assert not is_first
        assert advertised(site.path) == ADDRESS


def test_another_machines_address_is_not_called(site):
    with advertising(site.path, replace(ADDRESS, machine="elsewhere")):
        assert advertised(site.path) is None


def be_killed(path):
    with advertising(path, ADDRESS):
        os.kill(os.getpid(), signal.SIGKILL)


@pytest.mark.slow
def test_a_killed_serve_leaves_no_address_to_call(site):
    assert exit_code(be_killed, site.path) == -signal.SIGKILL
    (file,) = site.folder.glob("*serve")
    assert json.loads(file.read_text())["api_url"] == ADDRESS.api_url
    assert (advertised(site.path), file.exists()) == (None, False)


@pytest.mark.slow
def test_a_decision_says_when_prefect_was_not_told_and_keeps_its_event(site):
    for _ in range(3):
        site.release()
    silent = f"http://127.0.0.1:{free_port()}/api"
    words = "withdraw", "people", "--by", "The officer", "--version"
    assert "Prefect was not told, as no `diffgen serve`" in site.cli(*words, 1)
    assert "Prefect could not be told" in site.cli(*words, 2, env={"PREFECT_API_URL": silent})
    with advertising(site.path, replace(ADDRESS, api_url=silent)):
        assert f"{silent} does not answer" in site.cli(*words, 3)
    assert len(site.sql("SELECT DISTINCT release_id FROM private.unannounced")) == 3
