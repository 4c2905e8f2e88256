"""The officer's commands: approve, reject and withdraw."""

from collections.abc import Callable
from typing import Any

import click

from flows import steward
from flows.cli import terminal
from flows.cli.terminal import Command, json_option, warehouse_option


def decision_options(command: Command) -> Command:
    options = (
        click.argument("name"),
        click.option(
            "--version",
            type=click.IntRange(1),
            help="Default: the latest. To approve or reject, needed if several are held.",
        ),
        click.option("--by", required=True, metavar="WHO", help="Who decides. It is published."),
        click.option("--reason", help="It is published, so say nothing of any true row."),
        warehouse_option,
        json_option,
    )
    for option in reversed(options):
        command = option(command)
    return command


@click.command()
@decision_options
def approve(**options: Any) -> None:
    """Publish a version that is held for approval. Read its report first."""
    _decide(steward.approve, "It is in {public_file}.", **options)


@click.command()
@decision_options
def reject(**options: Any) -> None:
    """Keep a held version back for good. Its ε stays spent."""
    _decide(steward.reject, "It will never be published. Its ε stays spent.", **options)


@click.command()
@decision_options
def withdraw(**options: Any) -> None:
    """Take a published version out of later public files. Copies already handed out remain."""
    outcome = (
        "It is gone from {public_file}.\n"
        "Copies already handed out remain: earlier public files, exports and reports still hold "
        "it.\nIts ε stays spent."
    )
    _decide(steward.withdraw, outcome, **options)


def _decide(
    decide: Callable[..., dict[str, Any]], outcome: str, name: str, as_json: bool, **options: Any
) -> None:
    decided = decide(name, warehouse=terminal.warehouse(), **options)
    name, period = decided["name"], f" for {decided['period']}" if decided["period"] else ""
    lines = [
        f"{decided['decision'].capitalize()} {name} v{decided['version']}{period}. "
        + outcome.format(**decided),
        f"released.{name} shows v{decided['latest']}."
        if decided["latest"]
        else f"No version of {name} is published.",
    ]
    if decided["held"]:
        lines.append(f"Still awaiting approval: {', '.join(f'v{n}' for n in decided['held'])}.")
    click.echo("\n".join(lines), err=as_json)
    if as_json:
        terminal.print_json(decided)
    from flows.run.arguments import warehouse_path
    from flows.server.announcing import tell_prefect

    tell_prefect(warehouse_path(terminal.warehouse()))
