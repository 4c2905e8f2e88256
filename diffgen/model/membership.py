"""Which cell of each of many marginals each row lies in, as sparse matrices.

A fit spends its time multiplying by this incidence matrix. It is stored as a product of two sparser
ones, which gives the same sums sooner.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from diffgen.arrays import Ints, Singles
from diffgen.schema.axes import Axes, CrossTabulator, cells

Places = NDArray[np.int32]
# A marginal joins a bundle if that adds less than this share of the work that it would be alone.
MOST_ADDED_WORK = 0.4
# It is not even tried if fewer than one in so many of the combinations could then occur.
SPARSEST = 100
# With AVX-512, OpenBLAS multiplies singles in rows of five by way of stale memory. The product is
# right, but NumPy may warn of an invalid value.
quiet_products = np.errstate(invalid="ignore")


def places_of(codes: Ints, marginals: Sequence[Axes]) -> Places:
    """Each row's cell in each marginal."""
    places, tabulator = (
        np.zeros((len(marginals), len(codes)), dtype=np.int32),
        CrossTabulator(codes),
    )
    for line, axes in zip(places, marginals, strict=True):
        if axes:
            line[:] = tabulator.places(axes)
    return places.T


@dataclass(frozen=True, eq=False)
class Bundles:
    """The incidence of rows and cells, for marginals whose cells are numbered in one run.

    A bundle is some marginals in which the rows have few combinations of cells, its joint cells. A
    row lies in joint cells, and those lie in cells. `places` is (row, bundle), and `parts` is a
    sparse (joint cell, cell).
    """

    places: Places
    parts: Any
    parts_back: Any

    @classmethod
    def of(cls, codes: Ints, marginals: Sequence[Axes], most: int) -> "Bundles":
        """No bundle of several marginals has more than `most` joint cells."""
        places, starts = places_of(codes, marginals), np.cumsum([0, *map(cells, marginals)])
        lines, parts, widths = [], [], list[int]()
        for members, keys, count in _bundled(places, marginals, most):
            examples = np.empty(count, dtype=np.int64)
            examples[keys] = np.arange(len(keys))
            parts.append((places[examples[:, None], members] + starts[members]).ravel())
            lines.append(keys + len(widths))
            widths += [len(members)] * count
        inside, ends = (
            np.concatenate(parts, dtype=np.int32),
            np.cumsum([0, *widths], dtype=np.int32),
        )
        matrix = _ones(inside, ends, starts[-1])
        return cls(np.column_stack(lines), matrix, matrix.T)

    def take(self, rows: Ints) -> "Bundles":
        return Bundles(self.places.take(rows, axis=0), self.parts, self.parts_back)

    @cached_property
    def member(self) -> Any:
        """A sparse (row, joint cell)."""
        ends = np.arange(len(self.places) + 1, dtype=np.int32) * self.places.shape[1]
        return _ones(self.places.ravel(), ends, self.parts.shape[0])

    @cached_property
    def _member_back(self) -> Any:
        return self.member.T

    def by_row(self, by_cell: Singles) -> Singles:
        """For each row, the sum of its cells' lines."""
        return np.asarray(self.member @ (self.parts @ by_cell))

    def by_cell(self, by_row: Singles) -> Singles:
        """For each cell, the sum of its rows' lines."""
        return np.asarray(self.parts_back @ (self._member_back @ by_row))

    def counts(self, picks: Ints, size: int) -> Singles:
        """(cell, pick): how many rows there are, where each row has a pick below `size`."""
        hits = (self.places * size + picks[:, None]).ravel()
        joint = np.bincount(hits, minlength=self.parts.shape[0] * size).astype(np.float32)
        return np.asarray(self.parts_back @ joint.reshape(-1, size))


def _ones(places: Places, ends: Places, size: int) -> Any:
    return csr_array((np.ones(len(places), dtype=np.float32), places, ends), (len(ends) - 1, size))


def _bundled(
    places: Places, marginals: Sequence[Axes], most: int
) -> Iterator[tuple[list[int], Places, int]]:
    """Each bundle's marginals, each row's joint cell in it, and the number of those."""
    members, keys, count, rows = list[int](), places[:, 0], 0, len(places)
    for k in sorted(range(len(marginals)), key=lambda k: [axis.column for axis in marginals[k]]):
        own, size = places[:, k], cells(marginals[k])
        if members and count <= most and count * size <= SPARSEST * most:
            joint, found = _numbered(keys * size + own, count * size)
            if found <= most and found + (found - count) * len(members) < MOST_ADDED_WORK * rows:
                members, keys, count = [*members, k], joint, found
                continue
        if members:
            yield members, keys, count
        members, (keys, count) = [k], _numbered(own, size)
    yield members, keys, count


def _numbered(keys: Places, size: int) -> tuple[Places, int]:
    """Keys below `size`, numbered again without gaps, and how many there are."""
    seen, numbers = np.zeros(size, dtype=bool), np.empty(size, dtype=np.int32)
    seen[keys] = True
    used = np.flatnonzero(seen)
    numbers[used] = np.arange(len(used))
    return numbers.take(keys), len(used)
