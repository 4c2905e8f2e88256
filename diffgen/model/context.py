"""Give synthetic rows their context: their place among their siblings, and the previous row.

A model of ordered rows is fitted on synthetic rows whose previous rows must look like real ones.
Those come from an earlier fit, by a cyclic shift: each row becomes the previous one of the next
place, and a last row gives way to a first. Places are uniform within a person, so the shift leaves
their distribution as it is.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from diffgen.arrays import Floats, Ints
from diffgen.model.allotment import allot_within
from diffgen.model.config import DEFAULT_MODEL, PEOPLE
from diffgen.model.exact_values import draw_ticks
from diffgen.model.rows import Rows
from diffgen.schema import limits
from diffgen.schema.context_codes import Lineage
from diffgen.schema.domain import Domain


def with_sizes(view: Domain, sizes: Ints) -> Rows:
    """Blank rows, of parents that have these numbers of rows."""
    assert view.context
    rows = Rows.blank(len(sizes), len(view.columns))
    rows.put(view.context.size, view.columns[view.context.size], sizes)
    return rows


def under_parents(view: Domain, parents: Lineage, units: Ints) -> Rows:
    """A blank row under each of these parents of a tree, whose `units` are numbered from 0."""
    places, rows = view.relative_places, Rows.blank(len(units), len(view.columns))
    assert view.context
    assert view.relatives
    assert places
    rows.codes[:, places.inherited] = parents.codes
    for i in (*view.relatives.exact_inherited(len(view.own_places)), view.relatives.siblings):
        assert i is not None
        rows.ticks[places.inherited[i]] = parents.ticks[i]
    sizes = np.bincount(units, rows.ticks[view.siblings_place]).astype(np.int64)[units]
    size = view.context.size
    rows.put(size, view.columns[size], np.clip(sizes, 1, limits.SIBLINGS))
    return rows


def read_under(view: Domain, parents: Rows, cap: int, size: int, rng: np.random.Generator) -> Rows:
    """So many of the rows of `under_parents`, each as often as a cap reads its children."""
    assert view.context
    read = parents.ticks[view.siblings_place] * np.minimum(
        cap / parents.ticks[view.context.size], 1
    )
    points = (np.arange(size) + rng.random()) * (read.sum() / size)
    chosen = np.minimum(np.searchsorted(np.cumsum(read), points, side="right"), len(parents) - 1)
    return parents.take(rng.permutation(chosen))


def has_short_runs(view: Domain, parents: Rows) -> bool:
    """Whether nearly all the children of these parents lie in runs that are quick to draw."""
    counts = parents.ticks[view.siblings_place]
    return bool(
        counts[counts <= PEOPLE.longest_simulated].sum() >= PEOPLE.simulated_share * counts.sum()
    )


def placed(view: Domain, earlier: Rows, before: Ints, after: Ints) -> Rows:
    """Rows of the same parents, with so many siblings on each side, and only their context known.

    `earlier` are their previous rows, which must have their ticks. Only the parent's columns are
    read where none comes `before`.
    """
    context, columns = view.context, view.columns
    assert context
    ticks = {i: earlier.ticks[i] for i in view.parent_places if i in earlier.ticks}
    rows = Rows(earlier.codes.copy(order="F"), ticks)
    for place, count in ((context.before, before), (context.after, after)):
        if place is not None:
            rows.put(place, columns[place], count)
    for i, place in context.previous.items():
        own = earlier.ticks.get(i, columns[i].tick_edges[earlier.codes[:, i]])
        rows.put(place, columns[place], np.where(before > 0, own, columns[place].null_tick))
    return rows


def shifted(view: Domain, rows: Rows) -> Rows:
    """The context of the place after each of these rows."""
    assert view.context
    assert view.context.before is not None
    sizes = rows.ticks[view.siblings_place]
    before = (rows.ticks[view.context.before] + 1) % sizes
    return placed(view, rows, before, sizes - 1 - before)


def unrelated_context(
    view: Domain,
    counts: Sequence[Floats],
    size: int,
    rng: np.random.Generator,
    parents: Rows | None = None,
) -> Rows:
    """A context to start from. Each column follows its own `counts`, and no other column.

    In a tree it is drawn into these rows, which have their `parents` already.
    """
    assert view.context
    rows = Rows.blank(size, len(view.columns)) if parents is None else parents
    places = [*view.own_places, *([view.context.size] if parents is None else [])]
    for i in places:
        everyone = np.zeros(len(counts[i]), dtype=np.int64)
        rows.codes[:, i] = allot_within(everyone, counts[i], np.zeros(size, dtype=np.int64), rng)
    fill_ticks(view, rows, places, dict(enumerate(counts)), rng)
    sizes = rows.ticks[view.siblings_place]
    before = rng.integers(sizes)
    return placed(view, rows, before, sizes - 1 - before)


def fill_ticks(
    domain: Domain,
    rows: Rows,
    places: Sequence[int],
    leaf_counts: Mapping[int, Floats],
    rng: np.random.Generator,
) -> None:
    """Draw an exact value for each of these columns that has only its leaf, and needs more."""
    for i in places:
        column = domain.columns[i]
        if i not in rows.ticks and (column.scale or i in domain.rulebook.ruled):
            rows.ticks[i] = draw_ticks(
                column, rows.codes[:, i], leaf_counts.get(i), rng, DEFAULT_MODEL.sampling
            )
