"""`diffgen demo`: the whole job on a made-up table."""

import shlex
from functools import partial
from itertools import count
from pathlib import Path

import click

from flows import steward
from flows.cli import terminal
from flows.cli.ask import show_answer
from flows.cli.flow_runner import run_flow
from flows.cli.terminal import json_option, warehouse_option
from flows.run import jobs
from flows.run.receipt import Receipt

QUERY = """SELECT ward, count(*) AS visits, count(DISTINCT patient_id) AS patients,
  avg((readmitted = 'yes')::INT) AS readmitted, sum(own_payment) AS paid
FROM released.visits_rows GROUP BY ward ORDER BY readmitted DESC"""


@click.command()
@warehouse_option
@json_option
def demo(as_json: bool) -> None:
    """Make up a table, release it, and show the result.

    It works in a new folder, ./diffgen-demo, and so never touches your own warehouse.
    """
    from flows import demo as made_up

    names = (Path("diffgen-demo" + (f"-{n}" if n > 1 else "")) for n in count(1))
    folder = next(name for name in names if not name.exists())
    folder.mkdir()
    chosen = terminal.warehouse()
    path = chosen if chosen and not chosen.exists() else folder / "warehouse.duckdb"
    table, spec = made_up.write_files(folder)
    click.echo(
        f"Made up {made_up.ROWS:,} hospital visits in {table}. No real person is in them.\n"
        "Some patients come many times, and all of a patient's visits are protected together.\n"
        f"Loading them into {path}, with a budget of ε=3, and releasing {spec}.\n",
        err=as_json,
    )
    steward.load(table, "visits", warehouse=path)
    steward.set_budget("visits", 3, warehouse=path)
    show = partial(_show, folder, path, as_json)
    job = jobs.release_job(terminal.read_spec(spec))
    run_flow(job, show, spec=job.spec, warehouse=path, key=None)


def _show(folder: Path, path: Path, as_json: bool, receipt: Receipt) -> None:
    from flows.cli.release_summary import show_release
    from warehouse.asking.opening import ask_file

    page = steward.report("visits", folder / "visits.html", warehouse=path)
    if as_json:
        terminal.print_json(receipt.to_dict() | {"report": page, "query": QUERY})
        return
    click.echo()
    show_release(receipt, path, with_next_step=False)
    where = f"--warehouse {shlex.quote(str(path))}"
    click.echo("\nAn analyst asks in SQL, and gets each figure with its 95% margin:")
    public = shlex.quote(str(path.with_name(receipt.public_file.name)))
    click.echo(f'\ndiffgen ask --warehouse {public} "{QUERY}"\n')
    show_answer(ask_file(receipt.public_file, QUERY, as_objects=True))
    click.echo(f"\nOpen {page} for the report. Then try:\n  diffgen audit {where}")
