"""Keep long sequences from drifting away from the distribution that was measured.

A value that seldom changes has a long-run distribution that hangs on small errors in its chances
of changing. So such a column has a second, *steady* conditional, which ignores the previous row.
At each place the first one's log odds are shifted, cell by cell of the second's parents, until the
two expect the same counts. That is iterative proportional fitting, by Newton's steps with a ridge.
The ridge leaves a few rows to chance, as they have no average to keep.
"""

import numpy as np

from diffgen.arrays import Singles
from diffgen.model.membership import Membership

# More steps would meet the counts more closely, and take longer at every place.
STEPS = 5
# The precision of a normal prior on each shift. Less would force a few rows to follow the average.
RIDGE = 4.0


def steadying_shifts(chances: Singles, wanted: Singles, cells: Membership) -> Singles:
    """(cell, group): the log odds that bring these rows' `chances` near those `wanted`, by cell."""
    goal = cells.by_cell(wanted)
    shifts, now = np.zeros_like(goal), chances
    for _ in range(STEPS):
        gradient = goal - cells.by_cell(now) - RIDGE * shifts
        step = gradient / (cells.by_cell(now * (1 - now)) + RIDGE)
        # Cells overlap, so the length comes from the curvature along the whole step.
        tilt = cells.by_row(step)
        tilt -= np.einsum("ij,ij->i", tilt, now)[:, None]
        length = np.vdot(step, gradient) / (
            np.vdot(now, tilt**2) + RIDGE * np.vdot(step, step) + 1e-9
        )
        shifts += step * min(length, 1 / (np.abs(step).max() + 1e-9))
        now = chances * np.exp(cells.by_row(shifts))
        now /= now.sum(axis=1, keepdims=True)
    return shifts
