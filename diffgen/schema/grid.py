"""Public grids over numbers and dates, made from a column's bounds alone.

A grid is a list of edges in ticks, which are integers, so every engine buckets values alike.
"""

from collections.abc import Iterable, Sequence
from decimal import Decimal
from itertools import count

from diffgen.errors import SpecError
from diffgen.schema import limits
from diffgen.schema.calendar import Every, Span, day_number, from_day_number

# A range with no more values than this gets a cell for each.
SHORT_RANGE = 128
# A real's largest bound has about this many digits in ticks, which leaves doubles room to spare.
REAL_DIGITS = 10
# A grid of dates has about this many cells at most, which holds a year in days.
MOST_DATE_CELLS = 400
Edges = tuple[int, ...]


def real_decimals(low: float, high: float) -> int:
    return min(22, REAL_DIGITS - Decimal(repr(float(max(-low, high)))).adjusted())


def round_step(length: int, cells: int) -> int:
    """The smallest of 1, 2, 5, 10, 20, ... that covers `length` in at most `cells` steps."""
    steps: Iterable[int] = (digit * 10**power for power in count() for digit in (1, 2, 5))
    return next(step for step in steps if step * cells >= length)


def with_edges(low: int, high: int, inner: Iterable[int]) -> Edges:
    return (low, *sorted({edge for edge in inner if low < edge <= high}), high + 1)


def multiples(low: int, high: int, step: int) -> range:
    return range(-(-low // step) * step, high + 1, step)


def even_grid(low: int, high: int, cells: int = SHORT_RANGE) -> Edges:
    step = round_step(high - low + 1, cells)
    return with_edges(low, high, multiples(low, high - (step > 1), step))


def round_grid(low: int, high: int) -> Edges:
    """An even grid, finer towards zero, with a cell each for zero and for the two bounds.

    Skewed columns hold most of their rows near zero, and spikes sit at zero or at a cap.
    """
    coarsest = round_step(high - low + 1, SHORT_RANGE)
    edges = {*multiples(low, high, coarsest), 0, 1, low + 1, high}
    # Towards zero it has three further levels, each ten times finer, with steps of 1, 2 and 5.
    power = 10 ** (len(str(coarsest - 1)) - 1)
    for step in {max(1, power // 10**shift) for shift in range(3)}:
        for reach, parts in ((20 * step, 5), (50 * step, 2), (100 * step, 1)):
            edges.update(multiples(max(low, -reach), min(high, reach), max(1, step // parts)))
    return with_edges(low, high, edges)


def growing_grid(low: int, high: int, exact: int, steps: int) -> Edges:
    """A cell for each count up to `exact`, and then so many `steps` to each doubling.

    Every power of two ends a cell.
    """
    ends = (
        2**power * (steps + k) // steps for power in range(high.bit_length()) for k in range(steps)
    )
    return with_edges(low, high, (end + 1 for end in (*range(exact + 1), *ends)))


def calendar_grid(low: int, high: int, every: Every) -> Edges:
    edges = [low]
    while len(edges) <= limits.BANDS:
        following = day_number(Span.around(from_day_number(edges[-1]), every).end)
        if following > high or following == edges[-1]:
            return (*edges, high + 1)
        edges.append(following)
    raise SpecError(f"there are more than {limits.BANDS:,} {every}s between min and max.")


def date_grid(low: int, high: int) -> Edges:
    """The finest calendar unit that gives a few hundred cells at most."""
    units: Sequence[tuple[Every, int]] = (("day", 1), ("month", 30), ("quarter", 91))
    for every, days in units:
        if high - low < MOST_DATE_CELLS * days:
            return calendar_grid(low, high, every)
    first, last = from_day_number(low), from_day_number(high)
    years = multiples(
        first.year, last.year, round_step(last.year - first.year + 1, MOST_DATE_CELLS)
    )
    return with_edges(low, high, (day_number(first.replace(year, 1, 1)) for year in years))
