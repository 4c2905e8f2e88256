"""What an operator sees in Prefect: run names, states, logs and events."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any

from prefect import State, get_run_logger
from prefect.client.schemas.filters import FlowRunFilter
from prefect.events import emit_event
from prefect.runtime import flow_run
from prefect.states import Completed, Failed

from diffgen.errors import BudgetError, DataError, DiffgenError, UsageError
from diffgen.spec import Spec
from diffgen.spec.epsilon_delta import in_words
from flows import artifacts
from flows.arguments import as_spec
from flows.attempts import this_attempt
from flows.reaching import impatient_client
from flows.run.claims import choose_span
from flows.run.discovering import discovery_job
from flows.run.jobs import published_name
from flows.run.receipt import News, Receipt
from flows.run.results import Charged
from flows.run.wording import budget_left, next_step, outcome_of, title
from warehouse.storage.status import HELD, PUBLISHED

OUTCOMES: dict[type[DiffgenError], tuple[str, str]] = {
    BudgetError: ("Refused", "refused"),
    DataError: ("ChecksFailed", "checks-failed"),
    UsageError: ("BadSpec", "bad-spec"),
    DiffgenError: ("Failed", "failed"),
}
AWAITING_STATE, AWAITING_EVENT = "AwaitingApproval", "awaiting-approval"


def outcome(error: DiffgenError) -> tuple[str, str]:
    """The state's name, and the last word of the event."""
    return next(names for kind, names in OUTCOMES.items() if isinstance(error, kind))


def failed(error: DiffgenError, *, raises: bool = True) -> State[Any]:
    """With `raises`, asking the state for its result raises the error itself."""
    return Failed(name=outcome(error)[0], message=str(error), data=error if raises else None)


def completed(receipts: Sequence[Receipt], result: object = None) -> State[Any]:
    name = AWAITING_STATE if any(r.status == HELD for r in receipts) else "Completed"
    return Completed(name=name, message=success_message(receipts), data=result)


def success_message(receipts: Sequence[Receipt]) -> str:
    last = receipts[-1]
    parts = [outcome_of(receipt) for receipt in receipts]
    if last.tables:
        whose = f" of v{last.version}" if receipts[1:] else ""
        parts.append(f"Tables{whose}: {', '.join(last.tables)}. Public file: {last.public_file}.")
    if last.status == HELD:
        parts.append(next_step(last))
    return " ".join([*parts, budget_left(last.budget)])


def run_name(spec: Spec, kind: str, period: str | None, scheduled_for: datetime) -> str:
    name = published_name(spec, kind)
    with suppress(UsageError):
        if span := choose_span(spec, period, scheduled_for):
            return f"{name} for {span.label}"
    return f"{name} on {scheduled_for:%Y-%m-%d %H:%M}"


def _called(flow: str) -> tuple[Spec, str]:
    """The spec that the current flow run was called with, and the kind of its job."""
    given = flow_run.parameters
    if flow != "discover":
        return as_spec(given["spec"]), flow
    job = discovery_job(**{k: v for k, v in given.items() if k not in ("warehouse", "key")})
    return job.spec, job.kind


def called_name(kind: str) -> str:
    """What the current flow run was called to publish, as far as its spec can be read."""
    try:
        return published_name(*_called(kind))
    except DiffgenError:
        return kind


def called_run_name(kind: str) -> str:
    try:
        spec, kind = _called(kind)
    except DiffgenError:
        return f"{kind} of an unreadable spec"
    return run_name(spec, kind, flow_run.parameters.get("period"), this_attempt().scheduled_for)


def report_charge(charged: Charged) -> str:
    """Record a charge before anything can go wrong after it. Returns its task's message."""
    budget, cost = charged.budget, in_words(charged.epsilon, charged.delta)
    message = f"Charged {cost} to {budget['source']}, as charge {charged.charge_id}"
    if tests := ", ".join(map(str, charged.test_charge_ids)):
        message += f" and its readiness test's, {tests}"
    message += f". {budget_left(budget)}"
    get_run_logger().info("%s", message)
    artifacts.of_charge(charged)
    return message


def report_failure(name: str, error: DiffgenError) -> None:
    get_run_logger().error("%s", error)
    emit(name, outcome(error)[1], {"message": str(error)})
    if isinstance(error, DataError):
        artifacts.of_failed_checks(name, error)


def report_success(receipt: Receipt, news: News) -> None:
    log = get_run_logger()
    log.info("%s", success_message([receipt]))
    for advice in receipt.advice:
        log.warning("%s", advice)
    announce(news)
    artifacts.of_result(receipt)


def announce(news: News) -> None:
    """An event for each version whose status is new. Its run then no longer awaits approval."""
    for receipt in news.receipts:
        status = receipt.status
        message = f"{title(receipt)} is {status}."
        if status == HELD:
            message = f"{title(receipt)} is awaiting approval. {next_step(receipt)}"
        payload = {"version": receipt.version, "message": message, **_room(receipt.budget)}
        payload |= {"epsilon": receipt.epsilon_exact, "delta": receipt.delta_exact}
        emit(receipt.name, AWAITING_EVENT if status == HELD else status, payload)
    if any(receipt.status != HELD for receipt in news.receipts):
        _end_waits(news)


def _end_waits(news: News) -> None:
    """A run's message names the versions that it waits for, whether it stored or served them."""
    awaiting = FlowRunFilter.model_validate({"state": {"name": {"any_": [AWAITING_STATE]}}})
    naming = rf"(?:^| ){re.escape(news.name)} v([0-9]+)(?: for \S+)? is awaiting approval"
    with impatient_client() as client:
        for run in client.read_flow_runs(flow_run_filter=awaiting):
            before = (run.state and run.state.message) or ""
            fates = {int(n): news.statuses.get(int(n), HELD) for n in re.findall(naming, before)}
            if fates and HELD not in fates.values():
                words = {n: "approved" if f == PUBLISHED else f for n, f in fates.items()}
                name, *others = set(words.values())
                said = " ".join(f"{news.name} v{n} was {word}." for n, word in words.items())
                state: State[Any] = Completed(
                    name="Decided" if others else name.capitalize(),
                    message=f"{said} The run had ended with: {before}",
                )
                client.set_flow_run_state(run.id, state, force=True)


def _room(budget: dict[str, Any]) -> dict[str, Any]:
    room = {"budget_left": budget["left"], "delta_left": budget["delta_left"]}
    return room | {
        key: budget.get(key) for key in ("period", "next_period", "left_for_next_period")
    }


def emit(name: str, what: str, payload: dict[str, Any]) -> None:
    resource = {"prefect.resource.id": f"diffgen.release.{name}", "prefect.resource.name": name}
    emit_event(f"diffgen.release.{what}", resource, payload=payload)
