"""The tuning values of sums, each with what it trades. benchmarks/sums.py measures them.

None of them bears on privacy: a row's weight is the same wherever the knots lie.
"""

from dataclasses import dataclass
from fractions import Fraction


@dataclass(frozen=True)
class SumBudgetConfig:
    """How one sum's budget is divided. See `method.py`."""

    # A column that nothing has measured is first counted in so many bins, for this share. More
    # would place the clip better, and leave the sum itself noisier.
    histogram_share: Fraction = Fraction(3, 20)
    histogram_bins: int = 24
    # Large values that are spread over many groups stand clear of the noise in none of them. So
    # from this many groups on, a share weighs the rows of all groups together. It is less where a
    # histogram is paid for too, to keep an ordinary margin narrow.
    many_groups: int = 12
    pooled_share: Fraction = Fraction(3, 10)
    pooled_share_after_histogram: Fraction = Fraction(1, 5)
    # A clip is chosen only if the bound is this many times the smallest size that a value other
    # than zero can have. Under a narrower bound it would save less than it costs.
    wide_bound: int = 20


@dataclass(frozen=True)
class ClipConfig:
    """Where a sum's clips and knots go. See `clips.py`."""

    # In choosing a clip, what it cuts off weighs this many times as much as noise. More gives wider
    # margins, and fewer groups that spill past the clip and so get the margin of the bound.
    cut_off_weight: float = 3
    # Each group may have a few rows past the clip, but only so many groups are allowed for. The
    # rows of more would stand clear of the noise together, and be taken for extreme values.
    most_groups: int = 16
    # A tail's exponent is read from where this many scales of noise, or at least this many rows,
    # lie beyond, back to where `tail_span` times as many do. Further out it would be noisier, and
    # further in it would tell less of the end. It is followed no further than to `last_row` of a
    # row.
    visible_scales: float = 5
    visible_rows: float = 10
    tail_span: float = 6
    last_row: float = 0.3
    # A clip above this share of the bound saves too little noise to be worth its risk.
    worthwhile_share: float = 0.5
    # One side of zero has a clip of at least this share of the other's, which adds 3% to the noise.
    other_side_share: float = 0.25
    # Knots as multiples of the clip. The outer one catches the rows that pass the clip, and the
    # next is the bound. More would share out a few large values until none stood clear of the
    # noise. The inner ones let a group of small values have less noise, and add to the noise of its
    # count.
    outer_knot: float = 2
    inner_knots: tuple[float, ...] = (1 / 4, 1 / 16, 1 / 64)


@dataclass(frozen=True)
class SumMarginConfig:
    """When noisy weights move a group's clip. See `estimates.py`. Levels are in deviations."""

    # A weight is suspected past a level that one Laplace draw passes 2 times in 100. A lower one
    # would see fewer large values, and give more ordinary groups a needlessly wide margin.
    suspected: float = 2.3
    # Once all groups together have large values, this is enough to suspect the remaining ones.
    suspected_too: float = 1.0
    # A weight is certain past a level that one draw passes 1 time in 1,000.
    certain: float = 4.4
    # A group is known to have rows within its clip when their weight is past this.
    populated: float = 3.0
    # Noise takes more than this from a weight 1 time in 10.
    shortfall: float = 1.15
    # No group is clipped unless the rows that add something are this many times those that noise
    # can hide. Among fewer, the hidden ones would be no rare exception, and could be most of the
    # sum.
    rows_per_hidden_row: float = 8
    # The knot after the clip counts as this share of the clip, which adds 12% to the noise. A
    # larger share would cut off less. The margin grows by what the knot seems to hold.
    next_knot_share: float = 0.5


SUM_BUDGET, CLIPS, SUM_MARGINS = SumBudgetConfig(), ClipConfig(), SumMarginConfig()
