"""Each group's whole sum and its margin, from the noisy weights at its knots.

With weights wⱼ at knots tⱼ, Σ tⱼ wⱼ is an unbiased estimate of a group's sum. The outer knots bring
most of its noise, and most often hold no rows. So on each side of zero a group has a clip tₖ, and
its estimate stops there:

    Σ tⱼ wⱼ over j ≤ k, plus a share of tₖ wₖ₊₁.

The clip moves outwards, as far as the bound, when the outer weights stand clear of the noise. It
takes certainty to move the estimate, and only a suspicion to make the margin cover the outer one.
A group that may have no rows within its clip could lie wholly outside it, so its margin covers all
values up to the bounds. This follows no paper.

With a person as the unit, read "people" for "rows" here, and "a person's total" for "a value". The
last knots then lie far past most people, and the estimate takes in only those that hold some.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from diffgen.arrays import Flags, Floats, Ints
from diffgen.measurements.noise import NORMAL_POINT, TAIL_ALLOWANCE, Noise
from diffgen.measurements.records import Measurement, Total
from diffgen.methods.sums.clips import ClippedKnots
from diffgen.methods.sums.config import PERSON_SUMS, SUM_MARGINS
from diffgen.schema.axes import Axes, Axis, shape
from diffgen.schema.sums import Sum
from diffgen.schema.tables import Table


@dataclass(frozen=True)
class KnotWeights:
    """Noisy weights in rows, by group and knot, each with noise of this standard `deviation`.

    `pooled` is a second draw, of all groups together, where one was made.
    """

    by_group: Floats
    deviation: float
    pooled: "KnotWeights | None" = None

    @property
    def unseen_rows(self) -> int:
        """How many large values of one group it takes to be suspected 9 times in 10."""
        return math.ceil((SUM_MARGINS.suspected + SUM_MARGINS.shortfall) * self.deviation)

    def at(self, knots: Ints) -> "KnotWeights":
        pooled = self.pooled.at(knots) if self.pooled else None
        return KnotWeights(self.by_group[:, knots], self.deviation, pooled)

    def together(self, groups: Flags) -> "KnotWeights":
        """The best estimate for the flagged groups as one, from both draws."""
        own, variance = self.by_group[groups].sum(axis=0), groups.sum() * self.deviation**2
        if self.pooled:
            rest = self.pooled.by_group[0] - self.by_group[~groups].sum(axis=0)
            rest_variance = self.pooled.deviation**2 + (~groups).sum() * self.deviation**2
            own = (own * rest_variance + rest * variance) / (rest_variance + variance)
            variance *= rest_variance / (rest_variance + variance)
        return KnotWeights(own[None, :], math.sqrt(variance))

    def needed(self, level: float) -> Ints:
        """For each group, the place after that of the last knot whose weight is past this level.

        A value between two knots is shared by them, so a knot may join a lighter neighbour.
        """
        scores = self.by_group / self.deviation
        padded = np.pad(scores, ((0, 0), (1, 1)))
        neighbour = np.maximum(padded[:, :-2], padded[:, 2:])
        joined = (scores >= neighbour) & (scores + neighbour > level * math.sqrt(2))
        places = np.arange(1, scores.shape[1] + 1)
        return np.asarray((((scores > level) | joined) * places).max(axis=1))


@dataclass(frozen=True)
class WholeSums:
    """For each group, in ticks: its sum, the 95% margin, and the ends of the values it covers."""

    sums: Floats
    margins: Floats
    lows: Ints
    highs: Ints


def whole_sums(
    clipped: ClippedKnots, weights: KnotWeights, *, has_far_knots: bool = False
) -> WholeSums:
    ticks, (groups, size) = np.array(clipped.knots.ticks), weights.by_group.shape
    ends = np.tile([0, size - 1], (groups, 1))
    certain, suspected = ends.copy(), ends.copy()
    for end, (side, start) in enumerate(clipped.sides):
        if len(side):
            own = _suspected_clips(weights.at(side), start, clipped.has_inner_knots)
            sure = _raised_clips(weights.at(side), start, SUM_MARGINS.certain, SUM_MARGINS.certain)
            if has_far_knots:
                sure = np.minimum(sure, np.maximum(_furthest_held(weights.at(side)), start))
            suspected[:, end], certain[:, end] = side[own], side[np.minimum(own, sure)]
    adding = _within(suspected, size) & (ticks != 0)
    noise = weights.deviation * np.sqrt(adding.sum(axis=1))
    populated = (weights.by_group * adding).sum(axis=1) > SUM_MARGINS.populated * noise
    overall = weights.together(np.ones(groups, dtype=bool)).by_group[0, ticks != 0].sum()
    populated &= overall > SUM_MARGINS.rows_per_hidden_row * weights.unseen_rows
    covered = np.where(populated[:, None], suspected, ends)
    wide, margins = _estimate(ticks, weights, covered)
    # With no group to show where the values lie, there is no ground for a clip.
    sums = _estimate(ticks, weights, certain)[0] if populated.any() else wide
    return WholeSums(sums, margins + np.abs(wide - sums), *ticks[covered.T])


def _within(clips: Ints, size: int) -> Flags:
    places = np.arange(size)
    return (clips[:, :1] <= places) & (places <= clips[:, 1:])


def _estimate(ticks: Ints, weights: KnotWeights, clips: Ints) -> tuple[Floats, Floats]:
    """Sums and margins. `clips` has the places of each group's lowest and highest knot."""
    within = _within(clips, len(ticks))
    following = _within(clips + np.array([-1, 1]), len(ticks)) & ~within
    held = np.clip(ticks, ticks[clips[:, :1]], ticks[clips[:, 1:]]).astype(float)
    factors = held * (within + SUM_MARGINS.next_knot_share * following)
    spread = NORMAL_POINT * np.linalg.norm(factors, axis=1)
    spread += TAIL_ALLOWANCE * np.abs(factors).max(axis=1)
    cut_off = (np.abs(held) * following * np.maximum(weights.by_group, 0)).sum(axis=1)
    return (factors * weights.by_group).sum(axis=1), weights.deviation * spread + cut_off


def _raised_clips(weights: KnotWeights, start: int, level: float, level_too: float) -> Ints:
    """Each group's clip, as a place among one side's knots, which run outwards from zero.

    Weight at the starting clip is expected, as the rows just inside it put some there.
    """
    needed, everyone = weights.needed(level), np.ones(len(weights.by_group), dtype=bool)
    clips = np.where(needed > start + 1, needed, start)
    if len(clips) > 1 and (rest := clips == start).any():
        overall = weights.together(everyone).needed(level)[0] > start + 1
        if (
            shared := weights.together(rest).needed(level_too if overall else level)[0]
        ) > start + 1:
            clips[rest] = shared
    return np.asarray(np.minimum(clips, weights.by_group.shape[1] - 1))


def _furthest_held(weights: KnotWeights) -> Ints:
    """For each group, the place of the last knot that surely holds weight, its own or all groups'.

    One Laplace draw passes z scales with a chance of 1 / (2 eᶻ).
    """

    def held(own: KnotWeights) -> Flags:
        scales = math.log(len(own.by_group) / (2 * PERSON_SUMS.false_far_weight))
        return own.by_group > scales * own.deviation / math.sqrt(2)

    groups, size = weights.by_group.shape
    flags = held(weights) | held(weights.together(np.ones(groups, dtype=bool)))
    return np.asarray((flags * np.arange(size)).max(axis=1))


def _suspected_clips(weights: KnotWeights, start: int, may_lower: bool) -> Ints:
    """Each group's clip, as far out as its weights give a suspicion of values.

    It is lowered only if other groups clearly hold the large values. Else those could be spread
    over all groups, too thinly to be seen in any.
    """
    clips, needed = (
        _raised_clips(weights, start, SUM_MARGINS.suspected, SUM_MARGINS.suspected_too),
        weights.needed(SUM_MARGINS.suspected),
    )
    small = (needed < start) & (clips == start)
    if may_lower and small.any() and not small.all():
        ours, others = weights.together(small), weights.together(~small)
        lower = min(max(ours.needed(SUM_MARGINS.suspected)[0], 1), start)
        left, explained = (own.by_group[0, lower + 1 :] for own in (ours, others))
        noise = math.hypot(ours.deviation, others.deviation) * math.sqrt(len(left))
        if explained.sum() > max(left.sum(), 0) + SUM_MARGINS.suspected * noise:
            clips[small] = np.maximum(needed[small], lower)
    return clips


def total_of(
    table: Table, asked: Sum, where: Axes, clipped: ClippedKnots, weights: KnotWeights
) -> Total:
    """The last of each group's `weights` is that of its rows with no value."""
    knots, axes = len(clipped.knots.ticks), counted_axes(table, asked)
    present = weights.at(np.arange(knots))
    both = np.column_stack([present.by_group.sum(axis=1), weights.by_group[:, -1]])
    counts = np.rint(both[:, : axes[-1].size]).astype(np.int64).reshape(shape(axes))
    noise = Noise.of_variance(knots * weights.deviation**2)
    counted = Measurement("total", table.marginal(axes, where), counts, noise)
    return _total(table, counted, whole_sums(clipped, present), weights.unseen_rows)


def total_of_people(
    table: Table, counted: Measurement, clipped: ClippedKnots, weights: KnotWeights, ceiling: int
) -> Total:
    """From the `weights` of people's totals, and the rows as they were `counted` apart.

    A total past the last knot counts as that knot, and nothing shows how far past it lies. So a
    sign of such people widens the margin, and a clear one makes it allow for the `ceiling`.
    """
    found, ticks = whole_sums(clipped, weights, has_far_knots=True), clipped.knots.ticks
    last_knot, clips = max(-ticks[0], ticks[-1]), np.maximum(-found.lows, found.highs)
    margins = found.margins + PERSON_SUMS.hidden_tail * weights.deviation * clips
    for last_two in (weights.at(side[-2:]) for side, _ in clipped.sides if len(side)):
        reach = np.select(
            [_flagged(last_two, _surely_overflows), _flagged(last_two, _may_overflow)],
            [float(max(ceiling, last_knot)), float(PERSON_SUMS.suspected_overflow * last_knot)],
        )
        most = np.maximum(last_two.by_group[:, 1], 0) + NORMAL_POINT * last_two.deviation
        margins = margins + most * reach
    total = _total(table, counted, replace(found, margins=margins), weights.unseen_rows)
    return replace(total, last_knot=last_knot)


def _flagged(weights: KnotWeights, test: Callable[[KnotWeights], Flags]) -> Flags:
    """The groups that pass a test, or all groups if the rest pass it together."""
    flags = test(weights)
    if len(flags) > 1 and not flags.all():
        return flags | test(weights.together(~flags))
    return flags


def _may_overflow(last_two: KnotWeights) -> Flags:
    """A total of up to half the last knot puts no more weight there than at the knot before."""
    before, last = last_two.by_group.T
    return np.asarray(last > np.maximum(before, SUM_MARGINS.suspected * last_two.deviation))


def _surely_overflows(last_two: KnotWeights) -> Flags:
    """The difference of two Laplace draws passes z scales with a chance of (2 + z) / (4 eᶻ)."""
    before, last = last_two.by_group.T
    odds = math.log(len(last) / PERSON_SUMS.false_overflow)
    scales = odds + math.log((2 + odds) / 4)
    return np.asarray(last - before > scales * last_two.deviation / math.sqrt(2))


def counted_axes(table: Table, asked: Sum) -> Axes:
    """The sum's groups, and then whether a row has a value."""
    column = table.columns[asked.column]
    missing = (leaf == column.missing_code for leaf in range(column.size))
    return (*asked.by, Axis.of(asked.column, missing))


def _total(table: Table, counted: Measurement, found: WholeSums, unseen: int) -> Total:
    scale, margins = table.columns[counted.axes[-1].column].scale, found.margins
    assert scale
    if scale.type.is_continuous and not scale.rounds:
        # Each value was cut to a tick as it was read.
        margins = margins + np.maximum(counted.counts[..., 0].ravel() + counted.noise.margin(), 0)
    fields = counted.role, counted.marginal, counted.counts, counted.noise
    return Total(*fields, np.rint(found.sums), np.rint(margins), found.lows, found.highs, unseen)
