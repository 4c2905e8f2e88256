"""Minimize a smooth cost by L-BFGS, in single precision.

scipy's version allows for bounds, which on long vectors takes longer than the cost itself does.
"""

from collections import deque
from collections.abc import Callable, Sequence

import numpy as np
from scipy.linalg.blas import saxpy

from diffgen.results.model.membership import Singles

Loss = Callable[[Singles], tuple[float, Singles]]
# The search remembers at most this many steps, and this many numbers.
MEMORY, HISTORY = 15, 20_000_000
# It ends at a step that gains less than this share of the cost.
LEAST_GAIN = 1e-4
# Wolfe's conditions: a step gains this share of what its slope promised, and flattens it to this.
ENOUGH, FLATTER = 1e-3, 0.9
TRIES = 20


def descend(loss: Loss, size: int, steps: int) -> Singles:
    """From zero. `loss` gives the cost and its slope."""
    x = np.zeros(size, dtype=np.float32)
    cost, slope = loss(x)
    past = deque[tuple[Singles, Singles, float]](maxlen=min(max(HISTORY // size // 2, 2), MEMORY))
    for _ in range(steps):
        if not (found := _step(loss, x, cost, slope, _direction(slope, past))):
            break
        moved, after, turned = found
        change = turned - slope
        if (curvature := float(moved @ change)) > 0:
            past.append((moved, change, curvature))
        x, gain, cost, slope = x + moved, cost - after, after, turned
        if gain <= LEAST_GAIN * max(cost, 1):
            break
    return x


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
