"""The commands that write a release out: export and report."""

from pathlib import Path

import click

from flows import steward
from flows.cli import terminal
from flows.cli.terminal import json_option, version_option, warehouse_option


@click.command()
@click.argument("name")
@click.argument("file", required=False, type=click.Path(path_type=Path))
@click.option("--rows", type=click.IntRange(0), help="Draw this many synthetic rows instead.")
@click.option("--all", "whole", is_flag=True, help="Write every table, into a new folder.")
@version_option
@warehouse_option
@json_option
def export(
    name: str, file: Path | None, rows: int | None, whole: bool, version: int | None, as_json: bool
) -> None:
    """Write a published table, such as adult or adult_rows, as .csv, .csv.gz or .parquet.

    `export NAME FILE.duckdb` writes a release's rows as a database, with the source's table names
    and with primary and foreign keys.

    A tree, such as adult_tree, can also be written as its drawing (.svg) or its scoring SQL (.sql).

    `export NAME --all FOLDER` writes a whole release as Parquet, with a datapackage.json that
    carries its guarantee.
    """
    if whole:
        if rows is not None:
            raise click.UsageError("--all writes the stored tables, so it takes no --rows.")
        chosen, folder = (name, file) if file else (None, Path(name))
        files = steward.export_all(chosen, folder, version=version, warehouse=terminal.warehouse())
        said = f"Wrote {folder}: {', '.join(each.name for each in files)}."
        terminal.print_json({"folder": folder, "files": files}) if as_json else click.echo(said)
        return
    if file is None or file.is_dir():
        raise click.UsageError("Name a FILE to write, or a folder after --all.")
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
    """Write one self-contained HTML page about a release, for analysts or for its approval."""
    output = steward.report(name, output, version=version, warehouse=terminal.warehouse())
    terminal.print_json({"file": output}) if as_json else click.echo(f"Wrote {output}")
