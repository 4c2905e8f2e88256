"""Serve specs as Prefect deployments, on their schedules."""

import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack, chdir, suppress
from datetime import datetime
from importlib.machinery import PathFinder
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

import prefect
from prefect.client.orchestration import SyncPrefectClient, get_client
from prefect.client.schemas.filters import FlowRunFilter
from prefect.exceptions import ObjectNotFound
from prefect.schedules import Cron
from prefect.states import Crashed
from prefect.types.entrypoint import EntrypointType

from diffgen.errors import DiffgenError
from diffgen.spec import Spec
from diffgen.spec.document import Schedule
from flows.orchestration.monitoring import emit
from flows.run.warehouse_access import hold_warehouse
from flows.scheduled import release
from flows.server import connecting, process
from flows.server.address import advertising
from flows.server.alerts import Alerts
from flows.server.announcing import catch_prefect_up, following_public_file
from warehouse.ledger import schedules
from warehouse.storage.public_file import public_path

PACKAGES = ("flows", "expectations", "warehouse", "diffgen")


def serve(
    specs: Mapping[Path, Spec],
    warehouse: Path,
    host: str,
    port: int,
    notify: str | None,
    say: Callable[[str], None],
) -> None:
    """Register the specs, and run them until Ctrl-C. Start a server if none is configured."""
    warehouse = warehouse.resolve()
    os.environ["DIFFGEN_SPECS"] = os.pathsep.join(str(path.resolve()) for path in specs)
    os.environ["DIFFGEN_WAREHOUSE"] = str(warehouse)
    # Ctrl-C is the way to stop, even before Prefect is there to catch it.
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        if clashes := _shadowing_packages():
            say(f"This folder has its own `{clashes[0]}`, so the runs start in an empty one.")
            stack.enter_context(chdir(stack.enter_context(TemporaryDirectory())))
        url, own = connecting.configured_url(), None
        if url is None:
            own = stack.enter_context(process.started(host, port, temporary=False))
            say(f"Starting a Prefect server at {own.url} ...")
        connecting.ready(own)
        deployments = _register(specs.values(), notify)
        if own:
            _end_lost_runs({key: deployment.name for key, deployment in deployments.items()})
        address = connecting.current_address(is_own=own is not None)
        if not stack.enter_context(advertising(warehouse, address)):
            say("Another `diffgen serve` is running for this warehouse, and commands report to it.")
        if not catch_prefect_up(warehouse):
            say("Warning: Prefect may not show the latest decisions yet.")
        stack.enter_context(following_public_file(public_path(warehouse)))
        first_periods = _begin_schedules(specs.values(), warehouse, say)
        for spec, deployment in zip(specs.values(), deployments.values(), strict=True):
            say(_describe_deployment(spec.schedule, deployment, first_periods.get(spec.name)))
        if notify:
            say(f"Problems, crashes and releases that await approval are sent to {notify}.")
        say(f"Prefect is at {own.url if own else url}. Ctrl-C stops diffgen.")
        # Schedules stay on, so that a run which fell due while we were down starts on our return.
        prefect.serve(
            *deployments.values(), pause_on_shutdown=False, print_starting_message=False, limit=1
        )


def _describe_deployment(schedule: Schedule | None, deployment: Any, first: str | None) -> str:
    when = f"`{schedule.cron}` in {schedule.timezone}" if schedule else "when asked"
    said = f"Serving diffgen-release/{deployment.name}, to run {when}."
    if first:
        said += f" No period from {first} on will be left out."
    if deployment.paused or any(each.active is False for each in deployment.schedules or ()):
        said += " It is paused, and stays so until you resume it in the UI."
    return said


def _begin_schedules(
    specs: Iterable[Spec], warehouse: Path, say: Callable[[str], None]
) -> dict[str, str]:
    """Record and return each schedule's first period. End one that its spec no longer has."""
    first_periods = {}
    try:
        with hold_warehouse(warehouse) as held:
            for spec in specs:
                if spec.schedule and spec.period:
                    day = datetime.now(ZoneInfo(spec.period.timezone)).date()
                    first = schedules.begin(held, spec.name, spec.period, day)
                    first_periods[spec.name] = first.label
                else:
                    schedules.end(held, spec.name)
    except DiffgenError as error:
        say(f"Warning: a new schedule will begin with its first run. {error}")
    return first_periods


def _end_lost_runs(served: Mapping[UUID, str]) -> None:
    """On a server that has only just started, a run that shows as running died with the last.

    Prefect holds a state's event back for the one before, which is lost too. So we emit our own.
    """
    running = {"type": {"any_": ["PENDING", "RUNNING", "CANCELLING"]}}
    with get_client(sync_client=True) as client:
        for deployment_id, name in served.items():
            wanted = {"deployment_id": {"any_": [deployment_id]}, "state": running}
            for run in client.read_flow_runs(flow_run_filter=FlowRunFilter.model_validate(wanted)):
                said = (
                    f"`diffgen serve` went down during the run {run.name}. Its charge task, or "
                    "`diffgen audit`, says whether ε was spent."
                )
                client.set_flow_run_state(run.id, Crashed(name="Lost", message=said), force=True)
                emit(name, "failed", {"message": said})


def _shadowing_packages() -> list[str]:
    """Prefect imports a flow from the working folder first, where a project's package would win."""
    here = Path.cwd().resolve()
    if here == Path(__file__).resolve().parents[2]:
        return []
    found = (PathFinder.find_spec(name, [str(here)]) for name in PACKAGES)
    return [spec.name for spec in found if spec and spec.origin]


def deploy(specs: Mapping[Path, Spec], pool: str, notify: str | None) -> None:
    """Register the specs on a work pool, whose worker holds DIFFGEN_SPECS and DIFFGEN_WAREHOUSE."""
    connecting.ready(None)
    _register(specs.values(), notify, pool)


def _register(
    specs: Iterable[Spec], notify: str | None, pool: str | None = None
) -> dict[UUID, Any]:
    registered = {}
    with get_client(sync_client=True) as client:
        alerts = Alerts(client, notify) if notify else None
        for spec in specs:
            deployment = _deployment(client, spec)
            registered[deployment_id := deployment.apply(work_pool_name=pool)] = deployment
            if alerts:
                alerts.install(spec.name, deployment_id)
    return registered


def _deployment(client: SyncPrefectClient, spec: Spec) -> Any:
    """What an operator paused stays paused, whether that was the deployment or its schedule."""
    paused, active, crons = False, True, []
    with suppress(ObjectNotFound):
        known = client.read_deployment_by_name(f"{release.name}/{spec.name}")
        paused, active = known.paused, not known.schedules or any(s.active for s in known.schedules)
    if spec.schedule:
        crons = [Cron(spec.schedule.cron, timezone=spec.schedule.timezone, active=active)]
    return release.to_deployment(
        name=spec.name,
        schedules=crons,
        paused=paused,
        description=f"Releases {spec.source}. Each run spends privacy budget.",
        entrypoint_type=EntrypointType.MODULE_PATH,
        tags=["diffgen"],
    )
