"""The commands that read the public file alone: export and report."""

from pathlib import Path

import click

from diffgen.errors import UsageError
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
    from warehouse.releases import export
    from warehouse.releases.versions import find_release
    from warehouse.storage.public_file import open_public, public_path

    with open_public(public_path(terminal.warehouse_path())) as public:
        if file.suffix.lower() in (".svg", ".sql"):
            written = export.export_tree(find_release(public, name, version, any_kind=True), file)
        elif rows is None:
            written = export.export_table(public, name, version, file)
        else:
            stored = find_release(public, name.removesuffix("_rows"), version)
            with terminal.working(f"Drawing {rows:,} rows"):
                written = export.export_rows(stored, rows, file)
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
    from flows.report.page import render
    from warehouse.releases.versions import find_release
    from warehouse.storage.public_file import open_public, public_path

    path = public_path(terminal.warehouse_path())
    with open_public(path) as public:
        stored = find_release(public, name, version)
        page, output = render(stored, path.name), output or Path(f"{stored.row['name']}.html")
    if output.suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"{output.name} must end in .html.")
    try:
        output.write_text(page, encoding="utf-8")
    except OSError as error:
        raise UsageError(f"Cannot write {output}: {error.strerror}.") from None
    terminal.print_json({"file": output}) if as_json else click.echo(f"Wrote {output}")
