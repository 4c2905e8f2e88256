"""An axis groups one column's leaves. A cut is an axis for every column."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import islice
from math import prod
from operator import attrgetter

import numpy as np
from numpy.typing import NDArray

from diffgen.domain.calendar import WEEKDAYS, from_day_number
from diffgen.domain.columns import Column
from diffgen.domain.grid import SHORT_RANGE, date_grid, even_grid
from diffgen.domain.taxonomy import Node

Ints = NDArray[np.int64]
Codes = NDArray[np.int16]
Floats = NDArray[np.float64]
COUNTING_BANDS = 25
NAMES_IN_A_LABEL = 6


@dataclass(frozen=True)
class Axis:
    """`groups[leaf]` is the group of each leaf of the spec's column at position `column`."""

    column: int
    groups: tuple[int, ...]

    @classmethod
    def of(cls, column: int, keys: Iterable[object]) -> "Axis":
        """Leaves with equal keys share a group. Groups are numbered as they first appear."""
        numbers: dict[object, int] = {}
        return cls(column, tuple(numbers.setdefault(key, len(numbers)) for key in keys))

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


Table = tuple[Axis, ...]


def joined(axes: Sequence[Axis]) -> Axis:
    """The coarsest axis that tells apart all that any of one column's axes do."""
    return Axis.of(axes[0].column, zip(*(axis.groups for axis in set(axes)), strict=True))


def shape(table: Sequence[Axis]) -> tuple[int, ...]:
    return tuple(axis.size for axis in table)


def cells(table: Sequence[Axis]) -> int:
    return prod(shape(table))


def cell_of(codes: NDArray[np.integer], table: Sequence[Axis]) -> Ints:
    """Each row's place in the flattened table."""
    place = np.zeros(len(codes), dtype=np.int64)
    for axis in table:
        if axis.size > 1:
            place = place * axis.size + axis.lookup[codes[:, axis.column]]
    return place


def count_codes(codes: NDArray[np.integer], table: Sequence[Axis]) -> Ints:
    return np.bincount(cell_of(codes, table), minlength=cells(table)).reshape(shape(table))


class Tally:
    """`count_codes` for many tables of the same rows. Each axis is looked up once."""

    def __init__(self, codes: NDArray[np.integer]) -> None:
        self.codes = codes
        self._groups = cache(lambda axis: axis.lookup.astype(np.int16).take(codes[:, axis.column]))

    def places(self, table: Table) -> NDArray[np.integer]:
        """As `cell_of`, for a table with at least one axis. Narrow integers are the quicker."""
        width = np.int16 if cells(table) < 2**15 else np.int32
        place: NDArray[np.integer] = self._groups(table[0]).astype(width)
        for axis in table[1:]:
            place *= axis.size
            place += self._groups(axis)
        return place

    def counts(self, table: Table) -> Ints:
        return np.bincount(self.places(table), minlength=cells(table)).reshape(shape(table))


def counting_axis(position: int, column: Column) -> Axis:
    """How `keep` and queries count a column: by value, or in round bands if a range is long."""
    if column.taxonomy or not column.scale or len(column.values) <= SHORT_RANGE // 4:
        return Axis.leaves(position, column)
    edges = column.scale.edges
    if edges[-1] - edges[0] == len(column.values) <= SHORT_RANGE:
        return Axis.leaves(position, column)
    shared = set(edges)
    if column.kind == "date":
        bands = date_grid(edges[0], edges[-1] - 1)
    else:
        bands = next(
            bands
            for cells in (COUNTING_BANDS, COUNTING_BANDS // 2, 1)
            if shared.issuperset(bands := even_grid(edges[0], edges[-1] - 1, cells)) or cells == 1
        )
    keys = np.searchsorted(bands, edges[:-1], side="right").tolist()
    return Axis.of(position, keys + [-1] * (column.size - len(keys)))


def weekday_axis(position: int, column: Column) -> Axis | None:
    """For a date whose leaves are single days, over more than two weeks."""
    scale = column.scale
    if (
        not scale
        or scale.kind != "date"
        or not 14 < len(column.values) == scale.edges[-1] - scale.edges[0]
    ):
        return None
    days = [day % 7 for day in scale.edges[:-1]]
    return Axis.of(position, days + [-1] * (column.size - len(days)))


def labels(column: Column, axis: Axis, most: int = NAMES_IN_A_LABEL) -> list[str | None]:
    """A different readable name for each group, with at most so many values spelled out.

    Missing, on its own, is None.
    """
    names: list[str | None] = []
    taken: set[str | None] = set()
    groups = axis.members()
    reserved = {column.values[g[0]] for g in groups if len(g) == 1 and g[0] != column.missing_code}
    for members in groups:
        name = _label(column, members, most)
        while name is not None and (name in taken or (len(members) > 1 and name in reserved)):
            name += "′"
        names.append(name)
        taken.add(name)
    return names


def _label(column: Column, members: list[int], most: int) -> str | None:
    present = [leaf for leaf in members if leaf != column.missing_code]
    if not present:
        return None
    if len(members) == 1:
        return column.values[present[0]]
    if len(members) == column.size:
        return column.root_label
    tail = " or missing" if len(present) < len(members) else ""
    if len(present) == len(column.values) and not column.scale:
        return f"{column.root_label} but missing"
    names = _names(column, present)
    if column.taxonomy and not column.scale and len(names) > 3:
        rest = np.delete(np.arange(len(column.values)), present).tolist()
        others = [node.label for node in islice(_cover(column.taxonomy.root, rest), most + 1)]
        others += ["missing"] * (column.missing_code is not None and not tail)
        if len(others) < min(len(names), most + 1):
            return f"{column.root_label} but {', '.join(others)}"
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1} more"]
    return " or ".join(names) + tail


def _names(column: Column, leaves: list[int]) -> list[str]:
    if column.taxonomy:
        nodes = list(_cover(column.taxonomy.root, leaves))
        if not column.scale or (len(nodes) == 1 and nodes[0].label != column.root_label):
            return [node.label for node in nodes]
    assert column.scale
    weekly = len(leaves) > 1 and leaves == [*range(leaves[0] % 7, len(column.values), 7)]
    if weekly and weekday_axis(0, column):
        return [WEEKDAYS[from_day_number(column.scale.edges[leaves[0]]).weekday()]]
    runs = np.split(leaves, np.flatnonzero(np.diff(leaves) > 1) + 1)
    return [column.scale.describe(int(run[0]), int(run[-1]) + 1) for run in runs]


def _cover(node: Node, leaves: Sequence[int]) -> Iterator[Node]:
    """The fewest nodes that hold exactly these sorted leaves, all of which lie under `node`."""
    if len(leaves) == node.stop - node.start:
        yield node
        return
    done = 0
    while done < len(leaves):
        child = node.children[bisect_right(node.children, leaves[done], key=attrgetter("stop"))]
        after = bisect_left(leaves, child.stop, done)
        yield from _cover(child, leaves[done:after])
        done = after
