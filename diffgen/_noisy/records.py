"""What an algorithm hands over: noisy tables, and the steps that paid for them."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Literal

from diffgen._domain.cut import Ints, Table

Role = Literal["cut", "detail", "keep"]


@dataclass(frozen=True)
class Step:
    """`epsilon` and `sensitivity` are for one privacy unit, so `max_rows` is counted in both."""

    purpose: str
    mechanism: str
    epsilon: Fraction
    sensitivity: float
    scale: float


@dataclass(frozen=True, eq=False)
class NoisyTable:
    """`counts` has the shape of `axes`, and discrete Laplace noise of `scale` in every cell."""

    role: Role
    axes: Table
    counts: Ints
    scale: float
