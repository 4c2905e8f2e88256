"""Print how `diffgen release` ended: its verdict, what was published, its cost, and what next.

All of it comes from the receipt and the public file, so it tells nothing of the true rows.
"""

import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import click

from flows.cli import terminal
from flows.run.jobs.release import ReleaseJob
from flows.run.messages import budget_left, budget_totals, cost_of_version, outcome_of, parts_left
from flows.run.receipt import Receipt
from warehouse.releases.versions import release_by_id
from warehouse.storage.public_file import open_public
from warehouse.storage.status import HELD, PUBLISHED

# A column's generalized values are cut off after this many characters. The report has them all.
CUT_CHARACTERS_SHOWN = 140


def show_release(receipt: Receipt, warehouse: Path | None, *, with_next_step: bool = True) -> None:
    """`warehouse` is the one that the command was given, which the next command needs too."""
    if receipt.verdict:
        click.secho(f"{receipt.verdict}\n", bold=True)
    if receipt.cut:
        _show_tables(receipt, receipt.cut)
    contents, accuracy = _contents_and_accuracy(receipt)
    sections = {"What": contents, "Cost": _cost(receipt), "Trust": accuracy, "Note": receipt.advice}
    if with_next_step:
        sections["Next"] = _next_steps(receipt, warehouse)
    click.echo(outcome_of(receipt))
    for heading, lines in sections.items():
        for number, line in enumerate(lines):
            click.echo(f"  {'' if number else heading + ':':<7}{line}")


def _show_tables(receipt: Receipt, cut: Mapping[str, Sequence[str | None]]) -> None:
    click.echo(f"released.{receipt.name}_v{receipt.version} counts the rows in these groups:\n")
    rows = [
        (column, " | ".join(value or "NULL" for value in values)[:CUT_CHARACTERS_SHOWN])
        for column, values in cut.items()
    ]
    terminal.print_table(["column", "generalized values"], rows)
    click.echo(f"\nTables: {', '.join(receipt.tables)}\n")


def _contents_and_accuracy(receipt: Receipt) -> tuple[list[str], list[str]]:
    if receipt.status == HELD:
        return (
            ["Nothing yet. Its tables stay in the warehouse until an officer approves them."],
            ["Its report opens with a verdict on what can be asked of it."],
        )
    if receipt.status == PUBLISHED:
        with open_public(receipt.public_file) as public:
            stored = release_by_id(public, receipt.release_id)
            # The run has let go of the warehouse, so an officer may have withdrawn it since.
            if stored.status == PUBLISHED:
                where = f"The file for analysts is {receipt.public_file}"
                accuracy = ReleaseJob.describe_accuracy(stored)
                return [ReleaseJob.describe_contents(stored), where], accuracy
    return ["Nothing. The public file has none of this version's tables."], []


def _cost(receipt: Receipt) -> list[str]:
    cost, budget = cost_of_version(receipt), receipt.budget
    spent = (
        f"{'It is ' if receipt.series else ''}{cost}."
        if receipt.charged
        else f"Nothing now. An earlier run paid {cost}."
    )
    if receipt.status == HELD:
        spent += " That stays spent, approved or not."
    of_epsilon, *of_delta = budget_totals(budget)
    lines = [f"{spent} {of_epsilon}", *of_delta]
    if receipt.series:
        lines += parts_left(budget)
    elif receipt.period:
        lines.append(budget_left(budget))
    if receipt.delta and receipt.steps:
        lines.append(_use_of_delta(receipt.steps))
    return lines


def _use_of_delta(steps: Sequence[Mapping[str, Any]]) -> str:
    if rhos := [step["rho"] for step in steps if step["rho"]]:
        return (
            f"Its δ bought Gaussian noise: {len(rhos)} of its {len(steps)} steps ran under zCDP, "
            f"at ρ={sum(rhos):.4g} in all."
        )
    return "It drew no Gaussian noise, as that would have been wider. Its δ is spent all the same."


def _next_steps(receipt: Receipt, warehouse: Path | None) -> list[str]:
    where = f" --warehouse {shlex.quote(str(warehouse))}" if warehouse else ""
    which = f"{receipt.name} --version {receipt.version}{where}"
    if receipt.status == PUBLISHED:
        query = f"SELECT count(*) AS n FROM released.{receipt.name}_v{receipt.version}_rows"
        asking = [f'`diffgen ask "{query}"{where}` asks a first question.']
        reporting = [f"`diffgen report {which}` writes a page about it for analysts."]
        return reporting if receipt.margin_factor is None else asking + reporting
    if receipt.status == HELD:
        return [
            f"`diffgen report {which}` writes that report, for the officer.",
            f"`diffgen approve {which} --by WHO` publishes it. `diffgen reject` keeps it back.",
        ]
    return ["To draw afresh, at a new charge, pass a new --key."]
