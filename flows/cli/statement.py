"""`diffgen statement`: what a regulator or an ethics board asks for."""

from pathlib import Path

import click

from flows import steward
from flows.cli import terminal
from flows.cli.terminal import json_option, warehouse_option


@click.command()
@click.argument("source", required=False)
@click.option(
    "--output", "-o", type=click.Path(path_type=Path), help="Default: SOURCE-statement.html."
)
@click.option(
    "--spec",
    "spec_file",
    type=click.Path(path_type=Path),
    help="Take `statement` from this spec. Default: the latest published spec that has one.",
)
@warehouse_option
@json_option
def statement(
    source: str | None, output: Path | None, spec_file: Path | None, as_json: bool
) -> None:
    """Write a source's guarantee, charges and approvals for a privacy officer: a page, and JSON.

    The JSON has the fields of OpenDP's registry of deployments. SOURCE may be a release's name, and
    is needed only if several budgets have been charged.
    """
    written = steward.statement(source, output, spec=spec_file, warehouse=terminal.warehouse())
    click.echo(f"Wrote {written['page']} and {written['data']}", err=as_json)
    if lacking := written["record"]["ledger"]["not_given"]:
        click.echo(
            f"Marked as not given: {', '.join(lacking)}. They come from `statement` in a published "
            "version's spec, or in the one that you pass as --spec.",
            err=as_json,
        )
    if as_json:
        terminal.print_json(written["record"])
