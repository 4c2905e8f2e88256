"""A release in memory: noisy measurements, and all that can be made from them for free."""

import secrets
from collections.abc import Iterable, Iterator
from copy import copy
from dataclasses import replace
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
from diffgen.model.interface import ConditionalModel, Estimator, Model
from diffgen.model.rows import Rows
from diffgen.model.rows_per_person import RowsPerPerson
from diffgen.model.unread import UnreadRows
from diffgen.schema import limits
from diffgen.schema.domain import full_cut
from diffgen.spec import Spec
from diffgen.synthesis import frames, verdict
from diffgen.synthesis.advice import advise, all_noise_advice, people_advice, unadjusted_advice
from diffgen.synthesis.calibration import Calibration
from diffgen.synthesis.chunks import Chunk, CopiedChunk, Numbering, StoredChunk
from diffgen.synthesis.legend import generalize, read_legends
from diffgen.synthesis.links import Link, Pair, find_links, links_frame
from diffgen.synthesis.noisy_total import NoisyTotal
from diffgen.synthesis.people import PersonSampler
from diffgen.synthesis.replicates.interface import Replicator, margin_factor, with_copies
from diffgen.synthesis.replicates.piling import Piling
from diffgen.synthesis.replicates.reweighting import Reweighting
from diffgen.synthesis.sampler import RowSampler
from diffgen.synthesis.totals import total_advice, total_frame

# Rows are drawn in chunks of the lesser of these sizes, or of up to twice that. Larger chunks
# are balanced better, and take more memory.
ROWS_A_CHUNK, VALUES_A_CHUNK = 200_000, 4_000_000
# Replicates take their spare rows, and what they know of each column, from at least so many rows.
FEWEST_DONORS = 200
_RESULTS = ("spec", "measurements", "steps", "checked_pairs", "distance", "row_order")


class Release:
    """What `anonymize` returns. It holds nothing true, so all of it may be shared."""

    def __init__(
        self, spec: Spec, measurements: Iterable[Measurement], steps: Iterable[Step]
    ) -> None:
        self.spec = spec
        self.measurements = Measurements(measurements)
        self.steps = tuple(steps)
        # The pairs of columns that the paid check found near the source, under the revision of the
        # estimator whose rows it judged.
        self.checked_pairs: dict[str, frozenset[Pair]] = {}
        # What sizes the replicates. A release that did not measure it has none.
        self.distance: Distance | None = None
        # It only makes `rows()` repeatable. The noise was drawn before, without any seed.
        self.row_order = secrets.randbits(64)

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds results and no model, so that the model is free to change."""
        return {name: vars(self)[name] for name in _RESULTS}

    @cached_property
    def noisy_total(self) -> NoisyTotal:
        return NoisyTotal.of(self.spec.table, self.measurements)

    @property
    def total(self) -> int:
        """The best estimate of the number of rows."""
        return self.noisy_total.estimate

    @property
    def row_count(self) -> int:
        """How many synthetic rows it has: the `total`, or only a few if that is all noise."""
        return self.noisy_total.rows

    @cached_property
    def sizes(self) -> RowsPerPerson | None:
        """People by their number of rows. None for independent rows, and for formats 1 and 2."""
        return RowsPerPerson.of(self.spec.table, self.measurements)

    @cached_property
    def table(self) -> pd.DataFrame:
        """The generalized table: a row for each cell of the cut and each class."""
        frame = frames.counted_frame(self.spec.domain, self.measurements.cut, self.total)
        frame["_count"] = cut_counts(self.spec.domain, self.measurements, self.total).ravel()
        return frame

    @cached_property
    def cut(self) -> pd.DataFrame:
        """What each generalized value stands for, as in `released.NAME_cut`."""
        return frames.legend_frame(
            self.spec.table, full_cut(self.spec.domain, self.measurements.cut.axes)
        )

    @cached_property
    def counts(self) -> pd.DataFrame:
        """Every noisy table, one under the other, as in `released.NAME_counts`."""
        view, sizes = self.spec.domain.view, self.sizes
        if sizes is None:
            return frames.counts_frame(
                replace(self.spec.domain, siblings=None).view, self.measurements
            )
        whole = {}
        if capped := self.measurements.capped:
            unread = UnreadRows.of(self._model, view.parent_places[0], sizes, capped.cap)
            whole = {found: unread.as_whole(found) for found in capped}
        return frames.counts_frame(view, self.measurements, whole)

    @cached_property
    def kept(self) -> dict[tuple[str, ...], pd.DataFrame]:
        """The table for each entry of the spec's `keep`."""
        kept = self.measurements.with_role("keep")
        return {
            tuple(group): frames.counted_frame(self.spec.domain, found, self.total)
            for group, found in zip(self.spec.document.keep, kept, strict=True)
        }

    @cached_property
    def totals(self) -> dict[tuple[str, ...], pd.DataFrame]:
        """The table for each entry of the spec's `totals`, under its `of` and then its `by`."""
        return {
            (entry.of, *entry.by): total_frame(self.spec.domain, total)
            for entry, total in zip(
                self.spec.document.totals or (), self.measurements.sums, strict=True
            )
        }

    @cached_property
    def link_verdicts(self) -> list[Link]:
        if self.noisy_total.is_noise:
            return []
        codes, domain = self.first_chunk.rows.codes, self.spec.domain
        near = self.checked_pairs.get(self.estimator.revision, ())
        return find_links(domain, codes, self.total, self._vouching, near)

    @cached_property
    def links(self) -> pd.DataFrame:
        """A verdict on the rows for each two columns, as in `released.NAME_links`."""
        return links_frame(self.spec.domain, self.link_verdicts)

    @cached_property
    def advice(self) -> list[str]:
        """Where noise drowns the signal, by the noisy tables, and where extreme values begin."""
        if self.noisy_total.is_noise:
            # A sum's margin still holds, so what it leaves out must still be said.
            return [
                all_noise_advice(self.noisy_total),
                *people_advice(self.spec.table, self.sizes),
                *total_advice(self.spec.domain, self.measurements.sums),
            ]
        drowned = advise(self.spec.table.view, self.measurements, self.total, self.sizes)
        return (
            drowned
            + people_advice(self.spec.table, self.sizes)
            + unadjusted_advice(self.spec.domain)
            + total_advice(self.spec.domain, self.measurements.sums)
        )

    @cached_property
    def verdict(self) -> str:
        """In a sentence or two: what can be asked of it, of how small a group, and what helps."""
        if self.noisy_total.is_noise:
            return verdict.ALL_NOISE
        if self.spec.method == "paper":
            return verdict.paper_verdict(self.margin(), self.total)
        replicator, factor, empty = self._replicator, self.margin_factor, self.empty_margin
        if replicator is None or factor is None or empty is None:
            return verdict.NO_REPLICATES
        first, spare = self.first_chunk.rows, replicator.spare.rows
        sample = verdict.ReplicatedRows(
            rows=Rows.joined([first, spare]),
            shown=np.repeat([self.copies, 0], [len(first), len(spare)]),
            copies=np.vstack([replicator.first_copies, replicator.spare_copies]),
            total=self.row_count,
            margin_factor=factor,
            empty_margin=empty,
        )
        return verdict.rows_verdict(self.spec.table, sample)

    def margin(self, cells: int = 1) -> int:
        """The 95% margin for a sum of `_noisy_count` over this many rows of `table`."""
        return self.measurements.cut.noise.margin(cells)

    def rows(self, count: int | None = None) -> pd.DataFrame:
        """Synthetic rows with every column: `count` of them, or else `row_count`."""
        count = self.row_count if count is None else count
        return pd.concat(self.row_chunks(count), ignore_index=True)

    def all_rows(self) -> dict[str, pd.DataFrame]:
        """Each table's rows, under the name of its source."""
        return {self.spec.table.name: self.rows()}

    def generalize(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Raw rows mapped onto the cut. They are still true rows, and not private."""
        return generalize(read_legends(self.cut), frame)

    def row_chunks(self, count: int, *, compact: bool = False) -> Iterator[pd.DataFrame]:
        """The same rows as `rows(count)`, a few at a time, so that memory stays bounded."""
        if count < 0:
            raise UsageError("The number of rows cannot be negative.")
        numbering = Numbering(self.spec)
        return (numbering.decoded(chunk, compact=compact) for chunk in self._chunks(count))

    @property
    def margin_factor(self) -> float | None:
        """A figure's 95% margin is this times the root mean square of its replicates' changes."""
        replicator = self._replicator
        return margin_factor(self.spec.replicates, replicator.reach) if replicator else None

    @property
    def empty_margin(self) -> float | None:
        """The least margin of a count of rows: about what a group that seems empty may hold."""
        if (factor := self.margin_factor) is None:
            return None
        return max(factor * self.copies, self.margin() if self.spec.method == "paper" else 0)

    def replicates(self) -> Iterator[pd.DataFrame]:
        """Each replicate's rows in turn. They differ from `rows()` as those do from the source."""
        if self.margin_factor is None:
            raise UsageError("This release has no replicates, and so no margins.")
        chunks = list(self._copied_chunks())
        pool = Chunk.joined([own.replicated for own in chunks])
        each = np.vstack([own.copies for own in chunks]).T
        return (Numbering(self.spec).decoded(pool.repeated(own)) for own in each)

    def estimate(self, function: Statistic, *, counts: bool = False) -> Estimate:
        """The `value` of any function of the rows, and its 95% `margin` in the same shape.

        It may give a number, an array, a Series or a DataFrame, which are matched by their labels.
        A figure that some replicate lacks has an infinite margin. If the figures are `counts` of
        rows, it is 0 there instead, and no margin is below `empty_margin`.
        """
        replicates, empty = self.replicates(), self.empty_margin if counts else None
        return estimate_from(function, self.rows(), replicates, self.margin_factor or 0, empty)

    @property
    def estimator(self) -> Estimator[Any]:
        return ESTIMATORS[self.spec.method]

    @property
    def copies(self) -> int:
        """How often a warehouse shows each row that it stores. Past a limit that is a sample."""
        if self.row_count <= limits.STORED_ROWS:
            return 1
        return -(-self.row_count // limits.sample_rows(len(self.spec.columns)))

    @property
    def stored_size(self) -> int:
        """How many rows a warehouse stores. The last few are those that `copies` leaves over."""
        return sum(divmod(self.row_count, self.copies))

    def stored_chunks(self) -> Iterator[StoredChunk]:
        """The rows that a warehouse stores. The last are spare rows, whose `_weight` is 0."""
        return map(Numbering(self.spec).stored, self._copied_chunks())

    def _copied_chunks(self) -> Iterator[CopiedChunk]:
        """The stored chunks and then the spare rows, with each row's copies in each replicate."""
        chunks = self._weighted_chunks()
        if self._replicator:
            return with_copies(self._replicator, self.spec.domain, chunks, self.row_order)
        return (
            CopiedChunk(own, weight, np.zeros((len(own.rows), 0), "u4")) for own, weight in chunks
        )

    def _weighted_chunks(self) -> Iterator[tuple[Chunk, int]]:
        """The stored chunks, each with how often the release shows its rows."""
        repeated = self.row_count // self.copies
        for chunk in self._chunks(self.stored_size):
            yield chunk, self.copies if repeated > 0 else 1
            repeated -= len(chunk.rows)

    @cached_property
    def _replicator(self) -> Replicator | None:
        table, count, distance = self.spec.table, self.spec.replicates, self.distance
        if not (count and distance and distance.revision == self.estimator.revision):
            return None
        first, rng = self.first_chunk, np.random.default_rng([self.row_order, 0, 1])
        if self.spec.method == "paper":
            return Piling(table, self.measurements, count, first, self.copies, rng)
        donors = first if len(first.rows) >= FEWEST_DONORS else self._start(FEWEST_DONORS)[0]
        return Reweighting(
            table, self.measurements, distance, count, first, self.copies, donors, rng
        )

    @property
    def first_chunk(self) -> Chunk:
        """The first chunk of `rows(stored_size)`. Paid checks compare it with the source."""
        return self._stored_start[0]

    @property
    def _vouching(self) -> Measurements:
        """A marginal of capped rows cannot vouch for a table of all rows."""
        return self.measurements.whole if self.sizes else self.measurements

    @cached_property
    def _stored_start(self) -> tuple[Chunk, Calibration]:
        return self._start(self.stored_size)

    def _start(self, count: int) -> tuple[Chunk, Calibration]:
        """The first chunk of so many rows, and the calibration as that chunk leaves it."""
        calibration = Calibration(self.spec.domain, self.measurements.sums, count, self.total)
        return self._chunk(count, 0, calibration), calibration

    def _chunks(self, count: int) -> Iterator[Chunk]:
        rows, begun = self._stored_start if count == self.stored_size else self._start(count)
        yield rows
        calibration = copy(begun)
        for done in range(1, len(self._chunk_sizes(count))):
            yield self._chunk(count, done, calibration)

    def _chunk(self, count: int, done: int, calibration: Calibration) -> Chunk:
        rng, domain = np.random.default_rng([self.row_order, done]), self.spec.domain
        size = self._chunk_sizes(count)[done]
        if self.sizes and isinstance(self._model, ConditionalModel):
            rows, people = PersonSampler(domain, self._model, self.sizes, count).draw(size, rng)
            if not self.spec.table.ids.person:
                order = rng.permutation(size)
                rows, people = rows.take(order), people[order]
        else:
            rows, people = RowSampler(domain, self._model, count).draw(size, rng), np.arange(size)
        # The few rows that are left over could not make up for what the others fell short by.
        if not done or size >= self.copies or count != self.stored_size:
            calibration.apply(rows, rng)
        return Chunk(rows, people)

    def _chunk_sizes(self, count: int) -> list[int]:
        """A sample's left-over rows are a chunk of their own, so no person is repeated in part."""
        left_over = self.row_count % self.copies if count == self.stored_size else 0
        count -= left_over
        chunks = max(1, count // min(ROWS_A_CHUNK, VALUES_A_CHUNK // len(self.spec.columns)))
        return [(count + done) // chunks for done in range(chunks)] + [left_over] * bool(left_over)

    @cached_property
    def _model(self) -> Model:
        model: Model = self.estimator.fit(self.spec.table, self.measurements)
        return model
