"""A run's artifacts in Prefect. One that the server does not take is only a warning."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from prefect.client.schemas.actions import ArtifactCreate
from prefect.runtime import flow_run, task_run

from diffgen.errors import DiffgenError
from flows.reaching import impatient_client
from flows.run.receipt import Receipt
from flows.run.results import Charged
from flows.run.wording import budget_left, outcome_of

Rows = Sequence[Mapping[str, Any]]
# The last word of its key, its title, and its Markdown or its JSON.
Artifact = tuple[str, str, str | dict[str, Any]]
CHARGES_SHOWN = 50


def of_charge(charged: Charged) -> None:
    _save(charged.session.job.name, [_budget(charged.budget, charged.charges)])


def of_result(receipt: Receipt) -> None:
    """A run that was charged has its budget's artifact already."""
    cut = [
        {"column": column, "values": " · ".join(value or "NULL" for value in values)}
        for column, values in (receipt.cut or {}).items()
    ]
    facts = {
        "status": receipt.status,
        "ε": receipt.epsilon_exact,
        "δ": receipt.delta_exact,
        "tables": ", ".join(receipt.tables) or "none are published",
        "public file": receipt.public_file,
    }
    summary = _table([{"": key, "this version": value} for key, value in facts.items()])
    tables = (
        ("checks", "Checks passed", receipt.checks),
        ("cut", "The cut", cut),
        ("steps", "ε steps", _step_rows(receipt.steps)),
    )
    _save(
        receipt.name,
        [
            *((key, title, _table(rows)) for key, title, rows in tables if rows),
            *([] if receipt.charged else [_budget(receipt.budget, receipt.charges)]),
            ("receipt", "Receipt", receipt.to_dict()),
            ("summary", "What this run did", f"{_text(outcome_of(receipt))}\n\n{summary}"),
        ],
    )


def of_failed_checks(name: str, error: DiffgenError) -> None:
    parts = [_text(error), *([_table(error.checks)] if error.checks else [])]
    _save(name, [("checks", "Checks failed", "\n\n".join(parts))])


def _save(name: str, artifacts: Sequence[Artifact]) -> None:
    with impatient_client() as client:
        for key, title, data in artifacts:
            client.create_artifact(
                ArtifactCreate(
                    key=f"{name.lower().replace('_', '-')}-{key}",
                    description=title,
                    type="markdown" if isinstance(data, str) else "result",
                    data=data,
                    flow_run_id=flow_run.id,
                    task_run_id=task_run.id,
                )
            )


def _budget(budget: Mapping[str, Any], charges: Rows) -> Artifact:
    amounts, has_delta = ("cap", "spent", "left"), budget["delta_cap"] or budget["delta_spent"]
    left = {"source": budget["source"]} | {k: budget[f"{k}_exact"] for k in amounts}
    keys = {"charge": "charge_id", "date": "charged_on", "for": "purpose", "ε": "epsilon_exact"}
    if has_delta:
        left |= {f"δ {k}": budget[f"delta_{k}_exact"] for k in amounts}
        keys["δ"] = "delta_exact"
    if budget["worst_period"]:
        left["on its dearest period"] = budget["worst_period"]
    keys["status"] = "status"
    listed = [{word: c[key] for word, key in keys.items()} for c in charges[::-1][:CHARGES_SHOWN]]
    parts = [_text(budget_left(budget)), _table([left]), _table(listed)]
    if len(charges) > len(listed):
        parts.append(f"`diffgen audit` lists all {len(charges):,} charges.")
    return "budget", "Budget and charges", "\n\n".join(parts)


def _step_rows(steps: Rows) -> Rows:
    rows = [
        {"purpose": s["purpose"], "mechanism": s["mechanism"], "ε": f"{s['epsilon']:.4g}"}
        for s in steps
    ]
    if any(step["rho"] for step in steps):
        for row, step in zip(rows, steps, strict=True):
            row["ρ"] = f"{step['rho']:.4g}" if step["rho"] else ""
            row["ε"] += " (a share)" if step["rho"] else ""
    return rows


def _text(value: object) -> str:
    """Every mark is escaped, so that a category stays text in the UI."""
    marks = r"[^\w .,:;?%+=/'()·−-]|(?<![^\W_])_|_(?![^\W_])"
    return re.sub(marks, lambda mark: f"&#{ord(mark[0])};", str(value))


def _table(rows: Rows) -> str:
    lines = [list(rows[0]), ["---"] * len(rows[0]), *(map(_text, row.values()) for row in rows)]
    return "\n".join("| " + " | ".join(line) + " |" for line in lines)
