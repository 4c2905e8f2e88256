"""Where a sum's knots go. That follows from the spec and from noisy counts."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from diffgen.arrays import Floats, Ints
from diffgen.schema.columns import Column
from diffgen.schema.knots import Knots

# In choosing a clip, what it cuts off weighs this many times as much as noise. More gives wider
# margins, and fewer groups that spill past the clip and so get the margin of the bound.
CUT_OFF_WEIGHT = 3
# Each group may have a few rows past the clip, but only as many groups as this are allowed for. The
# rows of more would stand clear of the noise together, and be taken for extreme values.
MOST_GROUPS = 16
# A tail's slope is read from where this many scales of noise, or at least this many rows, lie
# beyond, back to where TAIL_SPAN times as many do. Further out it would be noisier, and further in
# it would tell less of the end. It is followed no further than to LAST_ROW of a row.
SEEN_SCALES, SEEN_ROWS, TAIL_SPAN, LAST_ROW = 5, 10, 6, 0.3
# A clip above this share of the bound saves too little noise to be worth a doubt.
WORTHWHILE = 0.5
# One side of zero has a clip of at least this share of the other's, which adds 3% to the noise.
OTHER_SIDE = 0.25
# Knots as multiples of the clip. The outer one catches the rows that pass the clip, and the next is
# the bound. More would share out a few large values until none stood clear of the noise. The inner
# ones let a group of small values have less noise, and add to the noise of its count.
OUTER_KNOT, INNER_KNOTS = 2, (1 / 4, 1 / 16, 1 / 64)


@dataclass(frozen=True)
class Ladder:
    """A sum's knots, and the two of them that its groups are clipped to unless noisy weights show
    that they need others.
    """

    knots: Knots
    low_clip: int
    high_clip: int
    has_inner_knots: bool

    @classmethod
    def of(cls, first: int, last: int, below: int, above: int, inner: bool = False) -> "Ladder":
        """For the ticks `first` to `last`, with clips at -`below` and `above`, or at the ends."""
        last = max(last, first + 1)
        ticks = {first, last, 0}
        for sign, reach, end in ((-1, below, -first), (1, above, last)):
            if reach < end or inner:
                # The knot at one tick tells the rows that add something from the zeros.
                steps = (1, OUTER_KNOT, *(INNER_KNOTS if inner else ()))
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
    allowed, found = noise * min(groups, MOST_GROUPS) / CUT_OFF_WEIGHT, []
    for sign, nearest, end in ((-1, -last, -first), (1, first, last)):
        reaches = np.unique(np.clip(sign * np.array(scale.edges), max(nearest, 1), max(end, 1)))
        beyond = (sign * middles > reaches[:, None]) @ counts
        # Cut-off and noise together are least where no more rows lie beyond than are allowed.
        counted = reaches[beyond > allowed].size
        guessed = np.searchsorted(reaches, _pareto_reach(reaches, beyond, allowed, noise))
        found.append(int(reaches[min(max(counted, int(guessed)), len(reaches) - 1)]))
    least = round(OTHER_SIDE * max(found))
    below, above = (
        reach if (reach := max(own, least)) < WORTHWHILE * end else max(end, 1)
        for own, end in zip(found, (-first, last), strict=True)
    )
    return below, above


def _pareto_reach(reaches: Ints, beyond: Floats, allowed: float, noise: float) -> float:
    """Where the `allowed` rows would lie beyond, if the tail went on as a power law.

    Noise hides a tail's last rows, so the fitted counts end too soon where it is heavy. The power
    comes from two points that are well inside. A side with too few rows for those gives 0.
    """
    outer = max(SEEN_SCALES * noise, SEEN_ROWS)
    if beyond[0] < TAIL_SPAN * outer:
        return 0
    near, far = np.interp([TAIL_SPAN * outer, outer], beyond[::-1], np.log(reaches[::-1]))
    steps = math.log(outer / max(allowed, LAST_ROW)) / math.log(TAIL_SPAN)
    return math.exp(far + (far - near) * steps)
