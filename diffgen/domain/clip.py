"""The one range that format 2 held all of a sum's values to. Its pickles name this class."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Clip:
    """The ends, and the sums that go with them, are counted in `unit` ticks."""

    low: int
    high: int
    unit: int = 1
