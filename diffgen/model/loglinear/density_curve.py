"""The smooth part of a number's distribution: a broken line through its log density."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from diffgen.arrays import Floats
from diffgen.model.allotment import leaf_widths
from diffgen.model.evidence import Evidence
from diffgen.schema.columns import Column, Scale

# Each time that the number grows e-fold, the line's slope changes by about -DECAY ± BEND. So a
# tail that no table can see falls away as a log-normal one does.
DECAY, BEND, KNOTS = 0.6, 1.0, 16
# Away from the median it bends up less readily, or a run of noise could pass for a flat tail.
UPWARDS = 0.3
# Spreads of the first slope, and of the log count of zero and of missing.
SLOPE, APART = 2.0, 3.0


@dataclass(frozen=True, eq=False)
class Curve:
    """Log counts are `start` plus (leaf, feature) times parameters of about these `spreads`.

    `upwards` has the spreads above zero. `distances` is each leaf's from where the rows begin.
    """

    start: Floats
    features: Floats
    spreads: Floats
    upwards: Floats
    distances: Floats

    @classmethod
    def flat(cls, column: Column) -> "Curve":
        size = column.size
        return cls(np.zeros(size), np.zeros((size, 0)), np.zeros(0), np.zeros(0), np.ones(size))

    @classmethod
    def of(cls, column: Column, scale: Scale, evidence: Sequence[Evidence]) -> "Curve":
        """The line runs over a scale that is even near the rows, and logarithmic far from them."""
        edges, present = np.array(scale.edges, dtype=float), len(column.values)
        middles = scale.middles()
        zero = [scale.edges.index(0)] if {0, 1} <= set(scale.edges) else []
        distances = np.ones(column.size)
        if column.kind == "date":
            ends, centre, decay = (edges - edges[0]) * (8 / (edges[-1] - edges[0])), 4.0, 0.0
        else:
            guess = _first_guess(column, evidence)[:present]
            guess[zero] = 0
            low, median, high = np.interp([0.2, 0.5, 0.8], np.cumsum(guess) / guess.sum(), middles)
            origin = 0 if abs(median) < 3 * (high - low) else median
            unit = max((high - low) / 6, 1)
            ends = np.arcsinh((edges - 0.5 - origin) / unit)
            centre, decay = float(np.arcsinh((median - origin) / unit)), DECAY
            distances[:present], distances[present:] = abs(middles - origin) + 1e-3, 0

        at, pieces = (ends[1:] + ends[:-1]) / 2, min(KNOTS, present)
        knots = np.linspace(ends[0], ends[-1], pieces + 1)[1:-1]
        line = np.zeros((column.size, pieces))
        line[:present, 0] = at - centre
        line[:present, 1:] = np.maximum((at[:, None] - knots) * np.where(knots > centre, 1, -1), 0)
        bend = BEND * ((ends[-1] - ends[0]) / pieces) ** 0.5
        start = np.full(column.size, -np.inf)
        start[:present] = np.log(np.diff(ends) + 1e-300) - decay * (at - centre) ** 2 / 2

        # Missing may hold any share, and so may zero if some table counts it alone.
        apart = [
            z for z in zero if any(e.axis.groups.count(e.axis.groups[z]) == 1 for e in evidence)
        ]
        apart += range(present, column.size)
        start[apart] = np.maximum(start[apart], np.logaddexp.reduce(start) - APART)
        features = np.hstack([line, np.arange(column.size)[:, None] == np.array(apart, dtype=int)])
        spreads = np.array([SLOPE, *[bend] * len(knots), *[APART] * len(apart)])
        upwards = spreads.copy()
        upwards[1:pieces][(abs(knots - centre) > 1) & (decay > 0)] *= UPWARDS
        return cls(start, features, spreads, upwards, distances)


def _first_guess(column: Column, evidence: Sequence[Evidence]) -> Floats:
    """Counts that fit each table in turn. Where noise hides them all, they lie low."""
    mass = leaf_widths(column)
    for e in sorted(evidence, key=lambda e: e.axis.size / e.variance):
        sd = e.variance**0.5
        seen = np.maximum(e.counts[0] - 3 * sd, 0) + sd / (5 + np.arange(e.axis.size) ** 2 / 8)
        mass = mass * (seen / np.bincount(e.axis.lookup, mass))[e.axis.lookup]
    return mass
