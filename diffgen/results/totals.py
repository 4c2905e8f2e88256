"""A noisy sum as it is published, and the choice of its clip. Both follow from noisy results."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from diffgen.domain import Domain
from diffgen.domain.axes import Floats, Table, cells
from diffgen.domain.columns import Column
from diffgen.results.frames import cell_frame
from diffgen.results.records import Measurement, Total
from diffgen.spec.sums import passing_ticks

# What a clip cuts off is in no margin, so it weighs this many times as much as noise.
BIAS = 3
# The tail is a guess. So the clip is raised, up to this many times, while the noise stays under a
# HARMLESS share of the total.
HEADROOM, HARMLESS = 2, 0.01
# A clip above this share of the bound saves too little noise to be worth a doubt.
WORTHWHILE = 0.7


def choose_reach(column: Column, counts: Floats, by: Table, spread: float) -> int | None:
    """How far from zero a clip should reach, if `counts` are the rows in each leaf, or None.

    `spread` is the mean error of one noisy sum, for each tick of its clip.
    """
    scale = column.scale
    assert scale
    counts, middles = counts[: len(column.values)], scale.middles()
    first, last = scale.edges[0], scale.edges[-1] - 1
    reaches = np.unique(np.abs([*scale.edges[:-1], last]))
    # A clip to [-reach, reach] must leave some of the range.
    reaches = reaches[reaches >= max(first, -last, 0)]
    cut_off = np.maximum(np.abs(middles) - reaches[:, None], 0) @ counts
    noise = cells(by) * spread * reaches
    best = reaches[(BIAS * cut_off + noise).argmin()]
    harmless = (noise <= HARMLESS * np.abs(middles) @ counts) & (reaches <= HEADROOM * best)
    reach = int(reaches[harmless].max(initial=best))
    return reach if reach < WORTHWHILE * reaches[-1] else None


def total_frame(domain: Domain, total: Total) -> pd.DataFrame:
    """A row for each group. Counts and means are of the rows that have a value."""
    scale, clip = domain.columns[total.column].scale, total.clip
    assert scale
    counts, margin = total.counts[..., 0].ravel(), total.noise.margin()
    sums = np.array([clip.number(amount, scale) for amount in total.sums.ravel().tolist()])
    sum_margin = clip.number(total.sum_noise.margin(), scale)
    low, high = clip.number(clip.low, scale), clip.number(clip.high, scale)
    # A count that may be zero gives no mean.
    sure = np.where(counts > margin, counts, np.nan)
    means = np.clip(sums / sure, low, high)
    frame = pd.DataFrame(index=range(1))
    if total.by:
        table = Measurement("total", total.by, counts, total.noise)
        frame = cell_frame(domain, table, [axis.column for axis in total.by]).iloc[:, :-1]
    return frame.assign(
        _noisy_sum=sums,
        _sum_margin=sum_margin,
        _noisy_count=counts,
        _margin=margin,
        _mean=means,
        _mean_margin=np.hypot(sum_margin, means * margin) / (sure - margin),
        _clip_low=max(low, scale.low),
        _clip_high=min(high, scale.high),
    )


def total_advice(domain: Domain, totals: Sequence[Total], where: Table = ()) -> list[str]:
    """`where` has the filters that the summed rows passed."""
    advice = []
    for total in totals:
        column, title = domain.columns[total.column], total.title(domain)
        scale, clip = column.scale, total.clip
        assert scale
        first, last = passing_ticks(column, total.column, where)
        ends = [
            f"{side} {scale.text(end * clip.unit)} counted as that"
            for side, end, cuts in (
                ("above", clip.high, clip.high * clip.unit < last),
                ("below", clip.low, clip.low * clip.unit > first),
            )
            if cuts
        ]
        if ends:
            advice.append(
                f"In the sum of {title}, a value {', and one '.join(ends)}. The margin does not "
                "cover what this clip cut off, which matters most in a group of large values."
            )
        is_cut = scale.kind == "real" and not scale.rounds
        if is_cut and total.counts.max() > max(total.sum_noise.margin() * clip.unit, 1):
            advice.append(
                f"In the sum of {title}, each value was cut to a multiple of {scale.text(1)}, "
                "which can add up to more than the margin. `decimals` would round them."
            )
        if np.median(np.abs(total.sums.astype(float))) < 2 * total.sum_noise.margin():
            advice.append(
                f"Noise rivals most sums of {title}. Trust only those well past their margin."
            )
    return advice
