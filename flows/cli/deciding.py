"""The officer's commands: approve, reject and withdraw."""

from collections.abc import Callable
from typing import Any

import click

from flows import steward
from flows.cli import terminal
from flows.cli.terminal import Command, json_option, warehouse_option


def deciding_options(command: Command) -> Command:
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
@deciding_options
def approve(**asked: Any) -> None:
    """Publish a version that is held for approval. Read its report first."""
    _decide(steward.approve, "It is in {public_file}.", **asked)


@click.command()
@deciding_options
def reject(**asked: Any) -> None:
    """Keep a held version back for good. Its ε stays spent."""
    _decide(steward.reject, "It will never be published. Its ε stays spent.", **asked)


@click.command()
@deciding_options
def withdraw(**asked: Any) -> None:
    """Take a published version out of later public files. Copies already handed out remain."""
    outcome = (
        "It is gone from {public_file}.\n"
        "Copies already handed out remain: earlier public files, exports and reports still hold "
        "it.\nIts ε stays spent."
    )
    _decide(steward.withdraw, outcome, **asked)


def _decide(
    decide: Callable[..., dict[str, Any]], outcome: str, name: str, as_json: bool, **asked: Any
) -> None:
    done = decide(name, warehouse=terminal.warehouse(), **asked)
    name, period = done["name"], f" for {done['period']}" if done["period"] else ""
    lines = [
        f"{done['decision'].capitalize()} {name} v{done['version']}{period}. "
        + outcome.format(**done),
        f"released.{name} shows v{done['latest']}."
        if done["latest"]
        else f"No version of {name} is published.",
    ]
    if done["held"]:
        lines.append(f"Still awaiting approval: {', '.join(f'v{n}' for n in done['held'])}.")
    click.echo("\n".join(lines), err=as_json)
    if as_json:
        terminal.print_json(done)
    from flows.server.announcing import announce_decisions

    announce_decisions(name, terminal.warehouse())
