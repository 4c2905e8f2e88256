"""The record of one draw from a mechanism. `audit.steps` publishes these, and audits read them."""

from dataclasses import dataclass
from fractions import Fraction

# The names of the mechanisms that readers of steps must tell from the others.
THRESHOLD = "discrete Gaussian, with a threshold"
SPARSE_VECTOR = "sparse vector, with geometric noise"


@dataclass(frozen=True)
class Step:
    """One draw, with what it cost.

    `epsilon` and `sensitivity` are for one privacy unit, so `max_rows` is counted in both. A step
    with a `rho` costs that under zCDP, and its `epsilon` is only its share of the charge. A step
    with a threshold costs a `delta` too.
    """

    purpose: str
    mechanism: str
    epsilon: Fraction
    sensitivity: float
    scale: float
    rho: Fraction = Fraction(0)
    delta: Fraction = Fraction(0)
