"""The commands that spend budget: release, query and tree."""

from pathlib import Path
from typing import Any

import click

from diffgen.spec.names import SUM_COLUMNS
from flows.cli import terminal
from flows.cli.flow_runner import run_flow
from flows.cli.terminal import Command, json_option, spec_argument, warehouse_option
from flows.run import jobs
from flows.run.receipt import Receipt

# A longer answer is cut short on the terminal. `--json` and the public file have all of it.
ROWS_SHOWN = 200


def spending_options(command: Command) -> Command:
    options = (
        spec_argument,
        terminal.epsilon_option,
        terminal.key_option,
        terminal.period_option,
        warehouse_option,
        json_option,
    )
    for option in reversed(options):
        command = option(command)
    return command


def show_result(receipt: Receipt, *, with_tables: bool = True) -> None:
    """Print how a query, a tree or a discovery ended, below the result itself."""
    from flows.run.messages import budget_left, budget_totals, how_to_decide, outcome_of

    lines = [outcome_of(receipt)]
    if receipt.tables and with_tables:
        if receipt.error_margin is not None:
            lines.append(
                f"Each _noisy_count of released.{receipt.name}_v{receipt.version} is within "
                f"±{receipt.error_margin:,}, 95 times in 100."
            )
        lines += [f"Tables: {', '.join(receipt.tables)}", f"Public file: {receipt.public_file}"]
    elif receipt.status == "held":
        lines.append(how_to_decide(receipt))
    elif not receipt.tables:
        lines.append("To draw afresh, at a new charge, pass a new --key.")
    lines += budget_totals(receipt.budget)
    if receipt.period:
        lines.append(budget_left(receipt.budget))
    click.echo("\n".join([*lines, *(f"Advice: {advice}" for advice in receipt.advice)]))


@click.command()
@spending_options
def release(
    spec_file: Path, epsilon: str | None, key: str | None, period: str | None, as_json: bool
) -> None:
    """Check the source, charge its budget, and publish a new version."""
    from flows.cli.release_summary import show_release

    job, warehouse = jobs.release_job(terminal.read_spec(spec_file, epsilon)), terminal.warehouse()

    def show(receipt: Receipt) -> None:
        terminal.print_json(receipt.to_dict()) if as_json else show_release(receipt, warehouse)

    run_flow(job, show, spec=job.spec, warehouse=warehouse, key=key, period=period)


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
    if epsilon is None:
        raise click.UsageError("Say what this query may spend, as in --epsilon 0.1.")
    job = jobs.query_job(terminal.read_spec(spec_file, epsilon), by, filters, summed)
    asked = {"by": by, "where": filters, "sum": summed, "epsilon": epsilon}

    def show(receipt: Receipt) -> None:
        rows = _published_rows(receipt, "")
        if as_json:
            terminal.print_json(receipt.to_dict() | {"rows": rows})
            return
        _show_rows(rows)
        show_result(receipt)

    run_flow(
        job, show, spec=job.spec, warehouse=terminal.warehouse(), key=key, period=period, **asked
    )


def _show_rows(rows: list[dict[str, Any]]) -> None:
    if not rows:
        return
    shown = [[_cell(*entry) for entry in row.items()] for row in rows[:ROWS_SHOWN]]
    terminal.print_table(list(rows[0]), shown)
    click.echo(f"... and {len(rows) - ROWS_SHOWN:,} more rows.\n" if rows[ROWS_SHOWN:] else "")


def _cell(column: str, value: Any) -> Any:
    if value is None:
        return "NULL"
    if column in SUM_COLUMNS and isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    return value


def _published_rows(receipt: Receipt, suffix: str) -> list[dict[str, Any]]:
    from warehouse.releases.versions import release_by_id
    from warehouse.storage.connection import fetch
    from warehouse.storage.public_file import open_public

    if not receipt.tables:
        return []
    with open_public(receipt.public_file) as public:
        return fetch(public, f"FROM {release_by_id(public, receipt.release_id).table(suffix)}")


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

    job = jobs.tree_job(terminal.read_spec(spec_file, epsilon), TreeSettings(**settings))

    def show(receipt: Receipt) -> None:
        rules, models = _published_rows(receipt, ""), _published_rows(receipt, "_model")
        if as_json:
            terminal.print_json(receipt.to_dict() | {"rules": rules} | dict(*models))
            return
        _show_rows(rules)
        show_result(receipt)
        if models:
            command = f"diffgen export {job.name} --version {receipt.version}"
            click.echo(f"For the drawing and the SQL: {command} tree.svg (or tree.sql)")

    run_flow(
        job, show, spec=job.spec, warehouse=terminal.warehouse(), key=key, period=period, **settings
    )
