"""`diffgen evaluate`: how a release does on real rows."""

import click

from flows import steward
from flows.cli import terminal
from flows.cli.terminal import figures, json_option, warehouse_option


@click.command()
@click.argument("name")
@click.option("--holdout", metavar="TABLE", help="Real rows that the source does not hold.")
@terminal.version_option
@warehouse_option
@json_option
def evaluate(name: str, holdout: str | None, version: int | None, as_json: bool) -> None:
    """Show how a release does on real rows. The figures are private, and never published.

    NAME is the release's name, or its spec file.
    """
    result = steward.evaluate(
        name, holdout=holdout, version=version, warehouse=terminal.warehouse()
    )
    if as_json:
        terminal.print_json(result)
        return
    click.echo("These figures come from true rows. They are private: do not publish them.\n")
    names = {
        "floor": "nothing: the majority class",
        "release": f"{result['name']} v{result['version']}",
        "ceiling": "the real rows",
    }
    rows = [[words, *figures(result[key])] for key, words in names.items()]
    terminal.print_table(["classifier trained on", "accuracy", "AUC"], rows)
    click.echo()
    errors = [[column, f"{error:.1%}"] for column, error in result["column_error"].items()]
    terminal.print_table(["column", "rows that would have to move"], errors)
    for note in result["notes"]:
        click.echo(note)
    if not holdout:
        click.echo(
            "\nThese test rows are a quarter of the source, so the release has seen them. For rows "
            "that are truly held out, load some and pass --holdout TABLE."
        )
