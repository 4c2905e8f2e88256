"""What an operator sees of a run in Prefect: its name, its state, its logs and its events."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple

from prefect import State, get_run_logger
from prefect.client.schemas.filters import FlowRunFilter
from prefect.events import emit_event
from prefect.runtime import flow_run
from prefect.states import Completed, Failed

from diffgen.errors import BudgetError, DataError, DiffgenError, UsageError
from diffgen.schema.calendar import Period
from diffgen.spec.epsilon_delta import in_words
from flows.orchestration import artifacts
from flows.orchestration.attempts import this_attempt
from flows.orchestration.prefect_client import best_effort_client
from flows.run.jobs.job import Job
from flows.run.messages import budget_left, held_versions_in, how_to_decide, outcome_of, title
from flows.run.periods import choose_span
from flows.run.receipt import Receipt
from flows.run.results import Charged
from flows.run.stored_versions import StatusChanges
from warehouse.storage.status import HELD, PUBLISHED


class RunEnding(NamedTuple):
    """How Prefect shows one way for a run to end: its state's name, and its event's last word."""

    state: str
    event: str


# An error takes the first entry that it is an instance of.
FAILURES: dict[type[DiffgenError], RunEnding] = {
    BudgetError: RunEnding("Refused", "refused"),
    DataError: RunEnding("ChecksFailed", "checks-failed"),
    UsageError: RunEnding("BadSpec", "bad-spec"),
    DiffgenError: RunEnding("Failed", "failed"),
}
AWAITING_APPROVAL = RunEnding("AwaitingApproval", "awaiting-approval")


def _ending_of(error: DiffgenError) -> RunEnding:
    return next(ending for cause, ending in FAILURES.items() if isinstance(error, cause))


def failed(error: DiffgenError, *, raises: bool = True) -> State[Any]:
    """The state of a failed run. With `raises`, asking it for its result raises the error."""
    return Failed(name=_ending_of(error).state, message=str(error), data=error if raises else None)


def completed(receipts: Sequence[Receipt], result: object = None) -> State[Any]:
    name = AWAITING_APPROVAL.state if any(r.status == HELD for r in receipts) else "Completed"
    return Completed(name=name, message=_success_message(receipts), data=result)


def _success_message(receipts: Sequence[Receipt]) -> str:
    last = receipts[-1]
    parts = [outcome_of(receipt) for receipt in receipts]
    if last.tables:
        whose = f" of v{last.version}" if receipts[1:] else ""
        parts.append(f"Tables{whose}: {', '.join(last.tables)}. Public file: {last.public_file}.")
    if last.status == HELD:
        parts.append(how_to_decide(last))
    return " ".join([*parts, budget_left(last.budget)])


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
    if tests := ", ".join(map(str, charged.test_charge_ids)):
        message += f" and its readiness test's, {tests}"
    message += f". {budget_left(budget)}"
    get_run_logger().info("%s", message)
    artifacts.save_charge(charged)
    return message


def report_failure(name: str, error: DiffgenError) -> None:
    get_run_logger().error("%s", error)
    emit(name, _ending_of(error).event, {"message": str(error)})
    if isinstance(error, DataError):
        artifacts.save_failed_checks(name, error)


def report_interruption(period: str | None, outcome_so_far: str) -> None:
    """Leave word in the run's log of what a signal, or a cancel in the UI, has cost."""
    where = f" at {period}. For that period:" if period else "."
    get_run_logger().error("The run was stopped%s %s", where, outcome_so_far)


def report_success(receipt: Receipt, changes: StatusChanges) -> None:
    log = get_run_logger()
    log.info("%s", _success_message([receipt]))
    for advice in receipt.advice:
        log.warning("%s", advice)
    announce(changes)
    artifacts.save_result(receipt)


def announce(changes: StatusChanges) -> None:
    """Emit an event for each version whose status is new, and update the runs that awaited it."""
    for receipt in changes.receipts:
        status, budget = receipt.status, receipt.budget
        message = f"{title(receipt)} is {status}."
        if status == HELD:
            message = f"{title(receipt)} is awaiting approval. {how_to_decide(receipt)}"
        payload = {
            "version": receipt.version,
            "message": message,
            "budget_left": budget["left"],
            "delta_left": budget["delta_left"],
            **{key: budget.get(key) for key in ("period", "next_period", "left_for_next_period")},
            "epsilon": receipt.epsilon_exact,
            "delta": receipt.delta_exact,
        }
        emit(receipt.name, AWAITING_APPROVAL.event if status == HELD else status, payload)
    if any(receipt.status != HELD for receipt in changes.receipts):
        _complete_decided_runs(changes)


def _complete_decided_runs(changes: StatusChanges) -> None:
    """Rename the state of each run that awaited approval, once all its versions are decided."""
    awaiting = FlowRunFilter.model_validate(
        {"state": {"name": {"any_": [AWAITING_APPROVAL.state]}}}
    )
    with best_effort_client() as client:
        for run in client.read_flow_runs(flow_run_filter=awaiting):
            before = (run.state and run.state.message) or ""
            versions = held_versions_in(before, changes.name)
            statuses = {n: changes.statuses.get(n, HELD) for n in versions}
            if not statuses or HELD in statuses.values():
                continue
            words = {n: "approved" if s == PUBLISHED else s for n, s in statuses.items()}
            name, *others = set(words.values())
            decided = " ".join(f"{changes.name} v{n} was {word}." for n, word in words.items())
            state: State[Any] = Completed(
                name="Decided" if others else name.capitalize(),
                message=f"{decided} The run had ended with: {before}",
            )
            client.set_flow_run_state(run.id, state, force=True)


def emit(name: str, event: str, payload: dict[str, Any]) -> None:
    """Emit `diffgen.release.EVENT` about a published name."""
    resource = {"prefect.resource.id": f"diffgen.release.{name}", "prefect.resource.name": name}
    emit_event(f"diffgen.release.{event}", resource, payload=payload)
