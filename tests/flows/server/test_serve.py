"""`diffgen serve`, with its real server, scheduler and UI."""

import os
import re
import signal
import subprocess
from datetime import UTC, datetime

import pytest
from click.testing import CliRunner
from prefect import flow
from prefect.deployments import run_deployment
from prefect.settings import PREFECT_API_URL, temporary_settings

from flows import steward
from flows.cli.main import cli
from flows.server.connecting import flush
from tests import forking
from tests.support import MONTHLY, Site, local_page, serving, until

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    site = Site.create(tmp_path_factory.mktemp("served"), cap=1)
    site.write_spec("a.yaml", name="monthly", method="paper", period=MONTHLY, schedule="* * * * *")
    site.write_spec("b.yaml", name="greedy", epsilon=5)
    site.sql("CREATE TABLE others AS FROM people")
    steward.set_budget("others", 2, warehouse=site.path)
    site.write_spec("c.yaml", name="whole", source="others", method="paper")
    site.sql("CREATE TABLE spare AS FROM people")
    steward.set_budget("spare", 10, warehouse=site.path)
    site.write_spec("d.yaml", name="modest", source="spare", method="paper")
    with serving(site, "a.yaml", "b.yaml", "c.yaml", "d.yaml") as server:
        until(lambda: len(server.post("/deployments/filter")) == 4)
        yield site, server


def test_a_run_in_the_ui_and_its_retry(served, browser):
    site, server = served
    start = server.deployment("monthly") + "/create_flow_run"
    run = server.finished(server.post(start, parameters={"period": "2024-02"}))
    page = local_page(browser, viewport={"width": 1280, "height": 900})
    page.goto(f"{server.url}/v2/runs/flow-run/{run['id']}")
    page.get_by_text("monthly for 2024-02").first.wait_for()
    page.get_by_role("tab", name="Task Runs").click()
    page.get_by_text("check output").first.wait_for()
    page.get_by_role("tab", name="Artifacts").click()
    for key in ("checks", "cut", "steps", "budget"):
        page.get_by_text(f"monthly-{key}").first.wait_for()

    server.post(
        f"/flow_runs/{run['id']}/set_state", state={"type": "SCHEDULED", "name": "AwaitingRetry"}
    )
    assert "Served the stored" in server.finished(run, count=2)["state"]["message"]
    assert len(site.public("FROM audit.ledger WHERE period_start = '2024-02-01'")) == 1


def test_a_retried_flow_is_not_charged_again_for_its_deployment(served):
    site, server = served
    messages = []

    @flow(retries=1)
    def mine():
        messages.append(run_deployment("diffgen-release/whole", poll_interval=1).state.message)
        assert len(messages) > 1

    with temporary_settings({PREFECT_API_URL: server.api}):
        mine()
        flush()
    assert "whole v1" in messages[1]
    assert len(site.public("FROM audit.ledger WHERE name = 'whole'")) == 1


def test_a_refusal_reads_as_one(served, browser):
    site, server = served
    run = server.finished(server.post(server.deployment("greedy") + "/create_flow_run"))
    assert run["state_name"] == "Refused"
    until(lambda: server.tasks(run["id"]) == {"plan": "Refused"})
    page = local_page(browser)
    page.goto(f"{server.url}/v2/runs/flow-run/{run['id']}")
    page.get_by_text("asked 5").filter(visible=True).first.wait_for()
    until(lambda: server.logs(run["id"]).count("Finished in state Refused") == 2)
    printed = (site.folder / "serve.log").read_text()
    assert server.logs(run["id"]).count("asked 5") == printed.count("asked 5") == 1
    assert not re.search("FailedRun|NoneType", printed)


def test_parameters_cannot_raise_epsilon_or_name_a_spec(served):
    """The budget could pay for all three runs, so it is not what stops the first two."""
    site, server = served

    def run(**parameters):
        return server.finished(
            server.start("modest", parameters=parameters, enforce_parameter_schema=False), count=0
        )

    site.write_spec("unserved.yaml", name="modest", source="spare", method="paper", epsilon=3)
    for name, value in (("epsilon", "2"), ("spec", str(site.folder / "unserved.yaml"))):
        assert run(**{name: value})["state_type"] == "CRASHED"
        assert f"provided with parameters ['{name}']" in (site.folder / "serve.log").read_text()
    assert run()["state_type"] == "COMPLETED"
    assert site.public("SELECT epsilon FROM audit.ledger WHERE source = 'spare'") == [
        {"epsilon": 1}
    ]
    schema = server.get(server.deployment("modest"))["parameter_openapi_schema"]
    assert list(schema["properties"]) == ["period"]


def test_another_site_cannot_call_the_server(served):
    _, server = served
    for headers in (
        {"Origin": "https://other.example"},
        {"Origin": "null"},
        {"Host": "other.example"},
    ):
        assert server.call("POST", "/flow_runs/filter", headers=headers).status_code == 403
    assert (
        server.call("POST", "/flow_runs/filter", headers={"Origin": server.url}).status_code == 200
    )


def test_authentication(site):
    with serving(site, site.write_spec(), PREFECT_SERVER_API_AUTH_STRING="ann:pw") as server:
        assert server.call("POST", "/deployments/filter").status_code == 401

        def statuses():
            found = server.call("POST", "/deployments/filter", auth=("ann", "pw")).json()
            return [deployment["status"] for deployment in found]

        until(lambda: statuses() == ["READY"])
        # A command has neither the address nor the password, and finds both.
        assert "temporary" not in site.cli("release", "spec.yaml", "--epsilon", 50, code=4)
        (run,) = server.call("POST", "/flow_runs/filter", auth=("ann", "pw")).json()
        assert run["state_name"] == "Refused"
    assert "Traceback" not in (site.folder / "serve.log").read_text()


def test_ctrl_c_while_starting_is_no_failure(site, monkeypatch, prefect_server):
    monkeypatch.setattr(
        "flows.server.connecting.ready", lambda _: signal.default_int_handler(2, None)
    )
    monkeypatch.chdir(site.folder)
    # `serve` sets the last two, and the runner puts back those that it was given.
    settings = {"PREFECT_API_URL": prefect_server.api, "DIFFGEN_SPECS": "", "DIFFGEN_WAREHOUSE": ""}
    assert CliRunner().invoke(cli, ["serve", site.write_spec()], env=settings).exit_code == 0


def test_a_work_pool(site, prefect_server):
    prefect_server.post("/work_pools/", name="pool", type="process")
    site.cli(
        "serve",
        site.write_spec(name="pooled", method="paper"),
        "--work-pool",
        "pool",
        server=prefect_server,
    )
    run = prefect_server.post(prefect_server.deployment("pooled") + "/create_flow_run")
    settings = {
        "PREFECT_API_URL": prefect_server.api,
        "DIFFGEN_SPECS": str(site.folder / "spec.yaml"),
        "DIFFGEN_WAREHOUSE": str(site.path),
    }
    worker = [forking.python(), "-m", "prefect", "worker", "start", "--pool", "pool", "--run-once"]
    subprocess.run(worker, env=os.environ | settings, cwd=site.folder, check=True, timeout=300)
    assert prefect_server.finished(run)["state_type"] == "COMPLETED"
    assert site.charges() == ["1"]


def test_the_schedule_releases_the_last_complete_period(served):
    """It comes late in the file, so that the wait for a full minute is spent on other tests."""
    site, server = served
    wanted = {"state": {"type": {"any_": ["COMPLETED"]}}}
    run = until(
        lambda: [
            r for r in server.post("/flow_runs/filter", flow_runs=wanted) if r["auto_scheduled"]
        ]
    )[0]
    due = datetime.fromisoformat(run["expected_start_time"]).astimezone(UTC)
    year, month = divmod(due.year * 12 + due.month - 2, 12)
    assert run["name"] == f"monthly for {year}-{month + 1:02}"
    (release,) = site.public(f"FROM audit.releases WHERE period = '{year}-{month + 1:02}'")
    assert release["flow_run_id"].startswith("00000000-0000-")
    path = server.deployment("monthly")
    server.call("DELETE", f"{path}/schedules/{server.get(path)['schedules'][0]['id']}")
