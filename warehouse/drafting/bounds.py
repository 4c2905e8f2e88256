"""Round a column's range outwards, so that no bound is one person's value."""

from collections.abc import Container
from datetime import date, timedelta
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal

EPOCH = date(1970, 1, 1)
# The first and last value of each unit of the clock and the calendar.
CYCLES = {"hour": (0, 23), "minute": (0, 59), "second": (0, 59), "day": (1, 31), "week": (1, 53)}
# A round number is one of these times a power of ten. Finer steps would fit the data more closely,
# and tell more of its extremes.
ROUND_DIGITS = (1, 2, 5, 10)
# Dates that span more years than this are rounded to decades, as they may be dates of birth.
MAX_YEARS_BY_YEAR = 20


def cycle_bounds(
    unit: str, low: float, high: float, common: Container[float]
) -> tuple[Decimal, Decimal] | None:
    """The bounds of a unit such as the hour, if the numbers are named for it or fill it."""
    for name, (first, last) in CYCLES.items():
        named = name == unit and first <= low and last / 2 < high <= last
        if named or ((low, high) == (first, last) and low in common and high in common):
            return Decimal(first), Decimal(last)
    return None


def number_bounds(low: float, high: float, common: Container[float]) -> tuple[Decimal, Decimal]:
    """Round bounds around a range. They equal an extreme only if it is 0, or round and common."""
    first, last = Decimal(repr(low)), Decimal(repr(high))
    near, far = sorted((abs(first), abs(last)))
    if first * last > 0 and 0 < far - near < far / 2:
        step = _round_up((far - near) / 2, strictly=False)
        lower = (first / step).to_integral_value(ROUND_FLOOR) * step
        upper = (last / step).to_integral_value(ROUND_CEILING) * step
        lower -= step * (lower == first and low not in common)
        upper += step * (upper == last and high not in common)
        return lower, upper
    lower = -_round_up(-first, strictly=low not in common) if low < 0 else Decimal(0)
    upper = _round_up(last, strictly=high not in common) if high > 0 else Decimal(0)
    return lower, upper if upper > lower else Decimal(1)


def _round_up(size: Decimal, *, strictly: bool) -> Decimal:
    """The next of 1, 2, 5, 10, 20, 50 and so on."""
    steps = (Decimal(digit).scaleb(size.adjusted()) for digit in ROUND_DIGITS)
    return next(step for step in steps if step > size or (step == size and not strictly))


def date_bounds(first_day: int, last_day: int, common: Container[int]) -> tuple[date, date]:
    """Bounds in whole years, or in decades over a long span, where the oldest person would show."""
    first, last = EPOCH + timedelta(first_day), EPOCH + timedelta(last_day)
    step = 10 if last.year - first.year > MAX_YEARS_BY_YEAR else 1
    start, end = first.year // step * step, last.year // step * step + step - 1
    start -= step * (first == date(max(start, 1), 1, 1) and first_day not in common)
    end += step * (last == date(end, 12, 31) and last_day not in common)
    return date(max(start, 1), 1, 1), date(min(end, date.max.year), 12, 31)
