"""Grow the adaptive method's cut from the top, one private choice a round.

A split is scored by the Gini impurity of the whole cut after it, so a column that only repeats what
the cut knows gains nothing.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from diffgen.domain.axes import Axis, Codes, Ints, Table, cells, count_codes
from diffgen.domain.columns import Column
from diffgen.domain.cost import Cost
from diffgen.methods.adaptive.plan import Sizes
from diffgen.privacy.mechanisms import Meter
from diffgen.privacy.scores import GINI_UNITS, impurity
from diffgen.spec import Spec

OFFERS_A_COLUMN = 3
# The gain that the noisy tables expect of a split counts at least TRUST times beside its true
# score, and more where that is needed for the best to stand LEAD noise scales above a useless one.
TRUST, LEAD = 2, 6


@dataclass(frozen=True)
class Split:
    """Take a run of a group's leaves, from `first` to `last`, out into a group of its own."""

    column: int
    first: int
    last: int

    def applied(self, axis: Axis) -> Axis:
        keys = axis.lookup.copy()
        run = keys[self.first : self.last + 1]
        run[run == axis.groups[self.first]] = -1
        return Axis.of(axis.column, keys.tolist())


def specialize(
    spec: Spec,
    sample: Codes,
    imagined: Ints,
    rows_each: float,
    meter: Meter,
    cost: Cost,
    sizes: Sizes,
) -> Table:
    """`imagined` comes from noisy tables alone, and each of its rows stands for `rows_each`."""
    label, each = spec.label_axis, cost / sizes.rounds
    cut = {i: Axis.whole(i, spec.columns[i]) for i in spec.features}
    for done in range(1, sizes.rounds + 1):
        # The offers and their offsets are post-processing. Only `true` reads the sample.
        size = cells([label, *cut.values()])
        offers, gains = [], []
        before = impurity(count_codes(imagined, _table(cut, label))).sum()
        for i, axis in cut.items():
            if size + size // axis.size <= sizes.cut_cells and (
                splits := splits_of(spec.columns[i], axis)
            ):
                expected = split_impurities(imagined, cut, label, splits)
                best = np.argsort(expected, kind="stable")[:OFFERS_A_COLUMN]
                offers.append([splits[k] for k in best])
                gains.append(rows_each * (before - expected[best]))
        if not offers:
            break
        gain, scale = np.concatenate(gains), each.noise(2 * GINI_UNITS * meter.max_rows).scale
        offsets = np.rint(gain * max(TRUST, LEAD * scale / max(gain.max(), GINI_UNITS)))
        true = np.concatenate([split_impurities(sample, cut, label, own) for own in offers])
        (pick,) = meter.choose(
            [offsets.astype(np.int64) - true],
            each,
            f"specialization {done}",
            sensitivity=2 * GINI_UNITS,
            monotonic=True,
            per_unit=GINI_UNITS,
        )
        chosen = [split for own in offers for split in own][pick]
        cut[chosen.column] = chosen.applied(cut[chosen.column])
    return _table(cut, label)


def _table(cut: Mapping[int, Axis], label: Axis) -> Table:
    return (*(axis for axis in cut.values() if axis.size > 1), label)


def splits_of(column: Column, axis: Axis) -> list[Split]:
    """A number splits at any point of its grid. A taxonomy gives up one node, or missing."""
    splits = []
    for members in axis.members():
        if column.taxonomy is None:
            spans = {(0, stop) for stop in range(1, len(members))}
        else:
            nodes = [(node.start, node.stop) for node in column.taxonomy.root.walk()]
            spans = {(a, b) for a, b in np.searchsorted(members, nodes).tolist()}
        splits += [
            Split(axis.column, members[a], members[b - 1])
            for a, b in sorted(spans)
            if 0 < b - a < len(members)
        ]
    return splits


def split_impurities(
    codes: Codes | Ints, cut: Mapping[int, Axis], label: Axis, splits: Sequence[Split]
) -> Ints:
    """The impurity, summed over every cell, of the cut after each of one column's splits."""
    axis = cut[splits[0].column]
    others = [other for other in cut.values() if other is not axis]
    # With the leaves laid out group by group, every split is a range, and so a difference of sums.
    place = np.argsort(np.argsort(axis.lookup, kind="stable"))
    table = (*others, Axis(axis.column, tuple(place.tolist())), label)
    counts = count_codes(codes, [a for a in table if a.size > 1]).reshape(
        -1, len(place), label.size
    )
    below = np.concatenate([np.zeros_like(counts[:, :1]), counts.cumsum(axis=1)], axis=1)
    groups = np.diff(below[:, np.append(0, np.cumsum(np.bincount(axis.lookup)))], axis=1)
    first, last = np.array([(split.first, split.last) for split in splits]).T
    taken, group = below[:, place[last] + 1] - below[:, place[first]], axis.lookup[first]
    before = impurity(groups).sum(axis=0)
    after = impurity(taken) + impurity(groups[:, group] - taken)
    totals: Ints = before.sum() - before[group] + after.sum(axis=0)
    return totals
