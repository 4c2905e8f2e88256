"""A served spec through downtime, approval, refusals and crashes, with alerts to a webhook."""

from datetime import UTC, datetime, timedelta

import psutil
import pytest
from prefect.blocks.notifications import CustomWebhookNotificationBlock
from prefect.settings import PREFECT_API_URL, temporary_settings

from flows import steward
from tests.stand_ins import webhook
from tests.support import MONTHLY, Site, serving, until

pytestmark = pytest.mark.slow

# Due long after any test has ended.
SELDOM = f"0 6 2 {(datetime.now(UTC).month + 5) % 12 + 1} *"
SPECS = {
    "monthly": {"period": MONTHLY, "schedule": SELDOM, "min_rows": 100, "epsilon": 200},
    "held": {"approval": "required"},
    "corrected": {"period": MONTHLY},
    "greedy": {"epsilon": 5000},
    "resting": {"schedule": SELDOM},
    "sleeping": {"schedule": SELDOM},
    "daily": {"period": MONTHLY | {"every": "day"}, "schedule": "0 0 * * *"},
}


def save_blocks(server, url):
    with temporary_settings({PREFECT_API_URL: server.api}):
        data = {"subject": "{{subject}}", "message": "{{body}}"}
        CustomWebhookNotificationBlock(name="ops", url=url, json_data=data).save(
            "ops", overwrite=True
        )


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """Served twice. The first time leaves blocks, pauses, and a run that never ended."""
    site = Site.create(tmp_path_factory.mktemp("unattended"), cap=1000)
    files = [site.write_spec(f"{n}.yaml", name=n, method="paper", **k) for n, k in SPECS.items()]
    with webhook() as (url, heard):
        with serving(site, *files) as server:
            until(lambda: server.get(server.deployment("daily"))["status"] == "READY")
            save_blocks(server, url)
            for name in ("resting", "daily"):
                server.call("POST", f"{server.deployment(name)}/pause_deployment")
            path = server.deployment("sleeping")
            schedule = server.get(path)["schedules"][0]["id"]
            server.call("PATCH", f"{path}/schedules/{schedule}", json={"active": False})
            server.start("resting", state={"type": "RUNNING"})
        with serving(site, *files, "--notify", "custom-webhook/ops") as server:
            yield site, server, heard


def alert(heard, name, event):
    subject = f"diffgen {name}: {event}"
    return until(lambda: [own.body["message"] for own in heard if own.body["subject"] == subject])[
        0
    ]


def due(day):
    return {"type": "SCHEDULED", "state_details": {"scheduled_time": f"{day}T06:00:00Z"}}


def test_a_run_that_died_with_the_server_is_told_as_a_crash(served):
    assert "went down during the run" in alert(served[2], "resting", "diffgen.release.failed")


def test_a_refusal_reaches_the_webhook_each_time_and_speaks_of_the_spec(served):
    _, server, heard = served
    for _ in range(2):
        server.finished(server.start("greedy"))
    message = alert(heard, "greedy", "diffgen.release.refused")
    assert "Lower `epsilon`" in message
    assert "--" not in message
    until(lambda: sum("greedy" in each.body["subject"] for each in heard) == 2)


def test_what_was_paused_stays_paused(served):
    _, server, _ = served
    until(lambda: server.get(server.deployment("daily"))["status"] == "READY")
    found = {
        name: server.get(server.deployment(name)) for name in ("resting", "sleeping", "monthly")
    }
    assert [d["paused"] for d in found.values()] == [True, False, False]
    assert [d["schedules"][0]["active"] for d in found.values()][1:] == [False, True]


def test_a_run_makes_up_for_those_that_were_lost(served):
    site, server, heard = served
    first = server.finished(server.start("monthly", state=due("2024-03-02")))
    said = first["state"]["message"]
    for words in ("at ε=200", "released.monthly_v1_rows", "public.duckdb", "1000 for 2024-03"):
        assert words in said
    assert "release monthly for 2024-02" in server.artifacts(first["id"])["monthly-budget"]
    charges = {"name": {"any_": ["charge"]}}
    (task,) = server.post(
        "/task_runs/filter", task_runs=charges, flow_runs={"id": {"any_": [first["id"]]}}
    )
    assert task["state"]["message"].startswith("Charged ε=200 to people")

    # The source ends in June.
    run = server.finished(server.start("monthly", state=due("2024-08-02")))
    assert (run["name"], run["state_name"]) == ("monthly for 2024-03 to 2024-07", "ChecksFailed")
    periods = site.public(
        "SELECT period FROM audit.releases WHERE name = 'monthly' ORDER BY version"
    )
    assert [row["period"] for row in periods] == [f"2024-0{month}" for month in range(2, 7)]
    assert "2024-07 is not" in alert(heard, "monthly", "diffgen.release.checks-failed")
    assert "faulty | False" in server.artifacts(run["id"])["monthly-checks"]

    site.sql(
        "INSERT INTO people SELECT * REPLACE (DATE '2024-07-04' AS seen_on) FROM people LIMIT 200"
    )
    for again, count in ((run, 2), (first, 2)):
        server.post(f"/flow_runs/{again['id']}/set_state", state={"type": "SCHEDULED"})
        assert server.finished(again, count)["state_name"] == "Completed"
    until(lambda: len(server.events("monthly", "published")) >= 6)
    assert [e["version"] for e in server.events("monthly", "published")] == [1, 2, 3, 4, 5, 6]


def test_the_schedulers_own_late_run_goes_on_to_the_last_that_fell_due(served):
    site, server, _ = served
    today = datetime.now(UTC).date()
    run = server.start("daily", state={"type": "PENDING"})
    server.mark_as_schedulers(run, today - timedelta(2))
    server.post(f"/flow_runs/{run['id']}/set_state", state=due(today - timedelta(2)), force=True)
    assert server.finished(run)["state_name"] == "Completed"
    periods = site.public("SELECT period FROM audit.releases WHERE name = 'daily' ORDER BY version")
    assert [row["period"] for row in periods][:3] == [str(today - timedelta(n)) for n in (3, 2, 1)]


def test_a_held_run_awaits_approval_with_no_lock(served):
    site, server, heard = served
    run = server.finished(server.start("held"))
    assert (run["state_type"], run["state_name"]) == ("COMPLETED", "AwaitingApproval")
    assert "diffgen approve held" in alert(heard, "held", "diffgen.release.awaiting-approval")
    assert "held-cut" not in server.artifacts(run["id"])
    assert server.events("held", "published") == []
    missed = server.finished(server.start("held", state=due("2024-01-01")))
    site.cli("approve", "held", "--by", "The officer", env={"DIFFGEN_WAIT": "0"})
    assert until(lambda: server.events("held", "published"))[0]["version"] == 1
    for waiting in (run, missed):
        assert server.get(f"/flow_runs/{waiting['id']}")["state_name"] == "Approved"


def test_a_killed_run_reaches_the_webhook(served):
    site, server, heard = served
    with site.opened():
        run = server.start("held")
        until(lambda: server.get(f"/flow_runs/{run['id']}")["state_type"] == "RUNNING")
        for child in psutil.Process(server.pid).children(recursive=True):
            if "flows.server.process" not in child.cmdline():
                child.kill()
    assert "diffgen audit" in alert(heard, "held", "prefect.flow-run.Crashed")
    assert steward.audit(warehouse=site.path).problems == []


def test_a_retry_of_a_withdrawn_version_reports_its_own_and_stays_withdrawn(served):
    site, server, _ = served
    run = server.finished(server.start("corrected", parameters={"period": "2024-02"}))
    site.cli("withdraw", "corrected", "--by", "The officer")
    site.cli("release", "corrected.yaml", "--period", "2024-02")
    server.post(f"/flow_runs/{run['id']}/set_state", state={"type": "SCHEDULED"})
    until(lambda: server.finished(run, 2)["state_type"] == "CANCELLED")
    assert "corrected v1 for 2024-02 was withdrawn" in server.finished(run)["state"]["message"]
    assert "v2" not in server.logs(run["id"])


def test_serve_follows_a_decision_from_python(served):
    site, server, _ = served
    run = server.finished(server.start("corrected", parameters={"period": "2024-03"}))
    steward.withdraw("corrected", by="The officer", warehouse=site.path)
    until(lambda: server.get(f"/flow_runs/{run['id']}")["state_name"] == "Withdrawn")
