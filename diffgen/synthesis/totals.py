"""A noisy sum as it is kept and published, and what to say of it. All from noisy results."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from decimal import Decimal

import numpy as np
import pandas as pd

from diffgen.measurements.records import Measurement, Total
from diffgen.schema.columns import Column, Scale
from diffgen.schema.domain import Domain
from diffgen.schema.sums import passing_ticks
from diffgen.synthesis.frames import cell_frame


def total_frame(domain: Domain, total: Total) -> pd.DataFrame:
    """A row for each group. Counts and means are of the rows that have a value.

    With a person as the unit, the clips are of people's totals.
    """
    scale = domain.columns[total.column].scale
    assert scale
    counts, margin = total.counts[..., 0].ravel(), total.noise.margin()
    sums, sum_margins, lows, highs = (
        np.array([scale.number(int(tick)) for tick in ticks])
        for ticks in (total.sums, total.margins, total.lows, total.highs)
    )
    # A count that may be zero gives no mean.
    sure = np.where(counts > margin, counts, np.nan)
    if total.last_knot is None:
        means = np.clip(sums / sure, lows, highs)
        lows, highs = np.maximum(lows, scale.low), np.minimum(highs, scale.high)
    else:
        ends = passing_ticks(domain.columns[total.column], total.column, total.marginal.where)
        means = np.clip(sums / sure, scale.number(ends[0]), scale.number(ends[1]))
    frame = pd.DataFrame(index=range(1))
    if total.by:
        counted = Measurement("total", replace(total.marginal, axes=total.by), counts, total.noise)
        frame = cell_frame(domain, counted, [axis.column for axis in total.by]).iloc[:, :-1]
    return frame.assign(
        _noisy_sum=sums,
        _sum_margin=sum_margins,
        _noisy_count=counts,
        _margin=margin,
        _mean=means,
        _mean_margin=np.hypot(sum_margins, means * margin) / (sure - margin),
        _clip_low=lows,
        _clip_high=highs,
    )


def total_advice(domain: Domain, totals: Sequence[Total]) -> list[str]:
    """What an analyst must know of each sum's margin, each line once."""
    return list(dict.fromkeys(line for total in totals for line in _advice(domain, total)))


def extreme_values(domain: Domain, total: Total) -> str | None:
    """Where the values begin that a margin could miss, or None if it can miss none."""
    column = domain.columns[total.column]
    assert column.scale
    if total.last_knot is not None:
        return _extreme_people(domain, total, total.last_knot)
    first, last = passing_ticks(column, total.column, total.marginal.where)
    ends = " or ".join(
        f"{side} {_in_prose(column.scale, int(end))}"
        for side, end, is_inside in (
            ("above", total.highs.min(), total.highs.min() < last),
            ("below", total.lows.max(), total.lows.max() > first),
        )
        if is_inside
    )
    if not ends:
        return None
    title = total.title(domain)
    if total.unseen_rows is None:
        return (
            f"An earlier diffgen drew the sum of {title}, and its margin is for noise alone. "
            f"A value {ends} counted as that. Release it again for the whole sum."
        )
    further = len(set(zip(total.lows, total.highs, strict=True))) > 1
    return (
        f"In the sum of {title}, extreme values begin {ends}"
        f"{', or further out in some groups' if further else ''}. A margin allows for them "
        f"unless its group has fewer than about {total.unseen_rows:,} such values, which noise "
        "can hide."
    )


def _extreme_people(domain: Domain, total: Total, last_knot: int) -> str:
    """No public bound holds a person's total, so there is always a place where extremes begin."""
    scale = domain.columns[total.column].scale
    assert scale
    reaches = np.abs([end for ends in (total.lows, total.highs) for end in ends if end])
    place = " in a group" if total.by else ""
    shared = "Someone who is in several groups counts as part of a person in each. "
    signs = ", whatever their signs," if total.lows.min() < 0 else ""
    return (
        f"In the sum of {total.title(domain)}, extreme people are those whose values{signs} add up "
        f"to more than {_in_prose(scale, int(reaches.min()))}"
        f"{', or to more still in some groups' if len(set(total.highs - total.lows)) > 1 else ''}. "
        f"Noise can hide up to about {total.unseen_rows:,} of them{place}, and the sum may then be "
        "off by more than its margin. If there are more, the margin allows for them. "
        f"{shared if total.by else ''}The sum leaves out whatever one person has beyond "
        f"{_in_prose(scale, last_knot)}."
    )


def _in_prose(scale: Scale, tick: int) -> str:
    """A tick as a number with thousands separators."""
    return f"{Decimal(scale.text(tick)):,f}"


def past_the_bounds(column: Column) -> str:
    """For a summed column whose stray values do not stop a run."""
    scale = column.scale
    assert scale
    fate = "is counted as the nearer bound" if column.otherwise == "clamp" else "is left out"
    return (
        f"A sum of {column.name} covers values from {_in_prose(scale, scale.edges[0])} to "
        f"{_in_prose(scale, scale.edges[-1] - 1)}. Any other value {fate}, and no margin "
        "covers that."
    )


def _advice(domain: Domain, total: Total) -> Iterator[str]:
    if cap := total.marginal.weights.cap:
        yield (
            f"The sum of {total.title(domain)} is of at most {cap} of each "
            "person's rows, and its margin does not cover the rest."
        )
    if (column := domain.columns[total.column]).otherwise != "fail":
        yield past_the_bounds(column)
    if extreme := extreme_values(domain, total):
        yield extreme
    if np.median(np.abs(total.sums) - 2 * total.margins) < 0:
        yield (
            f"Noise rivals most sums of {total.title(domain)}. Trust only those well past their "
            "margin. More ε, fewer groups or tighter bounds would narrow it."
        )
