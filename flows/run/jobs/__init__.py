"""The kinds of job that spend budget, with one module for each.

To add a kind, write `KIND.py` here with a subclass of `job.Job`, and a function `KIND_job` that
makes one. The stages, the receipts and the monitoring take it as it is. A module is imported on
first use, so that a command which needs no pandas starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from flows.run.jobs.discovery import discovery_job
    from flows.run.jobs.job import Job
    from flows.run.jobs.query import query_job
    from flows.run.jobs.release import release_job
    from flows.run.jobs.tree import tree_job

__all__ = ["discovery_job", "job_class", "query_job", "release_job", "tree_job"]


def job_class(kind: str) -> "type[Job[Any]]":
    """The class that a stored version's `kind` names: `ReleaseJob` in `release.py`, and so on."""
    found: type[Job[Any]] = getattr(import_module(f"{__name__}.{kind}"), f"{kind.title()}Job")
    return found


def __getattr__(name: str) -> object:
    if not name.endswith("_job"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{name.removesuffix('_job')}"), name)
