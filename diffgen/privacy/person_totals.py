"""Each person's weight, divided between their groups and placed at their total.

A person's *total* T is the sum of |x| over their rows. The rows of one sign in one group are a
*part*, of size s. It takes the share s / T of the person's weight, and lies at ±T, where it is
divided between the two knots around it. So a group's weights times their knots add up to its sum,
and a person weighs no more than one row does, however many rows and groups they have.

Sizes are added up as integers, in two limbs that 64 bits hold, and only then turned into doubles.
So no result depends on the order of the rows, and `warehouse/sources/person_totals.py` gets the
same integers in SQL. docs/privacy.md has the proof.
"""

import numpy as np

from diffgen.arrays import Floats, Ints
from diffgen.schema.knots import ROW_WEIGHT, Knots

# A size is `high * LIMB + low`. The sums of both limbs fit in 64 bits for 4 billion rows.
LIMB = 2**31


def weigh_parts(
    people: Ints, groups: Ints, ticks: Ints, group_count: int, knots: Knots
) -> tuple[Ints, Ints]:
    """`Counter.person_bands` from each row's person, group and value, which is not zero."""
    keys, part = np.unique((people * group_count + groups) * 2 + (ticks < 0), return_inverse=True)
    person = np.unique(keys // (2 * group_count), return_inverse=True)[1]
    sizes, totals = _exact_sums(np.abs(ticks), part), _exact_sums(np.abs(ticks), person[part])
    shares = np.floor(sizes / totals[person] * ROW_WEIGHT)

    points = np.array(knots.ticks, dtype=float)
    positions = np.clip(np.where(keys % 2, -1, 1) * totals[person], points[0], points[-1])
    band = np.searchsorted(points[:-1], positions, side="right") - 1
    uppers = np.floor(shares * ((positions - points[band]) / np.diff(points)[band]))

    weights = np.zeros((2, group_count, len(points) - 1), dtype=np.int64)
    for found, own in zip(weights, (shares, uppers), strict=True):
        np.add.at(found, (keys // 2 % group_count, band), own.astype(np.int64))
    return weights[0], weights[1]


def _exact_sums(sizes: Ints, owners: Ints) -> Floats:
    """The sum of each owner's sizes, which is rounded only once it is complete."""
    high, low = np.zeros((2, owners.max(initial=-1) + 1), dtype=np.int64)
    np.add.at(high, owners, sizes // LIMB)
    np.add.at(low, owners, sizes % LIMB)
    return np.asarray(high.astype(float) * LIMB + low.astype(float))
