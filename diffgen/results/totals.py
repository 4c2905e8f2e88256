"""A noisy sum as it is kept and published, and what to say of it. All from noisy results."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from diffgen.domain import Domain
from diffgen.domain.axes import Axis, Table, shape
from diffgen.domain.columns import Column
from diffgen.domain.noise import Noise
from diffgen.results.frames import cell_frame
from diffgen.results.ladder import Ladder
from diffgen.results.records import Measurement, Total
from diffgen.results.whole_sums import Weights, whole_sums
from diffgen.spec.sums import Sum, passing_ticks


def total_of(domain: Domain, asked: Sum, ladder: Ladder, weights: Weights) -> Total:
    """The last of each group's `weights` is that of its rows with no value."""
    column, knots = domain.columns[asked.column], len(ladder.knots.ticks)
    assert column.scale
    presence = Axis.of(asked.column, (leaf == column.missing_code for leaf in range(column.size)))
    present, axes = weights.at(np.arange(knots)), (*asked.by, presence)
    both = np.column_stack([present.by_group.sum(axis=1), weights.by_group[:, -1]])
    counts = np.rint(both[:, : presence.size]).astype(np.int64)
    noise = Noise.of_variance(knots * weights.deviation**2)
    found = whole_sums(ladder, present)
    margins = found.margins
    if column.kind == "real" and not column.scale.rounds:
        # Each value was cut to a tick as it was read.
        margins = margins + np.maximum(counts[:, 0] + noise.margin(), 0)
    figures = np.rint(found.sums), np.rint(margins), found.lows, found.highs
    return Total("total", axes, counts.reshape(shape(axes)), noise, *figures, weights.unseen_rows)


def total_frame(domain: Domain, total: Total) -> pd.DataFrame:
    """A row for each group. Counts and means are of the rows that have a value."""
    scale = domain.columns[total.column].scale
    assert scale
    counts, margin = total.counts[..., 0].ravel(), total.noise.margin()
    sums, sum_margins, lows, highs = (
        np.array([scale.number(int(tick)) for tick in ticks])
        for ticks in (total.sums, total.margins, total.lows, total.highs)
    )
    # A count that may be zero gives no mean.
    sure = np.where(counts > margin, counts, np.nan)
    means = np.clip(sums / sure, lows, highs)
    frame = pd.DataFrame(index=range(1))
    if total.by:
        table = Measurement("total", total.by, counts, total.noise)
        frame = cell_frame(domain, table, [axis.column for axis in total.by]).iloc[:, :-1]
    return frame.assign(
        _noisy_sum=sums,
        _sum_margin=sum_margins,
        _noisy_count=counts,
        _margin=margin,
        _mean=means,
        _mean_margin=np.hypot(sum_margins, means * margin) / (sure - margin),
        _clip_low=np.maximum(lows, scale.low),
        _clip_high=np.minimum(highs, scale.high),
    )


def total_advice(domain: Domain, totals: Sequence[Total], where: Table = ()) -> list[str]:
    """`where` has the filters that the summed rows passed."""
    return list(dict.fromkeys(line for total in totals for line in _advice(domain, total, where)))


def extreme_values(domain: Domain, total: Total, where: Table = ()) -> str | None:
    """Where the values begin that a margin could miss, or None if it can miss none."""
    column = domain.columns[total.column]
    assert column.scale
    first, last = passing_ticks(column, total.column, where)
    ends = " or ".join(
        f"{side} {column.scale.text(int(end))}"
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
        f"unless its group has fewer than about {total.unseen_rows:,}, which noise can hide."
    )


def past_the_bounds(column: Column) -> str:
    """For a summed column whose stray values do not stop a run."""
    scale = column.scale
    assert scale
    fate = "counts as the nearer of those" if column.otherwise == "clamp" else "is left out"
    return (
        f"A sum of {column.name} covers values from {scale.text(scale.edges[0])} to "
        f"{scale.text(scale.edges[-1] - 1)}. Any other {fate}, and no margin covers that."
    )


def _advice(domain: Domain, total: Total, where: Table) -> Iterator[str]:
    if domain.unit.person:
        yield (
            f"The sum of {total.title(domain)} is of at most {domain.unit.max_rows} of each "
            "person's rows, and its margin does not cover the rest."
        )
    if (column := domain.columns[total.column]).otherwise != "fail":
        yield past_the_bounds(column)
    if extreme := extreme_values(domain, total, where):
        yield extreme
    if np.median(np.abs(total.sums) - 2 * total.margins) < 0:
        yield (
            f"Noise rivals most sums of {total.title(domain)}. Trust only those well past their "
            "margin. More ε, fewer groups or tighter bounds would narrow it."
        )
