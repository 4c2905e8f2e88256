"""The flow that deployments run: `flows.scheduled.release`. Its name and parameter are public.

Whoever starts a run chooses neither spec nor ε. The deployment's name picks one of the specs that
DIFFGEN_SPECS lists, in the environment of the process that serves it.
"""

import logging
import os
from typing import Any

from prefect import State, flow
from prefect.exceptions import FailedRun
from prefect.runtime import deployment, flow_run
from prefect.states import Completed

from diffgen.errors import DiffgenError, SpecError, UsageError
from diffgen.spec import Spec
from flows import monitoring, tasks
from flows.attempts import this_attempt
from flows.spending import spend


def _spec() -> Spec:
    if deployment.name is None:
        raise UsageError(
            "`flows.scheduled.release` runs only as a deployment, which `diffgen serve` makes. "
            "In a flow of your own, use `from flows import release`."
        )
    unreadable = []
    for path in filter(None, os.environ.get("DIFFGEN_SPECS", "").split(os.pathsep)):
        try:
            if (spec := Spec.from_file(path)).name == deployment.name:
                return spec
        except SpecError as error:
            unreadable.append(f" {error}")
    raise UsageError(f"DIFFGEN_SPECS lists no spec named {deployment.name}.{''.join(unreadable)}")


def _is_news(record: logging.LogRecord) -> bool:
    """Prefect raises a failed state again as it exits, and would log that as a crash."""
    return not (record.exc_info and isinstance(record.exc_info[1], FailedRun))


def _name() -> str:
    try:
        period = flow_run.parameters.get("period")
        return monitoring.run_name(
            _spec(), "release", period, this_attempt(once=True).scheduled_for
        )
    except DiffgenError:
        return str(deployment.name)


@flow(
    name="diffgen-release",
    flow_run_name=_name,
    # Prefect refuses to retry a completed run whose result is persisted.
    persist_result=False,
    log_prints=False,
)
def release(period: str | None = None) -> State[Any]:
    """Release this deployment's spec. `period` backfills one period, such as 2025-03.

    The receipt is left as the artifact NAME-receipt, which needs no diffgen to read.
    """
    logging.getLogger("prefect.flow_runs").addFilter(_is_news)
    try:
        receipt = spend(tasks.session(tasks.release_job(_spec()), period=period, once=True))
    except DiffgenError as error:
        monitoring.report_failure(str(deployment.name), error)
        return monitoring.failed(error, raises=False)
    return Completed(message=monitoring.success_message(receipt))
