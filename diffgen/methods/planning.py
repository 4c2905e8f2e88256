"""How a method tells what it will spend, and divides a cost between marginals."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

from diffgen.privacy.budget import Cost
from diffgen.schema.axes import Axes, cells

# Weights are whole numbers, so that costs are exact. This many stand for a marginal of one cell.
WEIGHT_OF_ONE_CELL = 4


@dataclass(frozen=True)
class PlannedStep:
    """A step that a method will take. `each` is the cost behind one count, if it publishes any."""

    purpose: str
    cost: Cost
    each: Cost | None = None


def divide(cost: Cost, marginals: Sequence[Axes], exponent: float = 1 / 2) -> list[Cost]:
    """A marginal with more cells gathers more noise, so its share grows as this power of them.

    The square root gives the least sum of absolute errors under Laplace noise.
    """
    weights = [round(WEIGHT_OF_ONE_CELL * cells(axes) ** exponent) for axes in marginals]
    return [cost * Fraction(weight, sum(weights)) for weight in weights]
