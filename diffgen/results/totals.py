"""A noisy sum as it is published, and the choice of its clip. Both follow from noisy results."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from diffgen.domain import Domain
from diffgen.domain.axes import Floats, Table, cells
from diffgen.domain.clip import Clip
from diffgen.domain.columns import Column
from diffgen.results.frames import cell_frame
from diffgen.results.records import Measurement, Total

# What a clip cuts off is in no margin, so it weighs this many times as much as noise.
BIAS = 3
# The tail is a guess. So the clip is raised, up to this many times, while the noise stays under a
# HARMLESS share of the total.
HEADROOM, HARMLESS = 2, 0.01


def choose_clip(column: Column, counts: Floats, by: Table, spread: float) -> Clip:
    """The range that makes the sums' errors least, if `counts` are the rows in each leaf.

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
    return Clip.of(max(first, -reach), min(last, reach))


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


def total_advice(domain: Domain, totals: Sequence[Total]) -> list[str]:
    advice = []
    for total in totals:
        column, title = domain.columns[total.column], total.title(domain)
        scale, clip = column.scale, total.clip
        assert scale
        ends = [
            f"{side} {scale.text(end * clip.unit)} counted as that"
            for side, end, cuts in (
                ("above", clip.high, clip.high * clip.unit < scale.edges[-1] - 1),
                ("below", clip.low, clip.low * clip.unit > scale.edges[0]),
            )
            if cuts
        ]
        if ends:
            advice.append(
                f"In the sum of {title}, a value {', and one '.join(ends)}. This clip was chosen "
                "privately, and the margin does not cover what it cut off."
            )
        if np.median(np.abs(total.sums.astype(float))) < 2 * total.sum_noise.margin():
            advice.append(
                f"Noise rivals most sums of {title}. Trust only those well past their margin."
            )
    return advice
