"""Heap some of the replicates' numbers on round values, as no marginal sees within a leaf.

The rows spread a leaf's values over its width, while the source may have them all on its round
lower edge: a real column may hold whole numbers, and a date the first of each month. Weights cannot
move rows there. So replicates show a share of the people with their values rounded down, and the
margin's factor scales that up to the case where everyone's are.
"""

import numpy as np

from diffgen.model.rows import Rows
from diffgen.schema.domain import Domain
from diffgen.schema.ticks import published_ticks
from diffgen.synthesis.chunks import Chunk, HeapedRows
from diffgen.synthesis.config import REPLICATES


def heaped_rows(
    domain: Domain, chunk: Chunk, margin_factor: float, rng: np.random.Generator
) -> HeapedRows:
    """A person keeps all their values of a column if one, rounded, would break a rule."""
    heapable = _heapable_places(domain)
    share = REPLICATES.heap_multiple / margin_factor if heapable else 0
    chosen = np.flatnonzero((rng.random(chunk.people_count) < share)[chunk.people])
    rows, people = chunk.rows.take(chosen), chunk.people[chosen]
    for place in heapable:
        column, ticks = domain.columns[place], rows.ticks[place]
        edges = published_ticks(column, column.tick_edges[rows.codes[:, place]])
        # The leaf after zero starts at one tick, which is no round value.
        rounded = np.where(edges == 1, ticks, edges)
        if place in domain.rulebook.ruled:
            broken = domain.rulebook.broken(rows.ticks | {place: rounded}, len(rows))
            rounded = np.where(np.isin(people, people[broken]), ticks, rounded)
        rows = Rows(rows.codes, rows.ticks | {place: rounded})
    return HeapedRows(chosen, rows)


def _heapable_places(domain: Domain) -> list[int]:
    """The columns with a leaf of several values, but for those whose differences were measured."""
    exact = {end for gap in domain.gaps for end in (gap.start, gap.end)}
    exact |= domain.siblings.exact_places(domain.columns) if domain.siblings else set()
    wide = (i for i, own in enumerate(domain.columns) if np.diff(own.tick_edges).max() > 1)
    return [place for place in wide if place not in exact]
