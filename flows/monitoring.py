"""What an operator sees in Prefect: run names, states, artifacts and events."""

import re
from contextlib import suppress
from datetime import datetime
from typing import Any

from httpx import HTTPError
from prefect import State, get_client, get_run_logger
from prefect.client.schemas.actions import ArtifactCreate
from prefect.events import emit_event
from prefect.runtime import flow_run
from prefect.states import Failed

from diffgen.errors import BudgetError, DataError, DiffgenError, UsageError
from diffgen.spec import Spec
from flows.arguments import as_spec
from flows.attempts import this_attempt
from flows.run.claims import choose_span
from flows.run.jobs import published_name
from flows.run.receipt import Receipt

OUTCOMES: dict[type[DiffgenError], tuple[str, str]] = {
    BudgetError: ("Refused", "refused"),
    DataError: ("ChecksFailed", "checks-failed"),
    UsageError: ("BadSpec", "bad-spec"),
    DiffgenError: ("Failed", "failed"),
}


def outcome(error: DiffgenError) -> tuple[str, str]:
    """The state's name, and the last word of the event."""
    return next(names for kind, names in OUTCOMES.items() if isinstance(error, kind))


def failed(error: DiffgenError, *, raises: bool = True) -> State[Any]:
    """With `raises`, asking the state for its result raises the error itself."""
    return Failed(name=outcome(error)[0], message=str(error), data=error if raises else None)


def run_name(spec: Spec, kind: str, period: str | None, scheduled_for: datetime) -> str:
    name = published_name(spec, kind)
    with suppress(UsageError):
        if span := choose_span(spec, period, scheduled_for):
            return f"{name} for {span.label}"
    return f"{name} on {scheduled_for:%Y-%m-%d %H:%M}"


def called_name(kind: str) -> str:
    """What the current flow run was called to publish, as far as its spec can be read."""
    try:
        return published_name(as_spec(flow_run.parameters["spec"]), kind)
    except DiffgenError:
        return kind


def called_run_name(kind: str) -> str:
    try:
        spec = as_spec(flow_run.parameters["spec"])
    except DiffgenError:
        return f"{kind} of an unreadable spec"
    return run_name(spec, kind, flow_run.parameters.get("period"), this_attempt().scheduled_for)


def report_failure(name: str, error: DiffgenError) -> None:
    get_run_logger().error("%s", error)
    _emit(name, outcome(error)[1], {"message": str(error)})


def success_message(receipt: Receipt) -> str:
    verb = "Published" if receipt.charged else "Served the stored"
    left = receipt.budget["left_exact"]
    if receipt.budget["delta_cap"]:
        left += f", and δ={receipt.budget['delta_left_exact']}"
    return f"{verb} {receipt.name} v{receipt.version}. Budget left: {left}."


def report_success(receipt: Receipt) -> None:
    """The release is published by now, so an artifact that the server refuses is only a warning."""
    log = get_run_logger()
    try:
        _create_artifacts(receipt)
    except HTTPError as error:
        log.warning("The run's artifacts were not saved (%s).", type(error).__name__)
    log.info(success_message(receipt))
    for advice in receipt.advice:
        log.warning(advice)
    payload = {"version": receipt.version, "budget_left": receipt.budget["left"]}
    payload |= {"delta_left": receipt.budget["delta_left"]}
    _emit(receipt.name, "published", payload)


def _create_artifacts(receipt: Receipt) -> None:
    budget, name = receipt.budget, receipt.name.lower().replace("_", "-")
    cut = [
        {"column": column, "values": " · ".join(value or "NULL" for value in values)}
        for column, values in (receipt.cut or {}).items()
    ]
    amounts = ("cap", "spent", "left")
    left = {"source": budget["source"]} | {k: budget[f"{k}_exact"] for k in amounts}
    if budget["delta_cap"] or budget["delta_spent"]:
        left |= {f"δ {k}": budget[f"delta_{k}_exact"] for k in amounts}
    tables = (
        ("checks", "Checks passed", receipt.checks),
        ("cut", "The cut", cut),
        ("steps", "ε steps", _step_rows(receipt.steps)),
        ("budget", "Budget left", [left]),
    )
    artifacts = [(key, title, "markdown", _markdown(rows)) for key, title, rows in tables if rows]
    with get_client(sync_client=True) as client:
        for key, title, kind, data in [
            *artifacts,
            ("receipt", "Receipt", "result", receipt.to_dict()),
        ]:
            client.create_artifact(
                ArtifactCreate(
                    key=f"{name}-{key}",
                    description=title,
                    type=kind,
                    data=data,
                    flow_run_id=flow_run.id,
                )
            )


def _step_rows(steps: list[dict[str, Any]]) -> list[dict[str, Any]]:
    rows = [
        {"purpose": s["purpose"], "mechanism": s["mechanism"], "ε": f"{s['epsilon']:.4g}"}
        for s in steps
    ]
    if any(step["rho"] for step in steps):
        for row, step in zip(rows, steps, strict=True):
            row["ρ"] = f"{step['rho']:.4g}" if step["rho"] else ""
            row["ε"] += " (a share)" if step["rho"] else ""
    return rows


def _markdown(rows: list[dict[str, Any]]) -> str:
    """Every mark is escaped, so that a category stays text in the UI."""

    def cell(value: object) -> str:
        return re.sub(r"[^\w .,:;?%+=/'()·−-]|_", lambda mark: f"&#{ord(mark[0])};", str(value))

    lines = [list(rows[0]), ["---"] * len(rows[0]), *(map(cell, row.values()) for row in rows)]
    return "\n".join("| " + " | ".join(line) + " |" for line in lines)


def _emit(name: str, what: str, payload: dict[str, Any]) -> None:
    resource = {"prefect.resource.id": f"diffgen.release.{name}", "prefect.resource.name": name}
    emit_event(f"diffgen.release.{what}", resource, payload=payload)
