"""Runs, artifacts and events follow what was decided, however many there are."""

from datetime import timedelta
from uuid import UUID

import pytest
from prefect import get_client
from prefect.settings import PREFECT_API_URL, temporary_settings

import flows
from flows import steward
from flows.orchestration import waiting_runs
from flows.orchestration.attempts import without_time
from flows.orchestration.decisions import follow_decisions
from flows.run.jobs import release_job
from flows.server.announcing import catch_prefect_up
from flows.server.connecting import flush
from tests import support
from tests.support import Site, make_spec, until

pytestmark = pytest.mark.slow

PAGE = 3
BY = {"by": "The officer"}


@pytest.fixture(scope="module")
def small_pages(tmp_path_factory):
    """A server whose pages are so short that a few runs fill several."""
    home = tmp_path_factory.mktemp("prefect")
    with support.prefect_server(home, PREFECT_SERVER_API_DEFAULT_LIMIT=str(PAGE)) as server:
        yield server


@pytest.fixture
def server(prefect_server):
    with temporary_settings({PREFECT_API_URL: prefect_server.api}):
        yield prefect_server
        flush()


def release(site, name, key=None, **keys):
    return flows.release(make_spec(name=name, method="paper", **keys), site.path, key)


def states(server, name):
    return [(run["state_type"], run["state_name"]) for run in server.runs(name)]


def test_every_run_that_returned_a_version_shows_its_withdrawal(site, server):
    for key in ("k", "k", None):
        release(site, "gone", key)
    steward.withdraw("gone", version=1, reason="Loaded <b>twice</b>", warehouse=site.path, **BY)
    assert catch_prefect_up(site.path)
    assert states(server, "gone on") == [("CANCELLED", "Withdrawn")] * 2 + [
        ("COMPLETED", "Completed")
    ]
    *withdrawn, kept = (server.artifacts(run["id"]) for run in server.runs("gone on"))
    for artifacts in withdrawn:
        assert not {"gone-cut", "gone-steps"} & set(artifacts)
        assert (artifacts["gone-receipt"]["status"], artifacts["gone-receipt"]["tables"]) == (
            "withdrawn",
            [],
        )
        assert "by The officer" in artifacts["gone-summary"]
        assert "<b>" not in artifacts["gone-summary"]
        assert "release gone | 1 | withdrawn" in artifacts["gone-budget"]
    assert [own["gone-receipt"]["charged"] for own in withdrawn] == [True, False]
    assert server.get("/artifacts/gone-summary/latest")["data"] == kept["gone-summary"]
    assert "withdrawn" in server.get("/artifacts/gone-budget/latest")["data"]
    wanted = {
        "event": {"name": ["diffgen.release.withdrawn"]},
        "resource": {"id": ["diffgen.release.gone"]},
    }
    (event,) = until(lambda: server.post("/events/filter", filter=wanted)["events"])
    assert event["resource"]["prefect.resource.name"] == "gone v1"


def test_to_compare_again_changes_nothing(site, server):
    for _ in range(2):
        release(site, "steady", approval="required")
    steward.reject("steady", version=1, warehouse=site.path, **BY)

    def record():
        assert catch_prefect_up(site.path)
        return [
            (run["id"], run["state_id"], server.artifacts(run["id"]))
            for run in server.runs("steady")
        ]

    assert record() == record()
    assert states(server, "steady") == [
        *[("CANCELLED", "Rejected")] * 2,
        ("COMPLETED", "AwaitingApproval"),
        ("PAUSED", "AwaitingApproval"),
    ]


def test_a_version_of_the_same_name_in_another_warehouse_is_left_alone(site, server):
    (site.folder / "other").mkdir()
    for own in (site, Site.create(site.folder / "other")):
        release(own, "twin", approval="required")
    steward.approve("twin", warehouse=site.path, **BY)
    assert catch_prefect_up(site.path)
    assert [name for _, name in states(server, "twin")] == ["Approved"] * 2 + [
        "AwaitingApproval"
    ] * 2


def test_a_waiting_run_that_is_old_or_was_cancelled_is_replaced(site, server, monkeypatch):
    release(site, "patient", approval="required")
    (first,) = server.runs("approve patient v1")
    server.post(f"/flow_runs/{first['id']}/set_state", state={"type": "CANCELLED"}, force=True)
    seen = {first["id"]}
    for age in (waiting_runs.REPLACED_AFTER, timedelta(0)):
        monkeypatch.setattr(waiting_runs, "REPLACED_AFTER", age)
        assert catch_prefect_up(site.path)
        (run,) = server.runs("approve patient v1")
        assert (run["state_type"], run["id"] in seen) == ("PAUSED", False)
        seen.add(run["id"])


def test_more_runs_than_a_page_holds_are_found_by_their_ids_alone(site, small_pages):
    """Their messages are empty, and they left no artifact."""
    flow = small_pages.post("/flows/", name="diffgen-release")["id"]
    waiting = {"type": "COMPLETED", "name": "AwaitingApproval"}
    runs = [
        small_pages.post("/flow_runs/", flow_id=flow, state=waiting) for _ in range(2 * PAGE + 1)
    ]
    job = release_job(make_spec(method="paper", approval="required", replicates=0))
    with (
        temporary_settings({PREFECT_API_URL: small_pages.api}),
        get_client(sync_client=True) as client,
    ):
        for run in runs:
            site.run(job, flow_run_id=without_time(UUID(run["id"])))
        follow_decisions(client, site.public_file)
        for version in range(1, len(runs) + 1):
            steward.approve("people", version=version, warehouse=site.path, **BY)
        follow_decisions(client, site.public_file)
        flush()
    approved = {"state": {"name": {"any_": ["Approved"]}}}
    assert small_pages.post("/flow_runs/count", flow_runs=approved) == 2 * len(runs)
