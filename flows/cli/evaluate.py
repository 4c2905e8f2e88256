"""`diffgen evaluate`: how a release does on real rows."""

from typing import Any

import click

from flows import steward
from flows.cli import terminal
from flows.cli.terminal import json_option, warehouse_option


@click.command()
@click.argument("name")
@click.option(
    "--table", metavar="TABLE", help="Which of several related tables. Default: the root."
)
@click.option("--holdout", metavar="TABLE", help="Real rows that the source does not hold.")
@terminal.version_option
@warehouse_option
@json_option
def evaluate(
    name: str, table: str | None, holdout: str | None, version: int | None, as_json: bool
) -> None:
    """Show a release's counts and averages beside the real ones, and how it predicts its label.

    NAME is the release's name, or its spec file. The figures are private, and never published.
    """
    result = steward.evaluate(
        name, table=table, holdout=holdout, version=version, warehouse=terminal.warehouse()
    )
    if as_json:
        terminal.print_json(result)
        return
    click.echo("These figures come from true rows. They are private: do not publish them.")
    _show_sizes(result["rows"], result["people"])
    _show_columns(result)
    if result["pairs"]:
        _show_pairs(result["pairs"])
    if result["group_averages"]:
        _show_group_averages(result["group_averages"])
    if result["release"]:
        _show_prediction(result)
    if result["notes"]:
        click.echo("\n" + "\n".join(result["notes"]))


def _show_sizes(rows: dict[str, int], people: dict[str, Any] | None) -> None:
    lines = [["rows", f"{rows['real']:,}", f"{rows['released']:,}"]]
    if people:
        sides = people["real"], people["released"]
        lines.append(["people", *(f"{side['people']:,}" for side in sides)])
        lines.append(["rows for each person", *(f"{side['rows_each']:.2f}" for side in sides)])
        for name in people["real"]["shares"]:
            if any(shares := [side["shares"][name] for side in sides]):
                lines.append([f"people with {name}", *map(_share, shares)])
    click.echo()
    terminal.print_table(["", "real", "released"], lines)


def _show_columns(result: dict[str, Any]) -> None:
    errors, averages = result["column_error"], result["averages"]
    click.echo(
        "\nEach column. An error is the share of rows that would have to move for the counts to "
        "match.\n"
    )
    header = ["column", "error"]
    if averages:
        header += ["real average", "released", "off by"]
    rows = [
        [
            name,
            f"{error:.1%}",
            *(_real_and_released(averages[name]) if name in averages else ["", "", ""]),
        ]
        for name, error in errors.items()
    ]
    terminal.print_table(header, [row[: len(header)] for row in rows])


def _show_pairs(pairs: dict[str, Any]) -> None:
    click.echo(
        f"\nPairs of columns: a mean error of {pairs['error']:.1%} over {pairs['count']:,}. "
        f"Exact columns with no links would have {pairs['unlinked']:.1%}.\n"
    )
    rows = [[" by ".join(p["columns"]), f"{p['error']:.1%}", *_cell(p)] for p in pairs["worst"]]
    terminal.print_table(["worst pairs", "error", "worst cell", "real", "released"], rows)
    if pairs["impossible"]:
        click.echo(
            f"\nImpossible rows: {_share(pairs['impossible'])} have two common values that no "
            "real row has together.\n"
        )
        rows = [_cell(pair) for pair in pairs["worst_impossible"]]
        terminal.print_table(["most often", "real", "released"], rows)


def _show_group_averages(groups: dict[str, Any]) -> None:
    click.echo(
        f"\nAverages by group: {groups['within_10_percent']:,} of {groups['count']:,} are within "
        f"10%. The mean error is {groups['error']:.3f} standard deviations (sd).\n"
    )
    rows = [
        [
            f"avg({group['number']})",
            group["group"],
            *_real_and_released(group),
            f"{group['error']:.2f} sd",
        ]
        for group in groups["worst"]
    ]
    terminal.print_table(["worst averages", "where", "real", "released", "off by", "error"], rows)


def _show_prediction(result: dict[str, Any]) -> None:
    click.echo(f"\nPredicting {result['label']} on real rows.\n")
    classes = "auc" in result["release"]
    names = {
        "floor": f"nothing: the {'majority class' if classes else 'average'}",
        "release": f"{result['name']} v{result['version']}",
        "ceiling": "the real rows",
    }
    rows = [
        [words, *terminal.prediction_scores(result[key]).values()] for key, words in names.items()
    ]
    trained = f"{'classifier' if classes else 'regression'} trained on"
    terminal.print_table([trained, *terminal.prediction_scores(result["release"])], rows)
    if not result["held_out"]:
        click.echo(
            "\nThese test rows are a quarter of the source, so the release has seen them. For rows "
            "that are truly held out, load some and pass --holdout TABLE."
        )


def _cell(pair: dict[str, Any]) -> list[str]:
    return [" and ".join(pair["cell"]), _share(pair["real"]), _share(pair["released"])]


def _share(share: float) -> str:
    return "<0.1%" if 0 < share < 0.001 else f"{share:.1%}"


def _real_and_released(average: dict[str, Any]) -> list[str]:
    off_by = "" if average["off_by"] is None else f"{average['off_by']:+,.1%}"
    return [_number(average["real"]), _number(average["released"]), off_by]


def _number(number: float | None) -> str:
    if number is None:
        return "no rows"
    return f"{number:,.0f}" if abs(number) >= 1000 else f"{number:.4g}"
