"""The commands that spend budget: release, query and tree."""

import os
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import flows
from diffgen.domain.cost import in_words
from diffgen.errors import DiffgenError
from diffgen.spec.names import SUM_COLUMNS
from flows.audience import AUDIENCE
from flows.cli import terminal
from flows.cli.terminal import Command, json_option, spec_argument, warehouse_option

if TYPE_CHECKING:
    from flows.run.jobs import Job

ROWS_SHOWN = 200


def spending_options(command: Command) -> Command:
    options = (
        spec_argument,
        terminal.epsilon_option,
        click.option("--key", help="The same key again serves the stored result, free."),
        terminal.period_option,
        warehouse_option,
        json_option,
    )
    for option in reversed(options):
        command = option(command)
    return command


def run_flow(
    job: "Job", warehouse: Path | None, key: str | None, period: str | None, **asked: Any
) -> dict[str, Any]:
    """Call the job's flow on some server. What can be refused without one is refused first."""
    from flows.arguments import warehouse_path
    from flows.run.claims import check_key, choose_span
    from warehouse.storage.database import require_warehouse

    job.spec.require_reviewed()
    choose_span(job.spec, period, datetime.now(UTC))
    require_warehouse(warehouse_path(warehouse))
    check_key(key)
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    from flows.server import connecting

    with connecting.any_server() as server:
        with terminal.working(
            f"{'Starting a temporary' if server else 'Calling the'} Prefect server"
        ):
            from expectations.library import library

            flow = getattr(flows, job.kind)
            library()
            connecting.ready(server)
        failures: list[DiffgenError] = []
        AUDIENCE.set(replace(AUDIENCE.get(), failed=failures.append))
        try:
            receipt: flows.Receipt = flow(job.spec, warehouse, key, period, **asked)
        except DiffgenError as error:
            raise (failures[-1] if failures else error) from None
    return receipt.to_dict()


def show_result(result: dict[str, Any]) -> None:
    budget, name = result["budget"], result["name"]
    title = f"{name} v{result['version']}" + (
        f" for {result['period']}" if result["period"] else ""
    )
    if result["charged"]:
        cost = in_words(result["epsilon_exact"], result["delta_exact"])
        click.echo(f"Published {title}, at {cost}.")
    else:
        click.echo(f"{title} was already stored, and is served again. No ε was spent.")
    if result["delta"]:
        click.echo(_use_of_delta(result["steps"]))
    if "cut" in result:
        cut = [
            (column, " | ".join(v or "NULL" for v in values))
            for column, values in result["cut"].items()
        ]
        click.echo()
        terminal.print_table(["column", "generalized values"], [(c, v[:140]) for c, v in cut])
        click.echo()
    if result["error_margin"] is not None:
        click.echo(
            f"Each _noisy_count of released.{name} is within ±{result['error_margin']}, "
            "95 times in 100."
        )
    click.echo(f"Tables: {', '.join(result['tables'])}")
    click.echo(f"Public file: {result['public_file']}")
    click.echo(
        f"Budget of {budget['source']}: cap {budget['cap_exact']}, spent {budget['spent_exact']}, "
        f"left {budget['left_exact']}" + (", on its worst period." if result["period"] else ".")
    )
    if budget["delta_cap"] or budget["delta_spent"]:
        click.echo(
            f"Its δ: cap {budget['delta_cap_exact']}, spent {budget['delta_spent_exact']}, "
            f"left {budget['delta_left_exact']}."
        )
    for advice in result["advice"]:
        click.echo(f"Advice: {advice}")


def _use_of_delta(steps: list[dict[str, Any]]) -> str:
    if rhos := [step["rho"] for step in steps if step["rho"]]:
        return (
            f"Its δ bought Gaussian noise: {len(rhos)} of its {len(steps)} steps ran under zCDP, "
            f"at ρ={sum(rhos):.4g} in all."
        )
    return "It drew no Gaussian noise, as that would have been wider. Its δ is spent all the same."


@click.command()
@spending_options
def release(
    spec_file: Path, epsilon: str | None, key: str | None, period: str | None, as_json: bool
) -> None:
    """Check the source, charge its budget, and publish a new version."""
    from flows.run.jobs import release_job

    job = release_job(terminal.read_spec(spec_file, epsilon))
    result = run_flow(job, terminal.warehouse(), key, period)
    terminal.print_json(result) if as_json else show_result(result)


@click.command()
@click.option("--by", default="", help="The spec's columns to group by, such as region,sex.")
@click.option("--sum", "summed", metavar="COLUMN", help="A number to add up. Gives its mean too.")
@click.option("--where", "filters", multiple=True, help="A filter: 'age>=40', 'job=Manual,Office'.")
@spending_options
def query(
    spec_file: Path,
    by: str,
    summed: str | None,
    filters: tuple[str, ...],
    epsilon: str | None,
    key: str | None,
    period: str | None,
    as_json: bool,
) -> None:
    """Publish noisy counts, or a number's sum and mean. The same question again is free."""
    from flows.run.jobs import query_job

    if epsilon is None:
        raise click.UsageError("Say what this query may spend, as in --epsilon 0.1.")
    job = query_job(terminal.read_spec(spec_file, epsilon), by, filters, summed)
    asked = {"by": by, "where": filters, "sum": summed, "epsilon": epsilon}
    result = run_flow(job, terminal.warehouse(), key, period, **asked)
    rows = _published_rows(result, "")
    if as_json:
        terminal.print_json(result | {"rows": rows})
        return
    _show_rows(rows)
    show_result(result)


def _show_rows(rows: list[dict[str, Any]]) -> None:
    shown = [[_cell(*entry) for entry in row.items()] for row in rows[:ROWS_SHOWN]]
    terminal.print_table(list(rows[0]), shown)
    click.echo(f"... and {len(rows) - ROWS_SHOWN:,} more rows.\n" if rows[ROWS_SHOWN:] else "")


def _cell(column: str, value: Any) -> Any:
    if value is None:
        return "NULL"
    if column in SUM_COLUMNS and isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    return value


def _published_rows(result: dict[str, Any], suffix: str) -> list[dict[str, Any]]:
    from warehouse.releases.versions import release_by_id
    from warehouse.storage.connection import fetch
    from warehouse.storage.public_file import open_public

    with open_public(Path(result["public_file"])) as public:
        return fetch(public, f"FROM {release_by_id(public, result['release_id']).table(suffix)}")


@click.command()
@click.option("--algorithm", default="diffp-c45", show_default=True, help="Or diffp-id3, sulq-id3.")
@click.option("--depth", type=int, default=5, show_default=True)
@click.option("--criterion", help="max, gini or infogain.")
@click.option("--max-size", type=int, help="A public bound on the rows, for infogain.")
@spending_options
def tree(
    spec_file: Path,
    epsilon: str | None,
    key: str | None,
    period: str | None,
    as_json: bool,
    **settings: Any,
) -> None:
    """Publish a private decision tree: its rules, a drawing, and SQL that scores rows."""
    from diffgen.methods.trees.settings import TreeSettings
    from flows.run.jobs import tree_job

    job = tree_job(terminal.read_spec(spec_file, epsilon), TreeSettings(**settings))
    result = run_flow(job, terminal.warehouse(), key, period, **settings)
    rules, (model,) = _published_rows(result, ""), _published_rows(result, "_model")
    if as_json:
        terminal.print_json(result | {"rules": rules} | model)
        return
    _show_rows(rules)
    show_result(result)
    click.echo(f"For the drawing and the SQL: diffgen export {job.name} tree.svg (or tree.sql)")
