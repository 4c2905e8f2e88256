"""Ask Prefect which run this is, when it was due, and which runs were earlier tries of it.

A retry of the caller starts a subflow afresh, under a new id. What the tries share is their place:
each is the nth such call in a try of the same task, or of the same flow.
"""

from collections import defaultdict
from datetime import UTC, datetime
from uuid import UUID

from prefect.client.orchestration import SyncPrefectClient, get_client
from prefect.client.schemas.filters import FlowRunFilter, TaskRunFilter
from prefect.client.schemas.objects import FlowRun
from prefect.context import FlowRunContext, TaskRunContext

from flows.run.session import Attempt

# For each task run, the flow runs that each of its tries called. Tasks are retried in process.
_called: defaultdict[UUID, defaultdict[int, list[UUID]]] = defaultdict(lambda: defaultdict(list))


def this_attempt(*, once: bool = False) -> Attempt:
    """The current flow run. It is due when its outermost flow was, or with `once` when it was."""
    context = FlowRunContext.get()
    if context is None or context.flow_run is None:
        return Attempt(once=once)
    run = context.flow_run
    with get_client(sync_client=True) as client:
        outermost, tries = _tries_in_flows(client, run)
    earlier = tuple(map(without_time, [*tries, *_tries_in_task(run)]))
    due = (run if once else outermost).expected_start_time
    scheduled_for = datetime.fromtimestamp(due.timestamp(), UTC) if due else datetime.now(UTC)
    return Attempt(without_time(run.id), scheduled_for, earlier, once)


def without_time(run_id: UUID) -> str:
    """A scheduled run's id is a UUIDv7, which starts with a time. The public file gives none."""
    return "00000000-0000-7000" + str(run_id)[18:] if run_id.version == 7 else str(run_id)


def _tries_in_flows(client: SyncPrefectClient, run: FlowRun) -> tuple[FlowRun, list[UUID]]:
    """The outermost run, and all that stand in this one's place. Prefect numbers each call."""
    call = client.read_task_run(run.parent_task_run_id) if run.parent_task_run_id else None
    if call is None or call.flow_run_id is None:
        return run, [run.id]
    outermost, callers = _tries_in_flows(client, client.read_flow_run(call.flow_run_id))
    alike = TaskRunFilter.model_validate(
        {"flow_run_id": {"any_": callers}, "name": {"any_": [call.name]}}
    )
    calls = [call.id] + [
        other.id
        for other in client.read_task_runs(task_run_filter=alike)
        if (other.task_key, other.dynamic_key) == (call.task_key, call.dynamic_key)
    ]
    made = FlowRunFilter.model_validate({"parent_task_run_id": {"any_": calls}})
    return outermost, [run.id, *(other.id for other in client.read_flow_runs(flow_run_filter=made))]


def _tries_in_task(run: FlowRun) -> list[UUID]:
    context = TaskRunContext.get()
    if context is None:
        return []
    tries = _called[context.task_run.id]
    calls = tries[context.task_run.run_count]
    if run.id not in calls:
        calls.append(run.id)
    place = calls.index(run.id)
    return [other[place] for other in tries.values() if place < len(other)]
