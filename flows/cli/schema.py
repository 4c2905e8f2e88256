"""`diffgen schema`: the spec's keys, for an editor."""

import click

from flows.cli import terminal


@click.command()
def schema() -> None:
    """Print the spec's JSON Schema, for completion in an editor."""
    from diffgen.spec.document import json_schema

    terminal.print_json(json_schema())
