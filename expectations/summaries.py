"""Run diffgen's own checks on a small frame of summaries, which an engine computed at any scale."""

import pandas as pd

from expectations.library import library, run_each
from expectations.verdicts import Checks, Verdict


def validate(suite: str, summaries: pd.DataFrame, checks: Checks) -> list[Verdict]:
    """Return a verdict for each check. The frame has a row for each `subject` that is checked."""
    expectations = {
        title: getattr(library().expectations, kind)(**arguments)
        for title, (kind, arguments) in checks.items()
    }
    verdicts = []
    for title, result in run_each(summaries, expectations, "COMPLETE").items():
        rows = result.result.get("unexpected_index_list") or []
        failing = tuple(dict.fromkeys(summaries["subject"].iloc[rows]))
        verdicts.append(Verdict(suite, title, bool(result.success), failing))
    return verdicts
