"""DiffGen as published: Mohammed, Chen, Fung and Yu, KDD 2011, Algorithm 1.

A value's score depends on its own column and the class alone, so one pass of (column, class)
counts serves every choice.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from diffgen.domain import limits
from diffgen.domain.axes import Axis, Ints, cells
from diffgen.domain.columns import Column
from diffgen.domain.cost import Cost
from diffgen.methods.planning import PlannedStep
from diffgen.privacy.counting import Counter
from diffgen.privacy.measuring import measure
from diffgen.privacy.mechanisms import Meter
from diffgen.privacy.scores import Score, infogain_score, max_score
from diffgen.results.records import Measurement
from diffgen.spec import Spec


@dataclass(frozen=True)
class Value:
    """A generalized value: a range of one column's leaves."""

    column: int
    start: int
    stop: int


@dataclass(frozen=True)
class Paper:
    spec: Spec

    @property
    def rounds(self) -> int:
        return self.spec.document.specializations or 0

    def choice_cost(self, budget: Cost) -> Cost:
        """ε′ = ε / (2(A + 2h)), for A numeric columns and h specializations."""
        return budget / (2 * max(1, len(self.spec.numeric_features) + 2 * self.rounds))

    def plan(self, budget: Cost, rows: int) -> list[PlannedStep]:
        numbers, choice = len(self.spec.numeric_features), self.choice_cost(budget)
        points = choice * (numbers + self.rounds if numbers else 0)
        choices = choice * self.rounds
        left = budget - points - choices
        return [
            PlannedStep("split points for numbers and dates, at most", points),
            PlannedStep(f"{self.rounds} specializations, by {self.spec.document.score}", choices),
            PlannedStep("counts of the cut, with all that is left: at least", left, left),
        ]

    def run(self, counter: Counter, meter: Meter, kept: Sequence[Measurement]) -> list[Measurement]:
        return _algorithm_1(self.spec, counter, meter, self.rounds, self.choice_cost(meter.left))


def _algorithm_1(
    spec: Spec, counter: Counter, meter: Meter, rounds: int, choice: Cost
) -> list[Measurement]:
    label, columns = spec.label_axis, spec.columns
    score = max_score() if spec.document.score == "max" else infogain_score(label.size)
    counts = counter.counts([(Axis.leaves(i, columns[i]), label) for i in spec.features])
    below = {
        i: np.vstack([np.zeros_like(table[:1]), table.cumsum(axis=0)])
        for i, table in zip(spec.features, counts, strict=True)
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
            picks = _choose(meter, scored, choice, score, purpose)
            for value, option, pick in zip(ranges, options, picks, strict=True):
                found[value] = tuple(option[pick].tolist())
        return found

    # 1 and 2. Start at the roots, and choose a split point for each number.
    cut: dict[Value, tuple[int, ...]] = {}
    for i in spec.features:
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
        (pick,) = _choose(meter, [scored], choice, score, f"specialization {done}")
        chosen = offered[pick]
        children = [Value(chosen.column, *span) for span in pairwise(cut.pop(chosen))]
        if done < rounds:
            cut |= with_children(children, f"split points after specialization {done}")
        else:
            cut |= dict.fromkeys(children, ())

    # 4. Count every cell of the cut, per class, with all the ε that is left.
    axes = (*_axes(spec, list(cut)), label)
    used = tuple(axis for axis in axes if axis.size > 1 or axis is label)
    return measure(spec.domain, counter, meter, "cut", [used], [meter.left])


def _choose(meter: Meter, groups: list[Ints], cost: Cost, score: Score, why: str) -> list[int]:
    return meter.choose(
        groups,
        cost,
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
            i, np.cumsum([(i, leaf) in starts for leaf in range(spec.columns[i].size)]).tolist()
        )
        for i in spec.features
    ]
