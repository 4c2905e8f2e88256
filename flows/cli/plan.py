"""`diffgen plan`: what a release would spend and buy."""

from pathlib import Path
from typing import Any

import click

from flows import steward
from flows.cli import terminal
from flows.cli.simulation import show_simulation
from flows.cli.terminal import json_option, spec_argument, warehouse_option


@click.command()
@spec_argument
@terminal.epsilon_option
@terminal.period_option
@click.option(
    "--expected-rows", type=click.IntRange(1), help="Roughly how many rows, if that is public."
)
@click.option(
    "--simulate", metavar="TABLE", help="Try a range of ε on TABLE, which you declare public."
)
@warehouse_option
@json_option
def plan(
    spec_file: Path,
    epsilon: str | None,
    period: str | None,
    expected_rows: int | None,
    simulate: str | None,
    as_json: bool,
) -> None:
    """Say what a release would spend and buy. Free, and from public facts alone."""
    spec, warehouse = terminal.read_spec(spec_file, epsilon), terminal.warehouse()
    result = steward.plan(spec, period=period, expected_rows=expected_rows, warehouse=warehouse)
    if simulate:
        result["simulation"] = steward.simulate(spec, simulate, warehouse=warehouse)
    if as_json:
        terminal.print_json(result)
        return
    _show_plan(result)
    if simulate:
        show_simulation(result["simulation"])


def _show_plan(plan: dict[str, Any]) -> None:
    period = f" for {plan['period']}" if plan["period"] else ""
    click.echo(
        f"{plan['name']}{period} would spend ε={plan['epsilon_exact']} of {plan['source']}, by the "
        f"{plan['method']} method. Privacy unit: {plan['unit']}.\n"
    )
    steps = [
        [n, step["purpose"], f"{step['epsilon']:.4g}", step["margin"] and f"±{step['margin']:,}"]
        for n, step in enumerate(plan["steps"], 1)
    ]
    terminal.print_table(["step", "what it buys", "ε", "95% margin per count"], steps)
    click.echo()
    if plan["left_out"] is not None:
        click.echo(f"Left out, and never read: {', '.join(plan['left_out']) or 'no column'}.")
    if budget := plan["budget"]:
        after = (
            f"{budget['left_after']} after this run" if budget["runs_that_fit"] else "too little"
        )
        click.echo(
            f"Budget: cap {budget['cap_exact']}, left {budget['left_now']}{period}, {after}."
        )
        click.echo(f"Runs that fit: {budget['runs_that_fit']}, this one included{period}.")
    for note in plan["notes"]:
        click.echo(note)
