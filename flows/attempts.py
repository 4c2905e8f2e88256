"""Ask Prefect which run this is, when it was due, and whether it is a retry."""

from datetime import UTC, datetime
from uuid import UUID

from prefect.client.orchestration import SyncPrefectClient, get_client
from prefect.client.schemas.filters import FlowRunFilter, FlowRunFilterParentFlowRunId
from prefect.client.schemas.objects import FlowRun
from prefect.client.schemas.sorting import FlowRunSort
from prefect.context import FlowRunContext, TaskRunContext

from flows.run.session import Attempt


def this_attempt(*, once: bool = False) -> Attempt:
    """A subflow is due when the outermost flow was, and a deployment when it was itself.

    A retry of any flow or task above starts a subflow afresh, under a new id. So on a retry, every
    run below the outermost flow counts as an earlier try.
    """
    context, task = FlowRunContext.get(), TaskRunContext.get()
    if context is None or context.flow_run is None:
        return Attempt(once=once)
    with get_client(sync_client=True) as client:
        line = _up_from(client, context.flow_run)
        retried = any(run.run_count > 1 for run in line) or (task and task.task_run.run_count > 1)
        earlier = _down_from(client, line[-1].id) if retried else []
    due = (line[0] if once else line[-1]).expected_start_time
    scheduled_for = datetime.fromtimestamp(due.timestamp(), UTC) if due else datetime.now(UTC)
    return Attempt(without_time(line[0].id), scheduled_for, tuple(map(without_time, earlier)), once)


def without_time(run_id: UUID) -> str:
    """A scheduled run's id is a UUIDv7, which starts with a time. The public file gives none."""
    return "00000000-0000-7000" + str(run_id)[18:] if run_id.version == 7 else str(run_id)


def _up_from(client: SyncPrefectClient, run: FlowRun) -> list[FlowRun]:
    parent = run.parent_task_run_id and client.read_task_run(run.parent_task_run_id).flow_run_id
    return [run, *_up_from(client, client.read_flow_run(parent))] if parent else [run]


def _down_from(client: SyncPrefectClient, root: UUID) -> list[UUID]:
    found, level = [root], [root]
    while level:
        below = FlowRunFilter(parent_flow_run_id=FlowRunFilterParentFlowRunId(any_=level))
        level = []
        while page := client.read_flow_runs(
            flow_run_filter=below, sort=FlowRunSort.ID_DESC, offset=len(level)
        ):
            level += [run.id for run in page]
        found += level
    return found
