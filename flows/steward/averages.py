"""Compare released averages with real ones, overall and by group. The figures are private."""

from typing import Any

import numpy as np

from diffgen.arrays import Floats
from diffgen.schema.domain import Domain
from flows.steward.pairs import WORST_SHOWN, category_condition
from warehouse.sources.excerpt import Excerpt

# The average of a group with a smaller share of the real rows is mostly chance.
SMALLEST_GROUP = 0.02
# An average this near the real one counts towards `within_10_percent`.
CLOSE_SHARE = 0.1


def overall_averages(domain: Domain, released: Excerpt, real: Excerpt) -> dict[str, dict[str, Any]]:
    """`AVG(number)` for each number that has a real value."""
    return {
        domain.columns[i].name: _comparison(_mean(released.numbers[i]), float(np.nanmean(truth)))
        for i, truth in _numbers(domain, real).items()
    }


def group_averages(domain: Domain, released: Excerpt, real: Excerpt) -> dict[str, Any] | None:
    """`AVG(number) GROUP BY category` for every two such columns, or None if there are none.

    An `error` is in the number's real standard deviations, which no change of unit or origin moves.
    `worst` has the groups that are furthest off as a share of the real average, worst first, and
    those with the largest `error`. A share alone makes too much of an average near zero.
    """
    errors: list[float] = []
    close, worst = 0, list[dict[str, Any]]()
    categories = {i: column for i, column in enumerate(domain.columns) if column.scale is None}
    for i, truth in _numbers(domain, real).items():
        synthetic, spread = released.numbers[i], float(np.nanstd(truth))
        if np.nanmin(truth) == np.nanmax(truth):
            continue
        # For a group that the release lacks, an analyst has only the overall average.
        fallback = _mean(synthetic) or 0.0
        for j, category in categories.items():
            sizes, real_means = _by_group(truth, real, j, category.size)
            large = np.flatnonzero(sizes >= SMALLEST_GROUP * len(real))
            if not len(large):
                continue
            real_means, released_means = (
                real_means[large],
                _by_group(synthetic, released, j, category.size)[1][large],
            )
            gaps = (
                np.abs(np.where(np.isnan(released_means), fallback, released_means) - real_means)
                / spread
            )
            errors += gaps.tolist()
            close += int(
                (np.abs(released_means - real_means) <= CLOSE_SHARE * np.abs(real_means)).sum()
            )
            groups = [
                {
                    "number": domain.columns[i].name,
                    "by": category.name,
                    "group": category_condition(category, int(leaf)),
                    **_comparison(None if np.isnan(mean) else float(mean), float(real_mean)),
                    "error": float(gap),
                }
                for leaf, mean, real_mean, gap in zip(
                    large, released_means, real_means, gaps, strict=True
                )
            ]
            worst = _worst(worst + groups)
    if not errors:
        return None
    return {
        "count": len(errors),
        "within_10_percent": close,
        "error": float(np.mean(errors)),
        "worst": worst,
    }


def _worst(groups: list[dict[str, Any]]) -> list[dict[str, Any]]:
    by_share = sorted(groups, key=_share_off, reverse=True)
    by_error = sorted(by_share, key=lambda group: -group["error"])[:WORST_SHOWN]
    return [group for n, group in enumerate(by_share) if n < WORST_SHOWN or group in by_error]


def _share_off(group: dict[str, Any]) -> float:
    """Infinite for a group that the release lacks, and for a real average of 0 that it misses."""
    if group["off_by"] is None:
        return 0.0 if group["released"] == group["real"] else np.inf
    return float(abs(group["off_by"]))


def _numbers(domain: Domain, rows: Excerpt) -> dict[int, Floats]:
    return {
        i: values
        for i, values in rows.numbers.items()
        if domain.columns[i].is_amount and not np.isnan(values).all()
    }


def _mean(values: Floats) -> float | None:
    return None if np.isnan(values).all() else float(np.nanmean(values))


def _by_group(values: Floats, rows: Excerpt, place: int, size: int) -> tuple[Floats, Floats]:
    """How many values each leaf of a category has, and their mean, which is NaN if it has none."""
    leaves, absent = rows.codes[:, place].astype(np.intp), np.isnan(values)
    if absent.any():
        leaves, values = leaves[~absent], values[~absent]
    sizes = np.bincount(leaves, minlength=size).astype(np.float64)
    return sizes, np.bincount(leaves, values, size) / np.where(sizes > 0, sizes, np.nan)


def _comparison(released: float | None, real: float) -> dict[str, Any]:
    """`off_by` is a signed share of the real average, and None where there can be none."""
    off_by = None if released is None or not real else (released - real) / abs(real)
    return {"real": real, "released": released, "off_by": off_by}
