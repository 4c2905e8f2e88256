"""Minimize a smooth cost by L-BFGS (Liu and Nocedal, 1989), in single precision.

Each step is x ← x − t·H·∇f, where H is the inverse curvature that the last few steps show, and the
length t meets Wolfe's conditions. SciPy's version allows for bounds, which on long vectors takes
longer than the cost itself does.
"""

from collections import deque
from collections.abc import Callable, Sequence

import numpy as np
from scipy.linalg.blas import saxpy

from diffgen.arrays import Singles
from diffgen.model.config import SearchConfig

Loss = Callable[[Singles], tuple[float, Singles]]
# The search remembers at most this many steps, and this many numbers. More would converge in fewer
# steps, each of them slower.
MEMORY_STEPS, MEMORY_NUMBERS = 15, 20_000_000
# Wolfe's conditions: a step gains this share of what its gradient promised, and leaves at most this
# share of the gradient. They are the usual values for a quasi-Newton method.
SUFFICIENT_DECREASE, CURVATURE_CONDITION = 1e-3, 0.9
# A line search tries so many lengths. One that is too short grows by a factor, and one that is too
# long shrinks to a share in the range.
LINE_SEARCH_TRIES, GROWTH, SHRINKAGE = 20, 4, (0.1, 0.5)


def minimize(loss: Loss, size: int, steps: int, config: SearchConfig) -> Singles:
    """From zero. `loss` gives the cost and its gradient, and has a curvature of roughly one."""
    x = np.zeros(size, dtype=np.float32)
    cost, gradient = loss(x)
    past = deque[tuple[Singles, Singles, float]](
        maxlen=min(max(MEMORY_NUMBERS // size // 2, 2), MEMORY_STEPS)
    )
    costs = [cost]
    for done in range(config.overtime * steps):
        if done >= steps and _gain(costs, config.recent_steps) <= config.fast_gain:
            break
        if not (found := _line_search(loss, x, cost, gradient, _direction(gradient, past))):
            if not past or _is_flat(cost, gradient, config):
                break
            # The remembered curvature misleads, so start again straight downhill.
            past.clear()
            continue
        moved, cost, new_gradient = found
        change = new_gradient - gradient
        if (curvature := float(moved @ change)) > 0:
            past.append((moved, change, curvature))
        x, gradient = x + moved, new_gradient
        costs.append(cost)
        # Small gains alone are no sign of a minimum: steps are short in a narrow valley too.
        if _gain(costs, config.window) <= config.window * config.least_gain and _is_flat(
            cost, gradient, config
        ):
            break
    return x


def _gain(costs: Sequence[float], steps: int) -> float:
    """What so many of the last steps gained, as a share of the cost. Infinite before that many."""
    return (costs[-1 - steps] - costs[-1]) / max(costs[-1], 1) if len(costs) > steps else np.inf


def _is_flat(cost: float, gradient: Singles, config: SearchConfig) -> bool:
    """Whether Newton's step would gain little. At a curvature of one it gains |gradient|² / 2."""
    return float(gradient @ gradient) / 2 <= config.least_promise * max(cost, 1)


def _direction(gradient: Singles, past: Sequence[tuple[Singles, Singles, float]]) -> Singles:
    """Newton's step, with the curvature that past steps and their changes of gradient show."""
    if not past:
        return gradient / -(float(np.linalg.norm(gradient)) + 1e-30)
    direction, shares = -gradient, []
    for moved, change, curvature in reversed(past):
        shares.append(float(moved @ direction) / curvature)
        direction = saxpy(change, direction, a=-shares[-1])
    _, change, curvature = past[-1]
    direction *= curvature / (float(change @ change) + 1e-30)
    for moved, change, curvature in past:
        direction = saxpy(moved, direction, a=shares.pop() - float(change @ direction) / curvature)
    return direction


def _line_search(
    loss: Loss, x: Singles, cost: float, gradient: Singles, direction: Singles
) -> tuple[Singles, float, Singles] | None:
    """A move along the direction, with the cost and gradient after it. None if no move gains."""
    if not (promise := float(gradient @ direction)) < 0:
        return None
    short, length, long, found = 0.0, 1.0, np.inf, None
    for _ in range(LINE_SEARCH_TRIES):
        moved = length * direction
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
