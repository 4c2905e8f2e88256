"""Run Great Expectations quietly, and apart from any project of the caller's own.

It has no DuckDB engine, so it validates pandas frames. Its results, logs and warnings quote what it
validates, so the context is ephemeral and all three stay in here.
"""

import logging
import os
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import pandas as pd

from diffgen.errors import DiffgenError

_one_at_a_time = threading.RLock()


@cache
def library() -> Any:
    """The `great_expectations` module. Its import takes seconds, so it waits until it is needed."""
    os.environ.setdefault("GX_ANALYTICS_ENABLED", "false")
    with warnings.catch_warnings(action="ignore"):
        import great_expectations

    return great_expectations


@contextmanager
def own_context() -> Iterator[Any]:
    """An ephemeral context of diffgen's own.

    The library has one current project for the whole process, so the caller's is put back after.
    """
    gx, log = library(), logging.getLogger("great_expectations")
    projects = gx.data_context.project_manager
    with _one_at_a_time, warnings.catch_warnings(action="ignore"):
        try:
            theirs = projects.get_current_project()
        except gx.exceptions.DataContextRequiredError:
            theirs = None
        level = log.level
        log.setLevel(logging.CRITICAL + 1)
        try:
            settings = gx.data_context.types.base
            config = settings.DataContextConfig(
                store_backend_defaults=settings.InMemoryStoreBackendDefaults(),
                progress_bars=settings.ProgressBarsConfig(globally=False),
                analytics_enabled=False,
            )
            yield gx.get_context(project_config=config, mode="ephemeral")
        finally:
            log.setLevel(level)
            projects.set_project(theirs)


def whole_frame(context: Any, name: str) -> Any:
    """A batch definition that takes its frame as the parameter `dataframe`."""
    asset = context.data_sources.add_or_update_pandas("diffgen").add_dataframe_asset(name)
    return asset.add_batch_definition_whole_dataframe("all")


def run_each(frame: pd.DataFrame, checks: dict[str, Any], result_format: str) -> dict[str, Any]:
    """Validate a frame, and return each expectation's result under its title. A crash is raised."""
    with own_context() as context:
        batch = whole_frame(context, "rows").get_batch({"dataframe": frame})
        results = {
            title: batch.validate(expectation, result_format=result_format)
            for title, expectation in checks.items()
        }
    for title, result in results.items():
        if faults := _crashes(result.exception_info):
            raise DiffgenError(
                f"The check “{title}” crashed, which is a fault and not a verdict.",
                details="\n".join(faults),
            )
    return results


def _crashes(info: Any) -> list[str]:
    """The messages of any crashes, which are reported either directly or under their metric."""
    reports = [info] if "raised_exception" in info else info.values()
    return [str(report["exception_message"]) for report in reports if report["raised_exception"]]
