"""The range that each value is held to before it is added up, in whole numbers."""

from dataclasses import dataclass

from diffgen.domain.columns import Scale

# No amount is larger, so that 64 bits hold the sum of billions of rows.
LARGEST_AMOUNT = 10**9


@dataclass(frozen=True)
class Clip:
    """A value's *amount* is its ticks over `unit`, rounded, and then held to `low` to `high`.

    Rounding comes first, so it cannot take an amount past the `sensitivity`.
    """

    low: int
    high: int
    unit: int = 1

    @classmethod
    def of(cls, low: int, high: int, reach: int | None = None) -> "Clip":
        """For this range of ticks, or its part within `reach` of zero, widened to whole units."""
        if reach is not None:
            reach = max(reach, low, -high)
            low, high = max(low, -reach), min(high, reach)
        unit = 1
        while max(-low, high) > LARGEST_AMOUNT * unit:
            unit *= 10
        return cls(low // unit, -(-high // unit), unit)

    @property
    def sensitivity(self) -> int:
        """The most that one row adds to a sum, or takes from it."""
        return max(-self.low, self.high, 1)

    def number(self, amount: int, scale: Scale) -> float:
        return scale.number(amount * self.unit)
