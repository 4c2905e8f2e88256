"""Margins of error from a release's replicates.

Replicates differ from the released rows as those differ from the source. For a figure θ of the
rows, and the same figure θᵣ of each replicate, the 95% margin is

    margin_factor × √mean((θᵣ − θ)²)

A margin that cannot be known is infinite, and never NaN.
"""

import warnings
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from diffgen.arrays import Flags, Floats
from diffgen.errors import UsageError

# A margin below this share of its figure is only the rounding of floating-point sums.
ROUNDING_ERROR = 1e-11

# It takes a DataFrame of rows, or a dict that has one for each of several tables.
Statistic = Callable[[Any], Any]


class Estimate(NamedTuple):
    """What a function gives on the released rows, and its 95% margin, in the same shape."""

    value: Any
    margin: Any


def margin(changes: ArrayLike, factor: float) -> Floats:
    """The formula, from each replicate's θᵣ − θ along the first axis.

    A change of NaN, where a figure is undefined, makes the margin infinite. To leave that replicate
    out would narrow the margin just where the figure is least sure.
    """
    with np.errstate(over="ignore"):
        found = factor * np.sqrt(np.mean(np.square(np.asarray(changes, float)), axis=0))
    return np.where(np.isnan(found), np.inf, found)


def is_unmoved(values: Floats, margins: Floats) -> Flags:
    """Where no replicate moved a figure. That shows no more than that they cannot judge it."""
    return margins <= ROUNDING_ERROR * np.abs(values)


def estimate_from(
    statistic: Statistic,
    rows: object,
    replicates: Iterable[object],
    factor: float,
    empty_margin: float | None = None,
) -> Estimate:
    """A function's value and margin. With an `empty_margin`, its results are counts of rows."""
    value = statistic(rows)
    figures = _numbers(value)
    if any(not axis.is_unique for axis in _labels(value)):
        raise UsageError("The function's result repeats a label, so replicates cannot be matched.")
    changes, failures = [], []
    for replicate in replicates:
        try:
            result = _aligned(statistic(replicate), value, np.nan if empty_margin is None else 0)
        except Exception as error:
            failures.append(error)
            result = np.full_like(figures, np.nan)
        with np.errstate(invalid="ignore"):
            changes.append(result - figures)
    if failures:
        warnings.warn(
            f"The function failed on {len(failures)} of {len(changes)} replicates, so its margin "
            f"is infinite. The first error: {failures[0]!r}",
            stacklevel=3,
        )
    margins = np.maximum(margin(changes, factor), empty_margin or 0)
    return Estimate(value, _like(value, np.where(is_unmoved(figures, margins), np.inf, margins)))


def _labels(result: object) -> list[Any]:
    return list(result.axes) if isinstance(result, pd.Series | pd.DataFrame) else []


def _numbers(result: Any) -> Floats:
    try:
        if result is None:
            raise TypeError
        if _labels(result):
            return np.asarray(result.astype("Float64").to_numpy(float, na_value=np.nan))
        return np.asarray(np.nan if result is pd.NA else result, float)
    except (TypeError, ValueError):
        raise UsageError(
            "The function must return a number, or an array, Series or DataFrame of numbers. "
            "Put any labels in the index."
        ) from None


def _aligned(result: Any, value: Any, absent: float) -> Floats:
    """A replicate's result, with its numbers in the places that they have in `value`."""
    for axis, (own, wanted) in enumerate(zip(_labels(result), _labels(value), strict=True)):
        is_numbered = isinstance(wanted, pd.RangeIndex) and wanted.name is None
        if is_numbered and len(own) != len(wanted):
            raise ValueError("its result has another length, and no labels to match it by")
        result = result.reindex(wanted, axis=axis, fill_value=absent)
    if (numbers := _numbers(result)).shape != np.shape(value):
        raise ValueError("its result has another shape, and no labels to match it by")
    return numbers


def _like(value: object, numbers: Floats) -> object:
    if isinstance(value, pd.DataFrame):
        return pd.DataFrame(numbers, value.index, value.columns)
    if isinstance(value, pd.Series):
        return pd.Series(numbers, value.index, name=value.name)
    return numbers if numbers.ndim else float(numbers)
