"""Pay to learn which two-way tables of the synthetic rows are near the real ones.

A noisy distance for every pair would cost too much. But the largest distance in a batch of pairs,

    max over the batch of ‖true counts − the rows' counts‖₁

is one number, which a row moves by at most 1. Where it is small, every pair of the batch is near.
This adds noise to that maximum, and follows no paper beyond that. Where a cap leaves
some of people's rows unread, all of those are taken to lie in wrong cells.
"""

from itertools import combinations

import numpy as np

from diffgen.arrays import Floats, Ints
from diffgen.methods.adaptive.config import DEFAULT_ADAPTIVE
from diffgen.methods.release_steps import LINKS_PURPOSE
from diffgen.model.rows_per_person import RowsPerPerson
from diffgen.privacy.counting import Counter
from diffgen.privacy.measuring import bounded
from diffgen.privacy.meter import Meter
from diffgen.privacy.scores import misfit
from diffgen.schema.axes import cells
from diffgen.schema.tables import Table
from diffgen.schema.tabulation import CrossTabulator
from diffgen.synthesis.config import VERDICTS
from diffgen.synthesis.links import Pair, full_axes

# There are as many batches as leave the noise's scale at this total variation distance. More
# batches would each be spoiled less often by one bad pair, and be judged under more noise.
NOISE_SHARE = 0.01
# Laplace noise is below minus this many scales one time in twenty. More would be surer.
ALLOWANCE_SCALES = 2.3
# The cap on a person's rows is chosen as for so many batches. More would leave more rows unread.
BATCHES_FOR_A_CAP = 2
# A larger table would hardly ever be near, and takes long to count.
MOST_CELLS = 50_000


def check_links(
    table: Table,
    synthetic: Ints,
    total: int,
    counter: Counter,
    meter: Meter,
    sizes: RowsPerPerson | None = None,
) -> frozenset[Pair]:
    """The pairs that are near in these `synthetic` rows, which stand for `total` real ones.

    It spends all that the meter holds. The batches follow from the synthetic rows alone.
    """
    rate, unread, factor = DEFAULT_ADAPTIVE.sample_rate(max(total, 1), len(table.columns)), 0.0, 1.0
    if sizes:
        table = table.capped(
            sizes.best_cap(
                BATCHES_FOR_A_CAP * ALLOWANCE_SCALES * meter.left.noise(1).laplace_scale / 2
            )
        )
        unread, factor = sizes.unread(table.max_rows), sizes.factor(table.max_rows)
    counter, meter = bounded(table, counter, meter)
    rows, true, ours = (
        total * rate / factor,
        CrossTabulator(counter.sample(rate)),
        CrossTabulator(synthetic),
    )
    likely_errors, distances = dict[Pair, float](), dict[Pair, int]()
    for axes in combinations(full_axes(table.domain, synthetic), 2):
        if cells(axes) <= MOST_CELLS:
            pair = axes[0].column, axes[1].column
            shares = ours.counts(axes) / max(len(synthetic), 1)
            likely_errors[pair] = _likely_error(shares)
            expected = np.rint(shares * rows).astype(np.int64)
            distances[pair] = misfit(true.counts(axes), expected, allowance=0, weight=1)

    pairs = sorted(likely_errors, key=likely_errors.__getitem__)
    affordable = int(NOISE_SHARE * 2 * rows / meter.left.noise(table.max_rows).laplace_scale)
    count = max(1, min(affordable, len(pairs)))
    # One bad pair spoils its batch. So where batches are few, the likeliest to be bad go unchecked.
    checked = len(pairs) if count == len(pairs) else -(-len(pairs) * count // (count + 1))
    places = np.array_split(range(checked), count)
    batches = [[pairs[k] for k in batch] for batch in places]
    worst = np.array([max((distances[pair] for pair in batch), default=0) for batch in batches])
    noisy, noise = meter.add_noise(worst, meter.left, LINKS_PURPOSE, sensitivity=len(batches))
    near = noisy + ALLOWANCE_SCALES * noise.laplace_scale < 2 * rate * (
        VERDICTS.near_share * total - unread
    )
    return frozenset(pair for k in np.flatnonzero(near) for pair in batches[k])


def _likely_error(shares: Floats) -> float:
    """How wrong a table is likely to be. Rows spread over many cells gather the most error."""
    return float(np.sqrt(shares).sum())
