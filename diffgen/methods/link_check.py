"""Pay to learn which two-column tables of the synthetic rows are near the real ones.

A noisy distance for every pair would cost too much. But the largest distance in a batch of pairs is
one number, which a row moves by at most 1. Where it is small, every pair of the batch is near.
"""

from itertools import combinations

import numpy as np

from diffgen.arrays import Floats, Ints
from diffgen.methods.adaptive.plan import sample_rate
from diffgen.methods.release_steps import LINKS_PURPOSE
from diffgen.privacy.counting import Counter
from diffgen.privacy.meter import Meter
from diffgen.privacy.scores import misfit
from diffgen.schema.axes import CrossTabulator, cells
from diffgen.schema.tables import Table
from diffgen.synthesis.links import NEAR, Pair, full_axes

# There are as many batches as leave the noise's scale at this share of the rows.
BLUR = 0.01
# Laplace noise is below minus this many scales one time in twenty.
ALLOWANCE = 2.3
MOST_CELLS = 50_000


def check_links(
    table: Table, codes: Ints, total: int, counter: Counter, meter: Meter
) -> frozenset[Pair]:
    """Spends all that the meter holds. The batches follow from the synthetic rows alone."""
    domain, meter = table.domain, meter.with_bound(table.max_rows)
    rate = sample_rate(max(total, 1), len(domain.columns))
    rows, true, ours = total * rate, CrossTabulator(counter.sample(rate)), CrossTabulator(codes)
    doubts, distances = dict[Pair, float](), dict[Pair, int]()
    for axes in combinations(full_axes(domain, codes), 2):
        if cells(axes) <= MOST_CELLS:
            pair = axes[0].column, axes[1].column
            shares = ours.counts(axes) / max(len(codes), 1)
            doubts[pair] = _doubt(shares)
            expected = np.rint(shares * rows).astype(np.int64)
            distances[pair] = misfit(true.counts(axes), expected, allowance=0, weight=1)

    pairs = sorted(doubts, key=doubts.__getitem__)
    affordable = int(BLUR * 2 * rows / meter.left.noise(table.max_rows).scale)
    count = max(1, min(affordable, len(pairs)))
    # One bad pair spoils its batch. So where batches are few, the most doubtful go unchecked.
    checked = len(pairs) if count == len(pairs) else -(-len(pairs) * count // (count + 1))
    places = np.array_split(range(checked), count)
    batches = [[pairs[k] for k in batch] for batch in places]
    worst = np.array([max((distances[pair] for pair in batch), default=0) for batch in batches])
    noisy, noise = meter.add_noise(worst, meter.left, LINKS_PURPOSE, sensitivity=len(batches))
    near = noisy + ALLOWANCE * noise.scale < 2 * NEAR * rows
    return frozenset(pair for k in np.flatnonzero(near) for pair in batches[k])


def _doubt(shares: Floats) -> float:
    """How wrong a table is likely to be. Rows spread over many cells gather the most error."""
    return float(np.sqrt(shares).sum())
