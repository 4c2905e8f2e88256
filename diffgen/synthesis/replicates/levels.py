"""How little the marginals say of each column, down to the values within their finest groups."""

from collections.abc import Sequence
from dataclasses import dataclass
from zlib import crc32

import numpy as np

from diffgen.arrays import Floats, Ints
from diffgen.measurements.records import Measurements
from diffgen.model.evidence import evidence_of
from diffgen.model.membership import Membership
from diffgen.schema.axes import Axis
from diffgen.schema.columns import Column
from diffgen.synthesis.config import EFFECTS
from diffgen.synthesis.replicates.pool import Pool


@dataclass(frozen=True, eq=False)
class Levels:
    """The values of one column that random effects tell apart: its leaves, with full ones divided.

    A level starts at its tick in `edges`, lies in its one of `leaves`, and has its one of `shares`
    of the rows. `finest` is the finest grouping that was measured, and `noise` the deviation of one
    of its counts, as a share of the rows.
    """

    place: int
    column: Column
    edges: Ints
    leaves: Ints
    shares: Floats
    finest: Axis
    noise: float

    @classmethod
    def of(
        cls, place: int, column: Column, pool: Pool, measurements: Measurements, total: float
    ) -> "Levels":
        edges = column.tick_edges[:-1]
        if column.scale and place in pool.ticks and len(pool):
            points = np.linspace(0, 1, EFFECTS.number_levels)
            edges = np.union1d(edges, np.quantile(pool.ticks[place], points, method="lower"))
        leaves = column.leaves_of(edges)
        counts = np.bincount(_levels(place, edges, leaves, pool), minlength=len(edges))
        shares = counts / len(pool) if len(pool) else np.full(len(edges), 1 / len(edges))
        finest, noise = Axis.whole(place, column), 0.0
        if evidence := evidence_of(measurements, place):
            best = max(evidence, key=lambda own: own.axis.size**3 / own.variance)
            finest, noise = best.axis, best.variance**0.5 / total
        return cls(place, column, edges, leaves, shares, finest, noise)

    def of_rows(self, pool: Pool) -> Ints:
        return _levels(self.place, self.edges, self.leaves, pool)

    @property
    def groups(self) -> Ints:
        """Each level's group in `finest`."""
        return self.finest.lookup[self.leaves]

    @property
    def is_ordered(self) -> bool:
        return self.column.scale is not None and len(self.column.values) > 2

    def lasting(self, *keys: int) -> np.random.Generator:
        """A generator that gives a column of this name the same numbers in every release."""
        return np.random.default_rng([crc32(self.column.name.encode(errors="replace")), *keys])

    def by_leaf(self, width: int, rng: np.random.Generator) -> Floats:
        """A line of standard normals for each leaf. A replicate's do not depend on the width."""
        return rng.spawn(1)[0].standard_normal((width, self.column.size)).T


def membership_of(columns: Sequence[Levels], pool: Pool) -> Membership:
    """Each row's level in each of these columns, whose levels are numbered in one run."""
    firsts = np.cumsum([0, *(len(own.edges) for own in columns)])
    places = [own.of_rows(pool) + k for own, k in zip(columns, firsts, strict=False)]
    return Membership(np.stack(places, 1, dtype=np.int32), firsts[-1], pool.read(None))


def _levels(place: int, edges: Ints, leaves: Ints, pool: Pool) -> Ints:
    """A column with no ticks has its leaves as its levels."""
    if len(edges) == leaves[-1] + 1:
        return pool.codes[:, place].astype(np.int64)
    return np.searchsorted(edges, pool.ticks[place], side="right") - 1
