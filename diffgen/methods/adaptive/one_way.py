"""The adaptive method's first tables, which are laid out before the model knows anything."""

from collections.abc import Collection

import numpy as np

from diffgen.arrays import Floats
from diffgen.measurements.records import Measurement
from diffgen.methods.adaptive.grouping import ladder
from diffgen.methods.adaptive.plan import most_cells
from diffgen.model.allotment import leaf_widths
from diffgen.schema import limits
from diffgen.schema.axes import Axes, Axis, cells, joined
from diffgen.schema.binning import survey_axis, weekday_axis
from diffgen.schema.tables import Table

# A label that is a number is first counted in this many bins, and then merged into a few.
LABEL_BINS, MERGED_BINS = 16, 4
# The most cells of a column's table by the label, and the most bins of a number.
BY_LABEL, MOST_BINS = 4_000, 200


def label_groups(spec: Table) -> Axis:
    """What the first step counts. With no label that is all rows, as one group of any column."""
    if (place := spec.label_place) is None:
        return Axis.whole(0, spec.columns[0])
    column = spec.columns[place]
    if column.taxonomy:
        return _at_most(spec, Axis.leaves(place, column), limits.CLASSES)
    return survey_axis(place, column, LABEL_BINS)


def coarse_label(spec: Table, first: Measurement, noise: float) -> tuple[Axis, Floats]:
    """The label in as many groups as every column can be counted by, and the noisy rows in each.

    `noise` is the mean error that one table would have for the whole budget.
    """
    (groups,), counts = first.axes, np.maximum(first.counts, 0).astype(float)
    column = spec.columns[groups.column]
    most = max(5, int(counts.sum() / noise / len(spec.columns) / 120))
    most = most if column.taxonomy else MERGED_BINS
    if groups.size <= most:
        return groups, counts
    widths = leaf_widths(column)
    leaves = widths * ((counts + 1e-3) / np.bincount(groups.lookup, widths))[groups.lookup]
    label = (groups, *ladder(column, groups, leaves, 0, most))[-1]
    return label, np.bincount(label.lookup[groups.first_leaves], counts).astype(float)


def bins_for(room: float) -> int:
    """For a number whose rows are `room` times the noise in a bin."""
    return int(min(max(5 * room ** (1 / 3), 4), MOST_BINS))


def survey_tables(spec: Table, label: Axis, by_label: Collection[int], room: float) -> list[Axes]:
    """A table for each column, and for a date's weekdays. `room` is the rows over their noise."""
    tables: list[Axes] = []
    book = spec.domain.rulebook
    for i, column in enumerate(spec.columns):
        if i == spec.label_place and label.size == column.size:
            continue
        classes = label.size if i in by_label else 1
        axis = survey_axis(i, column, bins_for(room / classes**1.4), book.live_leaves(i))
        if i in book.ruled:
            axis = joined([axis, book.axis(i)])
        tables.append((axis, label) if 1 < classes <= BY_LABEL / axis.size else (axis,))
        if weekdays := weekday_axis(i, column):
            tables.append((weekdays,))
    # The longest tables are cut down alike, until all fit in half of the cells.
    sizes, most = np.array([cells(table) for table in tables]), limits.LEAVES + 1
    while np.minimum(sizes, most).sum() > most_cells(spec) / 2:
        most = most * 9 // 10
    return [t if cells(t) <= most else (_at_most(spec, t[0], most),) for t in tables]


def _at_most(spec: Table, axis: Axis, most: int) -> Axis:
    """The deepest level of the taxonomy that fits, or else runs of neighbouring groups."""
    if axis.size <= most:
        return axis
    column = spec.columns[axis.column]
    paths = [*column.taxonomy.paths, ()][: column.size] if column.taxonomy else [()]
    for depth in range(max(map(len, paths)) - 1, 0, -1):
        level = Axis.of(axis.column, (path[:depth] for path in paths))
        if most / 4 < level.size <= most:
            return level
    return Axis.of(axis.column, (axis.lookup * most // axis.size).tolist())
