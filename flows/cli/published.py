"""The commands that read the public file alone: export and report."""

from pathlib import Path

import click

from flows import steward
from flows.cli import terminal
from flows.cli.terminal import json_option, version_option, warehouse_option


@click.command()
@click.argument("name")
@click.argument("file", type=click.Path(path_type=Path, dir_okay=False))
@click.option("--rows", type=click.IntRange(0), help="Draw this many synthetic rows instead.")
@version_option
@warehouse_option
@json_option
def export(name: str, file: Path, rows: int | None, version: int | None, as_json: bool) -> None:
    """Write a published table, such as adult or adult_rows, as .csv, .csv.gz or .parquet.

    A tree, such as adult_tree, can also be written as its drawing (.svg) or its scoring SQL (.sql).
    """
    written = steward.export(name, file, rows=rows, version=version, warehouse=terminal.warehouse())
    if as_json:
        terminal.print_json({"file": file, "rows": written})
    else:
        click.echo(f"Wrote {file}" + (f": {written:,} rows." if written != 1 else ""))


@click.command()
@click.argument("name")
@click.option("--output", "-o", type=click.Path(path_type=Path), help="Default: NAME.html.")
@version_option
@warehouse_option
@json_option
def report(name: str, output: Path | None, version: int | None, as_json: bool) -> None:
    """Write one self-contained HTML page about a release, for analysts."""
    output = steward.report(name, output, version=version, warehouse=terminal.warehouse())
    terminal.print_json({"file": output}) if as_json else click.echo(f"Wrote {output}")
