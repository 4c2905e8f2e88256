"""`diffgen budget`: set and show each source's cap."""

from typing import Any

import click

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
    from diffgen.domain.cost import parse_epsilon
    from warehouse.ledger import charges
    from warehouse.ledger.budgets import read_budgets
    from warehouse.releases import publish
    from warehouse.sources.catalog import find_table, look_up_table
    from warehouse.storage.names import canonical_name

    if (epsilon is None) == (shares is None):
        raise click.UsageError("Give either EPSILON or --shares OTHER.")
    cap = None if epsilon is None else parse_epsilon(epsilon)
    with terminal.opened(create=external) as warehouse:
        known = read_budgets(warehouse.connection)

        def name_of(text: str, outside: bool) -> str:
            if found := look_up_table(warehouse, text):
                return found.name
            name = canonical_name(text)
            return name if outside or name in known else find_table(warehouse, text).name

        source = name_of(table, external)
        if cap is not None:
            charges.set_cap(warehouse, source, cap)
            if (found := look_up_table(warehouse, table)) and found.is_view:
                click.echo(
                    f"Note: {source} is a view. If it shows people of another source, a cap of its "
                    "own lets them be charged twice over. Before its first release, run "
                    f"`diffgen budget set {source} --shares OTHER`.",
                    err=as_json,
                )
        else:
            charges.share(warehouse, source, name_of(str(shares), False))
        publish.catch_up(warehouse)
        row = read_budgets(warehouse.connection)[source].describe(source)
    terminal.print_json(row) if as_json else print_budgets([row])


@budget.command()
@warehouse_option
@json_option
def show(as_json: bool) -> None:
    """Each source's cap, what it has spent, and what is left."""
    from warehouse.ledger.anchor import anchor_problem, missing_anchor
    from warehouse.ledger.budgets import read_budgets

    with terminal.opened() as warehouse:
        rows = [b.describe(source) for source, b in read_budgets(warehouse.connection).items()]
        if problem := missing_anchor(warehouse) or anchor_problem(warehouse):
            terminal.say(f"These figures cannot be trusted: {problem}")
    terminal.print_json(rows) if as_json else print_budgets(rows)


def print_budgets(rows: list[dict[str, Any]]) -> None:
    if not rows:
        click.echo("No source has a budget. Set one with `diffgen budget set TABLE EPSILON`.")
        return
    keys = ("source", "cap_exact", "spent_exact", "left_exact", "shares")
    terminal.print_table(
        [k.removesuffix("_exact") for k in keys], [[r[k] for k in keys] for r in rows]
    )
