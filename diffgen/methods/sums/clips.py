"""Where a sum's clips and knots go. That follows from the schema and from noisy counts.

A clip at c cuts off Σ (x − c) over the rows beyond it, and brings noise in proportion to c. The two
together are least where the rows beyond c equal the noise for each unit of c (Amin, Kulesza, Muñoz
Medina and Vassilvitskii, ICML 2019). Noise hides a tail's last rows, so it is extended as Pareto's.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from diffgen.arrays import Floats, Ints
from diffgen.methods.sums.config import CLIPS
from diffgen.schema.columns import Column
from diffgen.schema.knots import Knots


@dataclass(frozen=True)
class ClippedKnots:
    """A sum's knots, with the two that its groups are clipped to.

    A group keeps those clips unless noisy weights show that it needs others.
    """

    knots: Knots
    low_clip: int
    high_clip: int
    has_inner_knots: bool

    @classmethod
    def of(
        cls, first: int, last: int, below: int, above: int, inner: bool = False
    ) -> "ClippedKnots":
        """For the ticks `first` to `last`, with clips at -`below` and `above`, or at the ends."""
        last = max(last, first + 1)
        ticks = {first, last, 0}
        for sign, reach, end in ((-1, below, -first), (1, above, last)):
            if reach < end or inner:
                # The knot at one tick tells the rows that add something from the zeros.
                steps = (1, CLIPS.outer_knot, *(CLIPS.inner_knots if inner else ()))
                ticks |= {sign, *(sign * round(step * reach) for step in steps)}
        knots = Knots(tuple(sorted(tick for tick in ticks if first <= tick <= last)))
        return cls(knots, min(max(-below, first), last), max(min(above, last), first), inner)

    @property
    def sides(self) -> Iterator[tuple[Ints, int]]:
        """Below zero and then above: the places of the knots, outwards, and which is the clip."""
        ticks = np.array(self.knots.ticks)
        for sign, clip in ((-1, self.low_clip), (1, self.high_clip)):
            side = np.flatnonzero(sign * ticks > 0)[::sign]
            yield side, int(np.searchsorted(sign * ticks[side], sign * clip))


def choose_reaches(
    column: Column, counts: Floats, first: int, last: int, groups: int, noise: float
) -> tuple[int, int]:
    """How far below and above zero the clips should reach, if `counts` are the rows in each leaf.

    `noise` is the mean error of one group's sum, for each tick of a clip.
    """
    scale = column.scale
    assert scale
    counts, middles = counts[: len(column.values)], scale.middles()
    found, usual = [], []
    for sign, nearest, end in ((-1, -last, -first), (1, first, last)):
        reaches = np.unique(np.clip(sign * np.array(scale.edges), max(nearest, 1), max(end, 1)))
        beyond = (sign * middles > reaches[:, None]) @ counts
        found.append(best_reach(reaches, beyond, groups, noise, noise))
        allowed = allowed_beyond(groups, noise)
        usual.append(_pareto_reach(reaches, beyond, allowed, CLIPS.tail_span * noise))
    # A clip amid a few dozen large values would leave too few past it to be seen. So it goes no
    # further than the tail of the many values would, on its own side or else on the other.
    limits = (own or max(usual) or math.inf for own in usual)
    found = [max(round(min(both)), 1) for both in zip(found, limits, strict=True)]
    least = round(CLIPS.other_side_share * max(found))
    below, above = (
        reach if (reach := max(own, least)) < CLIPS.worthwhile_share * end else max(end, 1)
        for own, end in zip(found, (-first, last), strict=True)
    )
    return below, above


def allowed_beyond(groups: int, noise: float) -> float:
    """Cut-off and noise together are least where no more rows than this lie beyond the clip."""
    return noise * min(groups, CLIPS.most_groups) / CLIPS.cut_off_weight


def best_reach(reaches: Ints, beyond: Floats, groups: int, noise: float, blur: float) -> int:
    """The best clip among these rising `reaches`, given the rows that lie `beyond` each.

    `noise` is the scale of the sum's noise, and `blur` that of the noise in `beyond`.
    """
    allowed = allowed_beyond(groups, noise)
    counted = reaches[beyond > allowed].size
    guessed = np.searchsorted(reaches, _pareto_reach(reaches, beyond, allowed, blur))
    return int(reaches[min(max(counted, int(guessed)), len(reaches) - 1)])


def _pareto_reach(reaches: Ints, beyond: Floats, allowed: float, noise: float) -> float:
    """Where the `allowed` rows would lie beyond, if the tail went on as a power law.

    Noise hides a tail's last rows, so the fitted counts end too soon where it is heavy. The power
    comes from two points that are well inside. A side with too few rows for those gives 0.
    """
    outer = max(CLIPS.visible_scales * noise, CLIPS.visible_rows)
    if beyond[0] < CLIPS.tail_span * outer:
        return 0
    near, far = np.interp([CLIPS.tail_span * outer, outer], beyond[::-1], np.log(reaches[::-1]))
    steps = math.log(outer / max(allowed, CLIPS.last_row)) / math.log(CLIPS.tail_span)
    return math.exp(far + (far - near) * steps)
