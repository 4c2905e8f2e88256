"""Where the clips and knots of people's totals go. That follows from noisy counts alone.

A column's bounds do not bound a person's total. So the clips come from a noisy histogram of those
totals, in geometric bins, and the last knot from the bounds and people's noisy numbers of rows.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from diffgen.arrays import Floats, Ints
from diffgen.methods.sums.clips import ClippedKnots, allowed_beyond, best_reach
from diffgen.methods.sums.config import CLIPS, PERSON_SUMS
from diffgen.schema import limits
from diffgen.schema.knots import Knots

# No knot lies further out, so that all of them are 64-bit integers.
FURTHEST_KNOT = 2**62


@dataclass(frozen=True)
class TotalRange:
    """The range of people's totals, in a column whose values run from tick `first` to `last`.

    Noisy counts have shown no one with more than `most_rows`.
    """

    first: int
    last: int
    most_rows: int

    @property
    def bound(self) -> int:
        return max(-self.first, self.last, 1)

    @property
    def ceiling(self) -> int:
        """The total of a person with as many rows as are ever counted, all at the bound."""
        return self.bound * limits.SIBLINGS

    @property
    def signs(self) -> list[int]:
        """The sides of zero that values can lie on."""
        return [-1] * (self.first < 0) + [1] * (self.last > 0 or self.first >= 0)

    @property
    def edges(self) -> Ints:
        """The edges of the histogram's bins on one side of zero, outwards."""
        end = min(self.ceiling, FURTHEST_KNOT)
        count = math.ceil(math.log(end, PERSON_SUMS.bin_ratio)) + 1
        return np.unique(np.rint(np.geomspace(1, end, count)).astype(np.int64))

    @property
    def bins(self) -> Knots:
        """The histogram's bins on both sides of zero, each as one band."""
        return Knots(tuple(sorted(sign * int(edge) for sign in self.signs for edge in self.edges)))

    def choose_reaches(
        self, people: Floats, groups: int, people_noise: float, noise: float
    ) -> dict[int, int]:
        """The clip for each sign, from the noisy `people` in `bins`. It is 0 where none are seen.

        `people_noise` is the scale of their noise, and `noise` that of the sum's weights.
        """
        edges = self.edges
        sides = {sign: people[::sign][1 - len(edges) :] for sign in self.signs}
        excess = {sign: _excess(counts / people_noise) for sign, counts in sides.items()}
        likely = edges <= min(self.bound * self.most_rows, FURTHEST_KNOT)
        strongest = max(own[likely].max() for own in excess.values())
        faint = np.clip(strongest, PERSON_SUMS.faint_evidence, PERSON_SUMS.evidence)
        evidence = np.where(likely, faint, PERSON_SUMS.far_evidence)
        reaches = dict.fromkeys(sides, 0)
        for sign, counts in sides.items():
            if len(clear := np.flatnonzero(excess[sign] >= evidence)):
                start = clear[excess[sign][clear].argmax()]
                last = np.flatnonzero(excess[sign] >= PERSON_SUMS.far_evidence).max(initial=start)
                end = last + excess[sign][last:].argmin()
                seen = np.zeros(len(edges))
                seen[start:end] = np.maximum(counts[start:end], 0)
                beyond = np.cumsum(seen[::-1])[::-1]
                blur = min(
                    PERSON_SUMS.tail_blur * people_noise, beyond[0] / PERSON_SUMS.tail_people
                )
                firm = clear[clear <= end][-1]
                thinning = max(beyond[firm] / allowed_beyond(groups, noise), 1)
                furthest = float(edges[firm]) * thinning ** (1 / PERSON_SUMS.heaviest_tail)
                usable = edges[: np.searchsorted(edges, furthest) + 1]
                reaches[sign] = min(best_reach(edges, beyond, groups, noise, blur), int(usable[-1]))
        return reaches

    def knots(self, reaches: dict[int, int], stated: int | None, groups: int) -> ClippedKnots:
        """The knots for these clips.

        A `stated` clip is the size of an ordinary row, so no person's clip is below it.
        """
        outer, furthest = CLIPS.outer_knot, FURTHEST_KNOT // PERSON_SUMS.headroom
        if not any(reaches.values()):
            reaches = dict.fromkeys(reaches, (stated or self.bound) * self.most_rows)
        least = max(round(CLIPS.other_side_share * max(reaches.values())), stated or 1)
        below, above = (
            min(max(reaches[sign], least), int(furthest / outer)) if sign in reaches else 0
            for sign in (-1, 1)
        )
        expected = min(max(self.bound * self.most_rows, round(outer * max(below, above))), furthest)
        end = PERSON_SUMS.headroom * expected
        inner = groups > 1 and stated is None
        clipped = ClippedKnots.of(-end * bool(below), end * bool(above), below, above, inner)
        far = (round(PERSON_SUMS.far_knot * outer * clip) for clip in (-below, above))
        ticks = {*clipped.knots.ticks, *(tick for tick in far if abs(tick) <= expected)}
        return replace(clipped, knots=Knots(tuple(sorted(ticks))))


def _excess(scores: Floats) -> Floats:
    """At each edge, the evidence of people in a run of bins from there outwards.

    It is Page's cumulative sum (Biometrika, 1954) of the counts in scales of noise, taken inwards.
    A run ends at the next edge where it is zero.
    """
    excess = np.zeros(len(scores) + 1)
    for place in reversed(range(len(scores))):
        excess[place] = max(excess[place + 1] + scores[place] - PERSON_SUMS.drift, 0)
    return excess
