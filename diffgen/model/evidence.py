"""What the noisy marginals say of one column, and how well some counts agree with that.

A noisy count y of variance v, against a model's count μ, costs the pseudo-Huber loss

    (μ − y)² / v / (1 + √(1 + ((μ − y)·b / v)²))

which is Gaussian near y, and falls off as Laplace noise of scale b does further out. A count that
stands clear of the noise is judged by its ratio instead, at (y · log(μ / y))² / 2v.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from diffgen.arrays import Floats
from diffgen.compiling import compiled
from diffgen.measurements.records import Measurement
from diffgen.schema.axes import Axes, Axis, cells

# One Laplace draw is more peaked than its variance says, so it counts as this much less than one.
LAPLACE_PEAK = 0.4
# Every variance gains this, so that a fit need not meet counts that are all but exact.
LEAST_VARIANCE = 0.1
# Beyond a few deviations the fault is the model's, so Gaussian noise is given a tail too, of this
# share of its scale.
GAUSSIAN_TAIL = 0.2
# A count stands clear of the noise past this many deviations, and as many scales of the tail.
CLEAR_DEVIATIONS = 6
# The prior is Student's t, with this many degrees of freedom. Fewer would shrink large effects
# less.
PRIOR_FREEDOM = 3

Reals = TypeVar("Reals", Floats, NDArray[np.float32])


@dataclass(frozen=True, eq=False)
class Evidence:
    """A noisy marginal, summed down to one column and its parents.

    `counts` is (cell of `parents`, group of `axis`), each with this `variance`. Far out, an error
    of `tail` costs one nat. That is the scale of Laplace noise.
    """

    parents: Axes
    axis: Axis
    counts: Floats
    variance: float
    tail: float

    @classmethod
    def of(cls, measurement: Measurement, axes: Axes) -> "Evidence":
        """The last of `axes` is the column's own axis. The other axes are summed away."""
        places, noise = [measurement.axes.index(axis) for axis in axes], measurement.noise
        others = [k for k in range(len(measurement.axes)) if k not in places]
        summed = measurement.counts.transpose(*places, *others).reshape(cells(axes), -1)
        draws = summed.shape[1] - (0 if noise.gaussian else LAPLACE_PEAK)
        return cls(
            axes[:-1],
            axes[-1],
            summed.sum(axis=1).reshape(-1, axes[-1].size).astype(float),
            draws * noise.sd**2 + LEAST_VARIANCE,
            noise.scale * (GAUSSIAN_TAIL if noise.gaussian else 1),
        )


def evidence_of(
    measurements: Sequence[Measurement],
    column: int,
    earlier: Sequence[int] = (),
    most_cells: int = 0,
) -> list[Evidence]:
    """From each marginal that splits the column. Its parents are those of `earlier` in it.

    Where those have more than `most_cells` together, the first of them are summed away.
    """
    found = []
    for measurement in measurements:
        split = {axis.column: axis for axis in measurement.axes if axis.size > 1}
        if column in split:
            parents = [split[i] for i in earlier if i in split]
            while len(parents) > 1 and cells(parents) > most_cells:
                del parents[0]
            found.append(Evidence.of(measurement, (*parents, split[column])))
    return found


@dataclass(frozen=True, eq=False)
class Likelihood:
    """Noisy counts in one vector. A residual's cost is quadratic nearby, and linear in the tail."""

    observed: Floats
    variance: Floats
    tail: Floats

    @classmethod
    def of(cls, evidence: Sequence[Evidence], slack: float) -> "Likelihood":
        """Each variance gains `slack` times its count, for what the fit itself gets wrong."""
        sizes = [e.counts.size for e in evidence]
        observed = np.concatenate([e.counts.ravel() for e in evidence])
        variance = np.repeat([e.variance for e in evidence], sizes) + slack * np.maximum(
            observed, 0
        )
        return cls(observed, variance, np.repeat([float(e.tail) for e in evidence], sizes))

    def cost(self, expected: Floats) -> tuple[float, Floats, Floats]:
        """The loss, its gradient in each expected count, and a Gauss-Newton curvature there."""
        assert expected.shape == self.observed.shape
        gradient, curvature = np.empty((2, len(expected)))
        cost = _cost(expected, self.observed, self.variance, self.tail, gradient, curvature)
        return cost, gradient, curvature


@compiled
def _cost(
    expected: Floats,
    observed: Floats,
    variance: Floats,
    tail: Floats,
    gradient: Floats,
    curvature: Floats,
) -> float:
    cost = 0.0
    for k in range(len(observed)):
        count, sd = observed[k], np.sqrt(variance[k])
        if count > CLEAR_DEVIATIONS * (sd + tail[k]):
            near, precision = expected[k] + 1e-9 * count, count * count / variance[k]
            ratio = np.log(near / count)
            cost += precision * ratio * ratio / 2
            gradient[k], curvature[k] = precision * ratio / near, precision / (near * near)
        else:
            residual = expected[k] - count
            stretch = np.sqrt(1 + (residual * tail[k] / variance[k]) ** 2)
            cost += residual * residual / (variance[k] * (1 + stretch))
            curvature[k] = 1 / (variance[k] * stretch)
            gradient[k] = curvature[k] * residual
    return cost


def student_prior(values: Reals, spreads: Reals) -> tuple[float, Reals]:
    """A heavy-tailed prior, which smooths noise away and lets a real spike stand.

    It gives the cost, and the weights that turn the values into its gradient.
    """
    width = PRIOR_FREEDOM * spreads**2
    wider = width + values**2
    return float((PRIOR_FREEDOM + 1) / 2 * np.log(wider / width).sum()), np.asarray(
        (PRIOR_FREEDOM + 1) / wider
    )
