"""How other numbers may move along with one, so that a row still meets its rules."""

from collections.abc import Iterator, Mapping

import numpy as np

from diffgen.arrays import Ints
from diffgen.schema.rules.rulebook import Rulebook, Ticks
from diffgen.schema.ticks import published_ticks

Weights = Mapping[int, int]


def moves(book: Rulebook, old: Ticks, place: int, new: Ints) -> Iterator[dict[int, Ints]]:
    """Sets of new ticks to try in turn. In the first, only the number at `place` moves.

    In each of the others one that it is compared with moves along, as a bill does with its parts,
    the largest first. Then so does the largest of each further equation that those upset.
    """
    yield {place: new}
    ties = [
        (
            {i: w for i, w in book.evaluator.in_integers(tie).parts if isinstance(w, int) and w},
            tie.operator,
        )
        for tie in book.ties
    ]
    equations = [weights for weights, operator in ties if operator == "="]
    partners = [(i, weights) for weights, _ in ties if place in weights for i in weights]
    for i, weights in sorted(partners, key=lambda pair: -_size(old, *pair)):
        if i == place:
            continue
        moved = {place: new}
        moved[i] = _balancing(book, old, moved, i, weights)
        while upset := [e for e in equations if e.keys() - moved and _shift(old, moved, e).any()]:
            sizes = {k: _size(old, k, upset[0]) for k in upset[0] if k not in moved}
            largest = max(sizes, key=sizes.__getitem__)
            moved[largest] = _balancing(book, old, moved, largest, upset[0])
        yield moved


def _size(old: Ticks, place: int, weights: Weights) -> float:
    return float(abs(old[place] * float(weights[place])).mean())


def _shift(old: Ticks, moved: Ticks, weights: Weights) -> Ints:
    """What the moves so far add to a weighted sum."""
    return np.asarray(sum((moved[i] - old[i]) * w for i, w in weights.items() if i in moved))


def _balancing(book: Rulebook, old: Ticks, moved: Ticks, place: int, weights: Weights) -> Ints:
    """The ticks of one number that take the shift back out of the sum."""
    column = book.columns[place]
    ticks = old[place] - _shift(old, moved, weights) // weights[place]
    ticks = np.clip(ticks, column.tick_edges[0], column.null_tick - 1)
    return published_ticks(column, np.where(old[place] == column.null_tick, old[place], ticks))
