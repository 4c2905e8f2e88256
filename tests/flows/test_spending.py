"""The public flows and tasks, as an engineer's own Prefect project uses them."""

import asyncio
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
from flows import query, release, scheduled, steward, tasks, tree
from flows.run.state import Sealed
from flows.server.connecting import flush
from flows.spending import spend
from tests.support import MONTHLY, ROOT, make_spec, until

pytestmark = pytest.mark.slow

SPEC = make_spec(method="paper")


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


@pytest.mark.parametrize("retried", ["the flow", "a flow further up", "a task", "a task alone"])
def test_a_retry_is_charged_only_for_the_calls_that_it_had_not_made(site, retried):
    receipts = []

    def twice():
        for _ in range(2):
            receipts.append(release(SPEC, site.path))
            assert len(receipts) > 1

    {
        "the flow": flow(twice, retries=1),
        "a flow further up": flow(lambda: flow(twice)(), name="mine", retries=1),
        "a task": flow(lambda: task(twice, retries=1)(), name="mine"),
        "a task alone": task(twice, retries=1),
    }[retried]()
    assert [(r.version, r.charged) for r in receipts] == [(1, True), (1, False), (2, True)]


def test_a_retried_task_is_not_served_its_siblings_release(site):
    tries = []

    @task(retries=1)
    def month():
        tries.append(1)
        assert len(tries) != 2
        return release(SPEC, site.path).version

    assert flow(lambda: [month(), month()], name="mine")() == [1, 2]


def test_an_async_flow_backfills_each_period_once(site):
    job = tasks.release_job(make_spec(method="paper", period=MONTHLY))

    @flow
    async def mine():
        months = "2024-01", "2024-02", "2024-01"
        return [spend(tasks.session(job, site.path, period=month, once=True)) for month in months]

    made = [(r.period, r.charged) for r in asyncio.run(mine())]
    assert made == [("2024-01", True), ("2024-02", True), ("2024-01", False)]


def test_a_session_does_not_wait_for_itself(site):
    with (
        tasks.session(tasks.release_job(SPEC), site.path),
        pytest.raises(UsageError, match="own session"),
    ):
        steward.budgets(warehouse=site.path)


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
            forged = tasks.Charged(session, (), 1, SPEC.epsilon, validated.validated)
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
