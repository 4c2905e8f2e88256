"""Pay to learn which two-column tables of the synthetic rows are near the real ones.

A noisy distance for every pair would cost too much. But the largest distance in a batch of pairs is
one number, which a row moves by at most 1. Where it is small, every pair of the batch is near.
"""

from itertools import combinations

import numpy as np

from diffgen.domain.axes import Floats, Tally, cells
from diffgen.methods.adaptive.plan import sample_rate
from diffgen.methods.releasing import LINKS_PURPOSE
from diffgen.privacy.counting import Counter
from diffgen.privacy.mechanisms import Meter
from diffgen.privacy.scores import misfit
from diffgen.results.links import NEAR, Pair, full_axes
from diffgen.results.release import Release

# There are as many batches as leave the noise's scale at this share of the rows.
BLUR = 0.01
# Laplace noise is below minus this many scales one time in twenty.
ALLOWANCE = 2.3
MOST_CELLS = 50_000


def check_links(release: Release, counter: Counter, meter: Meter) -> frozenset[Pair]:
    """Spends all that the meter holds. The batches follow from the synthetic rows alone."""
    domain, codes = release.spec.domain, release.likeness.codes
    rate = sample_rate(max(release.total, 1), len(domain.columns))
    rows, true, ours = release.total * rate, Tally(counter.sample(rate)), Tally(codes)
    doubts, distances = dict[Pair, float](), dict[Pair, int]()
    for table in combinations(full_axes(domain, codes), 2):
        if cells(table) <= MOST_CELLS:
            pair = table[0].column, table[1].column
            shares = ours.counts(table) / max(len(codes), 1)
            doubts[pair] = _doubt(shares)
            expected = np.rint(shares * rows).astype(np.int64)
            distances[pair] = misfit(true.counts(table), expected, allowance=0, weight=1)

    pairs = sorted(doubts, key=doubts.__getitem__)
    affordable = int(BLUR * 2 * rows / meter.left.noise(meter.max_rows).scale)
    count = max(1, min(affordable, len(pairs)))
    # One bad pair spoils its batch. So where batches are few, the most doubtful go unchecked.
    checked = len(pairs) if count == len(pairs) else -(-len(pairs) * count // (count + 1))
    places = np.array_split(range(checked), count)
    batches = [[pairs[k] for k in batch] for batch in places]
    worst = np.array([max((distances[pair] for pair in batch), default=0) for batch in batches])
    noisy, noise = meter.blur(worst, meter.left, LINKS_PURPOSE, sensitivity=len(batches))
    near = noisy + ALLOWANCE * noise.scale < 2 * NEAR * rows
    return frozenset(pair for k in np.flatnonzero(near) for pair in batches[k])


def _doubt(shares: Floats) -> float:
    """How wrong a table is likely to be. Rows spread over many cells gather the most error."""
    return float(np.sqrt(shares).sum())
