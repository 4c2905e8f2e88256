"""Divide a release's synthetic units into chunks, so that memory stays bounded at any size."""

from collections.abc import Iterator
from copy import copy
from functools import cached_property

import numpy as np

from diffgen.schema import limits
from diffgen.synthesis.families import Families
from diffgen.synthesis.family_sampler import ChunkSampler, TableModels
from diffgen.synthesis.noisy_total import NoisyTotal

# Rows are drawn in chunks of the lesser of these sizes, or of up to twice that. Larger chunks
# are balanced better, and take more memory.
ROWS_A_CHUNK, VALUES_A_CHUNK = 200_000, 4_000_000


class Chunking:
    """The chunks that these `models` give under one `seed`. Sizes count the root table's rows."""

    def __init__(self, models: TableModels, seed: int) -> None:
        tables = models.schema.tables
        totals = [NoisyTotal.of(table, models.measurements).rows for table in tables]
        self._models, self._seed = models, seed
        self._roots, self._rows_in_all = totals[0], sum(totals)
        self._width = max(len(table.columns) for table in tables)

    @property
    def copies(self) -> int:
        """How often a warehouse shows each row that it stores. Past a limit that is a sample."""
        if self._rows_in_all <= limits.STORED_ROWS:
            return 1
        copies = -(-self._rows_in_all // limits.sample_rows(self._width))
        return max(min(copies, self._roots // limits.SAMPLE_UNITS), 1) if self._is_tree else copies

    @property
    def stored_size(self) -> int:
        """How many rows a warehouse stores. The last few are those that `copies` leaves over."""
        return sum(divmod(self._roots, self.copies))

    @property
    def first(self) -> Families:
        """The first of the stored chunks."""
        return self._stored_start[0]

    def chunks(self, count: int) -> Iterator[Families]:
        first, begun = self._stored_start if count == self.stored_size else self._start(count)
        yield first
        sampler = copy(begun)
        for done in range(1, len(self._sizes(count))):
            yield self._chunk(count, done, sampler)

    def weighted_chunks(self) -> Iterator[tuple[Families, int]]:
        """The stored chunks, each with how often the release shows its rows."""
        repeated = self._roots // self.copies
        for families in self.chunks(self.stored_size):
            yield families, self.copies if repeated > 0 else 1
            repeated -= len(families.root.rows)

    @property
    def _is_tree(self) -> bool:
        return len(self._models.schema.tables) > 1

    @cached_property
    def _stored_start(self) -> tuple[Families, ChunkSampler]:
        return self._start(self.stored_size)

    def _start(self, count: int) -> tuple[Families, ChunkSampler]:
        """The first chunk of so many rows, and the sampler as that chunk leaves it."""
        sampler = ChunkSampler(self._models, count)
        return self._chunk(count, 0, sampler), sampler

    def _chunk(self, count: int, done: int, sampler: ChunkSampler) -> Families:
        size = self._sizes(count)[done]
        # The few rows that are left over could not make up for what the others fell short by.
        is_calibrated = not done or size >= self.copies or count != self.stored_size
        rng = np.random.default_rng([self._seed, done])
        return sampler.draw(size, rng, is_calibrated=is_calibrated)

    def _sizes(self, count: int) -> list[int]:
        """A sample's left-over rows are a chunk of their own, so no person is repeated in part."""
        left_over = self._roots % self.copies if count == self.stored_size else 0
        count -= left_over
        most = min(ROWS_A_CHUNK, VALUES_A_CHUNK // self._width)
        if self._is_tree:
            most = max(most * self._roots // max(self._rows_in_all, 1), limits.SAMPLE_UNITS)
        chunks = max(1, count // most)
        return [(count + done) // chunks for done in range(chunks)] + [left_over] * bool(left_over)
