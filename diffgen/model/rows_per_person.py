"""How many people have each number of rows, from noisy counts of them.

People are counted by *octave*: 1 row, 2, 3 to 4, 5 to 8, and so on. Noise in a far octave would
stand for a vast number of rows, so an octave is *seen* only if it stands clear of the noise, and
the more so the further it lies from the last. Past a seen octave the tail is taken to fall ever
faster, as a log-normal one does. That guess m, with a deviation of m, is weighed against the noisy
count. This follows no paper.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from diffgen.arrays import Floats, Ints
from diffgen.measurements.records import Measurement, Measurements
from diffgen.model.config import PEOPLE
from diffgen.model.consistency import best_counts
from diffgen.model.evidence import LEAST_VARIANCE
from diffgen.schema.axes import Axis
from diffgen.schema.marginal import Marginal
from diffgen.schema.siblings import SIZE_EDGES
from diffgen.schema.tables import Table

# For each leaf of the column of a person's rows: its largest number, its mean, and its octave.
LARGEST: Ints = np.array(SIZE_EDGES[1:]) - 1
ROWS: Floats = (np.array(SIZE_EDGES[:-1]) + LARGEST) / 2
OCTAVES: Ints = np.ceil(np.log2(LARGEST)).astype(np.int64)
_ENDS_OCTAVE = LARGEST == 2**OCTAVES


@dataclass(frozen=True, eq=False)
class RowsPerPerson:
    """The `people` in each leaf of the column of their number of rows.

    `deviations` says how uncertain each octave's people are. None was seen with more rows than
    `reach`, where noise could hide about `hidden` of them. If no more than that were seen at all,
    the true people may lie in any octave, and `in_doubt` is the rows of the fullest one that may.
    """

    people: Floats
    deviations: Floats
    reach: int
    hidden: int
    in_doubt: float = 0

    @classmethod
    def of(cls, table: Table, measurements: Sequence[Measurement]) -> "RowsPerPerson | None":
        """None if they were not counted: in a table of rows, or a release of format 1 or 2."""
        counted = Measurements(measurements).of_table(table.name).with_role("sizes")
        return cls.counted_by(counted) if counted else None

    @classmethod
    def counted_by(cls, counted: Measurements) -> "RowsPerPerson":
        """From counts whose one axis groups the leaves of a person's number of rows."""
        noisy, noise = _by_octave(counted)
        octaves, deviations, last_seen = _denoised(noisy, noise)
        people = _within_octaves(octaves, counted[-1])
        reach = int(LARGEST[(last_seen >= OCTAVES) & (people > 0)].max(initial=1))
        clear = PEOPLE.seen_deviations + PEOPLE.deviations_per_octave * PEOPLE.hidden_octaves
        hidden, faint = round(clear * noise[-1]), noisy > PEOPLE.faint_deviations * noise
        fullest = ((noisy + noise) * 2.0 ** np.arange(len(noisy)))[faint & (octaves < noise)].max(
            initial=0
        )
        return cls(people, deviations, reach, hidden, float(fullest) * (people.sum() < hidden))

    @property
    def are_too_few(self) -> bool:
        """Whether noise could hide more people than it shows."""
        return bool(self.people.sum() < self.hidden)

    @cached_property
    def total(self) -> float:
        """The rows of all people."""
        return float(self.people @ ROWS)

    @property
    def log_spread(self) -> float:
        """The standard deviation of the logarithm of a row's person's number of rows."""
        return float(np.cov(np.log(ROWS), aweights=self.people * ROWS, ddof=0) ** 0.5)

    @property
    def are_long(self) -> bool:
        return bool(self.people @ ROWS**2 >= PEOPLE.long_rows * self.total)

    def read(self, cap: int) -> Floats:
        """The rows that a cap reads of the people in each leaf."""
        return self.people * np.minimum(ROWS, cap)

    def factor(self, cap: int) -> float:
        """All rows, over those that a cap reads."""
        return self.total / float(self.read(cap).sum())

    def deviation(self, cap: int = 0) -> float:
        """How uncertain the number of rows beyond a cap is."""
        people = self.people + 1e-9 / ROWS
        each = np.bincount(OCTAVES, people * np.maximum(ROWS - cap, 0)) / np.bincount(
            OCTAVES, people
        )
        return float(np.linalg.norm(each * self.deviations))

    def unread(self, cap: int) -> float:
        """The most rows that a cap is likely to leave out."""
        beyond = self.total - float(self.read(cap).sum())
        return beyond + self.in_doubt + PEOPLE.unread_deviations * self.deviation(cap)

    def best_cap(self, row_cost: float, most: int | None = None) -> int:
        """The cap with the least sum of unread rows and of noise, which is `row_cost` at 1.

        Noise grows with the cap, and again as counts are scaled up for the rows that are not read.
        """
        is_possible = (self.people > 0) | (self.deviations[OCTAVES] > 0) & _ENDS_OCTAVE
        caps = [
            1,
            *LARGEST[: np.flatnonzero(self.people)[-1] + 1].tolist(),
            *LARGEST[is_possible].tolist(),
        ]
        caps = list(dict.fromkeys(min(cap, most or cap) for cap in caps))
        return min(caps, key=lambda cap: row_cost * cap * self.factor(cap) + self.unread(cap))


def with_children(counted: Measurement, marginal: Marginal, place: int) -> Measurement:
    """A count of parents by their children, less those with none, as one of people by their rows.

    It becomes a count of the column at this `place`, in a marginal like this one.
    """
    axes = (Axis.of(place, counted.axes[0].groups[1:]),)
    return Measurement("sizes", replace(marginal, axes=axes), counted.counts[1:], counted.noise)


def parents_by_children(measurements: Measurements, place: int) -> Floats:
    """The rows in each leaf of the number of children at this place of a view.

    Where those with none do not stand clear of the noise, every row is taken to have some.
    """
    counted = [own for own in measurements.with_role("children") if own.axes[0].column == place]
    sizes = RowsPerPerson.counted_by(Measurements(with_children(c, c.marginal, 0) for c in counted))
    precisions = np.array([1 / (own.noise.sd**2 + 1e-9) for own in counted])
    childless = np.average([own.counts[0] for own in counted], weights=precisions)
    is_clear = childless * precisions.sum() ** 0.5 > PEOPLE.faint_deviations
    return np.append(childless * is_clear, sizes.people)


def estimate_rows(table: Table, measurements: Measurements) -> float:
    """The best estimate of the number of rows in the source."""
    return estimate_rows_with_variance(table, measurements)[0]


def estimate_rows_with_variance(table: Table, measurements: Measurements) -> tuple[float, float]:
    measurements = measurements.of_table(table.name)
    if (sizes := RowsPerPerson.of(table, measurements)) is None:
        return measurements.estimate_total(), measurements.total_variance
    # Capped marginals count the people far better than their sizes do, and add nothing on the tail.
    estimates, variances = [sizes.total], [sizes.deviation() ** 2]
    if capped := measurements.capped:
        cap = measurements.cap
        estimates = [capped.estimate_total() * sizes.factor(cap)]
        variances = [sizes.deviation(cap) ** 2 + capped.total_variance * sizes.factor(cap) ** 2]
    if whole := measurements.whole:
        estimates.append(whole.estimate_total())
        variances.append(whole.total_variance)
    precisions = 1 / (np.array(variances) + LEAST_VARIANCE)
    return float(np.average(estimates, weights=precisions)), float(1 / precisions.sum())


def _by_octave(counted: Measurements) -> tuple[Floats, Floats]:
    """The noisy people in each octave by all measurements together, and their deviations."""
    weighted, precision = np.zeros((2, OCTAVES[-1] + 1))
    for found in counted:
        octaves = OCTAVES[found.axes[0].first_leaves]
        own = 1 / (np.bincount(octaves) * found.noise.continuous_sd**2 + 1e-9)
        weighted += own * np.bincount(octaves, found.counts)
        precision += own
    return weighted / precision, precision**-0.5


def _denoised(noisy: Floats, noise: Floats) -> tuple[Floats, Floats, int]:
    """The people in each octave, their deviations, and the last octave that is seen."""
    people, deviations = np.zeros((2, len(noisy)))
    scores = noisy / noise
    merits = scores - PEOPLE.deviations_per_octave * np.arange(len(noisy))
    # The first octave to be seen. Where noise hides them all, the likeliest stands in for it.
    clear = np.flatnonzero(merits > PEOPLE.seen_deviations)
    last_seen = first = int(clear[0] if len(clear) else merits.argmax())
    for k, (count, sd) in enumerate(zip(noisy, noise, strict=True)):
        bar = PEOPLE.seen_deviations + PEOPLE.deviations_per_octave * (k - last_seen)
        if k == first or (k > first and scores[k] > bar):
            people[k], deviations[k], last_seen = max(count, 1), sd, k
        elif k < first:
            people[k], deviations[k] = count * (scores[k] > PEOPLE.faint_deviations), sd
        else:
            before = people[k - 2] if k > 1 else 0
            ratio = min(people[k - 1] / before if before else 1, PEOPLE.most_tail_ratio)
            guess = people[k - 1] * ratio * PEOPLE.tail_decay
            # A tail that would have stood clear and did not has ended, as a panel's waves do.
            if guess < bar * sd or scores[k] > PEOPLE.faint_deviations:
                trust = guess**2 / (guess**2 + sd**2)
                people[k] = max(guess + trust * (count - guess), 0)
                deviations[k] = sd * trust**0.5
            # It takes certainty to add people, and only a suspicion to widen the margins.
            if scores[k] > PEOPLE.suspected_deviations + PEOPLE.suspected_per_octave * (
                k - last_seen
            ):
                deviations[k] = max(count - people[k], sd)
    people[people < PEOPLE.least_people] = 0
    return (
        people,
        np.maximum(deviations, np.minimum(_power_law_tail(people, noise), noise)),
        last_seen,
    )


def _power_law_tail(people: Floats, noise: Floats) -> Floats:
    """The people past the last well measured octave, if the tail fell on as it did there."""
    last = int(np.flatnonzero(people > PEOPLE.faint_deviations * noise).max(initial=0))
    if not (last and people[last - 1] and people[last + 1 :].any()):
        return np.zeros_like(people)
    steps = np.arange(len(people)) - last
    tail = people[last] * min(people[last] / people[last - 1], PEOPLE.most_tail_ratio) ** steps
    return np.where((steps > 0) & (tail >= PEOPLE.least_heavy_people), tail, 0)


def _within_octaves(octaves: Floats, finest: Measurement) -> Floats:
    """Each octave's people in its bins, and in a bin by a power law that its neighbours suggest."""
    (axis,), people = finest.axes, np.zeros(len(ROWS))
    for k in np.flatnonzero(octaves):
        leaves = np.flatnonzero(k == OCTAVES)
        bins = axis.lookup[leaves] - axis.lookup[leaves[0]]
        noisy = finest.counts[np.unique(axis.lookup[leaves])]
        shares = best_counts(noisy, max(octaves[k], 1)).astype(float)
        fall = np.log2(octaves[k - 1] / octaves[k]) + 1 if k and octaves[k - 1] else 0
        shape = np.diff(SIZE_EDGES)[leaves] * ROWS[leaves] ** -np.clip(fall, 0, PEOPLE.steepest)
        shape /= np.bincount(bins, shape)[bins]
        people[leaves] = octaves[k] * (shares / shares.sum())[bins] * shape
    return people
