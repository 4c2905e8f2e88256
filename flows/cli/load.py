"""`diffgen load`: bring a file into the warehouse, and say how it was read."""

import csv
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from flows import steward
from flows.cli import terminal
from flows.cli.terminal import (
    json_option,
    print_json,
    print_table,
    warehouse_option,
)

if TYPE_CHECKING:
    from warehouse.loading import LoadedColumn, LoadReport, Mode

FORMATS = {"csv": "CSV", "excel": "Excel", "jsonl": "JSON Lines", "parquet": "Parquet"}
FORMATS |= {"stata": "Stata", "spss": "SPSS", "sas": "SAS", "sas transport": "SAS transport"}


@click.command()
@click.argument(
    "file", type=click.Path(exists=True, dir_okay=False, allow_dash=True, path_type=Path)
)
@click.option("--table", required=True, metavar="NAME", help="The table to make.")
@click.option("--replace", is_flag=True, help="Replace a table that load made.")
@click.option("--append", is_flag=True, help="Add the rows to a table that load made.")
@click.option("--member", metavar="NAME", help="The file to take from a zip.")
@click.option("--sheet", metavar="NAME", help="The sheet to take from a workbook.")
@click.option("--columns", metavar="A,B,C", help="Column names, for a file without a header.")
@click.option("--encoding", metavar="NAME", help="Such as utf-8, cp1250 or shift_jis.")
@click.option("--separator", metavar="MARK", help="One character, or tab, space or none.")
@click.option(
    "--quote",
    type=click.Choice(["double", "single", "backslash", "none"]),
    default="double",
    help="How cells are quoted. Default: double.",
)
@click.option(
    "--skip", type=click.IntRange(0), metavar="N", help="The table starts after exactly N lines."
)
@click.option(
    "--drop-line",
    "drop_lines",
    type=click.IntRange(1),
    multiple=True,
    metavar="N",
    help="Leave out line N. May be repeated.",
)
@click.option(
    "--keep-line",
    "keep_lines",
    type=click.IntRange(1),
    multiple=True,
    metavar="N",
    help="Line N is a row, whatever it looks like. May be repeated.",
)
@click.option(
    "--decimal",
    type=click.Choice(["point", "comma"]),
    help="The decimal mark, where 1.234 or 1,234 could be either.",
)
@click.option(
    "--date-order", type=click.Choice(["dmy", "mdy", "ymd"]), help="How to read 03/04/2024."
)
@click.option(
    "--first-year",
    type=click.IntRange(1000, 9900),
    metavar="YEAR",
    help="The earliest year that a two-digit year may mean.",
)
@click.option(
    "--text", multiple=True, metavar="COLUMN", help="Keep a column as typed. May be repeated."
)
@click.option(
    "--day-numbers",
    multiple=True,
    metavar="COLUMN",
    help="Read 20240314, or a spreadsheet's 45365, as a date. May be repeated.",
)
@click.option("--codes", is_flag=True, help="Store a Stata, SPSS or SAS file's codes, not labels.")
@click.option(
    "--catalog",
    type=click.Path(exists=True, dir_okay=False),
    help="The .sas7bcat file that holds a SAS file's labels.",
)
@warehouse_option
@json_option
def load(
    file: Path,
    table: str,
    replace: bool,
    append: bool,
    columns: str | None,
    as_json: bool,
    **settings: Any,
) -> None:
    """Bring a file into the warehouse.

    FILE is CSV, TSV, JSON Lines, Parquet, Excel, Stata, SPSS or SAS, perhaps in gzip or zip, or -
    for standard input. Most files need no option but --table: what is ambiguous is refused, with
    the option that settles it.
    """
    if replace and append:
        raise click.UsageError("Pass --replace or --append, not both.")
    mode: Mode = "replace" if replace else "append" if append else "create"
    names = next(csv.reader([" ".join((columns or "").split())], skipinitialspace=True))
    settings["columns"] = tuple(name.strip() for name in names)
    loaded = steward.load(file, table, mode, warehouse=terminal.warehouse(), **settings)
    if as_json:
        print_json({"table": table, "mode": mode, **asdict(loaded)})
    else:
        _describe(loaded, table, append)


def _describe(loaded: "LoadReport", table: str, appended: bool) -> None:
    rows = f"{loaded.rows:,} row{'' if loaded.rows == 1 else 's'}"
    click.echo(f"Added {rows} to {table}." if appended else f"Loaded {rows} into {table}.")
    facts = {
        "member": loaded.member,
        "sheet": loaded.sheet,
        "encoding": loaded.encoding,
        "separator": loaded.separator,
        "header on line": loaded.header_line,
    }
    said = "".join(f", {name} {value}" for name, value in facts.items() if value)
    click.echo(f"Read as {FORMATS[loaded.format]}{said}.")
    if loaded.accented:
        click.echo(
            f"The encoding is a guess, which reads {', '.join(loaded.accented)}. If those are "
            "misspelled, load the file again with its --encoding, such as cp1250."
        )
    if loaded.header_may_be_a_row:
        click.echo(
            f"Nothing tells line {loaded.header_line} from a row. Before a discovery, load the "
            f"file with --skip {(loaded.header_line or 1) - 1} if it is the header, or else with "
            "--columns a,b,c."
        )
    click.echo("\n".join([*loaded.notes, ""]))
    rows_of_table = [(column.name, column.type, _remark(column)) for column in loaded.columns]
    print_table(("column", "type", "remark"), rows_of_table)


def _remark(column: "LoadedColumn") -> str:
    remarks = [column.remark] if column.remark else []
    if book := column.codebook:
        if book.in_words:
            remarks.append("labels in place of codes, which --codes would keep")
        elif book.labels:
            remarks.append("codes, whose labels are kept for init")
        if book.missing or book.ranges:
            remarks.append("declared missing values, kept for init")
    return "; ".join(remarks)
