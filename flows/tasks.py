"""The Prefect tasks that the flows are made of, for a flow of your own.

    with tasks.session(tasks.release_job(spec), "warehouse.duckdb") as session:
        planned = tasks.plan(session)
        ...

Each takes the result of the one before. `draw` takes only what `charge` returns, and takes it once.
"""

from contextlib import AbstractContextManager
from typing import Any

from diffgen.methods.trees.settings import TreeSettings
from flows.orchestration.attempts import this_attempt
from flows.orchestration.monitoring import report_charge
from flows.orchestration.redaction import stage_task
from flows.run import stages
from flows.run.arguments import AnyPath, warehouse_path
from flows.run.jobs.discovery import discovery_job
from flows.run.jobs.job import Job
from flows.run.jobs.query import query_job
from flows.run.jobs.release import release_job
from flows.run.jobs.tree import tree_job
from flows.run.results import Charged, Checked, Drawn, Planned, Stored, Validated
from flows.run.session import JobSession, open_session

__all__ = [
    "Charged",
    "Checked",
    "Drawn",
    "Job",
    "JobSession",
    "Planned",
    "Stored",
    "TreeSettings",
    "Validated",
    "charge",
    "check_output",
    "discovery_job",
    "draw",
    "plan",
    "publish",
    "query_job",
    "release_job",
    "session",
    "store",
    "tree_job",
    "validate",
]

plan = stage_task(stages.plan)
validate = stage_task(stages.validate)
charge = stage_task(stages.charge, report_charge)
draw = stage_task(stages.draw)
check_output = stage_task(stages.check_output)
store = stage_task(stages.store)
publish = stage_task(stages.publish)


def session(
    job: Job[Any],
    warehouse: AnyPath = None,
    key: str | None = None,
    period: str | None = None,
    *,
    once: bool = False,
) -> AbstractContextManager[JobSession]:
    """Hold the warehouse for one job. With `once`, a period that has a release is served free."""
    return open_session(job, warehouse_path(warehouse), key, period, this_attempt(once=once))
