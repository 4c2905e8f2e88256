"""One consistent model of all the noisy tables, from which rows are drawn.

The class comes first, then each column given the class and the earlier columns that share a table
with it. Columns that no table joins are independent within a class: no correlation is invented.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from diffgen.domain.axes import Floats, Ints, cells
from diffgen.results.model.conditional import Conditional
from diffgen.results.model.fitting import Evidence, fit_conditional
from diffgen.results.records import Measurement
from diffgen.spec import Spec

# The rows that a fit is made on, and its steps. A rough fit only guides the next choices.
FULL_FIT, ROUGH_FIT = (20_000, 80), (8_000, 25)


@dataclass(frozen=True, eq=False)
class Model:
    spec: Spec
    class_counts: Floats
    conditionals: tuple[Conditional, ...]

    @classmethod
    def fit(cls, spec: Spec, tables: Sequence[Measurement], *, rough: bool = False) -> "Model":
        rows, steps = ROUGH_FIT if rough else FULL_FIT
        rng, label = np.random.default_rng(0), spec.label_axis
        class_counts = estimate_classes(spec, tables)
        total = max(1.0, class_counts.sum())
        codes = _with_classes(spec, class_counts, enough_rows(total, rows), rng)
        conditionals, order = [], _order(spec, tables)
        # The matrices are small, and threads would only wait for each other.
        with threadpool_limits(1):
            for done, i in enumerate(order):
                evidence = [e for t in tables if (e := _evidence(spec, t, i, order[:done]))]
                conditionals.append(
                    fit_conditional(spec.columns[i], label, evidence, codes, total, steps)
                )
                codes[:, i] = conditionals[-1].draw(spec.columns[i], codes, label, rng)
        return cls(spec, class_counts, tuple(conditionals))

    @property
    def total(self) -> float:
        return max(1.0, float(self.class_counts.sum()))

    def sample(self, rows: int, rng: np.random.Generator) -> Ints:
        codes = _with_classes(self.spec, self.class_counts, rows, rng)
        for conditional in self.conditionals if rows else ():
            i = conditional.atoms.column
            codes[:, i] = conditional.draw(self.spec.columns[i], codes, self.spec.label_axis, rng)
        return codes


def enough_rows(total: float, most: int) -> int:
    """A small table is stood for by a few times its own size."""
    return min(most, 500 + round(4 * total))


def estimate_classes(spec: Spec, tables: Sequence[Measurement]) -> Floats:
    """Rows in each class: the mean of what each table says, weighted by its precision."""
    label = spec.label_axis
    by_class = [table for table in tables if label in table.axes]
    sums = [np.moveaxis(t.counts, t.axes.index(label), 0).reshape(label.size, -1) for t in by_class]
    weights = [1 / (t.counts.size * t.noise.sd**2 + 1e-9) for t in by_class]
    counts: Floats = np.average([s.sum(axis=1) for s in sums], axis=0, weights=weights)
    return np.maximum(counts, 0)


def _with_classes(spec: Spec, class_counts: Floats, rows: int, rng: np.random.Generator) -> Ints:
    codes = np.zeros((rows, len(spec.columns)), dtype=np.int64, order="F")
    edges = np.cumsum(class_counts + 1e-9)
    points = (rng.permutation(rows) + 0.5) / max(rows, 1) * edges[-1]
    codes[:, spec.label_axis.column] = np.searchsorted(edges[:-1], points)
    return codes


def _order(spec: Spec, tables: Sequence[Measurement]) -> list[int]:
    """Next is always the column most tied to those before it, so parents tend to be related."""
    ties, left = np.zeros((len(spec.columns),) * 2), spec.features
    for rank, table in enumerate(tables):
        members = [axis.column for axis in table.axes if axis.column in left]
        if len(members) > 1:
            tie = 0.1 if table.role == "cut" else 1
            ties[np.ix_(members, members)] += tie / (1 + rank / len(tables))
    order: list[int] = []
    while left:
        order.append(max(left, key=lambda i: (ties[i, order].sum(), ties[i, i])))
        left.remove(order[-1])
    return order


def _evidence(spec: Spec, table: Measurement, position: int, done: list[int]) -> Evidence | None:
    """What a table says of one column and those before it. The later ones are summed away."""
    axes = {axis.column: axis for axis in table.axes}
    if position not in axes:
        return None
    label = (spec.label_axis,) if spec.label_axis.column in axes else ()
    parents = tuple(axes[i] for i in done if i in axes)
    kept = (*label, *parents, axes[position])
    counts = np.moveaxis(table.counts, [table.axes.index(axis) for axis in kept], range(len(kept)))
    summed = counts.reshape(cells(kept), -1)
    variance = summed.shape[1] * table.noise.sd**2 + 0.25
    seen = summed.sum(axis=1).reshape(-1, kept[-1].size).astype(float)
    return Evidence(label, parents, kept[-1], seen, variance, table.role == "cut")
