"""Count many marginals in one compiled pass over blocks of codes.

Each distinct axis is looked up once for a row, and each marginal then adds the row to one cell. All
the marginals' cells lie one after the other in one array. The kernel checks no index, so its caller
must know that every code is a leaf of its axes.
"""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from diffgen.arrays import Flags, Ints
from diffgen.compiling import compiled
from diffgen.schema.axes import Axes, cells, shape

# How many rows go through all the marginals together. The groups of this many stay in the
# processor's cache, and fewer would spend more on starting each loop.
TILE_ROWS = 2048


class MarginalKernel:
    """Some marginals, laid out for the kernel. It reads `columns`, and fills so many `cells`."""

    def __init__(self, marginals: Sequence[Axes]) -> None:
        split = [[axis for axis in marginal if axis.size > 1] for marginal in marginals]
        self.axes = list(dict.fromkeys(axis for marginal in split for axis in marginal))
        self.columns = sorted({axis.column for axis in self.axes})
        self._shapes = list(map(shape, marginals))
        self._first_cells = np.array([*accumulate(map(cells, marginals), initial=0)], np.int64)
        self.cells = int(self._first_cells[-1])
        leaves = max((len(axis.groups) for axis in self.axes), default=0)
        self._lookups = np.zeros((len(self.axes), leaves), np.uint16)
        for lookup, axis in zip(self._lookups, self.axes, strict=True):
            lookup[: len(axis.groups)] = axis.lookup
        self._lines = np.array([self.columns.index(axis.column) for axis in self.axes], np.int64)
        numbers = {axis: number for number, axis in enumerate(self.axes)}
        terms = [(numbers[axis], axis.size) for marginal in split for axis in marginal]
        self._terms = np.array(terms, np.int64).reshape(-1, 2)
        self._first_terms = np.array([*accumulate(map(len, split), initial=0)], np.int64)

    def add(self, codes: NDArray[np.uint16], counted: Flags, counts: Ints) -> None:
        """Add the `counted` rows to `counts`. `codes` has a line for each of `columns`."""
        layout = self._lines, self._lookups, self._terms, self._first_terms, self._first_cells
        _add_rows(codes, counted, *layout, counts)

    def split(self, counts: Ints) -> list[Ints]:
        """Each marginal's counts, in its shape."""
        parts = np.split(counts, self._first_cells[1:])[:-1]
        return [part.reshape(own) for part, own in zip(parts, self._shapes, strict=True)]


@compiled
def _add_rows(
    codes: NDArray[np.uint16],
    counted: Flags,
    lines: Ints,
    lookups: NDArray[np.uint16],
    terms: Ints,
    first_terms: Ints,
    first_cells: Ints,
    counts: Ints,
) -> None:
    """Axis a reads `codes[lines[a]]` through `lookups[a]`. A term is an axis, and its size."""
    groups = np.empty((len(lines), TILE_ROWS), np.uint16)
    places = np.empty(TILE_ROWS, np.uint32)
    for start in range(0, len(counted), TILE_ROWS):
        adds = counted[start : start + TILE_ROWS]
        rows = len(adds)
        for axis in range(len(lines)):
            leaves, lookup, found = codes[lines[axis], start:], lookups[axis], groups[axis]
            for row in range(rows):
                found[row] = lookup[leaves[row]]
        for marginal in range(len(first_cells) - 1):
            places[:] = 0
            for term in range(first_terms[marginal], first_terms[marginal + 1]):
                found, size = groups[terms[term, 0]], np.uint32(terms[term, 1])
                for row in range(rows):
                    places[row] = places[row] * size + found[row]
            own = counts[first_cells[marginal] :]
            for row in range(rows):
                own[places[row]] += adds[row]


# A first call compiles the kernel. Made on import, any failure of that comes before the charge.
MarginalKernel([]).add(np.empty((0, 0), np.uint16), np.empty(0, bool), np.empty(0, np.int64))
