"""The flow that deployments run: `flows.scheduled.release`. Its name and parameter are public.

Whoever starts a run chooses neither spec nor ε. The deployment's name picks one of the specs that
DIFFGEN_SPECS lists, in the environment of the process that serves it.
"""

import logging
import os
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from prefect import State, flow
from prefect.exceptions import FailedRun
from prefect.runtime import deployment, flow_run

from diffgen.errors import DiffgenError, SpecError, UsageError
from diffgen.spec import Spec
from flows import monitoring
from flows.jobs import release_job
from flows.release import Stages, failed
from flows.run import Run


def _spec() -> Spec:
    unreadable = []
    for path in filter(None, os.environ.get("DIFFGEN_SPECS", "").split(os.pathsep)):
        try:
            if (spec := Spec.from_file(path)).name == deployment.name:
                return spec
        except SpecError as error:
            unreadable.append(f" {error}")
    raise UsageError(f"DIFFGEN_SPECS lists no spec named {deployment.name}.{''.join(unreadable)}")


def _scheduled_for() -> datetime:
    return datetime.fromtimestamp(flow_run.scheduled_start_time.timestamp(), UTC)


def _is_news(record: logging.LogRecord) -> bool:
    """Prefect raises a failed state again as it exits, and would log that as a crash."""
    return not (record.exc_info and isinstance(record.exc_info[1], FailedRun))


def _name() -> str:
    try:
        period = flow_run.parameters.get("period")
        return monitoring.run_name(release_job(_spec()), period, _scheduled_for())
    except DiffgenError:
        return str(deployment.name)


@flow(name="diffgen-release", flow_run_name=_name, persist_result=False, log_prints=False)
def release(period: str | None = None) -> State[Any]:
    """Release this deployment's spec. `period` backfills one period, such as 2025-03."""
    logging.getLogger("prefect.flow_runs").addFilter(_is_news)
    try:
        job = release_job(_spec())
    except DiffgenError as error:
        monitoring.report_failure(str(deployment.name), error)
        return failed(error)
    warehouse = Path(os.environ.get("DIFFGEN_WAREHOUSE", "warehouse.duckdb"))
    run = Run(job, warehouse, period=period, scheduled_for=_scheduled_for(), once=True)
    return Stages(run).run_all()
