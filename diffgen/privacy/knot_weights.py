"""Each row's weight, divided between the two knots around its value (linear binning).

A row at x, between knots a and b, gives b the share (x − a) / (b − a), and a the rest. So a group's
weights add up to its count, and its weights times their knots add up to its sum.
"""

import numpy as np

from diffgen.arrays import Ints
from diffgen.privacy.counting import Counter
from diffgen.schema.axes import Axes
from diffgen.schema.knots import ROW_WEIGHT, Knots


def knot_weights(counter: Counter, by: Axes, column: int, knots: Knots, where: Axes = ()) -> Ints:
    """For each group, the true weight at each knot, and then that of the rows with no value.

    One row moves these by exactly `ROW_WEIGHT` in all. It changes one band of one group. There the
    upper knot's exact weight grows by 0 to `ROW_WEIGHT`, and so, as both are whole numbers, does
    that weight rounded down. The lower knot gains the rest.
    """
    rows, offsets = counter.bands(by, column, knots, where)
    # Python's integers, as the product passes 64 bits.
    units, widths = (np.array(own, dtype=object) for own in (knots.units, knots.widths))
    upper = (offsets[..., :-1].astype(object) * units * ROW_WEIGHT // widths).astype(np.int64)
    weights = np.insert(rows * ROW_WEIGHT, -1, 0, axis=-1)
    weights[..., :-2] -= upper
    weights[..., 1:-1] += upper
    return weights


def person_knot_weights(
    counter: Counter, by: Axes, column: int, knots: Knots, where: Axes = ()
) -> Ints:
    """For each group, the true weight of people's totals at each knot. See `person_totals.py`.

    One person moves these by at most `ROW_WEIGHT` in all. Their shares add up to no more than that,
    and each is divided between two knots in whole numbers that are not negative.
    """
    shares, upper = counter.person_bands(by, column, knots, where)
    weights: Ints = np.insert(shares - upper, shares.shape[-1], 0, axis=-1)
    weights[..., 1:] += upper
    return weights
