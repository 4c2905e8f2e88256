"""The public flows and tasks, as an engineer's own Prefect project uses them."""

import pickle
import re
from dataclasses import FrozenInstanceError, replace
from datetime import UTC, datetime

import duckdb
import pytest
from prefect import flow, get_client, task
from prefect.flow_engine import run_flow
from prefect.settings import PREFECT_API_URL, temporary_settings
from prefect.states import Scheduled

from diffgen.errors import BudgetError, DataError, SpecError, UsageError
from flows import query, release, scheduled, tasks, tree
from flows.run.session import Sealed
from flows.server.connecting import flush
from tests.support import ROOT, make_spec, until

SPEC = make_spec(method="paper")
MONTHLY = {"column": "seen_on", "every": "month", "dates_never_change": True}


@pytest.fixture(autouse=True, scope="module")
def _on_the_server(prefect_server):
    with temporary_settings({PREFECT_API_URL: prefect_server.api}):
        yield
        flush()


def test_alone_it_returns_a_receipt(site, prefect_server, monkeypatch):
    monkeypatch.chdir(site.folder)
    receipt = release(site.write_spec(method="paper"), key="k", epsilon=0.5)
    assert (receipt.name, receipt.version, receipt.epsilon, receipt.charged) == (
        "people",
        1,
        0.5,
        True,
    )
    assert receipt.public_file.samefile(site.public_file)
    with pytest.raises(FrozenInstanceError):
        receipt.charged = False
    again = release("spec.yaml", warehouse="warehouse.duckdb", key="k", period=None, epsilon=0.5)
    assert (again.version, again.charged, site.charges()) == (1, False, ["0.5"])
    stages = ["plan", "validate", "charge", "draw", "check output", "store", "publish"]
    until(lambda: prefect_server.tasks(receipt.flow_run_id) == dict.fromkeys(stages, "Completed"))


def test_each_call_as_a_subflow_is_a_run_of_its_own(site):
    @flow
    def mine():
        return [
            release(SPEC, site.path),
            release(SPEC, site.path),
            query(SPEC, site.path, by=["job", "rich"], where="age>=40", epsilon="0.25"),
            tree(SPEC, site.path, depth=2, epsilon=2),
        ]

    made = [(receipt.name, receipt.version) for receipt in mine()]
    assert made == [("people", 1), ("people", 2), ("people_query", 1), ("people_tree", 1)]
    assert site.charges() == ["1", "1", "0.25", "2"]


@pytest.mark.parametrize(
    ("spec", "error", "state"),
    [
        (SPEC.with_epsilon(11), BudgetError, "Refused"),
        (make_spec(unit={"column": "absent", "max_rows": 1}), DataError, "ChecksFailed"),
        ("absent.yaml", SpecError, "BadSpec"),
    ],
)
def test_a_failure_raises_and_has_a_named_state(site, spec, error, state):
    with pytest.raises(error) as raised:
        flow(lambda: release(spec, site.path), name="mine")()
    assert raised.value.details == ""
    assert release(spec, site.path, return_state=True).name == state
    assert site.charges() == []


@pytest.mark.parametrize("retried", ["the flow", "a flow further up", "a task"])
def test_a_retry_is_not_charged_again(site, retried):
    receipts = []

    def both():
        for period in ("2024-01", "2024-02"):
            receipts.append(
                release(make_spec(method="paper", period=MONTHLY), site.path, period=period)
            )

    def flaky():
        flow(both)() if retried == "a flow further up" else both()
        assert len(receipts) > 2

    mine = (
        flow(lambda: task(flaky, retries=1)(), name="mine")
        if retried == "a task"
        else flow(flaky, retries=1)
    )
    mine()
    assert [(r.version, r.charged) for r in receipts] == [
        (1, True),
        (2, True),
        (1, False),
        (2, False),
    ]


def test_a_subflow_takes_its_period_from_when_its_parent_was_due(site):
    @flow
    def mine():
        return release(make_spec(method="paper", period=MONTHLY), site.path).period

    with get_client(sync_client=True) as client:
        run = client.create_flow_run(
            mine, state=Scheduled(scheduled_time=datetime(2024, 3, 1, tzinfo=UTC))
        )
    assert run_flow(mine, flow_run=run) == "2024-02"


def test_the_tasks_allow_no_draw_without_a_charge_and_none_twice(site):
    def refused(stage, given, said):
        with pytest.raises(UsageError, match=said):
            stage(given)

    @flow
    def mine():
        with tasks.session(tasks.release_job(SPEC), site.path) as session:
            validated = tasks.validate.submit(tasks.plan(session)).result()
            refused(tasks.draw, validated, "takes a Charged, not a Validated")
            forged = tasks.Charged(session, (), 1, SPEC.epsilon, validated.reading)
            refused(tasks.draw, replace(forged, permit=Sealed()), "used already")
            charged = tasks.charge(validated)
            refused(tasks.charge, validated, "used already")
            refused(
                tasks.draw,
                replace(charged, permit=pickle.loads(pickle.dumps(charged.permit))),
                "used already",
            )
            dearer = replace(session, job=tasks.release_job(SPEC.with_epsilon(9)))
            drawn = tasks.draw(replace(charged, session=dearer, epsilon=9))
            assert sum(step.epsilon for step in drawn.steps) == 1
            refused(tasks.draw.with_options(retries=1), charged, "used already")
            refused(tasks.store, drawn, "takes a Checked")
            checked = tasks.check_output(drawn)
            stored = tasks.store(checked)
            refused(tasks.store, checked, "used already")
            tasks.publish(stored)
        refused(tasks.publish, stored, "its run is over")

    mine()
    assert (site.charges(), site.problems()) == (["1"], [])


def test_the_manuals_examples(site, monkeypatch):
    monkeypatch.chdir(site.folder)
    site.write_spec("visits.yaml", method="paper")
    subflow, _, by_tasks = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/prefect.md").read_text(), re.S
    )
    exec(subflow + by_tasks, names := {"__name__": "manual"})
    assert (names["monthly"](), names["careful"]().version) == (1, 2)


def test_a_connection_of_the_callers_own_is_named(site):
    with duckdb.connect(site.path), pytest.raises(UsageError, match="its own DuckDB connection"):
        release(SPEC, site.path)


def test_the_deployments_flow_points_to_the_right_one():
    assert "from flows import release" in scheduled.release(return_state=True).message
