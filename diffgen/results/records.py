"""What an algorithm hands over: measurements, and the steps that paid for them."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Literal

from diffgen.domain import Domain
from diffgen.domain.axes import Ints, Table
from diffgen.domain.clip import Clip
from diffgen.domain.noise import Noise
from diffgen.spec.sums import Sum

Role = Literal["cut", "detail", "keep", "total"]
THRESHOLD = "discrete Gaussian, with a threshold"


@dataclass(frozen=True)
class Step:
    """`epsilon` and `sensitivity` are for one privacy unit, so `max_rows` is counted in both.

    A step with a `rho` costs that under zCDP, and its `epsilon` is only its share of the charge.
    One with a threshold costs a `delta` too.
    """

    purpose: str
    mechanism: str
    epsilon: Fraction
    sensitivity: float
    scale: float
    rho: Fraction = Fraction(0)
    delta: Fraction = Fraction(0)


@dataclass(frozen=True, eq=False)
class Measurement:
    """A noisy table over any axes. `counts` has their shape, and `noise` in every cell."""

    role: Role
    axes: Table
    counts: Ints
    noise: Noise


@dataclass(frozen=True, eq=False)
class Total(Measurement):
    """A number's noisy sum in each group, in the clip's amounts, with the groups' noisy counts.

    The last axis is the number's own. Its first group is the rows that have a value.
    """

    clip: Clip
    sums: Ints
    sum_noise: Noise

    @property
    def column(self) -> int:
        return self.axes[-1].column

    @property
    def by(self) -> Table:
        return self.axes[:-1]

    def title(self, domain: Domain) -> str:
        return Sum(self.column, self.by).title(domain)
