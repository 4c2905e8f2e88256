"""DiffGen as published: Mohammed, Chen, Fung and Yu, KDD 2011, Algorithm 1.

A value's score depends on its own column and the class alone, so one pass of (column, class)
counts serves every choice.
"""

from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise

import numpy as np

from diffgen._domain import limits
from diffgen._domain.budgeting import paper_choice_epsilon
from diffgen._domain.columns import Column
from diffgen._domain.cut import Axis, Ints, cells
from diffgen._domain.spec import Spec
from diffgen._metered.counting import Counter
from diffgen._metered.mechanisms import Meter
from diffgen._metered.scores import Score, infogain_score, max_score
from diffgen._noisy.records import NoisyTable


@dataclass(frozen=True)
class Value:
    """A generalized value: a range of one column's leaves."""

    column: int
    start: int
    stop: int


def run_paper(spec: Spec, counter: Counter, meter: Meter) -> NoisyTable:
    label, columns, rounds = spec._label_axis, spec._columns, spec._keys.specializations or 0
    score = max_score() if spec._keys.score == "max" else infogain_score(label.size)
    epsilon = paper_choice_epsilon(spec, meter.left)
    counts = counter.counts([(Axis.leaves(i, columns[i]), label) for i in spec._features])
    below = {
        i: np.vstack([np.zeros_like(table[:1]), table.cumsum(axis=0)])
        for i, table in zip(spec._features, counts, strict=True)
    }

    def scores(column: int, edges: Ints) -> Ints:
        return score.of(np.diff(below[column][edges], axis=-2))

    def with_children(values: list[Value], purpose: str) -> dict[Value, tuple[int, ...]]:
        """Each value's children, as edges. Siblings hold disjoint rows and share one choice."""
        found = {value: _fixed_edges(columns[value.column], value) for value in values}
        ranges = [value for value in values if not found[value] and value.stop - value.start > 1]
        if ranges and rounds:
            options = [_two_way_splits(value) for value in ranges]
            scored = [scores(v.column, o) for v, o in zip(ranges, options, strict=True)]
            picks = _choose(meter, scored, epsilon, score, purpose)
            for value, option, pick in zip(ranges, options, picks, strict=True):
                found[value] = tuple(option[pick].tolist())
        return found

    # 1 and 2. Start at the roots, and choose a split point for each number.
    cut: dict[Value, tuple[int, ...]] = {}
    for i in spec._features:
        cut |= with_children([Value(i, 0, columns[i].size)], f"split point for {columns[i].name}")

    # 3. Replace one value by its children, h times.
    for done in range(1, rounds + 1):
        sizes = np.bincount([value.column for value in cut], minlength=len(columns)).tolist()
        total = cells([label, *_axes(spec, list(cut))])
        offered = [
            value
            for value, edges in cut.items()
            if edges and total + total // sizes[value.column] * (len(edges) - 2) <= limits.CELLS
        ]
        if not offered:
            break
        scored = np.array([scores(value.column, np.array(cut[value])) for value in offered])
        (pick,) = _choose(meter, [scored], epsilon, score, f"specialization {done}")
        chosen = offered[pick]
        children = [Value(chosen.column, *span) for span in pairwise(cut.pop(chosen))]
        if done < rounds:
            cut |= with_children(children, f"split points after specialization {done}")
        else:
            cut |= dict.fromkeys(children, ())

    # 4. Count every cell of the cut, per class, with all the ε that is left.
    axes = (*_axes(spec, list(cut)), label)
    used = tuple(axis for axis in axes if axis.size > 1 or axis is label)
    (true,) = counter.counts([used])
    return NoisyTable("cut", used, *meter.laplace(true, meter.left, "counts of the cut"))


def _choose(
    meter: Meter, groups: list[Ints], epsilon: Fraction, score: Score, why: str
) -> list[int]:
    return meter.choose(
        groups,
        epsilon,
        why,
        sensitivity=score.sensitivity,
        monotonic=score.monotonic,
        per_unit=score.per_unit,
        exponential=True,
    )


def _fixed_edges(column: Column, value: Value) -> tuple[int, ...]:
    """Children that the spec gives: a taxonomy node's, and missing beside the root's."""
    present = len(column.values)
    if value.stop - value.start == 1:
        return ()
    if column.taxonomy is None:
        return (0, present, value.stop) if value.stop > present else ()
    span = value.start, min(value.stop, present)
    node = next(node for node in column.taxonomy.root.walk() if (node.start, node.stop) == span)
    return tuple(
        sorted({value.start, *(child.stop for child in node.children), span[1], value.stop})
    )


def _two_way_splits(value: Value) -> Ints:
    points = range(value.start + 1, value.stop)
    return np.array([(value.start, point, value.stop) for point in points])


def _axes(spec: Spec, cut: list[Value]) -> list[Axis]:
    starts = {(value.column, value.start) for value in cut}
    return [
        Axis.of(
            i, np.cumsum([(i, leaf) in starts for leaf in range(spec._columns[i].size)]).tolist()
        )
        for i in spec._features
    ]
