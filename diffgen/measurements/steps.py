"""The record of one draw from a mechanism. `audit.steps` publishes these, and audits read them."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Final, Literal

# These words are stored. expectations/output.py has the least cost of each, and mypy holds it to
# this list.
Mechanism = Literal[
    "discrete Laplace",
    "discrete Gaussian",
    "discrete Gaussian, with a threshold",
    "permute-and-flip",
    "exponential",
    "sparse vector, with geometric noise",
]
THRESHOLD: Final = "discrete Gaussian, with a threshold"
SPARSE_VECTOR: Final = "sparse vector, with geometric noise"


@dataclass(frozen=True)
class Step:
    """One draw, with what it cost.

    `epsilon` and `sensitivity` are for one privacy unit, so `max_rows` is counted in both. A step
    with a `rho` costs that under zCDP, and its `epsilon` is only its share of the charge. A step
    with a threshold costs a `delta` too.
    """

    purpose: str
    mechanism: Mechanism
    epsilon: Fraction
    sensitivity: float
    scale: float
    rho: Fraction = Fraction(0)
    delta: Fraction = Fraction(0)
