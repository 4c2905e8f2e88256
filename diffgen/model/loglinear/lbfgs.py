"""Minimize a smooth cost by L-BFGS, in single precision.

scipy's version allows for bounds, which on long vectors takes longer than the cost itself does.
"""

from collections import deque
from collections.abc import Callable, Sequence

import numpy as np
from scipy.linalg.blas import saxpy

from diffgen.arrays import Singles

Loss = Callable[[Singles], tuple[float, Singles]]
# The search remembers at most this many steps, and this many numbers.
MEMORY, HISTORY = 15, 20_000_000
# It has converged once the last WINDOW steps gained less than LEAST_GAIN of the cost each, on
# average, and the gradient promises less than LEAST_PROMISE of it. Smaller shares cost steps: on
# Adult these end within 0.03% of the cost that all the steps reach, in two thirds of the time.
WINDOW, LEAST_GAIN, LEAST_PROMISE = 3, 2e-4, 1e-2
# A search that is far from a minimum when its steps are up may take this many times as many. It is
# far while its last RECENT steps gained more than FAST_GAIN of the cost together.
OVERTIME, RECENT, FAST_GAIN = 2, 7, 0.05
# Wolfe's conditions: a step gains this share of what its slope promised, and flattens it to this.
ENOUGH, FLATTER = 1e-3, 0.9
TRIES = 20


def descend(loss: Loss, size: int, steps: int) -> Singles:
    """From zero. `loss` gives the cost and its gradient, and has a curvature of roughly one."""
    x = np.zeros(size, dtype=np.float32)
    cost, slope = loss(x)
    past = deque[tuple[Singles, Singles, float]](maxlen=min(max(HISTORY // size // 2, 2), MEMORY))
    costs = [cost]
    for done in range(OVERTIME * steps):
        if done >= steps and _gain(costs, RECENT) <= FAST_GAIN:
            break
        if not (found := _step(loss, x, cost, slope, _direction(slope, past))):
            if not past or _is_flat(cost, slope):
                break
            # The remembered curvature misleads, so start again straight downhill.
            past.clear()
            continue
        moved, cost, turned = found
        change = turned - slope
        if (curvature := float(moved @ change)) > 0:
            past.append((moved, change, curvature))
        x, slope = x + moved, turned
        costs.append(cost)
        # Small gains alone are no sign of a minimum: steps are short in a narrow valley too.
        if _gain(costs, WINDOW) <= WINDOW * LEAST_GAIN and _is_flat(cost, slope):
            break
    return x


def _gain(costs: Sequence[float], steps: int) -> float:
    """What so many of the last steps gained, as a share of the cost. Infinite before that many."""
    return (costs[-1 - steps] - costs[-1]) / max(costs[-1], 1) if len(costs) > steps else np.inf


def _is_flat(cost: float, slope: Singles) -> bool:
    """Whether Newton's step would gain little. At a curvature of one it gains |gradient|² / 2."""
    return float(slope @ slope) / 2 <= LEAST_PROMISE * max(cost, 1)


def _direction(slope: Singles, past: Sequence[tuple[Singles, Singles, float]]) -> Singles:
    """Newton's step, with the curvature that past steps and their changes of slope show."""
    if not past:
        return slope / -(float(np.linalg.norm(slope)) + 1e-30)
    direction, shares = -slope, []
    for moved, change, curvature in reversed(past):
        shares.append(float(moved @ direction) / curvature)
        direction = saxpy(change, direction, a=-shares[-1])
    _, change, curvature = past[-1]
    direction *= curvature / (float(change @ change) + 1e-30)
    for moved, change, curvature in past:
        direction = saxpy(moved, direction, a=shares.pop() - float(change @ direction) / curvature)
    return direction


def _step(
    loss: Loss, x: Singles, cost: float, slope: Singles, direction: Singles
) -> tuple[Singles, float, Singles] | None:
    """A move along the direction, with the cost and slope after it. None if no move gains."""
    if not (promise := float(slope @ direction)) < 0:
        return None
    short, length, long, found = 0.0, 1.0, np.inf, None
    for _ in range(TRIES):
        moved = length * direction
        after, turned = loss(x + moved)
        if after <= cost + ENOUGH * length * promise:
            short, found = length, (moved, after, turned)
            if long < np.inf or turned @ direction >= FLATTER * promise:
                break
            length *= 4
        elif short:
            break
        else:
            # The lowest point of the parabola through both ends.
            long, share = length, -promise * length / (2 * (after - cost - promise * length))
            length *= min(share, 0.5) if share > 0.1 else 0.1
    return found
