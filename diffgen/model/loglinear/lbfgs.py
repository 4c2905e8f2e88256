"""Minimize a smooth cost by L-BFGS (Liu and Nocedal, 1989), in single precision.

Each step is x ← x − t·H·∇f, where H is the inverse curvature that the last few steps show, and the
length t meets Wolfe's conditions. SciPy's version allows for bounds, which on long vectors takes
longer than the cost itself does.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from diffgen.arrays import Floats, Singles
from diffgen.compiling import compiled
from diffgen.model.config import SearchConfig

Loss = Callable[[Singles], tuple[float, Singles]]
# The search remembers at most this many steps, and this many numbers. More would converge in fewer
# steps, each of them slower.
MEMORY_STEPS, MEMORY_NUMBERS = 25, 20_000_000
# Wolfe's conditions: a step gains this share of what its gradient promised, and leaves at most this
# share of the gradient. They are the usual values for a quasi-Newton method.
SUFFICIENT_DECREASE, CURVATURE_CONDITION = 1e-3, 0.9
# A line search tries so many lengths. One that is too short grows by a factor, and one that is too
# long shrinks to a share in the range.
LINE_SEARCH_TRIES, GROWTH, SHRINKAGE = 20, 4, (0.1, 0.5)


def minimize(
    loss: Loss,
    variances: Callable[[Singles], Singles],
    x: Singles,
    steps: tuple[int, int],
    enough: float,
    config: SearchConfig,
) -> Singles:
    """From `x`. `loss` gives the cost and its gradient, and `variances` one over its curvature.

    It takes up to the first number of `steps`, or the second while the cost is above `enough`.
    """
    cost, gradient = loss(x)
    past = _Memory(len(x))
    costs = [cost]
    for done in range(steps[1]):
        if done >= steps[0] and cost < enough:
            break
        if done % config.rescaling == 0:
            scales = variances(x)
        direction = past.direction(gradient, scales)
        if not (found := _line_search(loss, x, cost, gradient, direction)):
            if not past.steps or _is_flat(cost, gradient, scales, config):
                break
            # The remembered curvature misleads, so start again straight downhill.
            past.steps = 0
            continue
        moved, cost, new_gradient = found
        past.add(moved, new_gradient - gradient)
        x, gradient = x + moved, new_gradient
        costs.append(cost)
        # Small gains alone are no sign of a minimum: steps are short in a narrow valley too.
        is_slow = _gain(costs, config.window) <= config.window * config.least_gain
        if is_slow and cost < enough and _is_flat(cost, gradient, scales, config):
            break
    return x


def _gain(costs: Sequence[float], steps: int) -> float:
    """What so many of the last steps gained, as a share of the cost. Infinite before that many."""
    return (costs[-1 - steps] - costs[-1]) / max(costs[-1], 1) if len(costs) > steps else np.inf


def _is_flat(cost: float, gradient: Singles, scales: Singles, config: SearchConfig) -> bool:
    """Whether Newton's step would gain little. `scales` are one over the curvature."""
    return float(gradient**2 @ scales) / 2 <= config.least_promise * max(cost, 1)


class _Memory:
    """The last few `steps`, with the change of gradient and the curvature along each, in a ring."""

    def __init__(self, size: int) -> None:
        length = min(max(MEMORY_NUMBERS // size // 2, 2), MEMORY_STEPS)
        self.moves, self.changes = np.empty((2, length, size), dtype=np.float32)
        self.curvatures, self.shares = np.empty((2, length))
        self.steps = 0

    def add(self, moved: Singles, change: Singles) -> None:
        if (curvature := float(moved @ change)) > 0:
            at = self.steps % len(self.moves)
            self.moves[at], self.changes[at], self.curvatures[at] = moved, change, curvature
            self.steps += 1

    def direction(self, gradient: Singles, scales: Singles) -> Singles:
        """Newton's step, with the curvature that these steps show, and else one over `scales`."""
        if not self.steps:
            return gradient * scales / -(math.sqrt(gradient**2 @ scales) + 1e-30)
        direction, last = -gradient, (self.steps - 1) % len(self.moves)
        scales = scales * float(self.curvatures[last] / (self.changes[last] ** 2 @ scales + 1e-30))
        _two_loops(
            direction, self.moves, self.changes, self.curvatures, self.shares, self.steps, scales
        )
        return direction


@compiled
def _two_loops(
    direction: Singles,
    moves: Singles,
    changes: Singles,
    curvatures: Floats,
    shares: Floats,
    steps: int,
    scales: Singles,
) -> None:
    """Nocedal's recursion: back through the steps, and forwards again."""
    oldest = max(steps - len(moves), 0)
    for step in range(steps - 1, oldest - 1, -1):
        at, along = step % len(moves), np.float32(0)
        for k in range(len(direction)):
            along += moves[at, k] * direction[k]
        shares[at] = share = np.float32(along / curvatures[at])
        for k in range(len(direction)):
            direction[k] -= share * changes[at, k]
    for k in range(len(direction)):
        direction[k] *= scales[k]
    for step in range(oldest, steps):
        at, along = step % len(moves), np.float32(0)
        for k in range(len(direction)):
            along += changes[at, k] * direction[k]
        share = np.float32(shares[at] - along / curvatures[at])
        for k in range(len(direction)):
            direction[k] += share * moves[at, k]


def _line_search(
    loss: Loss, x: Singles, cost: float, gradient: Singles, direction: Singles
) -> tuple[Singles, float, Singles] | None:
    """A move along the direction, with the cost and gradient after it. None if no move gains."""
    if not (promise := float(gradient @ direction)) < 0:
        return None
    short, length, long, found = 0.0, 1.0, np.inf, None
    for _ in range(LINE_SEARCH_TRIES):
        moved = length * direction
        # A trial so long that it overflows has no finite cost, and is shortened like any other.
        with np.errstate(over="ignore", invalid="ignore"):
            after, new_gradient = loss(x + moved)
        if after <= cost + SUFFICIENT_DECREASE * length * promise:
            short, found = length, (moved, after, new_gradient)
            if long < np.inf or new_gradient @ direction >= CURVATURE_CONDITION * promise:
                break
            length *= GROWTH
        elif short:
            break
        else:
            # The lowest point of the parabola through both ends.
            long, share = length, -promise * length / (2 * (after - cost - promise * length))
            length *= min(share, SHRINKAGE[1]) if share > SHRINKAGE[0] else SHRINKAGE[0]
    return found
