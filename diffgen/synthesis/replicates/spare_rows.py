"""Spare rows: rows that only replicates show, so that a value which seems absent has a margin.

Weights alone cannot put rows where the release has none. So each spare row is a synthetic row with
one value changed, to one that is rare enough for noise to hide. It is a person by itself.
"""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import gaussian_filter1d

from diffgen.arrays import Floats
from diffgen.model.config import DEFAULT_MODEL
from diffgen.model.exact_values import draw_ticks
from diffgen.model.rows import Rows
from diffgen.schema.columns import Column
from diffgen.schema.domain import Domain
from diffgen.synthesis.config import SPARE_ROWS
from diffgen.synthesis.replicates.levels import Levels


def spare_rows(
    domain: Domain, donors: Rows, columns: Sequence[Levels], rng: np.random.Generator
) -> tuple[Rows, float]:
    """The rows, which obey the rules, and the share of the source that each may stand for."""
    hidden = [_hidden(columns[i]) * domain.rulebook.live_leaves(i) for i in domain.own_places]
    shares, count = np.array([own.sum() for own in hidden]), SPARE_ROWS.count(len(donors))
    rows = donors.take(rng.integers(len(donors), size=count))
    changed = rng.choice(len(shares), count, p=shares / shares.sum())
    for i, (column, own) in enumerate(zip(domain.columns, hidden, strict=True)):
        which = np.flatnonzero(changed == i)
        rows.codes[which, i] = leaves = rng.choice(column.size, len(which), p=own / own.sum())
        if i in rows.ticks:
            rows.ticks[i][which] = draw_ticks(column, leaves, None, rng, DEFAULT_MODEL.sampling)
    return rows.take(~domain.rulebook.broken(rows.ticks, count)), float(shares.sum() / count)


def _hidden(levels: Levels) -> Floats:
    """The share of the rows that noise may hide in each leaf that has few.

    Bounds are often far too wide, so a number is only taken to lie near the rows' own values, or
    in a short tail past them.
    """
    column, groups = levels.column, levels.finest.lookup
    shares = np.bincount(levels.leaves, levels.shares, column.size).astype(float)
    values = len(column.values)
    most = np.full(column.size, 1 / column.size)
    if levels.is_ordered:
        nearby = gaussian_filter1d(shares[:values], 1 + SPARE_ROWS.near_leaves * values)
        most[:values] = SPARE_ROWS.near_share * nearby
    noise = SPARE_ROWS.hidden_deviations * levels.noise
    hidden = np.minimum(noise / np.bincount(groups)[groups], most) + 1e-15
    if levels.is_ordered and shares[:values].any():
        hidden[:values] += min(noise, SPARE_ROWS.tail_share) * _tails(column, shares[:values])
    return np.asarray(hidden / (1 + (shares / hidden) ** 2))


def _tails(column: Column, shares: Floats) -> Floats:
    """An exponential tail past each end of a number's rows, as a share in each leaf."""
    edges, filled = column.tick_edges[: len(shares) + 1].astype(float), np.flatnonzero(shares)
    median = edges[np.searchsorted(np.cumsum(shares), shares.sum() / 2)] + 0.5
    found = np.zeros(len(shares))
    for end in (edges[filled[0]], edges[filled[-1] + 1]):
        beyond = np.maximum((edges - end) / (SPARE_ROWS.tail_length * (end - median)), 0)
        found += abs(np.diff(np.exp(-beyond)))
    return found
