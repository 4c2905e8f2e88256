"""Serve specs as Prefect deployments, on their schedules."""

import os
from collections.abc import Callable, Mapping
from contextlib import ExitStack, chdir, suppress
from importlib.machinery import PathFinder
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import prefect
from prefect.schedules import Cron
from prefect.types.entrypoint import EntrypointType

from diffgen.spec import Spec
from flows.scheduled import release
from flows.server import connecting, process

PACKAGES = ("flows", "expectations", "warehouse", "diffgen")


def serve(
    specs: Mapping[Path, Spec], warehouse: Path, host: str, port: int, say: Callable[[str], None]
) -> None:
    os.environ["DIFFGEN_SPECS"] = os.pathsep.join(str(path.resolve()) for path in specs)
    os.environ["DIFFGEN_WAREHOUSE"] = str(warehouse.resolve())
    # Ctrl-C is the way to stop, even before Prefect is there to catch it.
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        if clashes := _shadowing():
            say(f"This folder has its own `{clashes[0]}`, so the runs start in an empty one.")
            stack.enter_context(chdir(stack.enter_context(TemporaryDirectory())))
        url, own = connecting.configured_url(), None
        if url is None:
            own = stack.enter_context(process.started(host, port, temporary=False))
            say(f"Starting a Prefect server at {own.url} ...")
        connecting.ready(own)
        deployments = [_deployment(spec) for spec in specs.values()]
        for spec in specs.values():
            schedule = spec.schedule
            when = f"`{schedule.cron}` in {schedule.timezone}" if schedule else "when asked"
            say(f"Serving diffgen-release/{spec.name}, to run {when}.")
        say(f"Prefect is at {own.url if own else url}. Ctrl-C stops diffgen.")
        # Schedules stay on, so that a run which fell due while we were down starts on our return.
        prefect.serve(*deployments, pause_on_shutdown=False, print_starting_message=False, limit=1)


def _shadowing() -> list[str]:
    """Prefect imports a flow from the working folder first, where a project's package would win."""
    here = Path.cwd().resolve()
    if here == Path(__file__).resolve().parents[2]:
        return []
    found = (PathFinder.find_spec(name, [str(here)]) for name in PACKAGES)
    return [spec.name for spec in found if spec and spec.origin]


def deploy(specs: Mapping[Path, Spec], pool: str) -> None:
    """Register the specs on a work pool, whose worker holds DIFFGEN_SPECS and DIFFGEN_WAREHOUSE."""
    connecting.ready(None)
    for spec in specs.values():
        _deployment(spec).apply(work_pool_name=pool)


def _deployment(spec: Spec) -> Any:
    schedule = spec.schedule
    return release.to_deployment(
        name=spec.name,
        schedules=[Cron(schedule.cron, timezone=schedule.timezone)] if schedule else [],
        description=f"Releases {spec.source}. Each run spends privacy budget.",
        entrypoint_type=EntrypointType.MODULE_PATH,
        tags=["diffgen"],
    )
