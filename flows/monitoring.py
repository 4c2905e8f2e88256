"""What an operator sees in Prefect: run names, states, artifacts and events."""

import re
from contextlib import suppress
from datetime import datetime
from typing import Any

from prefect import get_run_logger
from prefect.artifacts import create_markdown_artifact
from prefect.events import emit_event

from diffgen.errors import BudgetError, DataError, DiffgenError, UsageError
from flows.claims import choose_span
from flows.jobs import Job
from flows.run import Run

OUTCOMES: dict[type[DiffgenError], tuple[str, str]] = {
    BudgetError: ("Refused", "refused"),
    DataError: ("ChecksFailed", "checks-failed"),
    UsageError: ("BadSpec", "bad-spec"),
    DiffgenError: ("Failed", "failed"),
}


def outcome(error: DiffgenError) -> tuple[str, str]:
    """The state's name, and the last word of the event."""
    return next(names for kind, names in OUTCOMES.items() if isinstance(error, kind))


def run_name(job: Job, period: str | None, scheduled_for: datetime) -> str:
    with suppress(UsageError):
        if span := choose_span(job.spec, period, scheduled_for):
            return f"{job.name} for {span.label}"
    return f"{job.name} on {scheduled_for:%Y-%m-%d %H:%M}"


def report_failure(name: str, error: DiffgenError) -> None:
    private = " The steward has details in `private.findings`." if error.details else ""
    get_run_logger().error("%s%s", error, private)
    _emit(name, outcome(error)[1], {"message": str(error)})


def report_success(run: Run) -> str:
    result = run.result
    budget, name = result["budget"], result["name"]
    tables: dict[str, list[dict[str, Any]]] = {
        "checks": [{"suite": v.suite, "check": v.check, "passed": v.passed} for v in run.verdicts],
        "cut": [
            {"column": column, "values": " · ".join(value or "NULL" for value in values)}
            for column, values in result.get("cut", {}).items()
        ],
        "steps": [
            {"purpose": s["purpose"], "mechanism": s["mechanism"], "ε": f"{s['epsilon']:.4g}"}
            for s in result["steps"]
        ],
        "budget": [
            {"source": budget["source"]}
            | {k: budget[f"{k}_exact"] for k in ("cap", "spent", "left")}
        ],
    }
    titles = {
        "checks": "Checks passed",
        "cut": "The cut",
        "steps": "ε steps",
        "budget": "Budget left",
    }
    for kind, rows in tables.items():
        if rows:
            key = f"{name.lower().replace('_', '-')}-{kind}"
            create_markdown_artifact(_markdown(rows), key=key, description=titles[kind])
    verb = "Published" if result["charged"] else "Served the stored"
    message = f"{verb} {name} v{result['version']}. Budget left: {budget['left_exact']}."
    get_run_logger().info(message)
    for advice in result["advice"]:
        get_run_logger().warning(advice)
    _emit(name, "published", {"version": result["version"], "budget_left": budget["left"]})
    return message


def _markdown(rows: list[dict[str, Any]]) -> str:
    """Every mark is escaped, so that a category stays text in the UI."""

    def cell(value: object) -> str:
        return re.sub(r"[^\w .,:;?%+=/'()·−-]|_", lambda mark: f"&#{ord(mark[0])};", str(value))

    lines = [list(rows[0]), ["---"] * len(rows[0]), *(map(cell, row.values()) for row in rows)]
    return "\n".join("| " + " | ".join(line) + " |" for line in lines)


def _emit(name: str, what: str, payload: dict[str, Any]) -> None:
    resource = {"prefect.resource.id": f"diffgen.release.{name}", "prefect.resource.name": name}
    emit_event(f"diffgen.release.{what}", resource, payload=payload)
