"""Resample an interim model's rows until they agree with the marginals that were measured.

A rough fit of a child table misses much that has been measured, above all the dates that add up
from steps. Every candidate with such a column would then score high, though measuring it would
mend nothing. Iterative proportional fitting (Deming and Stephan, 1940) takes that misfit out.
"""

import numpy as np

from diffgen.arrays import Floats, Ints
from diffgen.measurements.records import Measurements
from diffgen.methods.adaptive.config import RakingConfig
from diffgen.schema.axes import cell_of


def in_same_order(leaves: Ints, counts: Floats, rng: np.random.Generator) -> Ints:
    """Leaves that are spread as the `counts` are, and rank the rows as these `leaves` do."""
    ranks = np.argsort(np.argsort(leaves + rng.random(len(leaves))))
    points = (ranks + 0.5) * (counts.sum() / len(leaves))
    return np.asarray(np.searchsorted(np.cumsum(counts), points))


def raked(
    codes: Ints,
    measurements: Measurements,
    total: float,
    config: RakingConfig,
    rng: np.random.Generator,
) -> Ints:
    """As many rows as `codes` has, which stand for `total`. It reads noisy counts alone."""
    weights = np.full(len(codes), total / len(codes))
    noisiest_first = sorted(measurements, key=lambda found: -found.noise.sd)
    cells = [cell_of(codes, found.axes) for found in noisiest_first]
    for _ in range(config.passes):
        for found, own in zip(noisiest_first, cells, strict=True):
            shown = np.bincount(own, weights, found.counts.size)
            misfit = np.maximum(found.counts.ravel(), 0) - shown
            trust = misfit**2 / (misfit**2 + (config.noise_deviations * found.noise.sd) ** 2 + 1e-9)
            factors = 1 + trust * misfit / (shown + 1e-9)
            weights *= np.clip(factors, 1 / config.most_factor, config.most_factor)[own]
    points = (np.arange(len(codes)) + rng.random()) * (weights.sum() / len(codes))
    chosen = np.minimum(np.searchsorted(np.cumsum(weights), points), len(codes) - 1)
    return np.asfortranarray(codes[chosen])
