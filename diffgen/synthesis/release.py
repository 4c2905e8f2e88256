"""A release in memory: noisy measurements, and all that can be made from them for free."""

import secrets
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from diffgen.errors import UsageError
from diffgen.margins import Estimate, Statistic, estimate_from
from diffgen.measurements.records import Distance, Measurement, Measurements
from diffgen.measurements.steps import Step
from diffgen.model.consistency import cut_counts
from diffgen.model.estimators import ESTIMATORS
from diffgen.model.interface import Estimator
from diffgen.model.rows_per_person import RowsPerPerson
from diffgen.schema.domain import full_cut
from diffgen.schema.encoding import find_column
from diffgen.spec import Spec
from diffgen.spec.public_tables import key_texts
from diffgen.synthesis import frames, verdict
from diffgen.synthesis.chunking import Chunking
from diffgen.synthesis.chunks import Chunk, CopiedChunk, StoredChunk
from diffgen.synthesis.families import Families
from diffgen.synthesis.family_sampler import TableModels
from diffgen.synthesis.legend import generalize, read_legends
from diffgen.synthesis.links import Link, Pair, find_links, links_frame
from diffgen.synthesis.noisy_total import NoisyTotal
from diffgen.synthesis.numbering import Numbering
from diffgen.synthesis.replicates.interface import Replicator, by_table, margin_factor, with_copies
from diffgen.synthesis.replicates.piling import Piling
from diffgen.synthesis.replicates.reweighting import Reweighting
from diffgen.synthesis.table_release import TableRelease

# Replicates take their spare rows, and what they know of each column, from at least so many rows.
FEWEST_DONORS = 200
_RESULTS = (
    "spec",
    "measurements",
    "steps",
    "checked_pairs",
    "distance",
    "child_distances",
    "public_tables",
    "row_order",
)


class Release:
    """What `anonymize` returns. It holds nothing private, so all of it may be shared.

    With related tables, `table`, `counts`, `rows` and the like are of the root. `all_rows` has
    every table's rows, and `tables` every table's noisy counts and sums.
    """

    def __init__(
        self, spec: Spec, measurements: Iterable[Measurement], steps: Iterable[Step]
    ) -> None:
        self.spec = spec
        self.measurements = Measurements(measurements)
        self.steps = tuple(steps)
        # The pairs of columns that the paid check found near the source, under the revision of the
        # estimator whose rows it judged.
        self.checked_pairs: dict[str, frozenset[Pair]] = {}
        # What sizes the replicates, for the root and for each table below it. A release that did
        # not measure it has none.
        self.distance: Distance | None = None
        self.child_distances: tuple[Distance, ...] = ()
        self.public_tables: dict[str, pd.DataFrame] = {}
        # It only makes `rows()` repeatable. The noise was drawn before, without any seed.
        self.row_order = secrets.randbits(64)

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds results and no model, so that the model is free to change."""
        return {name: vars(self)[name] for name in _RESULTS}

    @cached_property
    def tables(self) -> dict[str, TableRelease]:
        """Each private table's `counts`, `totals` and `advice`, by its name, the root's first."""
        return {spec.table.name: TableRelease(spec, self.models) for spec in self.spec.table_specs}

    @property
    def _root(self) -> TableRelease:
        return self.tables[self.spec.table.name]

    @property
    def noisy_total(self) -> NoisyTotal:
        return self._root.noisy_total

    @property
    def total(self) -> int:
        """The best estimate of the number of rows."""
        return self.noisy_total.estimate

    @property
    def row_count(self) -> int:
        """How many synthetic rows it has: the `total`, or only a few if that is all noise."""
        return self.noisy_total.rows

    @property
    def sizes(self) -> RowsPerPerson | None:
        return self._root.sizes

    @cached_property
    def table(self) -> pd.DataFrame:
        """The generalized table: a row for each cell of the cut and each class."""
        frame = frames.counted_frame(self.spec.domain, self.measurements.cut, self.total)
        frame["_count"] = cut_counts(self.spec.domain, self._root.own, self.total).ravel()
        return frame

    @cached_property
    def cut(self) -> pd.DataFrame:
        """What each generalized value stands for, as in `released.NAME_cut`."""
        return frames.legend_frame(
            self.spec.table, full_cut(self.spec.domain, self.measurements.cut.axes)
        )

    @property
    def counts(self) -> pd.DataFrame:
        """Every noisy table, one under the other, as in `released.NAME_counts`."""
        return self._root.counts

    @cached_property
    def kept(self) -> dict[tuple[str, ...], pd.DataFrame]:
        """The table for each entry of the spec's `keep`."""
        kept = self.measurements.with_role("keep")
        return {
            tuple(group): frames.counted_frame(self.spec.domain, found, self.total)
            for group, found in zip(self.spec.document.keep, kept, strict=True)
        }

    @property
    def totals(self) -> dict[tuple[str, ...], pd.DataFrame]:
        """The table for each entry of the spec's `totals`, under its `of` and then its `by`."""
        return self._root.totals

    @cached_property
    def link_verdicts(self) -> list[Link]:
        """A marginal of capped rows cannot vouch for a table of all rows."""
        if self.noisy_total.is_noise:
            return []
        codes, own = self.first_chunk.rows.codes, self._root.own
        near = self.checked_pairs.get(self.estimator.revision, ())
        return find_links(
            self.spec.domain, codes, self.total, own.whole if self.sizes else own, near
        )

    @cached_property
    def links(self) -> pd.DataFrame:
        """A verdict on the rows for each two columns, as in `released.NAME_links`."""
        return links_frame(self.spec.domain, self.link_verdicts)

    @cached_property
    def advice(self) -> list[str]:
        """Where noise drowns the signal, by the noisy tables, and where extreme values begin."""
        if not self.spec.has_tables or self.noisy_total.is_noise:
            return self._root.advice
        return [f"{name}: {line}" for name, own in self.tables.items() for line in own.advice]

    @cached_property
    def verdict(self) -> str:
        """In a few sentences: what can be asked of it, of how small a group, and what helps."""
        if self.noisy_total.is_noise:
            return verdict.ALL_NOISE
        if self.spec.method == "paper":
            return verdict.paper_verdict(self.margin(), self.total)
        replicator, factor = self._replicator, self.margin_factor
        if replicator is None or factor is None:
            return verdict.NO_REPLICATES
        both = Families.joined([self.first_families, replicator.spare])
        copies = np.vstack([replicator.first_copies, replicator.spare_copies])
        shown = np.where(np.arange(len(copies)) < self.first_families.unit_count, self.copies, 0)
        samples = [
            verdict.ReplicatedRows(
                chunk.rows, shown[units], copies[units], own.noisy_total.rows, factor, empty
            )
            for chunk, units, own, empty in zip(
                both.chunks, both.units, self.tables.values(), self.empty_margins, strict=True
            )
        ]
        if not self.spec.has_tables:
            return verdict.rows_verdict(self.spec.table, samples[0])
        tables = zip(samples, self.tables.values(), strict=True)
        clear = [None if own.noisy_total.is_noise else sample for sample, own in tables]
        return verdict.tree_verdict(self.spec.schema.tables, clear)

    def margin(self, cells: int = 1) -> int:
        """The 95% margin for a sum of `_noisy_count` over this many rows of `table`."""
        return self.measurements.cut.noise.margin(cells)

    def rows(self, count: int | None = None) -> pd.DataFrame:
        """Synthetic rows with every column: `count` of them, or else `row_count`."""
        count = self.row_count if count is None else count
        return pd.concat(self.row_chunks(count), ignore_index=True)

    def all_rows(self, count: int | None = None) -> dict[str, pd.DataFrame]:
        """Each table's rows, by its name. Their keys join, and `count` is that of the root's."""
        chunks = list(self.table_chunks(self.row_count if count is None else count))
        tables = [pd.concat(parts, ignore_index=True) for parts in zip(*chunks, strict=True)]
        return self._by_name(tables)

    def generalize(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Raw rows mapped onto the cut. They are still true rows, and not private."""
        return generalize(read_legends(self.cut), frame)

    def row_chunks(self, count: int, *, compact: bool = False) -> Iterator[pd.DataFrame]:
        """The same rows as `rows(count)`, a few at a time, so that memory stays bounded."""
        return (tables[0] for tables in self.table_chunks(count, compact=compact))

    def table_chunks(self, count: int, *, compact: bool = False) -> Iterator[list[pd.DataFrame]]:
        """As `row_chunks`, with the rows of each private table."""
        if count < 0:
            raise UsageError("The number of rows cannot be negative.")
        numbering = Numbering(self.spec)
        return (numbering.decoded(own, compact=compact) for own in self._chunking.chunks(count))

    def _by_name(self, tables: list[pd.DataFrame]) -> dict[str, pd.DataFrame]:
        """A column that refers to a public table gets the type of its key, so that they join."""
        public = {name: frame.copy() for name, frame in self.public_tables.items()}
        stated = self.spec.document.public_tables or {}
        for own, rows in zip(self.spec.schema.tables, tables, strict=True):
            for link in (link for link in own.lookups if link.parent in public):
                parent, key = public[link.parent], stated[link.parent].key
                keys = find_column(parent, key).set_axis(key_texts(link.parent, parent, key))
                rows[link.column] = rows[link.column].map(keys)
        return dict(zip(self.tables, tables, strict=True)) | public

    @property
    def margin_factor(self) -> float | None:
        """A figure's 95% margin is this times the root mean square of its replicates' changes."""
        replicator = self._replicator
        return margin_factor(self.spec.replicates, replicator.reach) if replicator else None

    @property
    def empty_margin(self) -> float | None:
        """The least margin of a count of rows: about what a group that seems empty may hold."""
        return self.empty_margins[0] if self.empty_margins else None

    @property
    def empty_margins(self) -> list[float]:
        """That of each table. In a child table, a unit that goes unseen has several rows."""
        if (factor := self.margin_factor) is None:
            return []
        least = max(factor * self.copies, self.margin() if self.spec.method == "paper" else 0)
        return [least * own.rows_per_unit for own in self.tables.values()]

    def replicates(self) -> Iterator[Any]:
        """Each replicate's rows in turn. They differ from ours as ours do from the source.

        Each is a DataFrame like `rows()`. With several tables it is a dict, like `all_rows()`.
        """
        if self.margin_factor is None:
            raise UsageError("This release has no replicates, and so no margins.")
        chunks, schema = list(self._copied_chunks()), self.spec.schema
        parts = [Families(schema, tuple(own.replicated for own in tables)) for tables in chunks]
        pool = Families.joined(parts)
        each = np.zeros((pool.unit_count, self.spec.replicates), dtype=np.uint32)
        each[pool.root.people] = np.vstack([tables[0].copies for tables in chunks])
        decoded = (Numbering(self.spec).decoded(pool.repeated(own)) for own in each.T)
        return (self._by_name(own) if self._has_several_tables else own[0] for own in decoded)

    @property
    def _has_several_tables(self) -> bool:
        return bool(self.spec.has_tables or self.public_tables)

    def estimate(self, function: Statistic, *, counts: bool = False) -> Estimate:
        """The `value` of any function of the rows, and its 95% `margin` in the same shape.

        The function takes what `replicates` gives. It may give a number, an array, a Series or a
        DataFrame, which are matched by their labels. A figure that some replicate lacks has an
        infinite margin. If the figures are `counts` of rows, it is 0 there instead, and no margin
        is below the largest of `empty_margins`.
        """
        replicates, empty = self.replicates(), max(self.empty_margins) if counts else None
        rows = self.all_rows() if self._has_several_tables else self.rows()
        return estimate_from(function, rows, replicates, self.margin_factor or 0, empty)

    @property
    def estimator(self) -> Estimator[Any]:
        return ESTIMATORS[self.spec.method]

    @cached_property
    def models(self) -> TableModels:
        return TableModels(self.spec.schema, self.estimator, self.measurements)

    @cached_property
    def _chunking(self) -> Chunking:
        return Chunking(self.models, self.row_order)

    @property
    def copies(self) -> int:
        """How often a warehouse shows each row that it stores. Past a limit that is a sample."""
        return self._chunking.copies

    @property
    def stored_size(self) -> int:
        return self._chunking.stored_size

    @property
    def first_families(self) -> Families:
        """The first chunk of `all_rows(stored_size)`. Paid checks compare it with the source."""
        return self._chunking.first

    @property
    def first_chunk(self) -> Chunk:
        return self.first_families.root

    def stored_chunks(self) -> Iterator[list[StoredChunk]]:
        """Each table's rows as a warehouse stores them. The last are spare, of `_weight` 0."""
        return map(Numbering(self.spec).stored, self._copied_chunks())

    def _copied_chunks(self) -> Iterator[list[CopiedChunk]]:
        """The stored chunks and then the spare rows, with each row's copies in each replicate."""
        chunks = self._chunking.weighted_chunks()
        if self._replicator:
            return with_copies(self._replicator, chunks, self.row_order)
        return (
            by_table(own, weight, np.zeros((own.unit_count, 0), "u4")) for own, weight in chunks
        )

    @cached_property
    def _replicator(self) -> Replicator | None:
        count, distance = self.spec.replicates, self.distance
        if not (count and distance and distance.revision == self.estimator.revision):
            return None
        first, rng = self.first_families, np.random.default_rng([self.row_order, 0, 1])
        if self.spec.method == "paper":
            return Piling(self.measurements, count, first, self.copies, rng)
        is_enough = len(first.root.rows) >= FEWEST_DONORS
        donors = first if is_enough else next(self._chunking.chunks(FEWEST_DONORS))
        distances = [distance, *self.child_distances]
        return Reweighting(self.measurements, distances, count, first, self.copies, donors, rng)
