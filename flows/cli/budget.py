"""`diffgen budget`: set and show each source's cap."""

from typing import Any

import click

from flows import steward
from flows.cli import terminal
from flows.cli.terminal import json_option, warehouse_option


@click.group()
@warehouse_option
def budget() -> None:
    """Set or show how much ε each source may spend."""


@budget.command("set", context_settings={"ignore_unknown_options": True})
@click.argument("table")
@click.argument("epsilon", required=False)
@click.option("--shares", metavar="OTHER", help="Join the budget of a source with the same people.")
@click.option(
    "--external", is_flag=True, help="The source is not in the warehouse: a spec's `read`."
)
@warehouse_option
@json_option
def set_(
    table: str, epsilon: str | None, shares: str | None, external: bool, as_json: bool
) -> None:
    """Cap the ε that TABLE may ever spend, what it has spent included."""
    if epsilon is not None and shares is None:
        row = steward.set_budget(table, epsilon, external=external, warehouse=terminal.warehouse())
    elif shares is not None and epsilon is None:
        row = steward.share_budget(table, shares, external=external, warehouse=terminal.warehouse())
    else:
        raise click.UsageError("Give either EPSILON or --shares OTHER.")
    for note in row["notes"]:
        click.echo(f"Note: {note}", err=as_json)
    terminal.print_json(row) if as_json else print_budgets([row])


@budget.command()
@warehouse_option
@json_option
def show(as_json: bool) -> None:
    """Each source's cap, what it has spent, and what is left."""
    rows = steward.budgets(warehouse=terminal.warehouse())
    terminal.print_json(rows) if as_json else print_budgets(rows)


def print_budgets(rows: list[dict[str, Any]]) -> None:
    if not rows:
        click.echo("No source has a budget. Set one with `diffgen budget set TABLE EPSILON`.")
        return
    keys = ("source", "cap_exact", "spent_exact", "left_exact", "shares")
    terminal.print_table(
        [k.removesuffix("_exact") for k in keys], [[r[k] for k in keys] for r in rows]
    )
