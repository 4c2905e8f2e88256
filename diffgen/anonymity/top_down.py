"""Top-down specialization: Fung, Wang and Yu, ICDE 2005.

Every column starts at its root. Each round makes the specialization with the best information gain
for the anonymity that it costs, among those that break no model, until there is none.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from diffgen.anonymity.models import Groups, PrivacyModel
from diffgen.arrays import Codes, Ints
from diffgen.errors import DataError
from diffgen.privacy.scores import information_gain
from diffgen.schema.axes import Axis, count_codes
from diffgen.schema.columns import Column
from diffgen.schema.tables import Table

Edges = tuple[int, ...]


@dataclass(eq=False)
class _Value:
    """A value of the cut. `options` are its ways to split with their gains, the best last."""

    column: int
    rows: Ints
    options: list[tuple[float, Edges]]


def specialize(
    table: Table, codes: Codes, quasi: Sequence[int], sensitive: int, models: Sequence[PrivacyModel]
) -> list[Axis]:
    """The cut: an axis for each quasi-identifier."""
    partition = _Partition(codes, sensitive, ordered=table.columns[sensitive].scale is not None)
    whole = Groups(partition.counts, partition.ordered)
    if broken := [model for model in models if not model.holds(whole)]:
        raise DataError(f"{broken[0]} fails even with every row in one group. Ask for less.")
    starts = {i: {0} for i in quasi}
    values = [_value(table, codes, i, 0, table.columns[i].size) for i in quasi]
    while scores := {v: s for v in values if (s := _score(v, partition, models)) is not None}:
        best = max(scores, key=scores.__getitem__)
        _, edges = best.options[-1]
        partition.split(best, edges)
        starts[best.column].update(edges[:-1])
        values = [value for value in scores if value is not best]
        values += [_value(table, codes, best.column, *span) for span in pairwise(edges)]
    return [
        Axis.of(i, np.cumsum([leaf in starts[i] for leaf in range(table.columns[i].size)]).tolist())
        for i in quasi
    ]


class _Partition:
    """Each row's group, and each group's counts of the sensitive values that occur."""

    def __init__(self, codes: Codes, sensitive: int, *, ordered: bool) -> None:
        self.codes, self.ordered = codes, ordered
        self.secrets = np.unique(codes[:, sensitive], return_inverse=True)[1]
        self.groups = np.zeros(len(codes), dtype=np.int64)
        self.counts = np.bincount(self.secrets)[np.newaxis]

    def after(self, value: _Value, edges: Edges) -> tuple[Ints, Ints]:
        """The groups of the value's rows and all groups' counts, were it split. Some are empty."""
        branches = np.searchsorted(edges[1:-1], self.codes[value.rows, value.column], side="right")
        touched = np.bincount(self.groups[value.rows], minlength=len(self.counts)) > 0
        fresh = (touched.cumsum() - 1)[self.groups[value.rows]] * (len(edges) - 1) + branches
        width = self.counts.shape[1]
        cells = fresh * width + self.secrets[value.rows]
        counts = np.bincount(cells, minlength=(fresh.max() + 1) * width).reshape(-1, width)
        return fresh + len(self.counts), np.vstack([self.counts * ~touched[:, np.newaxis], counts])

    def split(self, value: _Value, edges: Edges) -> None:
        self.groups[value.rows], counts = self.after(value, edges)
        filled = counts.any(axis=1)
        self.groups, self.counts = (filled.cumsum() - 1)[self.groups], counts[filled]


def _score(value: _Value, partition: _Partition, models: Sequence[PrivacyModel]) -> float | None:
    """InfoGain / (AnonyLoss + 1) of the best valid option. One that is invalid stays so."""
    while value.options:
        gain, edges = value.options[-1]
        _, counts = partition.after(value, edges)
        groups = Groups(counts[counts.any(axis=1)], partition.ordered)
        if all(model.holds(groups) for model in models):
            return gain / (int(partition.counts.sum(axis=1).min() - groups.sizes.min()) + 1)
        value.options.pop()
    return None


def _value(table: Table, codes: Codes, column: int, start: int, stop: int) -> _Value:
    """A value whose rows are all of one class has nothing to gain, and so no options."""
    rows = np.flatnonzero((start <= codes[:, column]) & (codes[:, column] < stop))
    counts = count_codes(
        codes[rows], (Axis.leaves(column, table.columns[column]), table.label_axis)
    )
    splits = _splits(table.columns[column], start, stop, np.flatnonzero(counts.sum(axis=1)))
    if not splits or np.count_nonzero(counts.sum(axis=0)) < 2:
        return _Value(column, rows, [])
    below = np.vstack([np.zeros_like(counts[:1]), counts.cumsum(axis=0)])
    gains = information_gain(np.diff(below[np.array(splits)], axis=-2))
    return _Value(column, rows, sorted(zip(gains.tolist(), splits, strict=True)))


def _splits(column: Column, start: int, stop: int, filled: Ints) -> list[Edges]:
    """A taxonomy node's children, or a range cut at each point of the grid that parts its rows."""
    present = min(stop, len(column.values))
    if stop - start == 1:
        return []
    if column.taxonomy is None:
        return [(start, point, stop) for point in filled[1:].tolist()]
    node = next(n for n in column.taxonomy.root.walk() if (n.start, n.stop) == (start, present))
    return [tuple(sorted({start, *(child.stop for child in node.children), present, stop}))]
