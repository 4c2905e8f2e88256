"""`diffgen serve`: a Prefect server, its UI and the specs' schedules."""

from pathlib import Path

import click

from diffgen.errors import UsageError
from flows.cli import terminal
from flows.cli.terminal import warehouse_option


@click.command()
@click.argument(
    "files", metavar="SPEC...", nargs=-1, required=True, type=click.Path(path_type=Path)
)
@click.option("--port", type=click.IntRange(1, 65535), default=4200, show_default=True)
@click.option("--host", default="127.0.0.1", help="Any but loopback needs authentication.")
@click.option("--work-pool", metavar="POOL", help="Only register the specs on this pool, and exit.")
@click.option(
    "--notify", metavar="BLOCK", help="Send alerts to a saved block, such as slack-webhook/ops."
)
@warehouse_option
def serve(
    files: tuple[Path, ...], port: int, host: str, work_pool: str | None, notify: str | None
) -> None:
    """Run each spec on its schedule, with Prefect's UI. Uses PREFECT_API_URL if that is set."""
    from flows.run.arguments import warehouse_path
    from flows.run.cron import check_schedule
    from flows.server import connecting, deployments
    from warehouse.storage.database import require_warehouse

    specs = {file: terminal.read_spec(file) for file in files}
    for spec in specs.values():
        spec.require_reviewed()
        check_schedule(spec.name, spec.schedule)
    if len({spec.name.lower() for spec in specs.values()}) < len(specs):
        raise UsageError("Two of these specs have the same `name`. Each needs its own.")
    if work_pool:
        if not connecting.configured_url():
            raise UsageError("A work pool lives on your own server. Set PREFECT_API_URL to it.")
        deployments.deploy(specs, work_pool, notify)
        click.echo(
            f"Registered on {work_pool}. Its worker needs DIFFGEN_SPECS and DIFFGEN_WAREHOUSE."
        )
        return
    require_warehouse(warehouse_path(terminal.warehouse()))
    deployments.serve(specs, warehouse_path(terminal.warehouse()), host, port, notify, terminal.say)
