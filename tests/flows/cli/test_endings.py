"""A command says what it cost, though a signal stops it or its Prefect server goes away."""

import os
import signal
import subprocess
import sys
import time

import pytest

from tests import forking, support
from tests.support import Site, until

pytestmark = pytest.mark.slow

# Runs the command, and waits after the function named until the file `go` appears.
PAUSING = """
import duckdb, pathlib, signal, sys, time
from flows.cli.main import main
from flows.run.jobs.release import ReleaseJob
from warehouse.releases import publish

signal.signal(signal.SIGINT, signal.default_int_handler)
owner, name = {
    "checked": (ReleaseJob, "check"),
    "drawn": (ReleaseJob, "draw"),
    "stored": (publish, "copy_public_data"),
}[sys.argv.pop(1)]
real = getattr(owner, name)

def paused(*given, **keys):
    result = real(*given, **keys)
    if name == "draw" and pathlib.Path("in a query").exists():
        connection = duckdb.connect(config={"threads": 1})
        pathlib.Path("paused").touch()
        while True:
            connection.execute("SELECT sum(hash(range)) FROM range(1e8::BIGINT)").fetchall()
    pathlib.Path("paused").touch()
    while not pathlib.Path("go").exists():
        time.sleep(0.05)
    return result

setattr(owner, name, paused)
main()
"""


def paused_release(site, point, server, program=PAUSING, fresh=False):
    python = sys.executable if fresh else forking.python()
    process = subprocess.Popen(
        [python, "-c", program, point, "release", site.write_spec(method="paper")],
        cwd=site.folder,
        env=os.environ | ({"PREFECT_API_URL": server.api} if server else {}),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    until(lambda: (site.folder / "paused").exists() or process.poll() is not None)
    return process


@pytest.mark.parametrize(
    ("point", "stop", "words"),
    [
        ("checked", signal.SIGINT, "No ε was spent"),
        ("drawn", signal.SIGINT, "ε=1 was spent, and the charge shows as abandoned"),
        ("drawn", signal.SIGTERM, "ε=1 was spent, and the charge shows as abandoned"),
        ("stored", signal.SIGTERM, "ε=1 was spent, and the release is stored"),
    ],
)
def test_a_signal(site, prefect_server, point, stop, words):
    # One case goes through all of an interpreter's ending, which a fork cuts short.
    process = paused_release(site, point, prefect_server, fresh=point == "stored")
    process.send_signal(stop)
    said = process.communicate(timeout=120)[0]
    assert (process.returncode, "Traceback" in said) == (1, False), said
    assert f"Stopped by a signal. {words}" in said
    assert site.charges() == ["1"] * (point != "checked")
    (run,) = prefect_server.post("/flow_runs/filter", sort="EXPECTED_START_TIME_DESC", limit=1)
    assert run["state_type"] == "CRASHED"
    until(lambda: words in prefect_server.logs(run["id"]))
    if point != "checked":
        assert "this run" in prefect_server.artifacts(run["id"])["people-budget"]


def test_a_signal_that_duckdb_catches(site, prefect_server):
    """DuckDB may see a signal only as its query ends, so short ones follow without a break."""
    (site.folder / "in a query").touch()
    process = paused_release(site, "drawn", prefect_server)
    time.sleep(0.2)
    process.terminate()
    assert "Stopped by a signal. ε=1 was spent" in process.communicate(timeout=120)[0]


def resume(site, process):
    (site.folder / "go").touch()
    try:
        return process.communicate(timeout=300)[0]
    finally:
        process.kill()


def check_it_published_alone(site, process):
    said = resume(site, process)
    assert (process.returncode, "Traceback" in said) == (0, False), said
    assert "Published people v1, at ε=1" in said
    assert "do not run it again" in said
    assert (site.charges(), site.problems()) == (["1"], [])


def test_a_server_that_freezes(site, prefect_server):
    process = paused_release(site, "drawn", prefect_server)
    os.kill(prefect_server.pid, signal.SIGSTOP)
    try:
        check_it_published_alone(site, process)
    finally:
        os.kill(prefect_server.pid, signal.SIGCONT)


def test_a_command_and_a_flow_give_their_result_though_the_server_is_killed(site, tmp_path_factory):
    other = Site.create(tmp_path_factory.mktemp("other"))
    call = "import flows, os; os._exit(40 + flows.release('spec.yaml').version)"
    with support.prefect_server(site.folder / "prefect") as server:
        flow = paused_release(other, "drawn", server, PAUSING.replace("main()", call))
        command = paused_release(site, "drawn", server)
        os.kill(server.pid, signal.SIGKILL)
        (other.folder / "go").touch()
        try:
            check_it_published_alone(site, command)
        finally:
            said = resume(other, flow)
    assert flow.returncode == 41, said
