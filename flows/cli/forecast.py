"""Print what `diffgen plan --ask` forecast."""

import math
from statistics import median_high
from typing import Any

import click

from flows.cli import terminal
from flows.cli.ask import DROWNED
from flows.report.rounding import is_drowned, rounded

# Of a grouped answer, so many rows are listed for each figure. `--json` has them all.
GROUPS_SHOWN = 12

Figure = dict[str, Any]


def show_forecast(forecast: dict[str, Any]) -> None:
    figures = forecast["figures"]
    click.echo("\nThe 95% margins that `diffgen ask` would give, from one trial at each ε:\n")
    if figures:
        keys = list(figures[0]["group"])
        at = [f"ε={own:g}{'*' * (own == forecast['epsilon'])}" for own in forecast["epsilons"]]
        names = dict.fromkeys(figure["name"] for figure in figures)
        rows = [row for name in names for row in _rows([f for f in figures if f["name"] == name])]
        terminal.print_table(["figure", *keys, "stand-in's value", *at], rows)
        click.echo(
            f"\n* is this plan's ε. {DROWNED} marks a margin as large as its figure, and ? a "
            "figure that would be missing or unbounded."
        )
    else:
        click.echo("The stand-in has no rows that this question selects.")
    for number, line in enumerate(forecast["assumed"]):
        click.echo(f"{'' if number else 'Assumed:':<9}{line}")


def _rows(figures: list[Figure]) -> list[list[str]]:
    """One figure in each of its groups. If those are many: the first few, and the median."""
    rows = [
        [own["name"], *("NULL" if v is None else v for v in own["group"].values()), *_cells(own)]
        for own in figures[:GROUPS_SHOWN]
    ]
    values = [own["value"] for own in figures if own["value"] is not None]
    if len(figures) > GROUPS_SHOWN and values:
        margins = zip(*(own["margins"] for own in figures), strict=True)
        medians = [median_high(math.inf if m is None else m for m in own) for own in margins]
        middle = {"value": median_high(values), "margins": medians}
        name = f"{figures[0]['name']}, median of all {len(figures):,}"
        rows.append([name, *[""] * len(figures[0]["group"]), *_cells(middle)])
    return rows


def _cells(figure: Figure) -> list[str]:
    """Its value, and then its margin at each ε."""
    value = figure["value"]
    margins = [math.inf if own is None else own for own in figure["margins"]]
    if value is None:
        return ["NULL", *"?" * len(margins)]
    shown = (
        f"±{rounded(value, own)[1]}{DROWNED * is_drowned(value, own)}" if own < math.inf else "?"
        for own in margins
    )
    return [rounded(value, min(margins))[0], *shown]
