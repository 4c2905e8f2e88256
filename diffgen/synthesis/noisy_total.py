"""The noisy number of rows, and whether it stands clear of its own noise.

Laplace noise of deviation σ passes t with a chance of exp(−√2 · t / σ) / 2, and a mean of several
draws has a lighter tail. A total T is *clear* if

    T ≥ σ · max(LEAST_DEVIATIONS, ln(T) / √2)

So the more rows a total would have us draw, the surer it must be: noise alone passes the bar with
a chance below 1 / T. With a person as the unit it is enough that the people are clear, by their own
σ, since a few with very many rows can leave the rows uncertain where the people are plain. All of
this reads noisy counts alone.
"""

import math
from dataclasses import dataclass

from diffgen.measurements.noise import NORMAL_POINT
from diffgen.measurements.records import Measurements
from diffgen.model.rows_per_person import RowsPerPerson, estimate_rows_with_variance
from diffgen.schema.tables import Table

# A higher bar would call more small releases all noise, and let less noise pass for a few rows.
LEAST_DEVIATIONS = 3
# A release that is all noise has at most so many rows, which serve to try out a query. A total of
# fewer is left as it is, since it may well be true.
NOISE_ROWS = 1000


@dataclass(frozen=True)
class NoisyTotal:
    """The best `estimate` of a source's number of rows, and the deviation of its noise.

    It `is_noise` if it does not stand clear of that.
    """

    estimate: int
    sd: float
    is_noise: bool

    @classmethod
    def of(cls, table: Table, measurements: Measurements) -> "NoisyTotal":
        rows, variance = estimate_rows_with_variance(table, measurements)
        sd = variance**0.5
        sizes = RowsPerPerson.of(table, measurements)
        has_people = sizes and _is_clear(float(sizes.people.sum()), math.hypot(*sizes.deviations))
        return cls(round(rows), sd, not (has_people or _is_clear(rows, sd)))

    @property
    def margin(self) -> int:
        return math.ceil(NORMAL_POINT * self.sd)

    @property
    def rows(self) -> int:
        """How many synthetic rows stand for the source."""
        return min(self.estimate, NOISE_ROWS) if self.is_noise else self.estimate


def _is_clear(total: float, sd: float) -> bool:
    # With half a unit more, an exact count of none is not noise.
    total += 0.5
    return total >= sd * max(LEAST_DEVIATIONS, math.log(total) / 2**0.5)
