"""An axis groups one column's leaves. A marginal has an axis for each of its columns.

A *leaf* is one of a column's finest values or cells. A *cut* has an axis for every column.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from math import prod

import numpy as np
from numpy.typing import NDArray

from diffgen.arrays import Ints
from diffgen.schema.columns import Column
from diffgen.schema.fields_only import PicklesFieldsOnly


@dataclass(frozen=True)
class Axis(PicklesFieldsOnly):
    """A grouping of the leaves of the column at place `column`. `groups[leaf]` is its group."""

    column: int
    groups: tuple[int, ...]

    @classmethod
    def of(cls, column: int, keys: Iterable[object]) -> "Axis":
        """Leaves with equal keys share a group. Groups are numbered as they first appear."""
        keys = list(keys)
        numbers = dict(zip(dict.fromkeys(keys), count()))
        return cls(column, tuple(map(numbers.__getitem__, keys)))

    @classmethod
    def whole(cls, position: int, column: Column) -> "Axis":
        return cls(position, (0,) * column.size)

    @classmethod
    def leaves(cls, position: int, column: Column) -> "Axis":
        return cls(position, tuple(range(column.size)))

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        return hash((self.column, self.groups))

    @cached_property
    def size(self) -> int:
        return max(self.groups) + 1

    @cached_property
    def lookup(self) -> Ints:
        return np.array(self.groups, dtype=np.int64)

    @cached_property
    def first_leaves(self) -> Ints:
        return np.unique(self.lookup, return_index=True)[1]

    def members(self) -> list[list[int]]:
        found: list[list[int]] = [[] for _ in range(self.size)]
        for leaf, group in enumerate(self.groups):
            found[group].append(leaf)
        return found


# The axes of a marginal, a cut or a filter. Counts over them have one dimension for each.
Axes = tuple[Axis, ...]


def joined(axes: Sequence[Axis]) -> Axis:
    """The coarsest axis that tells apart all that any of one column's axes do."""
    return Axis.of(axes[0].column, zip(*(axis.groups for axis in set(axes)), strict=True))


def shape(axes: Sequence[Axis]) -> tuple[int, ...]:
    return tuple(axis.size for axis in axes)


def cells(axes: Sequence[Axis]) -> int:
    return prod(shape(axes))


def cell_of(codes: NDArray[np.integer], axes: Sequence[Axis]) -> Ints:
    """Each row's place among the flattened cells."""
    place = np.zeros(len(codes), dtype=np.int64)
    for axis in axes:
        if axis.size > 1:
            place = place * axis.size + axis.lookup[codes[:, axis.column]]
    return place


def count_codes(codes: NDArray[np.integer], axes: Sequence[Axis]) -> Ints:
    return np.bincount(cell_of(codes, axes), minlength=cells(axes)).reshape(shape(axes))
