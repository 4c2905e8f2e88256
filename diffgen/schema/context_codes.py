"""Give rows that are sorted by person their context, in NumPy. Real and synthetic rows share it."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from diffgen.arrays import Codes, Ints
from diffgen.schema.domain import Domain


def with_context(
    domain: Domain, codes: NDArray[np.integer], ticks: Mapping[int, Ints], people: Ints
) -> Codes:
    """The view of these sorted rows, whose `codes` have their own columns and their gaps."""
    view, (positions, sizes) = domain.view, positions_and_sizes(people)
    context, columns = view.context, view.columns
    assert context
    found = np.empty((len(codes), len(columns)), dtype=np.int16, order="F")
    found[:, : codes.shape[1]] = codes
    counts = (
        (context.size, sizes),
        (context.before, positions),
        (context.after, sizes - 1 - positions),
    )
    for place, count in counts:
        if place is not None:
            found[:, place] = columns[place].leaves_of(
                np.minimum(count, columns[place].null_tick - 1)
            )
    exact = dict(ticks)
    for i, place in context.previous.items():
        found[:, place] = np.where(positions, np.roll(codes[:, i], 1), columns[place].null_code)
        if i in ticks:
            exact[place] = np.where(positions, np.roll(ticks[i], 1), columns[place].null_tick)
    for step in context.steps:
        found[:, step.place] = step.leaves(columns, exact)
    return found


def positions_and_sizes(people: Ints) -> tuple[Ints, Ints]:
    """For sorted rows: each one's position, and its person's number of rows."""
    starts = np.flatnonzero(np.diff(people, prepend=-1))
    sizes = np.diff(starts, append=len(people))
    return np.arange(len(people)) - np.repeat(starts, sizes), np.repeat(sizes, sizes)
