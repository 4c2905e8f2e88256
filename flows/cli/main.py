"""The `diffgen` command, and how failures become exit codes."""

import sys

import click

from diffgen.errors import DiffgenError
from flows.cli.terminal import say, warehouse_option


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="diffgen")
@warehouse_option
def cli() -> None:
    """Publish a sensitive table under a recorded privacy budget.

    Start with `diffgen demo`. Exit codes: 0 done, 1 a fault, 2 bad usage, spec or file, 3 the data
    failed its checks, 4 the budget refused.
    """


def main() -> None:
    try:
        cli(prog_name="diffgen")
    except DiffgenError as error:
        say(f"Error: {error}")
        if error.details:
            say(error.details)
        sys.exit(error.exit_code)
