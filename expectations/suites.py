"""Run a Great Expectations suite on a small frame of summaries, one row for each thing checked.

Great Expectations has no DuckDB engine, and its results quote what it validates. So the engine
summarizes, the context is ephemeral, and only the verdicts leave this module.
"""

import logging
import os
import warnings
from functools import cache
from typing import Any

import pandas as pd

from diffgen.errors import DiffgenError
from expectations.verdicts import Checks, Verdict


@cache
def library() -> tuple[Any, Any]:
    os.environ.setdefault("GX_ANALYTICS_ENABLED", "false")
    logging.getLogger("great_expectations").setLevel(logging.WARNING)
    with warnings.catch_warnings(action="ignore"):
        import great_expectations as gx

    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = {"globally": False}
    asset = context.data_sources.add_pandas("diffgen").add_dataframe_asset("summaries")
    return gx, asset.add_batch_definition_whole_dataframe("all")


def run_suite(suite: str, summaries: pd.DataFrame, checks: Checks) -> list[Verdict]:
    gx, batches = library()
    expectations = [
        getattr(gx.expectations, kind)(**arguments, meta={"check": words})
        for words, (kind, arguments) in checks.items()
    ]
    batch = batches.get_batch({"dataframe": summaries})
    outcome = batch.validate(gx.ExpectationSuite(suite, expectations), result_format="COMPLETE")
    verdicts = {}
    for result in outcome.results:
        words = result.expectation_config.meta["check"]
        if _crashed(result.exception_info):
            raise DiffgenError(
                f"The check “{words}” crashed, which is a fault and not a verdict.",
                details=str(result.exception_info),
            )
        rows = result.result.get("unexpected_index_list") or []
        failing = tuple(dict.fromkeys(summaries["subject"].iloc[rows]))
        verdicts[words] = Verdict(suite, words, bool(result.success), failing)
    return [verdicts[words] for words in checks]


def _crashed(info: Any) -> bool:
    """A crash is reported either directly, or under the metric that it happened in."""
    reports = [info] if "raised_exception" in info else info.values()
    return any(report["raised_exception"] for report in reports)
