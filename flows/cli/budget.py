"""`diffgen budget`: set and show each source's cap, and renew a series."""

from typing import Any

import click

from flows import steward
from flows.cli import terminal
from flows.cli.terminal import json_option, warehouse_option


@click.group()
@warehouse_option
def budget() -> None:
    """Set or show how much ε and δ each source may spend."""


@budget.command("set", context_settings={"ignore_unknown_options": True})
@click.argument("table")
@click.argument("epsilon", required=False)
@click.option("--delta", metavar="D", help="Cap δ too, such as 1e-8. Without it that cap is 0.")
@click.option("--shares", metavar="OTHER", help="Join the budget of a source with the same people.")
@click.option(
    "--separate",
    metavar="OTHER",
    multiple=True,
    help="Declare that OTHER, which reads the same table, holds none of these people. Repeatable.",
)
@click.option(
    "--external", is_flag=True, help="The source is not in the warehouse: a spec's `read`."
)
@warehouse_option
@json_option
def set_(
    table: str,
    epsilon: str | None,
    delta: str | None,
    shares: str | None,
    separate: tuple[str, ...],
    external: bool,
    as_json: bool,
) -> None:
    """Cap the ε and δ that TABLE may ever spend, what it has spent included."""
    if delta is not None and shares is not None:
        raise click.UsageError(f"A shared budget has one cap on δ. Set it on {shares}.")
    if shares is not None and separate:
        raise click.UsageError("Give --shares and --separate in two commands.")
    path = terminal.warehouse()
    if epsilon is not None and shares is None:
        row = steward.set_budget(
            table, epsilon, delta=delta, external=external, separate=separate, warehouse=path
        )
    elif shares is not None and epsilon is None:
        row = steward.share_budget(table, shares, external=external, warehouse=path)
    elif separate and delta is None:
        row = steward.separate_budget(table, separate, warehouse=path)
    else:
        raise click.UsageError("Give either EPSILON or --shares OTHER.")
    for note in row["notes"]:
        click.echo(f"Note: {note}", err=as_json)
    terminal.print_json(row) if as_json else print_budgets([row])


@budget.command()
@click.argument("name")
@warehouse_option
@json_option
def renew(name: str, as_json: bool) -> None:
    """Let another series follow that of the release NAME, at a new charge.

    It begins with the first run that finds no part left, or whose spec has other terms.
    """
    row = steward.renew_series(name, warehouse=terminal.warehouse())
    terminal.print_json(row) if as_json else print_budgets([row])
    click.echo(
        f"Nothing is charged yet. The first run of {name} that finds no part left, or has other "
        "terms, is charged for one new series.",
        err=as_json,
    )
    for note in row["notes"]:
        click.echo(f"Note: {note}", err=as_json)


@budget.command()
@warehouse_option
@json_option
def show(as_json: bool) -> None:
    """Each source's cap, what it has spent, and what is left, of a series too."""
    rows = steward.budgets(warehouse=terminal.warehouse())
    terminal.print_json(rows) if as_json else print_budgets(rows)


def print_budgets(rows: list[dict[str, Any]]) -> None:
    from warehouse.ledger.series import series_in_words

    if not rows:
        click.echo("No source has a budget. Set one with `diffgen budget set TABLE EPSILON`.")
        return
    amounts = ("cap", "spent", "left")
    keys = {"source": "source"} | {name: f"{name}_exact" for name in amounts}
    if any(row["delta_cap"] or row["delta_spent"] for row in rows):
        keys |= {f"δ {name}": f"delta_{name}_exact" for name in amounts}
    keys["shares"] = "shares"
    terminal.print_table(list(keys), [[row[key] for key in keys.values()] for row in rows])
    for row in rows:
        for series in row["series"]:
            click.echo(series_in_words(series))
        if row["worst_period"]:
            click.echo(
                f"{row['source']}: each period has the cap to itself. Spent and left are for "
                f"{row['worst_period']}, the dearest. "
                f"A new period has {row['left_for_new_period']}."
            )
