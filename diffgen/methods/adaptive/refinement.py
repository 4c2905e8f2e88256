"""Second counts of single columns, in bins that fit the rows. They follow from noisy tables."""

from collections.abc import Sequence

import numpy as np

from diffgen.arrays import Floats
from diffgen.measurements.records import Measurement
from diffgen.methods.adaptive.interim_model import Guess
from diffgen.methods.adaptive.one_way import BY_LABEL, bins_for
from diffgen.model.evidence import evidence_of
from diffgen.model.loglinear.estimator import fit_counts
from diffgen.schema.axes import Axes, Axis
from diffgen.schema.binning import binned
from diffgen.schema.columns import Column
from diffgen.schema.domain import Domain

# A tail is in doubt if rows that noise could hide at its end would move the mean by this share.
DOUBT = 0.15
# This share of the range, at its top, is counted alone, as capped values lie there.
TOP = 0.03


def closer(position: int, column: Column, counts: Floats, bins: int) -> Axis:
    """A number in bins that are narrow where the rows are, or else the commonest categories."""
    bins = max(bins, 2)
    if bins >= column.size:
        return Axis.leaves(position, column)
    if column.scale is None:
        rare = np.argsort(np.argsort(-counts)) >= bins
        return Axis.of(position, np.where(rare, -1, np.arange(len(counts))).tolist())
    mass = counts[: len(column.values)]
    tail = mass**0.3
    return binned(position, column, mass / mass.sum() + 0.7 * tail / tail.sum(), bins)


def looks_by_label(guess: Guess, most: int) -> list[Axes]:
    """The numbers most linked with the label, of those that their bins so far have blurred."""
    columns, label = guess.spec.columns, guess.label
    blurred = [
        i for i in guess.strength if columns[i].scale and guess.atoms[i].size < columns[i].size
    ]
    bins = min(bins_for(guess.room / label.size), BY_LABEL // label.size // 2)
    return [(closer(i, columns[i], guess.counts[i], bins), label) for i in blurred[:most]]


def looks_at_tails(
    domain: Domain, tables: Sequence[Measurement], most: int, noise: float
) -> list[Axes]:
    """The numbers whose means are most in doubt. `noise` is the mean error of their next cells."""
    found = []
    for i, (column, counts) in enumerate(
        zip(domain.columns, fit_counts(domain, tables), strict=True)
    ):
        evidence, present = evidence_of(tables, i), len(column.values)
        if column.scale is None or column.kind == "date" or present <= 2 or not evidence:
            continue
        middles = column.scale.middles()
        unexplained = max(
            e.counts[0, group] - counts[e.axis.lookup == group].sum()
            for e in evidence
            for group in [e.axis.groups[present - 1]]
        )
        hidden = min(e.variance for e in evidence) ** 0.5 + max(unexplained, 0)
        doubt = hidden * abs(middles).max() / (abs(middles) @ counts[:present] + 1e-9)
        if doubt > DOUBT:
            keys = closer(i, column, counts, bins_for(counts.sum() / noise / 3)).lookup.copy()
            keys[:present][middles >= middles[-1] - TOP * (middles[-1] - middles[0])] = -1
            found.append((doubt, Axis.of(i, keys.tolist())))
    return [(axis,) for _, axis in sorted(found, key=lambda entry: -entry[0])[:most]]
