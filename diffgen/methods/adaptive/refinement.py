"""Second measurements of single columns, in bins that fit the rows.

The first bins were laid out blind. These follow the model's counts, so they are narrow where the
rows are. All of it follows from noisy marginals.
"""

import numpy as np

from diffgen.arrays import Floats
from diffgen.methods.adaptive.config import BinConfig
from diffgen.methods.adaptive.interim_model import InterimModel
from diffgen.methods.adaptive.one_way import bins_for, refined_axis, valued_share
from diffgen.model.evidence import evidence_of
from diffgen.schema.axes import Axes, Axis
from diffgen.schema.binning import binned
from diffgen.schema.columns import Column


def refinements_of_tails(interim: InterimModel, most: int) -> dict[Axes, float]:
    """The numbers whose means are the least certain. `noise` is the mean error of their next cells.

    A mean's uncertainty is what the rows that noise could hide in the last bin would add to it.
    """
    config, found = interim.config.bins, []
    domain, measurements = interim.table.domain, interim.model.measurements
    for i, counts in interim.leaf_counts.items():
        column = domain.columns[i]
        evidence, present = evidence_of(measurements, i), len(column.values)
        if i not in domain.drawn_places:
            continue
        if column.scale is None or not column.is_amount or present <= 2 or not evidence:
            continue
        middles = column.scale.middles()
        unexplained = max(
            e.counts[0, group] - counts[e.axis.lookup == group].sum()
            for e in evidence
            for group in [e.axis.groups[present - 1]]
        )
        hidden = min(e.variance for e in evidence) ** 0.5 + max(unexplained, 0)
        error = hidden * abs(middles).max() / (abs(middles) @ counts[:present] + 1e-9)
        if error > config.tail_error:
            bins = bins_for(interim.snr * valued_share(column, counts) / config.tail_snr_divisor, config)
            keys = refined_axis(i, column, counts, bins, config).lookup.copy()
            top = middles[-1] - config.top_share * (middles[-1] - middles[0])
            keys[:present][middles >= top] = -1
            found.append((error, Axis.of(i, keys.tolist())))
    return {(axis,): error for error, axis in sorted(found, key=lambda entry: -entry[0])[:most]}
