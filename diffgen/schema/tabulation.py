"""Count many marginals of the same rows, by a compiled loop."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from diffgen.arrays import Ints
from diffgen.compiling import compiled
from diffgen.schema.axes import Axes, Axis, count_codes

Groups = NDArray[np.uint16]


class CrossTabulator:
    """`count_codes` for many marginals of the same rows. Each axis is looked up once."""

    def __init__(self, codes: NDArray[np.integer]) -> None:
        self.codes, self._zeros = codes, np.zeros(len(codes), dtype=np.uint16)
        self._groups = cache(lambda axis: _groups(axis, codes))

    def counts(self, axes: Axes) -> Ints:
        if len(axes) > 3:
            return count_codes(self.codes, axes)
        shape = [axis.size for axis in axes]
        counts = np.zeros((*shape, 1, 1, 1)[:3], dtype=np.int64)
        first, second, third = ([*map(self._groups, axes)] + [self._zeros] * 3)[:3]
        _count(first, second, third, counts)
        return counts.reshape(shape)


def _groups(axis: Axis, codes: NDArray[np.integer]) -> Groups:
    """NumPy checks each code here, so every group lies within its axis."""
    return axis.lookup.astype(np.uint16).take(codes[:, axis.column])


@compiled
def _count(first: Groups, second: Groups, third: Groups, counts: Ints) -> None:
    for row in range(len(first)):
        counts[first[row], second[row], third[row]] += 1
