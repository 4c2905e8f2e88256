"""Save a run's artifacts in Prefect. One that the server does not take is only a warning."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from prefect.client.schemas.actions import ArtifactCreate
from prefect.runtime import flow_run, task_run

from diffgen.errors import DiffgenError
from flows.orchestration.prefect_client import best_effort_client
from flows.run.messages import budget_left, outcome_of
from flows.run.receipt import Receipt
from flows.run.results import Charged

Rows = Sequence[Mapping[str, Any]]
# The last word of its key, its title, and its Markdown or its JSON.
Artifact = tuple[str, str, str | dict[str, Any]]
# The budget's artifact lists the latest charges. More would make a long series' runs heavier.
CHARGES_SHOWN = 50


def save_charge(charged: Charged) -> None:
    _save(charged.session.job.name, [_budget_artifact(charged.budget, charged.charges)])


def save_result(receipt: Receipt) -> None:
    """Save the receipt and its tables. A run that was charged has saved its budget already."""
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
    summary = _markdown_table([{"": key, "this version": value} for key, value in facts.items()])
    said = "\n\n".join(map(_escaped, filter(None, [receipt.verdict, outcome_of(receipt)])))
    tables = (
        ("checks", "Checks passed", receipt.checks),
        ("cut", "The cut", cut),
        ("steps", "ε steps", _step_rows(receipt.steps)),
    )
    _save(
        receipt.name,
        [
            *((key, title, _markdown_table(rows)) for key, title, rows in tables if rows),
            *([] if receipt.charged else [_budget_artifact(receipt.budget, receipt.charges)]),
            ("receipt", "Receipt", receipt.to_dict()),
            ("summary", "What this run did", f"{said}\n\n{summary}"),
        ],
    )


def save_failed_checks(name: str, error: DiffgenError) -> None:
    parts = [_escaped(error), *([_markdown_table(error.checks)] if error.checks else [])]
    _save(name, [("checks", "Checks failed", "\n\n".join(parts))])


def _key(name: str, last_word: str) -> str:
    return f"{name.lower().replace('_', '-')}-{last_word}"


def _save(name: str, artifacts: Sequence[Artifact]) -> None:
    with best_effort_client() as client:
        for key, title, data in artifacts:
            client.create_artifact(
                ArtifactCreate(
                    key=_key(name, key),
                    description=title,
                    type="markdown" if isinstance(data, str) else "result",
                    data=data,
                    flow_run_id=flow_run.id,
                    task_run_id=task_run.id,
                )
            )


def _budget_artifact(budget: Mapping[str, Any], charges: Rows) -> Artifact:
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
    parts = [_escaped(budget_left(budget)), _markdown_table([left]), _markdown_table(listed)]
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


def _escaped(value: object) -> str:
    """Text with all that Markdown or HTML could act on escaped, so that a category stays text."""
    marks = r"[^\w .,:;?%+=/'()·−-]|(?<![^\W_])_|_(?![^\W_])"
    return re.sub(marks, lambda mark: f"&#{ord(mark[0])};", str(value))


def _markdown_table(rows: Rows) -> str:
    lines = [list(rows[0]), ["---"] * len(rows[0]), *(map(_escaped, row.values()) for row in rows)]
    return "\n".join("| " + " | ".join(line) + " |" for line in lines)
