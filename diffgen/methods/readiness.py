"""The readiness test: whether a recurring spec's source has enough rows, and few enough faulty.

A run goes ahead if  score + noise ≥ threshold.  The score is the least of three margins, in units:

    units that keep a row          − the floor, which an empty source does not reach
    rows / max_rows                − min_rows / max_rows
    the allowance + 1% of units    − faulty units

One unit moves each margin by at most 1, and so their least. The threshold is noise too, and is
drawn once for all the tries at one release. That is the sparse vector technique (Dwork and Roth
2014, section 3.6), so all the tries together cost one ε. docs/privacy.md has the proof.
"""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

from diffgen.measurements.steps import Step
from diffgen.privacy.budget import Cost
from diffgen.privacy.mechanisms import SparseVector
from diffgen.privacy.meter import Meter
from diffgen.spec import Spec

PURPOSE = "readiness test"
# Of a run's budget. More would let a smaller period through, and leave less for its release.
TEST_SHARE = Fraction(1, 20)
# Of the test's ε. The tries have twice the sensitivity, and 1 : √2 makes the least useful size.
THRESHOLD_SHARE = Fraction(2, 5)
# The chances that an empty source passes its first try, and that a clean one of a useful size is
# stopped. Each tenfold fall adds about an eighth to that size.
FALSE_PASS, FALSE_STOP = 1e-4, 5e-5
# This many faulty units, and this share of all, are no reason to stop at any ε. More would stop
# fewer runs, and leave more out of every figure.
TOLERATED_UNITS, TOLERATED_SHARE = 5, Fraction(1, 100)
# Scores are whole numbers of these parts of a unit, so that a person can be faulty in part.
PARTS = 1000


@dataclass(frozen=True)
class UnitCounts:
    """True counts of a period's privacy units. A row that names nobody is a unit of its own.

    `kept` units have a row that would be released. `rows` counts up to `max_rows` of each unit's,
    dropped or not. `faulty_parts` adds up the faulty share of each unit's rows, in PARTS.
    """

    units: int
    kept: int
    rows: int
    faulty_parts: int


@dataclass(frozen=True)
class SizeRequirements:
    """What a run asks of its source beyond few faulty rows. Both are public facts."""

    has_floor: bool
    min_rows: int
    max_rows: int

    @classmethod
    def of(cls, spec: Spec, *, has_floor: bool = True) -> "SizeRequirements":
        """`min_rows: 0` turns the floor off."""
        least = spec.document.min_rows
        return cls(has_floor and least != 0, least or 0, spec.table.max_rows)


def has_test(spec: Spec, demands: SizeRequirements) -> bool:
    """A run that nothing could stop keeps all of its ε."""
    faults = spec.lenient_columns or spec.lenient_rules or spec.unit.person
    return spec.is_recurring and bool(faults or demands.has_floor or demands.min_rows)


@dataclass(frozen=True)
class ReadinessTest:
    """The readiness test that this cost buys."""

    cost: Cost

    @cached_property
    def _paid(self) -> tuple[SparseVector, list[Step]]:
        meter = Meter(self.cost).with_bound(1)
        parts = self.cost * THRESHOLD_SHARE, self.cost * (1 - THRESHOLD_SHARE)
        return meter.sparse_vector(*parts, PURPOSE, sensitivity=PARTS, per_unit=PARTS), meter.steps

    @property
    def _mechanism(self) -> SparseVector:
        return self._paid[0]

    @property
    def steps(self) -> list[Step]:
        return self._paid[1]

    def draw_threshold(self) -> int:
        return self._mechanism.draw_threshold()

    def passes(
        self, counts: UnitCounts, demands: SizeRequirements, threshold: int, earlier_tries: int
    ) -> bool:
        """After a pass the threshold must never be used again."""
        return self._mechanism.reaches(self.score(counts, demands, earlier_tries), threshold)

    def score(self, counts: UnitCounts, demands: SizeRequirements, earlier_tries: int) -> int:
        """In PARTS of a unit."""
        tolerated = int(PARTS * (TOLERATED_UNITS + TOLERATED_SHARE * counts.units))
        margins = [self._allowance + tolerated - counts.faulty_parts]
        rise = self._rise(earlier_tries)
        if demands.has_floor:
            margins.append(PARTS * counts.kept - self._floor - rise)
        if demands.min_rows:
            # Half a row is added, so that with next to no noise `min_rows` rows are enough.
            halves = 2 * (counts.rows - demands.min_rows) + 1
            margins.append(PARTS * halves // (2 * demands.max_rows) - rise)
        return min(margins)

    def chance_of_passing(self, score: int) -> float:
        """For a first try."""
        own, other = self._mechanism.threshold_scale, self._mechanism.try_scale
        if score >= 0:
            return 1 - _chance_of_lead(own, other, score + 1)
        return _chance_of_lead(other, own, -score)

    def useful_units(self, demands: SizeRequirements, earlier_tries: int = 0) -> int:
        """With this many, a clean source is stopped with a chance of at most FALSE_STOP.

        For `min_rows`, each must have `max_rows` rows.
        """
        least = max(self._floor, PARTS * demands.min_rows / demands.max_rows)
        return math.ceil((least + self._rise(earlier_tries) + self._allowance) / PARTS)

    def allowed_faulty_units(self, units: int) -> int:
        """A source of this size with so many faulty units passes about one try in two."""
        return int(self._allowance / PARTS + TOLERATED_UNITS + TOLERATED_SHARE * units)

    @property
    def _floor(self) -> int:
        scales = self._mechanism.try_scale, self._mechanism.threshold_scale
        return PARTS // 2 + _lead_with_chance(*scales, FALSE_PASS)

    @property
    def _allowance(self) -> int:
        scales = self._mechanism.threshold_scale, self._mechanism.try_scale
        return _lead_with_chance(*scales, FALSE_STOP)

    def _rise(self, earlier_tries: int) -> int:
        """Too small a source is k times less likely to pass its kth try than its first.

        The margin for faults cannot rise, as clean data has no way to make up for that.
        """
        return math.ceil(self._mechanism.try_scale * math.log1p(earlier_tries))


def _chance_of_lead(own: float, other: float, lead: int) -> float:
    """That geometric noise of one scale is at least `lead` ≥ 0 above that of the other."""
    return math.exp(-lead / own) * math.expm1(-1 / other) / math.expm1(-1 / own - 1 / other)


def _lead_with_chance(own: float, other: float, chance: float) -> int:
    return math.ceil(own * math.log(_chance_of_lead(own, other, 0) / chance))
