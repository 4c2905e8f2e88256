"""What a step costs in privacy. ε is an exact fraction, so that 0.1 spent ten times is 1."""

from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from fractions import Fraction

from diffgen.domain.noise import Noise
from diffgen.errors import SpecError

SMALLEST, LARGEST = Decimal("0.000001"), Decimal(1_000_000)


@dataclass(frozen=True, order=True)
class Cost:
    """Pure ε for one privacy unit. Costs add up, and divide into exact shares."""

    epsilon: Fraction

    def __post_init__(self) -> None:
        if not isinstance(self.epsilon, Fraction):
            raise TypeError(f"A cost is an exact fraction, not {self.epsilon!r}.")

    @classmethod
    def total(cls, costs: Iterable["Cost"]) -> "Cost":
        return cls(sum((cost.epsilon for cost in costs), Fraction(0)))

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(self.epsilon + other.epsilon)

    def __sub__(self, other: "Cost") -> "Cost":
        return Cost(self.epsilon - other.epsilon)

    def __mul__(self, share: Fraction | int) -> "Cost":
        return Cost(self.epsilon * share)

    def __truediv__(self, parts: int) -> "Cost":
        return Cost(self.epsilon / parts)

    def __bool__(self) -> bool:
        return bool(self.epsilon)

    def noise(self, sensitivity: int) -> Noise:
        """The noise that this buys for counts which one unit moves by `sensitivity` in all."""
        return Noise(float(sensitivity / self.epsilon))


def parse_epsilon(value: object) -> Fraction:
    try:
        number = Decimal(str(value).strip())
    except InvalidOperation:
        number = Decimal("NaN")
    if not number.is_finite() or not SMALLEST <= number <= LARGEST or len(str(value)) > 40:
        raise SpecError(
            f"epsilon must be a positive number from {SMALLEST} to {LARGEST}, such as 0.5, "
            f"not {value!r}."
        )
    return Fraction(number)


def exact(epsilon: Fraction) -> str:
    """Decimal text where that is exact, else `numerator/denominator`. `Fraction` reads both."""
    decimal = Decimal(epsilon.numerator) / Decimal(epsilon.denominator)
    return f"{decimal:f}" if Fraction(decimal) == epsilon else str(epsilon)
