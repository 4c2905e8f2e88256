"""The tuning values of sums, each with what it trades. The benchmarks of sums measure them.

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


@dataclass(frozen=True)
class PersonSumConfig:
    """What differs with a person as the unit. See `method.py` and `person_clips.py`."""

    # The shares for the histogram of people's totals, for the count of rows, and for all groups
    # together where they are many. More for the count would narrow the mean's margin, and widen
    # the sum's.
    histogram_share: Fraction = Fraction(3, 20)
    count_share: Fraction = Fraction(1, 5)
    pooled_share: Fraction = Fraction(1, 5)
    # Each bin of the histogram ends this many times further out than the one before. Finer bins
    # would fit the clip more closely to totals that are alike, and hide more of a long tail.
    bin_ratio: float = 2**0.5
    # The histogram ends with the last run of bins whose counts, each less `drift` scales of noise,
    # add up to `evidence` scales. With less, noise in an empty bin would more often set the clip.
    drift: float = 1.5
    evidence: float = 9
    # Dozens of empty bins lie past the strongest run, and noise gives one of them that much about 1
    # time in 200. So a run out there needs this. More would leave more heavy people unmeasured.
    far_evidence: float = 13
    # Where no run has `evidence`, the strongest among likely totals will do if it has this.
    faint_evidence: float = 3
    # A tail's exponent is read as `ClipConfig` says, for this share of the histogram's noise, or
    # for one part in so many of the people if that is less. Further in, a log-normal tail would
    # seem to go on too far. Further out, any tail would seem to end where noise hides it.
    tail_blur: float = 0.5
    tail_people: float = 60
    # A few noisy bins at a run's end can make its tail seem endless. So no clip lies further out
    # than under a Pareto tail of this exponent, from the last edge that has `evidence`. A lower one
    # would cut less off the heaviest tails, and let noise set more clips.
    heaviest_tail: float = 1.4
    # People's totals have longer tails than values do, and those just past a clip are too few to
    # be seen. A margin allows for this many deviations of them, each a whole clip further out.
    hidden_tail: float = 0.75
    # The last knot is far past most people, so one more stands this many times past the outer one.
    # It keeps the margin of a long tail in proportion, and noise can raise one more suspicion.
    far_knot: int = 8
    # The knots past a clip can swamp a sum with noise, so its estimate takes one in only if it
    # holds a weight that noise gives any group with this chance. The margin needs only a suspicion.
    false_far_weight: float = 0.0001
    # The last knot is this many times the largest total that is expected, so that only people past
    # that put much weight there. The widest margins grow in proportion.
    headroom: int = 2
    # Where people are suspected past the last knot, a margin allows for totals this many times as
    # large. Where they are certain, it allows for any. Noise alone does that with this chance.
    suspected_overflow: int = 64
    false_overflow: float = 0.001


SUM_BUDGET, CLIPS, SUM_MARGINS = SumBudgetConfig(), ClipConfig(), SumMarginConfig()
PERSON_SUMS = PersonSumConfig()
