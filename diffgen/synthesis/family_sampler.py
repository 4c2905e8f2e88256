"""Fit a model of each table, and draw whole units from them, from the root down.

    P(family) = P(root row, its numbers of children) · ∏ P(child, its numbers of children | lineage)

A child's lineage is all that it inherits, and it has its previous sibling too. Tables that share a
parent are related only through that parent's lineage. Each model is fitted on synthetic parents
from the models above it, so it makes up for none of their errors, and adds none to them.
"""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from diffgen.arrays import Ints
from diffgen.measurements.noise import Noise
from diffgen.measurements.records import Measurements, Total
from diffgen.model.context import under_parents
from diffgen.model.interface import ConditionalModel, Estimator, Model
from diffgen.model.loglinear.estimator import LogLinearEstimator
from diffgen.model.rows import Rows
from diffgen.model.rows_per_person import RowsPerPerson
from diffgen.schema.axes import Axis
from diffgen.schema.context_codes import Lineage, Relations, lineage_of
from diffgen.schema.domain import Domain
from diffgen.schema.tables import Schema, Table
from diffgen.synthesis.calibration import Calibration
from diffgen.synthesis.children import draw_children
from diffgen.synthesis.chunks import Chunk
from diffgen.synthesis.config import FAMILIES
from diffgen.synthesis.families import Families
from diffgen.synthesis.noisy_total import NoisyTotal
from diffgen.synthesis.people import PersonSampler
from diffgen.synthesis.sampler import RowSampler

# Changes a table's freshly drawn rows in place: their own columns, and their numbers of children.
Adjustment = Callable[[int, Rows, Rows], None]


class Generation(NamedTuple):
    """A table's rows in a chunk, with each one's unit and what it hands down."""

    chunk: Chunk
    units: Ints
    lineage: Lineage


@dataclass(frozen=True, eq=False)
class FamilySampler:
    """Draws the tables of a tree, each from its model in `models`, which has its `rows_in_all`."""

    schema: Schema
    models: Callable[[int], Model]
    rows_in_all: Sequence[int]
    adjust: Adjustment | None = None

    def draw(self, roots: int, rng: np.random.Generator) -> Families:
        drawn = [self.draw_roots(roots, rng)]
        for position in range(1, len(self.schema.tables)):
            drawn.append(self.draw_below(drawn[self.schema.parent_of(position)], position, rng))
        return Families(self.schema, tuple(own.chunk for own in drawn))

    def draw_roots(self, size: int, rng: np.random.Generator) -> Generation:
        domain, units = self.schema.root.domain, np.arange(size)
        drawn = RowSampler(domain, self.models(0), self.rows_in_all[0]).draw(size, rng)
        rows, counts = self._adjusted(0, drawn)
        lineage = lineage_of(domain, rows.codes, rows.ticks, Relations.of_roots(size, counts))
        return Generation(Chunk(rows, units), units, lineage)

    def draw_below(self, above: Generation, position: int, rng: np.random.Generator) -> Generation:
        domain, model = self.schema.tables[position].domain, self.models(position)
        assert isinstance(model, ConditionalModel)
        drawn, parents = draw_children(
            domain, model, above.lineage, above.units, self.rows_in_all[position], rng
        )
        rows, counts = self._adjusted(position, drawn)
        relations = Relations(above.units[parents], counts, above.lineage.take(parents))
        lineage = lineage_of(domain, rows.codes, rows.ticks, relations)
        return Generation(Chunk(rows, parents), relations.units, lineage)

    def _adjusted(self, position: int, drawn: Rows) -> tuple[Rows, list[Ints]]:
        width, end = len(self.schema.tables[position].columns), drawn.codes.shape[1]
        rows, counts = drawn.select(range(width)), drawn.select(range(width, end))
        if self.adjust:
            self.adjust(position, rows, counts)
        return rows, [counts.ticks[k] for k in range(end - width)]


class TableModels:
    """The model of each table, fitted when it is first needed.

    While a release is being measured, `measurements` grows. A table's own must be complete before
    its model, or the parents of a table below it, are asked for.
    """

    def __init__(
        self, schema: Schema, estimator: Estimator[Any], measurements: Measurements
    ) -> None:
        self.schema, self.estimator, self.measurements = schema, estimator, measurements
        self._models, self._samples = dict[int, Model](), dict[int, Generation]()

    def model(self, position: int) -> Model:
        if position not in self._models:
            estimator = self.estimator
            if position:
                assert isinstance(estimator, LogLinearEstimator)
                estimator = estimator.under(self.parents(position))
            self._models[position] = estimator.fit(self.schema.tables[position], self.measurements)
        return self._models[position]

    def parents(self, position: int) -> Rows | None:
        """Synthetic parents to fit a child table on. Were none to have a child, each gets one."""
        if not position:
            return None
        above = self._sample(self.schema.parent_of(position))
        view = self.schema.tables[position].domain.view
        parents = under_parents(view, above.lineage, above.units)
        if (counts := parents.ticks[view.siblings_place]).any():
            return parents.take(counts > 0)
        parents.put(view.siblings_place, view.columns[view.siblings_place], counts + 1)
        return parents

    def _sample(self, position: int) -> Generation:
        """The same for the same measurements, as the models must be."""
        if position not in self._samples:
            sizes = [FAMILIES.sampled_rows] * len(self.schema.tables)
            sampler = FamilySampler(self.schema, self.model, sizes)
            rng = np.random.default_rng([0, position])
            if position:
                above = self._sample(self.schema.parent_of(position))
                above = self._thinned(above, position)
                self._samples[position] = sampler.draw_below(above, position, rng)
            else:
                self._samples[position] = sampler.draw_roots(FAMILIES.sampled_rows, rng)
        return self._samples[position]

    def _thinned(self, above: Generation, position: int) -> Generation:
        """The first units of a sample, which have about as many children as it should have rows."""
        relatives = self.schema.tables[position].domain.relatives
        assert relatives
        assert relatives.siblings is not None
        ticks, place = dict(above.lineage.ticks), relatives.siblings
        ticks[place] = ticks[place] if ticks[place].any() else ticks[place] + 1
        by_unit = np.bincount(above.units, ticks[place])
        last = np.searchsorted(np.cumsum(by_unit), FAMILIES.most_sampled_children)
        kept = np.flatnonzero(above.units <= last)
        lineage = Lineage(above.lineage.codes, ticks).take(kept)
        return Generation(above.chunk, above.units[kept], lineage)


class ChunkSampler:
    """Draws the chunks of a release of `count` root rows, each calibrated to the noisy totals.

    A chunk makes up for what those before it fell short by, so a `copy` goes on from where this is.
    """

    def __init__(self, models: TableModels, count: int) -> None:
        tables, measurements = models.schema.tables, models.measurements
        self._models, self._totals = models, [NoisyTotal.of(own, measurements) for own in tables]
        self._roots = max(self._totals[0].estimate, 1)
        self._sizes = [count, *(own.estimate * count // self._roots for own in self._totals[1:])]
        self._calibrations = [
            Calibration(table.domain, measurements.of_table(table.name).sums, size, total.estimate)
            for table, size, total in zip(tables, self._sizes, self._totals, strict=True)
        ]

    def __copy__(self) -> "ChunkSampler":
        other = object.__new__(ChunkSampler)
        vars(other).update(vars(self), _calibrations=list(map(copy, self._calibrations)))
        return other

    def draw(self, size: int, rng: np.random.Generator, *, is_calibrated: bool = True) -> Families:
        schema, share = self._models.schema, size / self._roots

        def adjust(position: int, rows: Rows, counts: Rows) -> None:
            self._calibrations[position].apply(rows, rng, share)
            for place, child in enumerate(schema.children_of(position)):
                _calibrate_children(
                    schema.tables[position], counts, place, self._totals[child], share, rng
                )

        if len(schema.tables) > 1:
            adjustment = adjust if is_calibrated else None
            return FamilySampler(schema, self._models.model, self._sizes, adjustment).draw(
                size, rng
            )
        chunk = self._draw_alone(schema.root, size, rng)
        if is_calibrated:
            self._calibrations[0].apply(chunk.rows, rng)
        return Families(schema, (chunk,))

    def _draw_alone(self, table: Table, size: int, rng: np.random.Generator) -> Chunk:
        model, count = self._models.model(0), self._sizes[0]
        sizes = RowsPerPerson.of(table, self._models.measurements)
        if not (sizes and isinstance(model, ConditionalModel)):
            return Chunk(RowSampler(table.domain, model, count).draw(size, rng), np.arange(size))
        rows, people = PersonSampler(table.domain, model, sizes, count).draw(size, rng)
        if table.ids.person:
            return Chunk(rows, people)
        order = rng.permutation(size)
        return Chunk(rows.take(order), people[order])


def _calibrate_children(
    parent: Table,
    counts: Rows,
    place: int,
    total: NoisyTotal,
    share: float,
    rng: np.random.Generator,
) -> None:
    """Move some numbers of children, if their sum is well off the child table's noisy total.

    Below the first level the model has seen only the parents that a cap reads, and the total knows
    of all. A sum that is near enough stays, as do regularities such as four wheels to a car.
    """
    assert parent.domain.relatives
    wanted, columns = total.rows * share, parent.domain.relatives.child_counts
    if abs(counts.ticks[place].sum() - wanted) <= FAMILIES.margin_share * total.margin * share + 1:
        return
    marginal, none = parent.marginal((Axis.whole(place, columns[place]),)), np.zeros(1, np.int64)
    sums, margins = np.array([float(total.rows)]), np.array([float(total.margin)])
    goal = Total("total", marginal, none, Noise(total.sd), sums, margins, none, none, None)
    Calibration(Domain(columns), [goal], len(counts), len(counts)).apply(counts, rng, share)
