"""What an operator sees of a run in Prefect: its name, its state, its logs and its events."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any

from prefect import State, get_run_logger
from prefect.events import emit_event
from prefect.runtime import flow_run
from prefect.states import Completed

from diffgen.errors import DataError, DiffgenError, UsageError
from diffgen.schema.calendar import Period
from diffgen.spec.epsilon_delta import in_words
from flows.orchestration import artifacts
from flows.orchestration.attempts import this_attempt
from flows.orchestration.decisions import follow_decisions
from flows.orchestration.failure_logs import log_state_by_name_only
from flows.orchestration.prefect_client import best_effort_client
from flows.orchestration.run_states import AWAITING_APPROVAL, ending_of, state_name
from flows.run.jobs.job import Job
from flows.run.messages import all_that_is_left, how_to_decide, outcome_of, title
from flows.run.periods import choose_span
from flows.run.receipt import Receipt
from flows.run.results import Charged
from warehouse.storage.status import HELD, PUBLISHED


def completed(receipts: Sequence[Receipt], result: object = None) -> State[Any]:
    """The state in which a run returns its receipts, whatever the status of their versions."""
    name = state_name([receipt.status for receipt in receipts])
    return Completed(name=name, message=_success_message(receipts), data=result)


def _success_message(receipts: Sequence[Receipt]) -> str:
    last = receipts[-1]
    parts = [outcome_of(receipt) for receipt in receipts]
    if last.tables:
        whose = f" of v{last.version}" if receipts[1:] else ""
        parts.append(f"Tables{whose}: {', '.join(last.tables)}. Public file: {last.public_file}.")
    if last.status == HELD:
        parts.append(how_to_decide(last))
    return " ".join([*parts, all_that_is_left(last.budget)])


def run_name(name: str, period: Period | None, scheduled_for: datetime) -> str:
    """The current flow run's name: what it publishes, with its period or else its time."""
    with suppress(UsageError):
        if span := choose_span(name, period, flow_run.parameters.get("period"), scheduled_for):
            return f"{name} for {span.label}"
    return f"{name} on {scheduled_for:%Y-%m-%d %H:%M}"


def name_of_call(job_class: type[Job[Any]]) -> str:
    """What the current flow run was called to publish, as far as its spec can be read."""
    try:
        return job_class.spec_of_call(flow_run.parameters).name + job_class.name_suffix
    except DiffgenError:
        return job_class.command


def run_name_of_call(job_class: type[Job[Any]]) -> str:
    try:
        spec = job_class.spec_of_call(flow_run.parameters)
    except DiffgenError:
        return f"{job_class.command} of an unreadable spec"
    return run_name(spec.name + job_class.name_suffix, spec.period, this_attempt().scheduled_for)


def report_charge(charged: Charged) -> str:
    """Record a charge before anything can go wrong after it. Returns its task's message."""
    budget, cost = charged.budget, in_words(charged.epsilon, charged.delta)
    message = f"Charged {cost} to {budget['source']}, as charge {charged.charge_id}"
    if charged.part:
        message = (
            f"Took part {charged.part} of a series, which charged {cost} to {budget['source']}, as "
            f"charge {charged.charge_id}"
        )
    if tests := ", ".join(map(str, charged.test_charge_ids)):
        message += f" and its readiness test's, {tests}"
    message += f". {all_that_is_left(budget)}"
    get_run_logger().info("%s", message)
    artifacts.save_charge(charged)
    return message


def report_failure(name: str, error: DiffgenError) -> None:
    get_run_logger().error("%s", error)
    log_state_by_name_only(flow_run.id)
    emit(name, ending_of(error).event, {"message": str(error)})
    if isinstance(error, DataError):
        artifacts.save_failed_checks(name, error)


def report_interruption(period: str | None, outcome_so_far: str) -> None:
    """Leave word in the run's log of what a signal, or a cancel in the UI, has cost."""
    where = f" at {period}. For that period:" if period else "."
    get_run_logger().error("The run was stopped%s %s", where, outcome_so_far)


def report_success(receipt: Receipt, changed: Sequence[Receipt]) -> None:
    """`changed` are the versions whose status is new, of this run or of earlier decisions."""
    log = get_run_logger()
    log.info("%s", _success_message([receipt]))
    for advice in receipt.advice:
        log.warning("%s", advice)
    announce(changed)
    artifacts.save_result(receipt)
    if any(own is not receipt or own.status != PUBLISHED for own in changed):
        with best_effort_client() as client:
            follow_decisions(client, receipt.public_file)


def announce(changed: Sequence[Receipt]) -> None:
    """Emit an event for each of these versions, whose status is new."""
    for receipt in changed:
        status, budget = receipt.status, receipt.budget
        message = f"{title(receipt)} is {status}."
        if status == HELD:
            message = f"{title(receipt)} is awaiting approval. {how_to_decide(receipt)}"
        payload = {
            "version": receipt.version,
            "message": message,
            "budget_left": budget["left"],
            "delta_left": budget["delta_left"],
            "period": receipt.period,
            **{key: budget.get(key) for key in ("next_period", "left_for_next_period")},
            "epsilon": receipt.epsilon_exact,
            "delta": receipt.delta_exact,
            "parts_left": receipt.series and receipt.series["parts_left"],
        }
        event = AWAITING_APPROVAL.event if status == HELD else status
        emit(receipt.name, event, payload, shown_as=title(receipt))


def emit(name: str, event: str, payload: dict[str, Any], shown_as: str | None = None) -> None:
    """Emit `diffgen.release.EVENT` about a published name, or one version of it."""
    resource = {
        "prefect.resource.id": f"diffgen.release.{name}",
        "prefect.resource.name": shown_as or name,
    }
    emit_event(f"diffgen.release.{event}", resource, payload=payload)
