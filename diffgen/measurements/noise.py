"""The noise on a count, and how far it may have moved that count or a sum of counts.

    discrete Laplace    P(k) ∝ exp(−|k| / scale)
    discrete Gaussian   P(k) ∝ exp(−k² / (2 · scale²))

Both are as in Canonne, Kamath and Steinke (NeurIPS 2020). Nothing here draws any.
"""

import math
from dataclasses import dataclass
from statistics import NormalDist

# The 95% point of one Laplace draw is 2.12 standard deviations, and of a long sum 1.96. Gaussian
# noise takes the same formula, so that a margin needs only a deviation, and holds for a mixture.
NORMAL_POINT, TAIL_ALLOWANCE = 1.96, 0.2
# Noise is whole numbers, so a margin that is rounded down must first be raised to stay at 95%.
ROUNDING = 0.75
# From this scale up, a discrete Gaussian's deviation equals its scale to thirty digits. Below it,
# no draw is as far out as the reach, to as many.
SMOOTH_SCALE, REACH = 2, 25


@dataclass(frozen=True)
class Noise:
    """Discrete Laplace or Gaussian noise, drawn afresh for each cell."""

    scale: float
    gaussian: bool = False

    @classmethod
    def of_variance(cls, variance: float) -> "Noise":
        """The Laplace noise that stands for a sum of draws, whose own tails are no heavier."""
        return cls(1 / math.log1p((1 + math.sqrt(2 * variance + 1)) / variance))

    def with_sd(self, sd: float) -> "Noise":
        """Noise of the same kind, with at least this deviation."""
        if self.gaussian and sd >= SMOOTH_SCALE:
            return Noise(sd, gaussian=True)
        return Noise.of_variance(sd**2)

    @property
    def sd(self) -> float:
        if not self.gaussian:
            return math.sqrt(2 * math.exp(-1 / self.scale)) / -math.expm1(-1 / self.scale)
        if self.scale >= SMOOTH_SCALE:
            return self.scale
        weights = {k: math.exp(-((k / self.scale) ** 2) / 2) for k in range(-REACH, REACH + 1)}
        return math.sqrt(sum(k * k * w for k, w in weights.items()) / sum(weights.values()))

    def exceeded_by_chance(self, chance: float) -> float:
        """A level that one draw passes with at most this chance.

        For the Gaussian that is Proposition 25 of Canonne, Kamath and Steinke (2020).
        """
        if self.gaussian:
            return math.ceil(-self.scale * NormalDist().inv_cdf(chance))
        return math.ceil(-self.scale * math.log(chance))

    @property
    def continuous_sd(self) -> float:
        """The deviation that it would have were it not in whole numbers.

        Very narrow discrete noise is nearly always 0. So its own deviation understates a rare 1,
        and does not grow in step with the sensitivity.
        """
        return self.scale if self.gaussian else math.sqrt(2) * self.scale

    @property
    def laplace_scale(self) -> float:
        """The scale of Laplace noise that is as wide. Gaussian noise is more rarely far out."""
        return self.scale / math.sqrt(2) if self.gaussian else self.scale

    def margin(self, cells: int = 1) -> int:
        """A sum of this many cells lies within the margin of the truth at least 95 times in 100."""
        spread = NORMAL_POINT * math.sqrt(cells) + TAIL_ALLOWANCE
        return math.floor(self.sd * spread + ROUNDING)
