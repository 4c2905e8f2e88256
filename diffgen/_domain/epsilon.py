"""ε as an exact fraction, so that 0.1 spent ten times is 1."""

from decimal import Decimal, InvalidOperation
from fractions import Fraction

from diffgen.errors import SpecError

SMALLEST, LARGEST = Decimal("0.000001"), Decimal(1_000_000)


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
