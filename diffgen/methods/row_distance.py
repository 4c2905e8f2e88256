"""Pay to learn how far the synthetic rows lie from the real ones, which sizes the replicates.

    Σ over K two-way tables of ‖true counts − the rows' counts‖₁

is one number, which a row moves by at most K. This adds noise to that sum. The tables
and the rows' counts follow from noisy results alone.
"""

import numpy as np

from diffgen.measurements.records import Distance
from diffgen.methods.adaptive.config import DEFAULT_ADAPTIVE
from diffgen.methods.release_steps import DISTANCE_PURPOSE
from diffgen.privacy.counting import Counter
from diffgen.privacy.measuring import bounded
from diffgen.privacy.meter import Meter
from diffgen.privacy.scores import misfit
from diffgen.schema.axes import cell_of, cells
from diffgen.schema.tabulation import CrossTabulator
from diffgen.synthesis.release import Release
from diffgen.synthesis.replicates.distance import compared_codes, compared_tables

# In choosing the cap on a person's rows, a deviation of the noise counts for so many unread rows.
# More would give a surer distance, of fewer of the heavy people's rows.
NOISE_WEIGHT = 50


def measure_distance(
    release: Release, counter: Counter, meter: Meter, position: int = 0
) -> Distance:
    """Of the table at this position. It spends all that the meter holds."""
    table, first = release.spec.schema.tables[position], release.first_families
    sizes, codes, units = (
        release.tables[table.name].sizes,
        compared_codes(first, position),
        first.units[position],
    )
    scale = release.total / max(len(first.root.rows), 1)
    rate = DEFAULT_ADAPTIVE.sample_rate(max(scale * len(codes), 1), codes.shape[1])
    if sizes:
        table = table.capped(sizes.best_cap(NOISE_WEIGHT * meter.left.noise(1).continuous_sd))
    counter, meter = bounded(table, counter, meter)
    read = np.minimum(table.max_rows / np.bincount(units)[units], 1) * (rate * scale)
    true, summed = CrossTabulator(counter.sample(rate)), 0
    tables = compared_tables(table.domain, codes)
    for axes in tables:
        expected = np.rint(np.bincount(cell_of(codes, axes), read, cells(axes)))
        summed += misfit(true.counts(axes).ravel(), expected.astype(np.int64), 0, weight=1)
    (noisy,), noise = meter.add_noise(
        np.array([summed]), meter.left, DISTANCE_PURPOSE, sensitivity=len(tables)
    )
    unit = len(tables) * max(float(read.sum()), 1)
    return Distance(
        release.estimator.revision, float(noisy / unit), noise.sd / unit, table.max_rows
    )
