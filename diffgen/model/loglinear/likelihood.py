"""How well some counts agree with noisy ones, and the prior that a fit weighs against that.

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
from diffgen.model.evidence import Evidence

# A count stands clear of the noise past this many deviations, and as many scales of the tail.
CLEAR_DEVIATIONS = 6
# The prior is Student's t, with this many degrees of freedom. Fewer would shrink large effects
# less.
PRIOR_FREEDOM = 3

Reals = TypeVar("Reals", Floats, NDArray[np.float32])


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
