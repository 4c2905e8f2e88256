"""What the noisy tables say of one column, and how well some counts agree with that."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from diffgen.arrays import Floats, Ints
from diffgen.measurements.records import Measurement
from diffgen.schema.axes import Axes, Axis, cells

# One Laplace draw is more peaked than its variance says, by this share.
PEAK = 0.4
# Beyond a few deviations the fault is the model's, so Gaussian noise is given a short tail too.
GAUSSIAN_TAIL = 0.2
# A count stands clear of the noise past this many deviations, and as many scales of the tail.
CLEAR = 6

Reals = TypeVar("Reals", Floats, NDArray[np.float32])


@dataclass(frozen=True, eq=False)
class Evidence:
    """A noisy table summed down to (the parents' cell, this column's group).

    An error of `tail` costs one nat, far out. That is the scale of Laplace noise.
    """

    parents: Axes
    axis: Axis
    counts: Floats
    variance: float
    tail: float

    @classmethod
    def of(cls, table: Measurement, kept: Axes) -> "Evidence":
        """The last of `kept` is the column's own axis. The table's other axes are summed away."""
        places, noise = [table.axes.index(axis) for axis in kept], table.noise
        summed = np.moveaxis(table.counts, places, range(len(kept))).reshape(cells(kept), -1)
        draws = summed.shape[1] - (0 if noise.gaussian else PEAK)
        return cls(
            kept[:-1],
            kept[-1],
            summed.sum(axis=1).reshape(-1, kept[-1].size).astype(float),
            draws * noise.sd**2 + 0.1,
            noise.scale * (GAUSSIAN_TAIL if noise.gaussian else 1),
        )


def evidence_of(
    tables: Sequence[Measurement], column: int, earlier: Sequence[int] = (), most_cells: int = 0
) -> list[Evidence]:
    """From each table that splits the column, by those of `earlier` that it splits too.

    Where those have more than `most_cells` together, the first of them are summed away.
    """
    found = []
    for table in tables:
        axes = {axis.column: axis for axis in table.axes if axis.size > 1}
        if column in axes:
            parents = [axes[i] for i in earlier if i in axes]
            while len(parents) > 1 and cells(parents) > most_cells:
                del parents[0]
            found.append(Evidence.of(table, (*parents, axes[column])))
    return found


@dataclass(frozen=True, eq=False)
class Likelihood:
    """Noisy counts in one vector. A gap's cost is quadratic nearby, and linear in the tail."""

    seen: Floats
    variance: Floats
    tail: Floats

    @classmethod
    def of(cls, evidence: Sequence[Evidence], slack: float) -> "Likelihood":
        """Each variance gains `slack` times its count, for what the fit itself gets wrong."""
        sizes = [e.counts.size for e in evidence]
        seen = np.concatenate([e.counts.ravel() for e in evidence])
        variance = np.repeat([e.variance for e in evidence], sizes) + slack * np.maximum(seen, 0)
        return cls(seen, variance, np.repeat([e.tail for e in evidence], sizes))

    @cached_property
    def _clear(self) -> Ints:
        return np.flatnonzero(self.seen > CLEAR * (self.variance**0.5 + self.tail))

    def cost(self, expected: Floats) -> tuple[float, Floats]:
        """With each count's weight, which times its gap is the slope.

        A count that stands clear of the noise is judged by its ratio, as Poisson counts are. Else
        a fit that once gave it nothing would feel no pull back.
        """
        gap, clear = expected - self.seen, self._clear
        stretch = np.sqrt(1 + (gap * self.tail / self.variance) ** 2)
        costs, weights = gap**2 / self.variance / (1 + stretch), 1 / (self.variance * stretch)
        seen, near = self.seen[clear], expected[clear] + 1e-9 * self.seen[clear]
        strength = seen / self.variance[clear]
        costs[clear] = strength * (near - seen - seen * np.log(near / seen))
        weights[clear] = strength / near
        return float(costs.sum()), weights


def student(values: Reals, spreads: Reals) -> tuple[float, Reals]:
    """A prior that smooths noise away and lets a real spike stand: its cost, and its weights."""
    width = 3 * spreads**2
    wider = width + values**2
    return float(2 * np.log(wider / width).sum()), np.asarray(4 / wider)
