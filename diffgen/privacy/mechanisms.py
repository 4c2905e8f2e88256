"""All randomness that protects privacy, drawn by OpenDP and paid for from a meter.

There is no seed and no switch. Sensitivities passed in are for adding or removing one row. The
meter multiplies them by `max_rows`, which runs every mechanism at ε / `max_rows` for a row, or at
ρ / `max_rows`².
"""

import math
import secrets
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray
from opendp.domains import atom_domain, map_domain, vector_domain
from opendp.measurements import make_gaussian, make_gaussian_threshold, make_laplace, make_noisy_max
from opendp.measures import max_divergence, zero_concentrated_divergence
from opendp.metrics import (
    absolute_distance,
    l02inf_distance,
    l1_distance,
    l2_distance,
    linf_distance,
)
from opendp.mod import enable_features

from diffgen.domain.axes import Ints
from diffgen.domain.cost import Cost
from diffgen.domain.noise import Noise
from diffgen.errors import DiffgenError
from diffgen.results.records import SPARSE_VECTOR, THRESHOLD, Step

enable_features("contrib")
_INTEGERS = vector_domain(atom_domain(T="i64"))


class Meter:
    """Hands out one release's budget, refuses to overspend it, and records each step."""

    def __init__(self, budget: Cost, max_rows: int = 1, delta: Fraction = Fraction(0)) -> None:
        self.left = budget
        self.max_rows = max_rows
        self.delta = delta
        self.steps: list[Step] = []
        self._kept_delta = Fraction(0)

    def set_aside(self, cost: Cost) -> "Meter":
        """A meter for this much of the budget, which no δ reaches. It records its steps here."""
        self._pay(cost)
        aside = Meter(cost, self.max_rows)
        aside.steps = self.steps
        return aside

    def concentrate(self, keeping: Fraction = Fraction(0)) -> None:
        """Hold all that is left as zCDP, for good. With no δ it does nothing.

        That uses the δ, but for what it is `keeping` for thresholds.
        """
        if self.left.rho or not self.delta:
            return
        if not 0 <= keeping < self.delta:
            raise DiffgenError(f"A meter that holds δ={self.delta} cannot keep {keeping}.")
        self.left, self._kept_delta = self.left.concentrated(self.delta - keeping), keeping

    def count(self, counts: Ints, cost: Cost, purpose: str) -> tuple[Ints, Noise]:
        """Noisy counts and their noise: Laplace at a pure cost, and Gaussian under zCDP.

        Cells must hold disjoint rows, so that the L1 and L2 sensitivities are both 1.
        """
        return self.blur(counts, cost, purpose, sensitivity=1)

    def blur(self, true: Ints, cost: Cost, purpose: str, *, sensitivity: int) -> tuple[Ints, Noise]:
        """As `count`, for integers that one row moves by at most `sensitivity` in all.

        That L1 bound is also one on the L2 distance.
        """
        if true.dtype.kind != "i":
            raise DiffgenError("Counts and sums must reach a mechanism as integers.")
        self._pay(cost)
        distance = sensitivity * self.max_rows
        make, name = (integer_gaussian, "Gaussian") if cost.rho else (integer_laplace, "Laplace")
        draw, scale = _calibrated(make, distance, cost, cost.noise(distance).scale)
        self.steps.append(
            Step(purpose, f"discrete {name}", cost.epsilon, distance, scale, cost.rho)
        )
        noisy = draw(np.ascontiguousarray(true, dtype=np.int64).ravel())
        return np.array(noisy, dtype=np.int64).reshape(true.shape), Noise(scale, bool(cost.rho))

    def threshold(self, cost: Cost, delta: Fraction, *, sensitivity: int = 1) -> int:
        """The noisy count that any of one unit's own values reaches with a chance below `delta`.

        OpenDP's map takes the tail of a continuous Gaussian, which understates that chance. So
        this bound is ours, with room for the scale to be nudged and for rounding.
        """
        distance = sensitivity * self.max_rows
        noise = Noise(cost.noise(distance).scale * (1 + 1e-9), gaussian=True)
        return distance + 1 + int(noise.exceeded_by_chance(float(delta) / distance))

    def common(
        self,
        counts: Mapping[str, int],
        cost: Cost,
        delta: Fraction,
        purpose: str,
        *,
        sensitivity: int = 1,
    ) -> dict[str, int]:
        """The values whose noisy counts reach the threshold.

        One row adds to at most `sensitivity` counts, and moves them by at most that in L2.
        """
        if not (cost.rho and 0 < delta <= self._kept_delta):
            raise DiffgenError(f"A threshold asked for δ={delta}, and {self._kept_delta} is kept.")
        self._pay(cost)
        self._kept_delta -= delta
        least, values = self.threshold(cost, delta, sensitivity=sensitivity), list(counts)
        distance = sensitivity * self.max_rows
        scale = cost.noise(distance).scale
        while Fraction((draw := above_threshold(scale, least)).map((distance,) * 3)[0]) > cost.rho:
            scale = math.nextafter(scale, math.inf)
        purpose = f"{purpose}, from a noisy count of {least}"
        self.steps.append(Step(purpose, THRESHOLD, cost.epsilon, distance, scale, cost.rho, delta))
        passed = draw({place: int(counts[value]) for place, value in enumerate(values)})
        # In the order of the values, as that of `counts` may tell of the rows.
        return dict(sorted((values[place], n) for place, n in passed.items() if n >= least))

    def choose(
        self,
        groups: Sequence[Ints],
        cost: Cost,
        purpose: str,
        *,
        sensitivity: int,
        monotonic: bool,
        per_unit: int = 1,
        exponential: bool = False,
    ) -> list[int]:
        """The place of a high score in each group. Groups must score disjoint rows.

        One row moves any score by at most `sensitivity`. If it moves them all the same way they
        are `monotonic`, and the choice costs sensitivity / scale; otherwise twice that. Scores
        are integers, with `per_unit` of them to one unit of the score as it is recorded.

        The mechanism is permute-and-flip, or the exponential mechanism proper on request. OpenDP
        samples the latter only under zCDP. Its pure cost at a given scale is the same. Under zCDP
        it is always the latter, and ρ is an eighth of the square of that pure cost.
        """
        if any(scores.dtype.kind != "i" for scores in groups):
            raise DiffgenError("Scores must reach a mechanism as integers.")
        self._pay(cost)
        distance = sensitivity * self.max_rows
        space = _INTEGERS, linf_distance(T="i64", monotonic=monotonic)
        divergence = zero_concentrated_divergence() if cost.rho else max_divergence()
        pure = math.sqrt(8 * cost.rho) if cost.rho else cost.epsilon
        select, scale = _calibrated(
            lambda scale: make_noisy_max(*space, divergence, scale),
            distance,
            cost,
            float(distance * (1 if monotonic else 2) / pure),
        )
        if exponential:
            select = make_noisy_max(*space, zero_concentrated_divergence(), scale)
        name = "exponential" if exponential or cost.rho else "permute-and-flip"
        self.steps.append(
            Step(purpose, name, cost.epsilon, distance / per_unit, scale / per_unit, cost.rho)
        )
        return [int(select(np.ascontiguousarray(scores, dtype=np.int64))) for scores in groups]

    def sparse_vector(
        self,
        threshold_cost: Cost,
        try_cost: Cost,
        purpose: str,
        *,
        sensitivity: int,
        per_unit: int = 1,
    ) -> "SparseVector":
        """Pay for one threshold, and for any number of tries up to the first that reaches it.

        One row moves any try's score by at most `sensitivity`, either way. The threshold's noise
        hides that much in all the tries that fall short. The try that passes must hide twice as
        much, as the threshold has moved too. `per_unit` is as for `choose`.
        """
        if self.left.rho:
            raise DiffgenError("The sparse vector technique takes a pure cost.")
        scales = []
        for part, cost, shifts in (("threshold", threshold_cost, 1), ("tries", try_cost, 2)):
            self._pay(cost)
            distance = shifts * sensitivity * self.max_rows
            _, scale = _calibrated(integer_laplace, distance, cost, cost.noise(distance).scale)
            shown = distance / per_unit, scale / per_unit
            self.steps.append(Step(f"{purpose}: its {part}", SPARSE_VECTOR, cost.epsilon, *shown))
            scales.append(scale)
        return SparseVector(*scales)

    def _pay(self, cost: Cost) -> None:
        """A cost is a share of what is left, and so of its kind: pure, or zCDP at the same rate."""
        if not 0 < cost.epsilon <= self.left.epsilon:
            raise DiffgenError(
                f"A step asked for ε={cost.epsilon}, and the meter holds {self.left.epsilon}."
            )
        if cost != self.left * (cost.epsilon / self.left.epsilon):
            raise DiffgenError(f"A step asked for {cost}, which is no share of {self.left}.")
        self.left -= cost


@dataclass(frozen=True)
class SparseVector:
    """AboveThreshold (Dwork and Roth 2014, section 3.6), with one-sided geometric noise.

    Its proof only ever raises a noise, so the lower half of the Laplace distribution is not needed.
    The caller keeps the threshold secret, and never uses it again once a try has reached it.
    """

    threshold_scale: float
    try_scale: float

    def draw_threshold(self) -> int:
        return _geometric(self.threshold_scale)

    def reaches(self, score: int, threshold: int) -> bool:
        """Each try has fresh noise, and tells nothing but this answer."""
        return score + _geometric(self.try_scale) >= threshold


def _geometric(scale: float) -> int:
    """A discrete Laplace draw, given that it is not negative."""
    draw = integer_laplace(scale)
    while (noise := int(draw([0])[0])) < 0:
        pass
    return noise


def integer_laplace(scale: float) -> Any:
    return make_laplace(_INTEGERS, l1_distance(T="i64"), scale)


def integer_gaussian(scale: float) -> Any:
    return make_gaussian(_INTEGERS, l2_distance(T="i64"), scale)


def above_threshold(scale: float, threshold: int) -> Any:
    counts = map_domain(atom_domain(T="i64"), atom_domain(T="i64"))
    return make_gaussian_threshold(
        counts, l02inf_distance(absolute_distance(T="i64")), scale, threshold
    )


def _calibrated(
    make: Callable[[float], Any], distance: int, cost: Cost, scale: float
) -> tuple[Any, float]:
    """Nudge the scale up until OpenDP's own account of the cost is within ours."""
    while Fraction((measurement := make(scale)).map(distance)) > (cost.rho or cost.epsilon):
        scale = math.nextafter(scale, math.inf)
    return measurement, scale


def coin_flips(count: int, rate: float) -> NDArray[np.bool_]:
    """Secret, independent choices of which units a sample holds."""
    draws = np.frombuffer(secrets.token_bytes(4 * count), dtype=np.uint32)
    return draws < rate * 2**32


def sample_key() -> str:
    """A fresh secret, for an engine that flips each unit's coin by hashing it with this."""
    return secrets.token_hex(32)
