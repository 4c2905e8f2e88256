"""Save a run's artifacts in Prefect. One that the server does not take is only a warning."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple
from uuid import UUID

from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import ArtifactCreate, ArtifactUpdate
from prefect.client.schemas.filters import ArtifactFilter
from prefect.client.schemas.objects import Artifact
from prefect.client.schemas.sorting import ArtifactSort
from prefect.runtime import flow_run, task_run

from diffgen.errors import DiffgenError
from flows.orchestration.prefect_client import best_effort_client, every_page
from flows.run.messages import all_that_is_left, outcome_of
from flows.run.receipt import Receipt
from flows.run.results import Charged
from warehouse.ledger.listing import as_lines

Rows = Sequence[Mapping[str, Any]]
# The budget's artifact lists the latest charges. More would make a long history's runs heavier.
CHARGES_SHOWN = 50
# The most runs that one request names, which a database must take as parameters.
RUNS_AT_ONCE = 200
# The last words of the keys of the artifacts that follow a version's status.
_OF_STATUS = ("cut", "steps", "receipt", "summary")


class Content(NamedTuple):
    """An artifact to save: the last word of its key, its title, and its Markdown or its JSON."""

    last_word: str
    title: str
    data: str | dict[str, Any]


def save_charge(charged: Charged) -> None:
    _save(charged.session.job.name, [_budget_artifact(charged.budget, charged.charges)])


def save_result(receipt: Receipt) -> None:
    """Save the receipt and its tables. A run that was charged has saved its budget already."""
    contents = _of_version(receipt, outcome_of(receipt))
    if not receipt.charged:
        contents.insert(0, _budget_artifact(receipt.budget, receipt.charges))
    if receipt.checks:
        contents.insert(0, Content("checks", "Checks passed", _markdown_table(receipt.checks)))
    _save(receipt.name, contents, receipt.version)


def save_failed_checks(name: str, error: DiffgenError) -> None:
    parts = [_escaped(error), *([_markdown_table(error.checks)] if error.checks else [])]
    _save(name, [Content("checks", "Checks failed", "\n\n".join(parts))])


def receipts_of(
    client: SyncPrefectClient, run_ids: Sequence[UUID], names: Iterable[str]
) -> Iterator[tuple[UUID, dict[str, Any]]]:
    """Each receipt that one of these runs left under one of these names, with that run's id."""
    keys = [_key(name, "receipt") for name in names]
    for start in range(0, len(run_ids), RUNS_AT_ONCE):
        for own in _saved(client, run_ids[start : start + RUNS_AT_ONCE], keys):
            if own.flow_run_id and isinstance(own.data, dict):
                yield own.flow_run_id, own.data


def _saved(client: SyncPrefectClient, run_ids: Sequence[UUID], keys: list[str]) -> list[Artifact]:
    wanted = ArtifactFilter.model_validate(
        {"flow_run_id": {"any_": run_ids}, "key": {"any_": keys}}
    )
    return every_page(client.read_artifacts, artifact_filter=wanted, sort=ArtifactSort.ID_DESC)


def revise(client: SyncPrefectClient, run_id: UUID, receipt: Receipt, sentence: str) -> None:
    """Bring a finished run's artifacts up to a decision on its version, which `sentence` gives.

    They are changed in place, so that an old version's do not become the latest under their keys.
    """
    saved = _saved(client, [run_id], [_key(receipt.name, word) for word in (*_OF_STATUS, "budget")])
    receipts = [own.data for own in saved if isinstance(own.data, dict)]
    for old in (own for own in receipts if own["version"] == receipt.version):
        receipt = replace(receipt, checks=old["checks"], charged=old["charged"])
    # Formats 1 and 2 did not mark an artifact with its version.
    unmarked = str(receipt.version) if len({own["version"] for own in receipts}) < 2 else None
    contents = {own.last_word: own for own in _of_version(receipt, sentence)}
    for word in _OF_STATUS:
        content = contents.get(word)
        earlier = [
            own.id
            for own in saved
            if own.key == _key(receipt.name, word)
            and (own.metadata_ or {}).get("version", unmarked) == str(receipt.version)
        ]
        if content and not earlier:
            _create(client, receipt.name, content, receipt.version, run_id)
        for artifact_id in earlier:
            if content:
                update = ArtifactUpdate(data=content.data, description=content.title)
                client.update_artifact(artifact_id, update)
            else:
                client.delete_artifact(artifact_id)
    _create(client, receipt.name, _budget_artifact(receipt.budget, receipt.charges), None, run_id)
    for own in saved:
        if own.key == _key(receipt.name, "budget"):
            client.delete_artifact(own.id)


def _of_version(receipt: Receipt, sentence: str) -> list[Content]:
    cut = [
        {"column": column, "values": " · ".join(value or "NULL" for value in values)}
        for column, values in (receipt.cut or {}).items()
    ]
    facts: dict[str, object] = {"status": receipt.status}
    if series := receipt.series:
        facts["part"] = f"{series['part']} of {series['parts']}"
    whose = " of its whole series" if series else ""
    facts |= {
        f"ε{whose}": receipt.epsilon_exact,
        f"δ{whose}": receipt.delta_exact,
        "tables": ", ".join(receipt.tables) or "none are published",
        "public file": receipt.public_file,
    }
    summary = _markdown_table([{"": key, "this version": value} for key, value in facts.items()])
    said = "\n\n".join(map(_escaped, filter(None, [receipt.verdict, sentence])))
    version = f"v{receipt.version}"
    tables = (("cut", "The cut", cut), ("steps", "ε steps", _step_rows(receipt.steps)))
    return [
        *(Content(w, f"{title} of {version}", _markdown_table(r)) for w, title, r in tables if r),
        Content("receipt", f"Receipt of {version}", receipt.to_dict()),
        Content("summary", f"{version} is {receipt.status}", f"{said}\n\n{summary}"),
    ]


def _key(name: str, last_word: str) -> str:
    return f"{name.lower().replace('_', '-')}-{last_word}"


def _save(name: str, contents: Sequence[Content], version: int | None = None) -> None:
    with best_effort_client() as client:
        for content in contents:
            _create(client, name, content, version, flow_run.id, task_run.id)


def _create(
    client: SyncPrefectClient,
    name: str,
    content: Content,
    version: int | None,
    run_id: UUID,
    task_run_id: UUID | None = None,
) -> None:
    client.create_artifact(
        ArtifactCreate(
            key=_key(name, content.last_word),
            description=content.title,
            type="markdown" if isinstance(content.data, str) else "result",
            data=content.data,
            metadata_={"version": str(version)} if version else None,
            flow_run_id=run_id,
            task_run_id=task_run_id,
        )
    )


def _budget_artifact(budget: Mapping[str, Any], charges: Sequence[dict[str, Any]]) -> Content:
    amounts, has_delta = ("cap", "spent", "left"), budget["delta_cap"] or budget["delta_spent"]
    left = {"source": budget["source"]} | {k: budget[f"{k}_exact"] for k in amounts}
    keys = {"charge": "charge_id", "date": "charged_on", "for": "purpose", "ε": "epsilon_exact"}
    if has_delta:
        left |= {f"δ {k}": budget[f"delta_{k}_exact"] for k in amounts}
        keys["δ"] = "delta_exact"
    if budget["worst_period"]:
        left["on its dearest period"] = budget["worst_period"]
    keys["status"] = "status"
    lines = as_lines(charges)[::-1]
    listed = [{word: c[key] for word, key in keys.items()} for c in lines[:CHARGES_SHOWN]]
    parts = [_escaped(all_that_is_left(budget)), _markdown_table([left]), _markdown_table(listed)]
    if len(lines) > len(listed):
        parts.append(f"`diffgen audit` lists all {len(lines):,} charges.")
    return Content("budget", "Budget and charges", "\n\n".join(parts))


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
