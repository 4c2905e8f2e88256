"""What an algorithm hands over: measurements, and the steps that paid for them."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Literal

from diffgen.domain.axes import Ints, Table
from diffgen.domain.noise import Noise

Role = Literal["cut", "detail", "keep"]


@dataclass(frozen=True)
class Step:
    """`epsilon` and `sensitivity` are for one privacy unit, so `max_rows` is counted in both.

    A step with a `rho` costs that under zCDP, and its `epsilon` is only its share of the charge.
    """

    purpose: str
    mechanism: str
    epsilon: Fraction
    sensitivity: float
    scale: float
    rho: Fraction = Fraction(0)


@dataclass(frozen=True, eq=False)
class Measurement:
    """A noisy table over any axes. `counts` has their shape, and `noise` in every cell."""

    role: Role
    axes: Table
    counts: Ints
    noise: Noise
