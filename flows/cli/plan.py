"""`diffgen plan`: what a release would spend and buy."""

import sys
from pathlib import Path
from typing import Any

import click

from diffgen.spec.epsilon_delta import in_words
from flows import steward
from flows.cli import terminal
from flows.cli.forecast import show_forecast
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
@click.option(
    "--ask", "query", metavar="SQL", help="Forecast this question's margins at several ε."
)
@click.option(
    "--epsilons", metavar="E,E,...", help="For --ask. Default: a quarter to four times the spec's."
)
@warehouse_option
@json_option
def plan(
    spec_file: Path,
    epsilon: str | None,
    period: str | None,
    expected_rows: int | None,
    simulate: str | None,
    query: str | None,
    epsilons: str | None,
    as_json: bool,
) -> None:
    """Say what a release would spend and buy. Free, and from public facts alone."""
    if epsilons is not None and query is None:
        raise click.UsageError("--epsilons goes with --ask.")
    spec, warehouse = terminal.read_spec(spec_file, epsilon), terminal.warehouse()
    forecast, earlier = None, None
    if query is not None:
        forecast = steward.forecast(
            spec,
            sys.stdin.read() if query == "-" else query,
            epsilons=None if epsilons is None else epsilons.split(","),
            period=period,
            expected_rows=expected_rows,
            warehouse=warehouse,
        )
        if expected_rows is None and (earlier := forecast["earlier_release"]):
            expected_rows = forecast["rows"]
    result = steward.plan(spec, period=period, expected_rows=expected_rows, warehouse=warehouse)
    if earlier and spec.method == "adaptive":
        result["notes"].append(
            f"The later steps follow from the noisy total. These assume {expected_rows:,} rows, as "
            f"{earlier} has; --expected-rows changes that."
        )
    if simulate:
        result["simulation"] = steward.simulate(spec, simulate, warehouse=warehouse)
    if forecast:
        result["forecast"] = forecast
    if as_json:
        terminal.print_json(result)
        return
    _show_plan(result)
    if simulate:
        show_simulation(result["simulation"])
    if query is not None:
        show_forecast(result["forecast"])


def _show_plan(plan: dict[str, Any]) -> None:
    period = f" for {plan['period']}" if plan["period"] else ""
    cost = in_words(plan["epsilon_exact"], plan["delta_exact"])
    spending = f"would spend {cost} of {plan['source']}"
    if series := plan["series"]:
        spending = (
            f"would take one part of a series of {series['parts']}, which is charged {cost} of "
            f"{plan['source']} once, at its first run"
        )
    click.echo(
        f"{plan['name']}{period} {spending}, by the "
        f"{plan['method']} method. Privacy unit: {plan['unit']}.\n"
    )
    if plan["warning"]:
        click.secho(f"Warning: {plan['warning']}\n", bold=True)
    _show_steps(plan["steps"], plan["assumed_rows_each"], is_part=bool(series))
    if plan["left_out"] is not None:
        click.echo(f"Left out, and never read: {', '.join(plan['left_out']) or 'no column'}.")
    if budget := plan["budget"]:
        period = "" if series else period
        click.echo(f"Budget: {_left_before_and_after(budget, '', period)}.")
        if plan["delta"]:
            click.echo(f"Its δ: {_left_before_and_after(budget, 'delta_', period)}.")
        if budget["runs_that_fit"] and series:
            click.echo(f"This run would take part {budget['next_part']} of {series['parts']}.")
        elif budget["runs_that_fit"]:
            click.echo(f"Runs that fit: {budget['runs_that_fit']}, this one included{period}.")
    for note in plan["notes"]:
        click.echo(note)
    if len(plan["commands"]) > 1:
        click.echo("\n  ".join(["\nTo set the budget up:", *plan["commands"]]))


def _show_steps(steps: list[dict[str, Any]], rows_each: int | None, *, is_part: bool) -> None:
    assuming = f", at {rows_each:,} row{'s' * (rows_each > 1)} a person" if rows_each else ""
    header = ["step", "what it buys", "ε", f"95% margin per count{assuming}"]
    rows = [
        [n, step["purpose"], f"{step['epsilon']:.4g}", step["margin"] and f"±{step['margin']:,}"]
        for n, step in enumerate(steps, 1)
    ]
    if rho := sum(step["rho"] or 0 for step in steps):
        header.insert(3, "ρ")
        for row, step in zip(rows, steps, strict=True):
            row.insert(3, step["rho"] and f"{step['rho']:.4g}")
    if rho and is_part:
        header.remove("ε")
        rows = [row[:2] + row[3:] for row in rows]
    terminal.print_table(header, rows)
    click.echo()
    if rho and is_part:
        click.echo("Every step runs under zCDP. Their ρ adds up to one part of the series.")
    elif rho:
        click.echo(
            f"Steps with a ρ run under zCDP, and count with Gaussian noise. Their ρ adds up to "
            f"{rho:.4g}, which costs δ\nand the sum of their ε. The ε of one such step is only its "
            "share of that sum."
        )


def _left_before_and_after(budget: dict[str, Any], prefix: str, period: str) -> str:
    cap, now, after = (budget[prefix + key] for key in ("cap_exact", "left_now", "left_after"))
    outcome = "too little" if after is None else f"{after} after this run"
    return f"cap {cap}, left {now}{period}, {outcome}"
