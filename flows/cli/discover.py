"""`diffgen discover`: find a table's domains privately, and print them as a spec."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import click

from flows.cli import terminal
from flows.cli.flow_runner import run_flow
from flows.cli.spending import show_result
from flows.cli.terminal import json_option, warehouse_option
from flows.run import jobs
from flows.run.receipt import Receipt


@click.command()
@click.argument("table")
@click.option("--epsilon", metavar="E", required=True, help="What to spend, such as 0.2.")
@click.option("--delta", metavar="D", help="Such as 1e-7. With none, no category can be found.")
@click.option(
    "--unit",
    metavar="COLUMN|row",
    help="The column that identifies a person, or `row` if nobody has two. Required until a "
    "first charge has fixed it for good, unless other tables refer to this one.",
)
@click.option(
    "--from",
    "partial",
    metavar="SPEC",
    type=click.Path(path_type=Path),
    help="A partial spec. The domains that it states are kept, and cost nothing.",
)
@terminal.label_option
@terminal.single_option
@terminal.postgres_option
@terminal.key_option
@warehouse_option
@json_option
def discover(key: str | None, as_json: bool, **asked: Any) -> None:
    """Find a table's domains privately, and print a spec that is safe to publish.

    Save it with `diffgen discover visits --epsilon 1 --delta 1e-7 --unit row > visits.yaml`. It is
    charged to the table's budget, and covers the tables below it in that one charge. With a
    codebook to review a draft against, `diffgen init` is free.
    """
    job = jobs.discovery_job(**asked)

    def show(receipt: Receipt) -> None:
        receipt = job.with_local_keys(receipt)
        if as_json:
            terminal.print_json(receipt.to_dict())
            return
        # As bytes, so that the saved file is UTF-8 whatever the terminal's encoding.
        click.echo((receipt.spec or "").encode(), nl=False)
        with redirect_stdout(sys.stderr):
            show_result(receipt, with_tables=False)
            if receipt.spec:
                again = f"diffgen export {receipt.name} --version {receipt.version} spec.yaml"
                click.echo(f"`{again}` writes the spec again, free.")

    run_flow(job, show, warehouse=terminal.warehouse(), key=key, **asked)
