"""Noisy marginals: one `Measurement`, a `Total` that adds sums to it, and all of a release's."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from diffgen.arrays import Floats, Ints
from diffgen.errors import DiffgenError
from diffgen.measurements.noise import Noise
from diffgen.schema.axes import Axes
from diffgen.schema.domain import Domain
from diffgen.schema.marginal import Marginal
from diffgen.schema.sums import Sum

# Why a marginal was measured: as the generalized table, as a detail for the model, because the
# steward asked for it under `keep` or `totals`, to count people by their number of rows, or to
# count a table's rows by their number of children. These words are stored.
Role = Literal["cut", "detail", "keep", "total", "sizes", "children"]


@dataclass(frozen=True, eq=False)
class Measurement:
    """A marginal with its noisy counts. Every cell has its own draw of `noise`."""

    role: Role
    marginal: Marginal
    counts: Ints
    noise: Noise

    @property
    def axes(self) -> Axes:
        return self.marginal.axes


@dataclass(frozen=True, eq=False)
class Total(Measurement):
    """A number's noisy sum in each group, with the groups' noisy counts.

    The last axis is the number's own. Its first group is the rows that have a value.

    The other arrays are flat, and in ticks. A group's margin covers every value from its `lows` to
    its `highs`. Beyond those, fewer than about `unseen_rows` of its rows may have gone unseen. That
    is None for a sum of format 2, whose margin is for its noise alone.

    A sum that bounds each person's total has a `last_knot`, the most that anyone counts for. Its
    `lows` and `highs` are then of people's totals, and its `unseen_rows` are people.
    """

    sums: Floats
    margins: Floats
    lows: Ints
    highs: Ints
    unseen_rows: int | None
    last_knot: int | None = None

    @classmethod
    def of_format_2(
        cls,
        counted: Measurement,
        sums: Ints | Sequence[int],
        sum_noise: Noise,
        *,
        low: int,
        high: int,
        unit: int = 1,
    ) -> "Total":
        """Format 2 clipped all groups to one range. It and the `sums` count in `unit` ticks."""
        ticks = np.ravel(sums) * float(unit)
        margins = np.full(len(ticks), float(sum_noise.margin() * unit))
        lows, highs = (np.full(len(ticks), end * unit) for end in (low, high))
        fields = counted.role, counted.marginal, counted.counts, counted.noise
        return cls(*fields, ticks, margins, lows, highs, None)

    @property
    def column(self) -> int:
        return self.axes[-1].column

    @property
    def by(self) -> Axes:
        return self.axes[:-1]

    def title(self, domain: Domain) -> str:
        return Sum(self.column, self.by).title(domain)


@dataclass(frozen=True)
class Distance:
    """How far the synthetic rows lie from the source: a noisy mean over some two-way tables.

    It is their L1 distance as a `share` of the rows that `cap` reads, with noise of deviation `sd`.
    It holds only for rows of the estimator's `revision`. Where none is paid for, it is zero.
    """

    revision: str
    share: float = 0
    sd: float = 0
    cap: int = 1


class Measurements(tuple[Measurement, ...]):
    """Noisy marginals, in the order in which they were measured. An estimator sees nothing else."""

    def of_table(self, name: str) -> "Measurements":
        return Measurements(found for found in self if found.marginal.table == name)

    def with_role(self, role: Role) -> "Measurements":
        return Measurements(found for found in self if found.role == role)

    @property
    def cut(self) -> Measurement:
        """The counts of the generalized table."""
        for found in self.with_role("cut"):
            return found
        raise DiffgenError("These measurements hold no generalized table.")

    @property
    def sums(self) -> list[Total]:
        return [found for found in self if isinstance(found, Total)]

    @property
    def capped(self) -> "Measurements":
        """The marginals of the rows that a cap on each person's let through."""
        return Measurements(f for f in self if f.marginal.weights.cap and f.role != "sizes")

    @property
    def cap(self) -> int:
        """The one cap of those marginals."""
        (cap,) = {found.marginal.weights.cap or 1 for found in self.capped}
        return cap

    @property
    def whole(self) -> "Measurements":
        """The marginals that stand for every row."""
        return Measurements(found for found in self if found.marginal.weights.cap is None)

    @property
    def total_variance(self) -> float:
        """That of `estimate_total`."""
        return 1 / sum(self._total_precisions)

    @property
    def _total_precisions(self) -> list[float]:
        return [1 / (found.counts.size * found.noise.sd**2 + 1e-9) for found in self]

    def estimate_total(self) -> float:
        """The number of rows that were counted: the inverse-variance mean of the noisy totals."""
        if len({found.marginal.population for found in self}) != 1:
            raise DiffgenError("Only marginals of the same rows, weighted alike, share a total.")
        totals = [found.counts.sum() for found in self]
        return max(0.0, float(np.average(totals, weights=self._total_precisions)))
