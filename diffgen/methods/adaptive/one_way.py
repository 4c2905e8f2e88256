"""The adaptive method's first marginals: each column alone, or by the label.

A long number is first counted cheaply, in bins that are laid out blind. Its real bins then follow
its rows, however loose its bounds are. Their number grows with the cube root of SNR, which balances
the error of binning against that of noise.
"""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from diffgen.arrays import Floats
from diffgen.measurements.records import Measurement
from diffgen.methods.adaptive.config import AdaptiveConfig, BinConfig
from diffgen.methods.adaptive.grouping import hierarchy
from diffgen.methods.adaptive.plan import most_cells
from diffgen.model.allotment import leaf_widths
from diffgen.schema import limits
from diffgen.schema.axes import Axes, Axis, cells, joined
from diffgen.schema.binning import binned, blind_axis, weekday_axis, zero_leaf
from diffgen.schema.columns import Column
from diffgen.schema.tables import Table


def label_groups(table: Table, config: AdaptiveConfig) -> Axis:
    """What the first step counts. With no label that is all rows, as one group of any column."""
    if (place := table.label_place) is None:
        return Axis.whole(0, table.columns[0])
    column = table.columns[place]
    if column.taxonomy:
        return _at_most(column, Axis.leaves(place, column), limits.CLASSES)
    return blind_axis(place, column, config.bins.label_bins)


def coarse_label(
    table: Table, first: Measurement, noise: float, config: AdaptiveConfig
) -> tuple[Axis, Floats]:
    """The label in as many groups as every column can be counted by, and the noisy rows in each.

    `noise` is the mean error that one marginal would have for the whole budget.
    """
    (groups,), counts = first.axes, np.maximum(first.counts, 0).astype(float)
    column, bins = table.columns[groups.column], config.bins
    most = bins.merged_label_bins
    if column.taxonomy:
        afforded = int(counts.sum() / noise / len(table.domain.drawn_places) / bins.snr_per_class)
        most = max(bins.least_classes, afforded)
    if groups.size <= most:
        return groups, counts
    widths = leaf_widths(column)
    leaves = widths * ((counts + 1e-3) / np.bincount(groups.lookup, widths))[groups.lookup]
    label = (groups, *hierarchy(column, groups, leaves, 0, most))[-1]
    return label, np.bincount(label.lookup[groups.first_leaves], counts).astype(float)


def locating_marginals(
    table: Table, places: Sequence[int], snr: float, config: BinConfig
) -> list[Axes]:
    """Each of these numbers in a few bins, laid out blind."""
    live = table.domain.rulebook.live_leaves
    return [(blind_axis(i, table.columns[i], int(config.count(snr)), live(i)),) for i in places]


def valued_share(column: Column, counts: Floats) -> float:
    """The share of a number's rows that are neither missing nor zero, which its bins divide."""
    valued, zero = counts[: len(column.values)].sum(), zero_leaf(column)
    return max(float((valued if zero is None else valued - counts[zero]) / counts.sum()), 0)


def refined_axis(place: int, column: Column, counts: Floats, bins: int, config: BinConfig) -> Axis:
    """A number in bins that are narrow where the rows are, or else the commonest categories."""
    bins = max(bins, 2)
    if bins >= column.size:
        return Axis.leaves(place, column)
    if column.scale is None:
        rare = np.argsort(np.argsort(-counts)) >= bins
        return Axis.of(place, np.where(rare, -1, np.arange(len(counts))).tolist())
    mass = counts[: len(column.values)]
    tail = mass**config.tail_exponent
    mass = mass / mass.sum() + config.tail_weight * tail / tail.sum()
    return binned(place, column, mass, bins, zero_leaf(column))


def one_way_marginals(
    table: Table,
    label: Axis,
    by_label: Collection[int],
    located: Mapping[int, Floats],
    snr: float,
    adaptive: AdaptiveConfig,
) -> list[Axes]:
    """A marginal for each column, and for a date's weekdays. Those in `by_label` hold the label.

    `located` has the rows in each leaf of the numbers that have had a first look.
    """
    marginals: list[Axes] = []
    rulebook, config = table.domain.rulebook, adaptive.bins
    for i in table.domain.binned_places:
        column = table.columns[i]
        if i == table.label_place and label.size == column.size:
            continue
        classes = label.size if i in by_label else 1
        spread_share = valued_share(column, located[i]) if i in located else 1
        bins = int(config.count(snr * spread_share / classes))
        if i in located:
            axis = refined_axis(i, column, located[i], bins, config)
        else:
            axis = blind_axis(i, column, bins, rulebook.live_leaves(i))
        if i in rulebook.ruled:
            axis = joined([axis, rulebook.axis(i)])
        has_label = 1 < classes <= config.most_cells_by_label / axis.size
        marginals.append((axis, label) if has_label else (axis,))
        if weekdays := weekday_axis(i, column):
            marginals.append((weekdays,))
    # The longest marginals are cut down alike, a tenth at a time, until all fit in half the cells.
    sizes, most = np.array([cells(axes) for axes in marginals]), limits.LEAVES + 1
    while np.minimum(sizes, most).sum() > most_cells(table) / 2:
        most = most * 9 // 10
    return [
        axes if cells(axes) <= most else (_at_most(table.columns[axes[0].column], axes[0], most),)
        for axes in marginals
    ]


def _at_most(column: Column, axis: Axis, most: int) -> Axis:
    """The deepest level of the taxonomy that fits, or else runs of neighbouring groups.

    A level with under a quarter of the groups that are allowed would lose more than runs do.
    """
    if axis.size <= most:
        return axis
    paths = [*column.taxonomy.paths, ()][: column.size] if column.taxonomy else [()]
    for depth in range(max(map(len, paths)) - 1, 0, -1):
        level = Axis.of(axis.column, (path[:depth] for path in paths))
        if most / 4 < level.size <= most:
            return level
    return Axis.of(axis.column, (axis.lookup * most // axis.size).tolist())
