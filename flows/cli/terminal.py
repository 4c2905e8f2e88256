"""The options and the printing that all commands share."""

import json
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from diffgen.errors import DiffgenError

if TYPE_CHECKING:
    from diffgen.spec import Spec

Command = TypeVar("Command", bound=Callable[..., Any])

json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
spec_argument = click.argument("spec_file", metavar="SPEC", type=click.Path(path_type=Path))
epsilon_option = click.option("--epsilon", metavar="E", help="Spend this, not the spec's epsilon.")
period_option = click.option("--period", help="One period, such as 2025-03. Default: the last.")
key_option = click.option("--key", help="The same key again serves the stored result, free.")
label_option = click.option(
    "--label", metavar="COLUMN", help="The column that analysts will predict, if there is one."
)
postgres_option = click.option(
    "--postgres",
    metavar="VARIABLE",
    help="TABLE is in Postgres, whose connection string this environment variable holds.",
)
single_option = click.option(
    "--single", is_flag=True, help="Take TABLE alone, without the tables that refer to it."
)
version_option = click.option("--version", type=click.IntRange(1), help="Default: the latest.")


def warehouse_option(command: Command) -> Command:
    """`--warehouse`, which may stand before or after a command's name."""

    def remember(context: click.Context, _: click.Parameter, value: Path | None) -> None:
        if value:
            context.meta["warehouse"] = value

    return click.option(
        "--warehouse",
        type=click.Path(path_type=Path),
        expose_value=False,
        callback=remember,
        help="The warehouse file. Default: DIFFGEN_WAREHOUSE, else ./warehouse.duckdb.",
    )(command)


def warehouse() -> Path | None:
    """What --warehouse or DIFFGEN_WAREHOUSE names, if either does."""
    chosen = click.get_current_context().meta.get("warehouse")
    chosen = chosen or os.environ.get("DIFFGEN_WAREHOUSE")
    return Path(chosen) if chosen else None


def read_spec(file: Path, epsilon: str | None = None) -> "Spec":
    from flows.run.arguments import as_spec

    return as_spec(file, epsilon)


def say(message: str) -> None:
    """Progress and remarks go to standard error, so that standard output is the result alone."""
    print(message, file=sys.stderr, flush=True)


def say_error(error: DiffgenError) -> int:
    """Print an error with its private details, and return its exit code."""
    say("\n".join(filter(None, [f"Error: {error}", error.details])))
    return error.exit_code


@contextmanager
def working(message: str) -> Iterator[None]:
    """A spinner with a clock on a terminal, and one plain line elsewhere."""
    if not sys.stderr.isatty():
        say(f"{message} ...")
        yield
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True) as progress:
        progress.add_task(message)
        yield


def print_json(result: object) -> None:
    click.echo(json.dumps(result, indent=2, default=str, ensure_ascii=False))


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Aligned columns that are never wrapped or cut, so that they can be piped and searched."""
    lines = [list(header), *([_cell(value) for value in row] for row in rows)]
    widths = [max(len(line[i]) for line in lines) for i in range(len(header))]
    lines.insert(1, ["-" * width for width in widths])
    for line in lines:
        click.echo("  ".join(map(str.ljust, line, widths)).rstrip())


def prediction_scores(point: dict[str, Any]) -> dict[str, str]:
    """A classifier's accuracy and AUC, or a regression's R², each under its heading."""
    forms = {"accuracy": ("accuracy", ".1%"), "auc": ("AUC", ".3f"), "r2": ("R²", "z.3f")}
    return {
        heading: "" if point[key] is None else format(point[key], form)
        for key, (heading, form) in forms.items()
        if key in point
    }


def _cell(value: object) -> str:
    text = "" if value is None else str(value)
    return "".join(letter if letter.isprintable() else " " for letter in text)
