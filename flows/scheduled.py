"""The flow that deployments run: `flows.scheduled.release`. Its name and parameter are public.

Whoever starts a run chooses neither spec nor ε. The deployment's name picks one of the specs that
DIFFGEN_SPECS lists, in the environment of the process that serves it.
"""

import logging
import os
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any
from uuid import UUID

from prefect import State, flow
from prefect.context import FlowRunContext
from prefect.exceptions import FailedRun
from prefect.runtime import deployment, flow_run

from diffgen.errors import DiffgenError, SpecError, UsageError
from diffgen.spec import Spec
from flows import tasks
from flows.orchestration import monitoring, run_states
from flows.orchestration.attempts import this_attempt
from flows.orchestration.decisions import follow_decisions
from flows.orchestration.prefect_client import best_effort_client
from flows.run.arguments import warehouse_path
from flows.run.backlog import BacklogOutcome, find_backlog, work_through
from flows.run.cron import check_schedule, last_due
from flows.run.messages import outcome_of
from flows.run.periods import EARLY_START
from flows.run.receipt import Receipt
from flows.run.session import outside_stages
from flows.run.state import NOTHING_SPENT
from flows.spending import spend
from warehouse.ledger.schedules import UnreleasedPeriod
from warehouse.storage.public_file import public_path


def _deployed_spec() -> Spec:
    if deployment.name is None:
        raise UsageError(
            "`flows.scheduled.release` runs only as a deployment, which `diffgen serve` makes. "
            "In a flow of your own, use `from flows import release`."
        )
    unreadable = []
    for path in filter(None, os.environ.get("DIFFGEN_SPECS", "").split(os.pathsep)):
        try:
            if (spec := Spec.from_file(path)).name == deployment.name:
                return spec
        except SpecError as error:
            unreadable.append(f" {error}")
    if unreadable:
        raise SpecError(f"The spec of {deployment.name} cannot be read.{''.join(unreadable)}")
    raise UsageError(
        f"None of the specs served here has `name: {deployment.name}`. If it was renamed, restart "
        "`diffgen serve`. A worker must be given the spec's path."
    )


def _is_not_our_own_failure(record: logging.LogRecord) -> bool:
    """Prefect raises a failed state again as it exits, and would log that as a crash."""
    return not (record.exc_info and isinstance(record.exc_info[1], FailedRun))


def _run_name() -> str:
    try:
        spec = _deployed_spec()
        return monitoring.run_name(spec.name, spec.period, this_attempt(once=True).scheduled_for)
    except DiffgenError:
        return str(deployment.name)


def _follow_decisions(*_: object, **__: object) -> None:
    """A version may have been decided on before a retry, or while later periods were released."""
    with best_effort_client() as client, suppress(DiffgenError):
        follow_decisions(client, public_path(warehouse_path(None)))


@flow(
    name="diffgen-release",
    flow_run_name=_run_name,
    # Prefect refuses to retry a completed run whose result is persisted.
    persist_result=False,
    log_prints=False,
    on_completion=[_follow_decisions],
)
def release(period: str | None = None) -> State[Any]:
    """Release this deployment's spec, for every period that its schedule still owes.

    `period` releases just one, such as 2025-03. The receipt is left as the artifact NAME-receipt.
    """
    logging.getLogger("prefect.flow_runs").addFilter(_is_not_our_own_failure)
    try:
        spec = outside_stages("plan", _deployed_spec, NOTHING_SPENT)
        backlog = [] if period else outside_stages("plan", lambda: _backlog(spec), NOTHING_SPENT)
        outcome = work_through(backlog, lambda owed: _release(spec, owed or period))
    except DiffgenError as error:
        outcome = BacklogOutcome(failures={None: error})
    if failure := outcome.error():
        if outcome.receipts:
            done = " ".join(map(outcome_of, outcome.receipts))
            failure = type(failure)(f"{failure} {done}", checks=failure.checks)
        monitoring.report_failure(str(deployment.name), failure)
        return run_states.failed(failure, raises=False)
    return monitoring.completed(outcome.receipts)


def _release(spec: Spec, period: str | None) -> Receipt:
    """To close the warehouse can fail too, as on a full disk."""
    return outside_stages(
        "close",
        lambda: spend(tasks.session(tasks.release_job(spec), period=period, once=True)),
        "`diffgen audit` says what was spent and stored.",
    )


def _backlog(spec: Spec) -> list[UnreleasedPeriod]:
    """The periods that this run owes. The scheduler's own also covers runs that fell due since."""
    context = FlowRunContext.get()
    is_automatic = bool(context and context.flow_run and context.flow_run.auto_scheduled)
    if not (spec.period and (spec.schedule or is_automatic)):
        return []
    attempt = this_attempt(once=True)
    until = due = attempt.scheduled_for
    if due > datetime.now(UTC) + EARLY_START:
        return []
    if is_automatic and spec.schedule:
        check_schedule(spec.name, spec.schedule)
        until = max(due, last_due(spec.schedule, datetime.now(UTC)))
    # The retry of an old run says nothing of when today's schedule began.
    began = due if flow_run.run_count <= 1 else datetime.now(UTC)
    backlog = find_backlog(spec, began, until, run_id=attempt.flow_run_id)
    if backlog:
        ends = dict.fromkeys([backlog[0].span.label, backlog[-1].span.label])
        with best_effort_client() as client:
            client.update_flow_run(UUID(flow_run.id), name=f"{spec.name} for {' to '.join(ends)}")
    return backlog
