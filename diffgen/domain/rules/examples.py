"""Rows that obey the rules, found from the rules alone. One shows that they can be met."""

import numpy as np

from diffgen.domain.axes import Ints
from diffgen.domain.rules.book import Rulebook
from diffgen.domain.ticks import published_ticks

TRIES = 600


def example_rows(book: Rulebook) -> dict[int, Ints]:
    """The ticks of the ruled columns, in those of a few hundred tries that succeed.

    Each column takes a random one of the pieces that are left to it, and there an end or any tick.
    """
    rng, rows = np.random.default_rng(0), np.arange(TRIES)
    guards, ticks = book.guards(book.order), dict[int, Ints]()
    for i in book.order:
        if book.columns[i].scale:
            cuts, allowed = guards[i].pieces(ticks, TRIES)
            piece = (allowed + rng.random(allowed.shape)).argmax(axis=1)
            low = np.minimum(cuts[rows, piece], book.columns[i].tick_edges[-1] - 1)
            high = np.maximum(cuts[rows, piece + 1] - 1, low)
            ticks[i] = np.choose(
                rng.integers(3, size=TRIES), [low, high, rng.integers(low, high + 1)]
            )
            ticks[i] = published_ticks(book.columns[i], ticks[i])
        else:
            allowed = guards[i].classes(ticks, TRIES)
            ticks[i] = book.classes[i].low[(allowed + rng.random(allowed.shape)).argmax(axis=1)]
    good = ~book.broken(ticks, TRIES)
    return {i: own[good] for i, own in ticks.items()}


def can_be_met(book: Rulebook) -> bool:
    return all(len(ticks) for ticks in example_rows(book).values())
