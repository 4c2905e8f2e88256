"""The smooth part of a number's distribution: a linear spline through its log density.

    log density(x) = −decay · (u − centre)² / 2 + Σₖ βₖ · hingeₖ(u),  u = asinh((x − origin) / unit)

u is even near the rows and logarithmic far from them, so with every β at zero the tails are
log-normal. The prior on β penalizes each bend, as in P-splines (Eilers and Marx, 1996).
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from diffgen.arrays import Floats
from diffgen.model.allotment import leaf_widths
from diffgen.model.config import CurveConfig
from diffgen.model.evidence import Evidence
from diffgen.schema.columns import Column, Scale


@dataclass(frozen=True, eq=False)
class Curve:
    """The spline's basis and prior. Log counts are `start` + `features` @ parameters.

    `features` is (leaf, parameter). `spreads` is the prior's scale for each parameter, and
    `upwards` its scale above zero. `distances` has each leaf's distance from the origin.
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
    def of(
        cls, column: Column, scale: Scale, evidence: Sequence[Evidence], config: CurveConfig
    ) -> "Curve":
        edges, present = np.array(scale.edges, dtype=float), len(column.values)
        middles = scale.middles()
        zero = [scale.edges.index(0)] if {0, 1} <= set(scale.edges) else []
        distances = np.ones(column.size)
        if not column.is_amount:
            ends = (edges - edges[0]) * (config.date_length / (edges[-1] - edges[0]))
            centre, decay = config.date_length / 2, 0.0
        else:
            rough = _raked_counts(column, evidence, config.noise_deviations)[:present]
            rough[zero] = 0
            low, median, high = np.interp(
                config.body_quantiles, np.cumsum(rough) / rough.sum(), middles
            )
            origin = 0 if abs(median) < config.near_zero_bodies * (high - low) else median
            unit = max((high - low) / config.body_parts, 1)
            ends = np.arcsinh((edges - 0.5 - origin) / unit)
            centre, decay = float(np.arcsinh((median - origin) / unit)), config.decay
            distances[:present], distances[present:] = abs(middles - origin) + 1e-3, 0

        at, pieces = (ends[1:] + ends[:-1]) / 2, min(config.pieces, present)
        knots = np.linspace(ends[0], ends[-1], pieces + 1)[1:-1]
        line = np.zeros((column.size, pieces))
        line[:present, 0] = at - centre
        line[:present, 1:] = np.maximum((at[:, None] - knots) * np.where(knots > centre, 1, -1), 0)
        bend = config.bend * ((ends[-1] - ends[0]) / pieces) ** 0.5
        start = np.full(column.size, -np.inf)
        start[:present] = np.log(np.diff(ends) + 1e-300) - decay * (at - centre) ** 2 / 2

        # Missing may hold any share, and so may zero if some marginal counts it alone.
        point_masses = [
            z for z in zero if any(e.axis.groups.count(e.axis.groups[z]) == 1 for e in evidence)
        ]
        point_masses += range(present, column.size)
        start[point_masses] = np.maximum(
            start[point_masses], np.logaddexp.reduce(start) - config.point_mass_spread
        )
        features = np.hstack(
            [line, np.arange(column.size)[:, None] == np.array(point_masses, dtype=int)]
        )
        spreads = np.array(
            [
                config.slope_spread,
                *[bend] * len(knots),
                *[config.point_mass_spread] * len(point_masses),
            ]
        )
        upwards = spreads.copy()
        upwards[1:pieces][(abs(knots - centre) > 1) & (decay > 0)] *= config.upward_share
        return cls(start, features, spreads, upwards, distances)


def _raked_counts(column: Column, evidence: Sequence[Evidence], deviations: float) -> Floats:
    """Rough counts, scaled to each marginal in turn. Where noise hides them all, they lie low."""
    mass = leaf_widths(column)
    for e in sorted(evidence, key=lambda e: e.axis.size / e.variance):
        sd = e.variance**0.5
        # A small floor, which falls away over the bins, decides only where nothing else does.
        floor = sd / (5 + np.arange(e.axis.size) ** 2 / 8)
        seen = np.maximum(e.counts[0] - deviations * sd, 0) + floor
        mass = mass * (seen / np.bincount(e.axis.lookup, mass))[e.axis.lookup]
    return mass
