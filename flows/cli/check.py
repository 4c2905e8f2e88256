"""`diffgen check`: does the source fit its spec?"""

from pathlib import Path

import click

from flows import steward
from flows.cli import terminal
from flows.cli.terminal import json_option, spec_argument, warehouse_option


@click.command()
@spec_argument
@terminal.period_option
@click.option(
    "--suite",
    type=click.Path(path_type=Path, dir_okay=False),
    help="Write the Great Expectations suite that the spec implies.",
)
@click.option(
    "--docs",
    metavar="FOLDER",
    type=click.Path(path_type=Path, file_okay=False),
    help="Write Data Docs. They show true values.",
)
@warehouse_option
@json_option
def check(
    spec_file: Path, period: str | None, suite: Path | None, docs: Path | None, as_json: bool
) -> None:
    """Check the spec, its taxonomies and the source. Free, and for the steward's eyes.

    --suite and --docs are written whether the source passes or not.
    """
    spec, warehouse = terminal.read_spec(spec_file), terminal.warehouse()
    if suite:
        gaps = steward.write_suite(spec, suite, warehouse=warehouse)
        terminal.say("\n  ".join([f"Wrote {suite}.", *gaps]))
    if docs:
        page = steward.write_docs(spec, docs, period=period, warehouse=warehouse)
        below = [f"{docs / own.prefix / page.name}" for own in spec.table_specs[1:]]
        terminal.say(
            f"Wrote {', '.join([str(page), *below])}. It shows true values, so it is for you alone."
        )
    passed = steward.check(spec, period=period, warehouse=warehouse)
    if as_json:
        checks = list(map(vars, passed.verdicts))
        found = {"notes": passed.notes, "period": passed.period, "rows": passed.rows}
        terminal.print_json({"ok": True, "checks": checks, **found})
        return
    terminal.print_table(
        ["suite", "check", "verdict"], [[v.suite, v.check, "passed"] for v in passed.verdicts]
    )
    size = f"{passed.period or 'It'} holds {passed.rows:,} row{'s' * (passed.rows != 1)}."
    verdict = f"{spec.source} fits {spec_file.name}. {size} No ε was spent."
    click.echo("\n".join(["", *passed.notes, verdict]))
