"""The points on a number's range that a sum is measured at."""

from dataclasses import dataclass
from itertools import pairwise

# The weight of one row, as an integer. No offset is larger, so 64 bits hold 9 billion rows.
ROW_WEIGHT = 10**9


@dataclass(frozen=True)
class Knots:
    """Two or more rising ticks. A *band* runs from one knot up to the next.

    A value's *offset* is how far it lies into its band, in that band's `units`, rounded down. The
    last band includes its end, and a value outside all bands is first moved to the nearer end.
    """

    ticks: tuple[int, ...]

    @property
    def widths(self) -> list[int]:
        return [end - start for start, end in pairwise(self.ticks)]

    @property
    def units(self) -> list[int]:
        """One tick, unless a band is so wide that its offsets would pass `ROW_WEIGHT`."""
        return [-(-width // ROW_WEIGHT) for width in self.widths]
