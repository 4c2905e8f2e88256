"""What an algorithm hands over: measurements, and the steps that paid for them."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any, Literal

import numpy as np

from diffgen.domain import Domain
from diffgen.domain.axes import Floats, Ints, Table
from diffgen.domain.clip import Clip
from diffgen.domain.noise import Noise
from diffgen.spec.sums import Sum

Role = Literal["cut", "detail", "keep", "total"]
THRESHOLD = "discrete Gaussian, with a threshold"
SPARSE_VECTOR = "sparse vector, with geometric noise"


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
    """A number's noisy sum in each group, with the groups' noisy counts.

    The last axis is the number's own. Its first group is the rows that have a value.

    The other arrays are flat, and in ticks. A group's margin covers every value from its `lows` to
    its `highs`. Beyond those, fewer than about `unseen_rows` of its rows may have gone unseen. That
    is None for a sum of format 2, whose margin is for its noise alone.
    """

    sums: Floats
    margins: Floats
    lows: Ints
    highs: Ints
    unseen_rows: int | None

    @classmethod
    def of_format_2(
        cls, role: Role, axes: Table, counts: Ints, noise: Noise, **stored: Any
    ) -> "Total":
        """`stored` has the `clip`, the `sums` in its units, and their `sum_noise`."""
        clip: Clip = stored["clip"]
        sums = np.ravel(stored["sums"]) * float(clip.unit)
        margins = np.full(len(sums), float(stored["sum_noise"].margin() * clip.unit))
        lows, highs = (np.full(len(sums), end * clip.unit) for end in (clip.low, clip.high))
        return cls(role, axes, counts, noise, sums, margins, lows, highs, None)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(vars(self.of_format_2(**state)) if "clip" in state else state)

    @property
    def column(self) -> int:
        return self.axes[-1].column

    @property
    def by(self) -> Table:
        return self.axes[:-1]

    def title(self, domain: Domain) -> str:
        return Sum(self.column, self.by).title(domain)
