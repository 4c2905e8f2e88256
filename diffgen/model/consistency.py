"""Make one noisy marginal consistent: whole counts, none negative, with a given total.

That is the Euclidean projection onto the simplex (Duchi and others, ICML 2008), and then rounding.
"""

import numpy as np

from diffgen.arrays import Floats, Ints
from diffgen.measurements.records import Measurement, Measurements
from diffgen.schema.domain import Domain


def best_counts(noisy: Ints, total: float) -> Ints:
    """The nearest non-negative whole counts with this total.

    Merely zeroing the negative cells would inflate a sparse table, so all are lowered alike first.
    """
    flat, wanted = noisy.ravel().astype(float), round(total)
    if wanted <= 0:
        return np.zeros_like(noisy)
    falling = np.sort(flat)[::-1]
    levels = (np.cumsum(falling) - wanted) / np.arange(1, len(flat) + 1)
    lowered: Floats = np.maximum(flat - levels[falling > levels][-1], 0)
    whole = np.diff(np.rint(np.cumsum(lowered)), prepend=0)
    return whole.astype(np.int64).reshape(noisy.shape)


def possible_counts(domain: Domain, measurement: Measurement, total: float) -> Ints:
    """The best counts, with none in a cell that a rule forbids."""
    possible, counts = domain.rulebook.possible(measurement.axes), np.zeros_like(measurement.counts)
    counts[possible] = best_counts(measurement.counts[possible], total)
    return counts


def cut_counts(domain: Domain, measurements: Measurements, total: float) -> Ints:
    """The best counts of the generalized table.

    With people, the paper's method counts its classes apart. Each class then keeps its own total.
    """
    cut, counted = measurements.cut, measurements.whole.with_role("detail")
    classes = [found for found in counted if found.axes == cut.axes[-1:]]
    if not (classes and measurements.with_role("sizes")):
        return possible_counts(domain, cut, total)
    possible, counts = domain.rulebook.possible(cut.axes), np.zeros_like(cut.counts)
    for k, rows in enumerate(possible_counts(domain, classes[0], total)):
        own = possible & (np.arange(cut.axes[-1].size) == k)
        counts[own] = best_counts(cut.counts[own], rows if own.any() else 0)
    return counts
