"""Define the checks that a suite makes, and the verdicts, which are all that is kept of them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Verdict:
    """The outcome of one check of a suite, in a form that is safe to log.

    `failing` names what failed, such as a column. It never holds a value or a count.
    """

    suite: str
    check: str
    passed: bool
    failing: tuple[str, ...]


# An expectation's class name and arguments, under the words that describe it.
Checks = Mapping[str, tuple[str, dict[str, Any]]]


def none_of(column: str) -> tuple[str, dict[str, Any]]:
    """The check that a column of counts is 0 in every row."""
    return "ExpectColumnValuesToBeBetween", {"column": column, "min_value": 0, "max_value": 0}


def equal(left: str, right: str) -> tuple[str, dict[str, Any]]:
    """The check that two columns are equal in every row."""
    return "ExpectColumnPairValuesToBeEqual", {"column_A": left, "column_B": right}


def as_rows(verdicts: Iterable[Verdict]) -> list[dict[str, Any]]:
    return [{"suite": v.suite, "check": v.check, "passed": v.passed} for v in verdicts]


def failures(verdicts: list[Verdict]) -> str:
    """The failed verdicts as a phrase for a message, which is empty if all passed."""
    return "; ".join(
        f"“{v.check}” fails for {', '.join(v.failing)}" for v in verdicts if not v.passed
    )
