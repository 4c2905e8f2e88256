"""Give rows the further columns of their view, in NumPy. Real and synthetic rows share it."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from diffgen.arrays import Codes, Ints
from diffgen.schema.columns import Column
from diffgen.schema.domain import Domain


class Lineage(NamedTuple):
    """The leaves of some rows' lineage, and the `ticks` of the places that are read exactly."""

    codes: Codes
    ticks: Mapping[int, Ints]

    def take(self, rows: Ints) -> "Lineage":
        return Lineage(self.codes[rows], {i: own[rows] for i, own in self.ticks.items()})


class Relations(NamedTuple):
    """For each row of a table in a tree: its unit, its children in each table, and its parent's."""

    units: Ints
    child_counts: Sequence[Ints]
    inherited: Lineage

    @classmethod
    def of_roots(cls, rows: int, child_counts: Sequence[Ints]) -> "Relations":
        return cls(np.arange(rows), child_counts, Lineage(np.empty((rows, 0), np.int16), {}))


def lineage_of(
    domain: Domain, codes: NDArray[np.integer], ticks: Mapping[int, Ints], relations: Relations
) -> Lineage:
    """What these rows hand down. A category with no ticks has its leaves as those."""
    relatives, width = domain.relatives, len(domain.columns)
    assert relatives
    counts = map(count_leaves, relatives.child_counts, relations.child_counts)
    leaves = np.column_stack([codes[:, :width], *counts, relations.inherited.codes])
    exact = {i: ticks.get(i, codes[:, i].astype(np.int64)) for i in domain.related_places}
    exact |= dict(enumerate(relations.child_counts, width))
    first = width + len(relatives.children)
    exact |= {first + i: own for i, own in relations.inherited.ticks.items()}
    return Lineage(leaves.astype(np.int16), exact)


def with_context(
    domain: Domain,
    codes: NDArray[np.integer],
    ticks: Mapping[int, Ints],
    people: Ints,
    relations: Relations | None = None,
) -> Codes:
    """The view of rows that are sorted by person, or by parent.

    Their `codes` have their own columns and their gaps. In a tree they have `relations` too.
    """
    view, exact = domain.view, dict(ticks)
    context, places, columns = view.context, view.relative_places, view.columns
    found = np.empty((len(codes), len(columns)), dtype=np.int16, order="F")
    found[:, : codes.shape[1]] = codes
    if places:
        assert relations
        for place, children in zip(places.child_counts, relations.child_counts, strict=True):
            found[:, place] = count_leaves(columns[place], children)
        found[:, places.inherited] = relations.inherited.codes
        exact |= {places.inherited[i]: own for i, own in relations.inherited.ticks.items()}
        for gap in places.gaps:
            found[:, gap.place] = gap.leaves(columns, exact)
    if context is None:
        return found

    positions, sizes = positions_and_sizes(people)
    counts = (
        (context.size, np.bincount(relations.units)[relations.units] if relations else sizes),
        (context.before, positions),
        (context.after, sizes - 1 - positions),
    )
    for counted, count in counts:
        if counted is not None:
            found[:, counted] = count_leaves(columns[counted], count)
    for i, place in context.previous.items():
        found[:, place] = np.where(positions, np.roll(codes[:, i], 1), columns[place].null_code)
        if i in ticks:
            exact[place] = np.where(positions, np.roll(ticks[i], 1), columns[place].null_tick)
    for step in context.steps:
        found[:, step.place] = step.leaves(columns, exact)
    return found


def count_leaves(column: Column, counts: Ints) -> Ints:
    """A number of rows that is past the grid takes the last leaf."""
    return column.leaves_of(np.minimum(counts, column.null_tick - 1))


def positions_and_sizes(people: Ints) -> tuple[Ints, Ints]:
    """For sorted rows: each one's position, and its person's number of rows."""
    starts = np.flatnonzero(np.diff(people, prepend=-1))
    sizes = np.diff(starts, append=len(people))
    return np.arange(len(people)) - np.repeat(starts, sizes), np.repeat(sizes, sizes)
