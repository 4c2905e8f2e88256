"""Run our own checks on a small frame of summaries, which an engine computed at any scale."""

import pandas as pd

from expectations.library import library, run_each
from expectations.verdicts import Checks, Verdict


def validate(suite: str, summaries: pd.DataFrame, checks: Checks) -> list[Verdict]:
    """The frame has a row for each thing checked, and its `subject` column names that."""
    expectations = {
        words: getattr(library().expectations, kind)(**arguments)
        for words, (kind, arguments) in checks.items()
    }
    verdicts = []
    for words, result in run_each(summaries, expectations, "COMPLETE").items():
        rows = result.result.get("unexpected_index_list") or []
        failing = tuple(dict.fromkeys(summaries["subject"].iloc[rows]))
        verdicts.append(Verdict(suite, words, bool(result.success), failing))
    return verdicts
