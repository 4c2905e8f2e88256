"""Print what `diffgen plan --simulate` found."""

from typing import Any

import click

from flows.cli import terminal

# In characters. With the other columns, a full bar fits a terminal of 100.
BAR_WIDTH = 30
# A model that gains less than this from the real rows sets no scale for a bar.
LEAST_GAIN = 0.01


def show_simulation(simulation: dict[str, Any]) -> None:
    floor, ceiling, points = simulation["floor"], simulation["ceiling"], simulation["points"]
    if ceiling is None:
        key = "error" if points[0]["pair_error"] is None else "pair_error"
        start, end = 0.0, max(point[key] for point in points)
        meaning = f"A bar shows the {'column' if key == 'error' else 'pair'} error: short is good."
    else:
        key, start, title = ("auc", 0.5, "AUC") if "auc" in ceiling else ("r2", 0.0, "R²")
        end = ceiling[key] or start
        meaning = f"A bar runs from guessing to training on the real rows, by {title}."
    click.echo(
        f"\nOne simulated release at each ε of {simulation['rows']:,} rows of "
        f"{simulation['table']}, which you declare public.\n{meaning}\n"
    )

    def row(name: str, point: dict[str, Any]) -> list[str]:
        share = 0 if point[key] is None else (point[key] - start) / max(end - start, LEAST_GAIN)
        bar = "█" * round(BAR_WIDTH * min(max(share, 0), 1))
        return [name, *terminal.prediction_scores(point).values(), *_errors(point).values(), bar]

    rows = [row(f"{point['epsilon']:g}", point) for point in points]
    if ceiling:
        rows = [row("guessing", floor), *rows, row("real rows", ceiling)]
    terminal.print_table(
        ["ε", *terminal.prediction_scores(points[0]), *_errors(points[0]), ""], rows
    )
    for note in simulation["notes"]:
        click.echo(note)


def _errors(point: dict[str, Any]) -> dict[str, str]:
    forms = {
        "column error": ("error", "{:.1%}"),
        "pair error": ("pair_error", "{:.1%}"),
        "group averages": ("average_error", "{:.3f} sd"),
    }
    return {
        heading: "" if point.get(key) is None else form.format(point[key])
        for heading, (key, form) in forms.items()
    }
