"""How a method tells what it will spend, and divides a cost between tables."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

from diffgen.privacy.budget import Cost
from diffgen.schema.axes import Axes, cells


@dataclass(frozen=True)
class PlannedStep:
    """`each` is the cost behind one count, where the step publishes counts."""

    purpose: str
    cost: Cost
    each: Cost | None = None


def divide(cost: Cost, tables: Sequence[Axes], power: float = 1 / 2) -> list[Cost]:
    """A table with more cells gathers more noise, so its share grows as this power of them."""
    weights = [round(4 * cells(table) ** power) for table in tables]
    return [cost * Fraction(weight, sum(weights)) for weight in weights]
