"""Round bounds, from noisy counts in public bins. No bound is ever a cell's value.

Numbers are first counted on a ladder of 1, 2, 5, 10 and so on, and dates by decade. A column that
fills only a bin or two is counted again, in finer ones.
"""

import math
from dataclasses import dataclass, replace
from decimal import Decimal

import numpy as np

from diffgen.arrays import Ints
from diffgen.measurements.noise import Noise
from diffgen.methods.discovery.records import Bounds
from diffgen.schema import limits
from diffgen.schema.columns import Kind
from diffgen.schema.markers import BESIDE_FIGURES, HIGH_SENTINELS, LOW_SENTINELS, MARKERS

# The chance that an empty bin passes for a full one: anywhere, in one place, or beside one.
ALONE, SEEN, BESIDE = 1e-6, 1e-4, 0.01
# However small the noise is, so few units never move a bound.
FEWEST = 5
# An outermost bin with this many times the least count that shows is taken for the true end.
SHARP = 4
FINE_BINS = 20
LADDER = tuple(
    step
    for power in range(-6, 16)
    for digit in (1, 2, 5)
    if (step := Decimal(digit).scaleb(power)) <= limits.MAGNITUDE
)
WORDS = tuple(sorted(MARKERS | BESIDE_FIGURES))
SENTINELS = (*LOW_SENTINELS, -2, -7, -8, -98, 98, 998, *HIGH_SENTINELS)
NO_DATES = (
    *("0001-01-01", "1753-01-01", "1899-12-30", "1900-01-01", "2999-12-31", "3000-01-01"),
    *("7777-07-07", "8888-08-08", "9999-01-01", "9999-09-09", "9999-12-31"),
    *("infinity", "-infinity"),
)


@dataclass(frozen=True)
class Bins:
    """A cell below the first cut, one from each cut, one for each word, and then codes and text."""

    cuts: tuple[float, ...]
    words: tuple[str, ...]

    def split(self, noisy: Ints) -> tuple[Ints, dict[str, int]]:
        size = len(self.cuts) + 1
        return noisy[:size].copy(), dict(zip(self.words, noisy[size:].tolist(), strict=False))


def first_bins(kind: Kind) -> Bins:
    if kind == "date":
        return Bins(tuple(map(float, range(1500, 2201, 10))), (*WORDS, *NO_DATES))
    below = [-float(step) for step in reversed(LADDER)]
    above = [math.nextafter(float(step), math.inf) for step in (Decimal(0), *LADDER)]
    return Bins((*below, 0.0, *above), (*WORDS, *map(str, SENTINELS)))


def has_codes(noisy: Ints, noise: Noise) -> bool:
    """Whether codes such as V57 lie among the numbers."""
    return bool(noisy[-2] > least_count(noise, SEEN))


def has_words(noisy: Ints, noise: Noise) -> bool:
    """Whether any other text does, codes included."""
    return bool(max(noisy[-2:]) > least_count(noise, SEEN))


def is_faint(noisy: Ints, noise: Noise, kind: Kind) -> bool:
    """Whether no bin is clear but zero's, as in an amount that few have, or negatives half show."""
    counts, _ = first_bins(kind).split(noisy)
    if kind == "date":
        return _is_soft(counts.max(), noise)
    negative, positive = counts[: len(LADDER) + 1], counts[len(LADDER) + 2 :]
    has_hint = np.convolve(negative, np.ones(5)).max() > max(FEWEST, 3 * noise.sd * math.sqrt(5))
    is_unsure = bool(has_hint) and _span(negative, noise) is None
    return is_unsure or _is_soft(max(negative.max(), positive.max()), noise)


def first_bounds(kind: Kind, noisy: Ints, noise: Noise) -> Bounds | None:
    bins, least = first_bins(kind), least_count(noise, ALONE)
    counts, words = bins.split(noisy)
    markers = [word for word in WORDS if words[word] > least_count(noise, SEEN)]
    is_mixed = has_words(noisy, noise)
    if kind == "date":
        if (span := _span(counts[1:-1], noise)) is None:
            return None
        first, last = span[0] - _is_soft(counts[1 + span[0]], noise), span[1]
        last += _is_soft(counts[1 + last], noise)
        markers += [word for word in NO_DATES if words[word] > least_count(noise, SEEN)]
        low, high = Decimal(1500 + 10 * first), Decimal(1500 + 10 * last + 9)
        return Bounds(kind, low, high, tuple(markers), is_mixed)
    ends = _ladder_ends(kind, counts, noise)
    runs_below_zero = min(words["-1"], words["-2"]) > least
    for sentinel in SENTINELS:
        count = words[str(sentinel)]
        if (
            count > least
            and _stands_apart(sentinel, ends)
            and not (runs_below_zero and -10 < sentinel < 0)
        ):
            markers.append(str(sentinel))
        elif count > least:
            counts[np.searchsorted(bins.cuts, sentinel, side="right")] += count
    ends = _ladder_ends(kind, counts, noise)
    counts[len(LADDER) + 1] = 0
    units = int(counts[counts > least].sum())
    return ends and Bounds(kind, *ends, tuple(markers), is_mixed, units)


def least_count(noise: Noise, chance: float) -> float:
    return max(FEWEST, noise.exceeded_by_chance(chance))


def _is_soft(count: int, noise: Noise) -> bool:
    return bool(count < SHARP * least_count(noise, ALONE))


def _span(counts: Ints, noise: Noise) -> tuple[int, int] | None:
    """From the first bin that is surely full to the last, and on over those that likely are."""
    least, likely = least_count(noise, ALONE), counts > least_count(noise, BESIDE)
    threes = np.convolve(counts, np.ones(3))[1:-1]
    full = np.flatnonzero((counts > least) | (likely & (threes > least * math.sqrt(3))))
    if not full.size:
        return None
    first, last = int(full[0]), int(full[-1])
    while first and likely[first - 1]:
        first -= 1
    while last + 1 < len(counts) and likely[last + 1]:
        last += 1
    return first, last


def _stands_apart(sentinel: int, ends: tuple[Decimal, Decimal] | None) -> bool:
    """-1 among counts and 999 among ages mean missing. -1 beside 0 and 1 is a value."""
    if ends is None:
        return False
    return 5 * ends[1] <= sentinel + 2 if sentinel > 0 else ends[0] >= 0 and ends[1] > 5


def _ladder_ends(kind: Kind, counts: Ints, noise: Noise) -> tuple[Decimal, Decimal] | None:
    size, skipped = len(LADDER), LADDER.index(Decimal(1)) * (kind == "integer")
    zero, steps = int(counts[size + 1]), LADDER[skipped:]
    negative, positive = (
        _side(side[skipped:], zero, steps, noise)
        for side in (counts[size:0:-1], counts[size + 2 : -1])
    )
    if not (negative or positive):
        return None
    has_zero = zero > least_count(noise, BESIDE)
    if negative:
        near = positive[1] if positive else Decimal(0) if has_zero else -negative[0]
        return -negative[1], near
    assert positive
    return Decimal(0) if has_zero else positive[0], positive[1]


def _side(
    counts: Ints, zero: int, steps: tuple[Decimal, ...], noise: Noise
) -> tuple[Decimal, Decimal] | None:
    """The least and greatest size of one sign. Where a tail fades into noise, it gets room."""
    if (span := _span(counts, noise)) is None:
        is_beside_zero = steps[0] == 1 and zero > least_count(noise, ALONE)
        if not (is_beside_zero and counts[0] > least_count(noise, SEEN)):
            return None
        span = 0, 0
    first, last = span
    inside = np.maximum(counts[first : last + 1], 0).cumsum()
    median = first + int(np.searchsorted(inside, inside[-1] / 2))
    # Had the counts gone on falling at this rate, would the next bin have shown?
    fall = min(1, counts[last] / counts[last - 1]) if last > first and counts[last - 1] > 0 else 1
    room, is_long, is_sparse = 0, last - median >= 2, inside[-1] < zero
    may_go_on = is_sparse and (last - first >= 2 or _is_soft(counts[last], noise))
    if counts[last] * fall < least_count(noise, ALONE) or may_go_on:
        room = 1 if steps[last] <= 10 else 3 if is_sparse else 1 + is_long
    elif is_long and steps[last] > 100:
        room = 1
    nearest, farthest = Decimal(0), steps[min(last + room, len(steps) - 1)]
    if steps[0] == 1 and first < 2 and not _is_soft(counts[first], noise):
        nearest = steps[0]
    elif first > 1 and 10 * steps[first - 2] >= steps[last]:
        nearest = steps[first - 2]
    return nearest, farthest


def finer_edges(bounds: Bounds) -> list[Decimal] | None:
    """Round edges over bounds that may be far wider than the values. None if they will do."""
    width, (near, far) = bounds.high - bounds.low, sorted(map(abs, (bounds.low, bounds.high)))
    if bounds.kind == "date":
        is_wide = 9 <= width < 40 and bounds.low % 10 == 0 and bounds.high % 10 == 9
        return [bounds.low + year for year in range(int(width) + 2)] if is_wide else None
    if (
        bounds.low * bounds.high <= 0
        or far > 25 * near
        or (bounds.kind == "integer" and (width < 60 or far <= 200))
    ):
        return None
    step = next(step for step in (*LADDER, width) if step * FINE_BINS >= width)
    return [
        step * k for k in range(math.floor(bounds.low / step), math.ceil(bounds.high / step) + 1)
    ]


def finer_bins(bounds: Bounds, edges: list[Decimal]) -> Bins:
    return Bins(tuple(map(float, edges)), bounds.markers)


def narrowed(bounds: Bounds, edges: list[Decimal], noisy: Ints, noise: Noise) -> Bounds:
    """The same bounds, unless the other bins are all but empty."""
    counts = noisy[1 : len(edges) + 1]
    if (span := _span(counts, noise)) is None:
        return bounds
    first, last = span
    inside, others = counts[first : last + 1].sum(), len(counts) - (last + 1 - first)
    if counts.sum() - inside > inside / 100 + 2 * noise.sd * math.sqrt(others):
        return bounds
    if bounds.kind == "date":
        low = edges[first] - _is_soft(counts[first], noise)
        return replace(bounds, low=low, high=edges[last] + _is_soft(counts[last], noise))
    below, above = ((1 + (last - first) // 2) * _is_soft(counts[k], noise) for k in (first, last))
    low, high = edges[max(first - below, 0)], edges[min(last + 1 + above, len(edges) - 1)]
    return replace(bounds, low=max(low, bounds.low), high=min(high, bounds.high))
