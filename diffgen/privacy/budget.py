"""What a step costs in privacy: pure ε, or ρ under zCDP (Bun and Steinke, TCC 2016).

Costs are exact fractions, so that 0.1 spent ten times is 1. Pure steps of total ε₁, followed by
steps of total ρ, are (ε, δ)-private if ρ converts to (ε − ε₁, δ). The conversion is that of
Canonne, Kamath and Steinke (NeurIPS 2020).

A series of N releases converts its (ε, δ) once, and each release has ρ / N. Its noise then grows
as √N, where under ε / N each it would grow as N.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import ROUND_DOWN, Decimal, localcontext
from fractions import Fraction

from diffgen.measurements.noise import Noise
from diffgen.spec import Spec

# ρ is rounded down to this many digits, which is far more than floating point can have erred.
RHO_DIGITS = 6


@dataclass(frozen=True, order=True)
class Cost:
    """What one privacy unit pays. Costs add up, and divide into exact shares.

    With no `rho` it is pure ε. With one it is ρ-zCDP, and `epsilon` is then only its share of the
    (ε, δ) budget that was `concentrated`, in proportion to ρ.
    """

    epsilon: Fraction
    rho: Fraction = Fraction(0)

    def __post_init__(self) -> None:
        for part in (self.epsilon, self.rho):
            if not isinstance(part, Fraction):
                raise TypeError(f"A cost is an exact fraction, not {part!r}.")

    @classmethod
    def total(cls, costs: Iterable["Cost"]) -> "Cost":
        return sum(costs, cls(Fraction(0)))

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(self.epsilon + other.epsilon, self.rho + other.rho)

    def __sub__(self, other: "Cost") -> "Cost":
        return Cost(self.epsilon - other.epsilon, self.rho - other.rho)

    def __mul__(self, share: Fraction | int) -> "Cost":
        return Cost(self.epsilon * share, self.rho * share)

    def __truediv__(self, parts: Fraction | int) -> "Cost":
        return self * Fraction(1, parts)

    def __bool__(self) -> bool:
        return bool(self.epsilon)

    def concentrated(self, delta: Fraction) -> "Cost":
        """This ε as the largest ρ that is (ε, δ)-private. With no δ it stays as it is."""
        if self.rho or not delta:
            return self
        return Cost(self.epsilon, _rounded_down(_largest_rho(self.epsilon, delta)))

    def as_pure(self) -> "Cost":
        """The largest pure cost that this pays for. An ε-private step is (ε²/2)-zCDP."""
        return Cost(_rounded_down(math.sqrt(2 * self.rho))) if self.rho else self

    def noise(self, sensitivity: int) -> Noise:
        """The noise that this buys for counts which one unit moves by `sensitivity` in all."""
        if self.rho:
            return Noise(sensitivity / math.sqrt(2 * self.rho), gaussian=True)
        return Noise(float(sensitivity / self.epsilon))


def release_budget(spec: Spec) -> Cost:
    """What one release of this spec may spend: its ε, or an equal part of its series."""
    if spec.series:
        return Cost(spec.epsilon).concentrated(spec.delta) / spec.series
    return Cost(spec.epsilon, spec.rho)


def with_budget(spec: Spec, budget: Cost) -> Spec:
    """The spec whose `release_budget` is this."""
    return spec.spending(budget.epsilon, budget.rho)


def fit_part(steps: Sequence[Cost], part: Cost) -> bool:
    """Whether these steps cost no more than a part of a series, and are all of its kind."""
    total = Cost.total(steps)
    are_alike = all(step.epsilon >= 0 and step.rho >= 0 for step in steps) and all(
        bool(step.rho) == bool(part.rho) for step in steps
    )
    return are_alike and total.epsilon <= part.epsilon and total.rho <= part.rho


def fit_charge(steps: Sequence[Cost], epsilon: Fraction, delta: Fraction) -> bool:
    """Whether the pure steps, and then the others' summed ρ, are (ε, δ)-private together.

    `delta` is what the charge has left once the thresholds have had theirs.
    """
    total, pure = Cost.total(steps), Cost.total(step for step in steps if not step.rho)
    if (
        delta < 0
        or total.epsilon > epsilon
        or any(min(step.epsilon, step.rho) < 0 for step in steps)
    ):
        return False
    return total.rho <= _largest_rho(epsilon - pure.epsilon, delta)


def _rounded_down(value: float) -> Fraction:
    with localcontext(prec=RHO_DIGITS, rounding=ROUND_DOWN):
        return Fraction(+Decimal(value * (1 - 10**-RHO_DIGITS)))


def _largest_rho(epsilon: Fraction, delta: Fraction) -> float:
    """By Canonne, Kamath and Steinke (2020), Proposition 12, which holds at every order α > 1.

    So a coarse search over α is safe, and loses under a thousandth. It is 0 if no order will do.
    """
    if epsilon <= 0 or delta <= 0:
        return 0.0
    target, log_delta = float(epsilon), math.log(delta)

    def at(excess: float) -> float:
        slack = -math.log1p(1 / excess) - (log_delta + math.log1p(excess)) / excess
        return (target - slack) / (1 + excess)

    # α − 1 runs from about 1e-5 to 1e11, in steps of 3%.
    return max(0.0, *(at(1.03**power) for power in range(-400, 900)))
