"""ε and δ as people write them, and as the exact fractions that budgets add up."""

from decimal import Decimal, InvalidOperation
from fractions import Fraction

from diffgen.errors import SpecError

# The range of ε, and of δ. A larger δ would let a mechanism publish some people outright.
SMALLEST, LARGEST = Decimal("0.000001"), Decimal(1_000_000)
SMALLEST_DELTA, LARGEST_DELTA = Decimal("1e-30"), Decimal("0.001")


def _decimal(value: object) -> Decimal:
    try:
        return Decimal(str(value).strip() if len(str(value)) <= 40 else "NaN")
    except InvalidOperation:
        return Decimal("NaN")


def parse_epsilon(value: object) -> Fraction:
    number = _decimal(value)
    if not number.is_finite() or not SMALLEST <= number <= LARGEST:
        raise SpecError(
            f"epsilon must be a positive number from {SMALLEST} to {LARGEST}, such as 0.5, "
            f"not {value!r}."
        )
    return Fraction(number)


def parse_delta(value: object) -> Fraction:
    number = _decimal(value)
    if not number.is_finite() or not (number == 0 or SMALLEST_DELTA <= number <= LARGEST_DELTA):
        raise SpecError(
            f"delta must be 0, or a number from {SMALLEST_DELTA:e} to {LARGEST_DELTA} that is far "
            f"below one over the number of people, such as 1e-9, not {value!r}."
        )
    return Fraction(number) if number else Fraction(0)


def exact(epsilon: Fraction) -> str:
    """Decimal text where that is exact, else `numerator/denominator`. `Fraction` reads both."""
    decimal = Decimal(epsilon.numerator) / Decimal(epsilon.denominator)
    return f"{decimal:f}" if Fraction(decimal) == epsilon else str(epsilon)


def exact_delta(delta: Fraction) -> str:
    """As `exact`, but with an exponent, as in 1e-9."""
    text = exact(delta)
    return text if not delta or "/" in text else f"{Decimal(text):e}"


def in_words(epsilon: Fraction | str, delta: Fraction | str) -> str:
    """`ε=1`, or `ε=1, δ=1e-9`."""
    words = f"ε={exact(Fraction(epsilon))}"
    return f"{words}, δ={exact_delta(Fraction(delta))}" if Fraction(delta) else words
