"""The commands that spend nothing: check, plan, evaluate and schema."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import click

from flows.cli import terminal
from flows.cli.terminal import json_option, spec_argument, warehouse_option

BAR = 40


@click.command()
@spec_argument
@terminal.period_option
@warehouse_option
@json_option
def check(spec_file: Path, period: str | None, as_json: bool) -> None:
    """Check the spec, its taxonomies and the source. Free, and for the steward's eyes."""
    from flows.claims import make_claim
    from flows.jobs import release_job
    from warehouse.ledger.charges import check_bindings

    spec = terminal.read_spec(spec_file)
    with terminal.opened() as warehouse, terminal.working(f"Checking {spec.source}"):
        claim = make_claim(warehouse, release_job(spec), None, period, datetime.now(UTC))
        check_bindings(warehouse, claim)
        from expectations.claim import check_claim

        with check_claim(warehouse, claim) as passed:
            checked = passed.source
    notes = checked.notes + ["The spec is an unreviewed draft."] * (not spec.document.reviewed)
    if as_json:
        terminal.print_json(
            {"ok": True, "checks": list(map(vars, checked.verdicts)), "notes": notes}
        )
        return
    terminal.print_table(
        ["suite", "check", "verdict"], [[v.suite, v.check, "passed"] for v in checked.verdicts]
    )
    click.echo("\n".join(["", *notes, f"{spec.source} fits {spec_file.name}. No ε was spent."]))


@click.command()
@spec_argument
@terminal.epsilon_option
@terminal.period_option
@click.option(
    "--expected-rows", type=click.IntRange(1), help="Roughly how many rows, if that is public."
)
@click.option(
    "--simulate", metavar="TABLE", help="Try a range of ε on TABLE, which you declare public."
)
@warehouse_option
@json_option
def plan(
    spec_file: Path,
    epsilon: str | None,
    period: str | None,
    expected_rows: int | None,
    simulate: str | None,
    as_json: bool,
) -> None:
    """Say what a release would spend and buy. Free, and from public facts alone."""
    from flows.planning import plan_release

    spec = terminal.read_spec(spec_file, epsilon)
    result = plan_release(spec, terminal.warehouse_path(), period, expected_rows)
    if simulate:
        with terminal.opened() as warehouse, terminal.working(f"Simulating releases of {simulate}"):
            from flows import rehearsal

            result["simulation"] = rehearsal.simulate(warehouse, spec, simulate)
    if as_json:
        terminal.print_json(result)
        return
    _show_plan(result)
    if simulate:
        _show_simulation(result["simulation"])


def _show_plan(plan: dict[str, Any]) -> None:
    period = f" for {plan['period']}" if plan["period"] else ""
    click.echo(
        f"{plan['name']}{period} would spend ε={plan['epsilon_exact']} of {plan['source']}, by the "
        f"{plan['method']} method. Privacy unit: {plan['unit']}.\n"
    )
    steps = [
        [n, step["purpose"], f"{step['epsilon']:.4g}", step["margin"] and f"±{step['margin']:,}"]
        for n, step in enumerate(plan["steps"], 1)
    ]
    terminal.print_table(["step", "what it buys", "ε", "95% margin per count"], steps)
    click.echo()
    if plan["left_out"] is not None:
        click.echo(f"Left out, and never read: {', '.join(plan['left_out']) or 'no column'}.")
    if budget := plan["budget"]:
        after = (
            f"{budget['left_after']} after this run" if budget["runs_that_fit"] else "too little"
        )
        click.echo(
            f"Budget: cap {budget['cap_exact']}, left {budget['left_now']}{period}, {after}."
        )
        click.echo(f"Runs that fit: {budget['runs_that_fit']}, this one included{period}.")
    for note in plan["notes"]:
        click.echo(note)


def _show_simulation(simulation: dict[str, Any]) -> None:
    floor, ceiling = simulation["floor"], simulation["ceiling"]
    click.echo(
        f"\nOne simulated release at each ε of {simulation['rows']:,} rows of "
        f"{simulation['table']}, which you declare public.\n"
        "A bar runs from guessing to training on the real rows, by AUC.\n"
    )

    def row(name: object, point: dict[str, Any]) -> list[object]:
        reach = ((point["auc"] or 0.5) - 0.5) / max((ceiling["auc"] or 0.5) - 0.5, 0.01)
        error = f"{point['error']:.1%}" if "error" in point else ""
        return [name, *_figures(point), error, "█" * round(BAR * min(max(reach, 0), 1))]

    rows = [row(f"{point['epsilon']:g}", point) for point in simulation["points"]]
    header = ["ε", "accuracy", "AUC", "column error", ""]
    terminal.print_table(header, [row("guessing", floor), *rows, row("real rows", ceiling)])


def _figures(point: dict[str, Any]) -> list[str]:
    return [f"{point['accuracy']:.1%}", "" if point["auc"] is None else f"{point['auc']:.3f}"]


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
    from warehouse.releases.versions import find_release

    if name.lower().endswith((".yaml", ".yml")):
        name = terminal.read_spec(Path(name)).name
    with terminal.opened() as warehouse, terminal.working(f"Training classifiers on {name}"):
        stored = find_release(warehouse.connection, name, version)
        from flows import rehearsal

        result = rehearsal.evaluate(warehouse, stored, holdout)
    if as_json:
        terminal.print_json(result)
        return
    click.echo("These figures come from true rows. They are private: do not publish them.\n")
    names = {
        "floor": "nothing: the majority class",
        "release": f"{name} v{result['version']}",
        "ceiling": "the real rows",
    }
    rows = [[words, *_figures(result[key])] for key, words in names.items()]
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


@click.command()
def schema() -> None:
    """Print the spec's JSON Schema, for completion in an editor."""
    from diffgen.spec.document import json_schema

    terminal.print_json(json_schema())
