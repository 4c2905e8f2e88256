"""Marginals that say how much a row stands for, which are measured without being chosen.

A row that is read stands for more rows if its person has many, and for more of the population if
its survey weight is large. A weak link with either shifts every figure of a column the same way.
So each column is measured against a few classes of these *anchors*, as in post-stratification. In
long sequences a row's place is one too, as it holds each column to its course over time.
"""

import math
from itertools import islice

import numpy as np

from diffgen.arrays import Floats
from diffgen.methods.adaptive.grouping import finest_within, split_line
from diffgen.methods.adaptive.interim_model import InterimModel
from diffgen.schema.axes import Axes, Axis
from diffgen.schema.tables import Table


def anchored_marginals(interim: InterimModel, anchors: list[int]) -> list[Axes]:
    """Each column by each anchor. A column that starts a sequence is also counted by its place."""
    domain, config, found = interim.table.domain, interim.config.anchors, list[Axes]()
    for anchor in anchors:
        if (classes := _classes(interim, anchor)).size == 1:
            continue
        smallest = np.bincount(classes.lookup, interim.leaf_counts[anchor]).min()
        most = max(config.least_groups, smallest / interim.noise / config.rows_per_noise)
        most = min(most, config.most_groups)
        for i in domain.drawn_places:
            if (
                i != anchor
                and (anchor not in domain.given_places or i in domain.child_places)
                and (axis := _grouped(interim, i, most))
            ):
                found.append((axis, classes))
        # A date that follows an ancestor's has no links, but is retimed by its unit's rows.
        for gap in domain.ancestor_gaps if anchor in domain.parent_places else ():
            if axis := finest_within(interim.hierarchy_of(gap.follower), most):
                found.append((axis, classes))
    return found + _step_marginals(interim)


def most_shifted(interim: InterimModel, marginals: list[Axes], anchors: list[int]) -> list[Axes]:
    """Those of these marginals whose column the model shifts the most for what rows stand for."""
    codes, shifts = interim.synthetic, dict[Axes, float]()
    for axes in (axes for axes in marginals if axes[-1].column in anchors):
        groups = axes[0].lookup[codes[:, axes[0].column]]
        weights = _stands_for(interim.table, axes[-1].column)[codes[:, axes[-1].column]]
        shifts[axes] = np.abs(np.bincount(groups, weights / weights.mean() - 1)).sum()
    count = math.ceil(len(shifts) * interim.config.anchors.again_columns)
    return sorted(shifts, key=lambda axes: -shifts[axes])[:count]


def _stands_for(table: Table, anchor: int) -> Floats:
    """What a row that is read stands for, by its leaf of an anchor. A missing weight is none."""
    column = table.columns[anchor]
    assert column.scale
    values = np.maximum(column.scale.middles(), 1)
    if column.name != table.weight and anchor not in table.domain.child_count_places:
        values = np.maximum(values / table.max_rows, 1)
    return np.append(values, 1e-9)[: column.size]


def _step_marginals(interim: InterimModel) -> list[Axes]:
    """The rows still to come must fit into the time that is left, so both bear on a step."""
    domain, config, found = interim.table.domain, interim.config.anchors, list[Axes]()
    context = domain.context
    for step in domain.steps:
        assert context
        assert context.before is not None
        assert context.after is not None
        is_first = Axis.of(context.before, np.arange(len(interim.leaf_counts[context.before])) > 0)
        later = _grouped(interim, context.after, config.classes)
        places = step.place, step.start, domain.place_moved_by(step)
        own, start, end = (_grouped(interim, i, config.step_groups) for i in places)
        wanted: list[tuple[Axis | None, ...]] = [(own, later), (own, start), (end, later, is_first)]
        if gap := domain.gap_moved_by(step):
            wanted.append((end, _grouped(interim, gap.leader, config.step_groups)))
        if (label := context.previous.get(interim.label.column)) and interim.label.size > 1:
            wanted.append((own, _grouped(interim, label, config.step_groups)))
        found += [tuple(filter(None, axes)) for axes in wanted if all(axes)]
    return found


def _classes(interim: InterimModel, anchor: int) -> Axis:
    """The classes that best explain an anchor's logarithm, among all that the rows stand for."""
    table, config, read = interim.table, interim.config.anchors, interim.leaf_counts[anchor]
    column = table.columns[anchor]
    assert column.scale
    values = np.maximum(column.scale.middles() + (anchor in table.domain.given_places), 1)
    stood_for = (read * _stands_for(table, anchor))[: len(values)]
    classes = Axis.whole(anchor, column)
    for keys in islice(split_line(stood_for, np.log(values)[:, None], 0), config.classes - 1):
        finer = Axis.of(anchor, [*keys.tolist(), 0][: column.size])
        if np.bincount(finer.lookup, read).min() < config.least_class_in_noise * interim.noise:
            break
        classes = finer
    return classes


def _grouped(interim: InterimModel, place: int, most: float) -> Axis | None:
    return finest_within(interim.hierarchies.get(place, ()), most)
