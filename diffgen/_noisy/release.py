"""A release in memory: noisy tables, and all that can be made from them for free."""

import secrets
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from diffgen._domain.cut import Ints, shape
from diffgen._domain.spec import Spec
from diffgen._noisy import tables as frames
from diffgen._noisy.advice import advise
from diffgen._noisy.allotment import leaves_within
from diffgen._noisy.legend import generalize, read_legends
from diffgen._noisy.margins import margin
from diffgen._noisy.model import Model, estimate_classes
from diffgen._noisy.records import NoisyTable, Step
from diffgen._noisy.values import decode
from diffgen.errors import UsageError

# At a tiny ε the noisy total is mostly noise, and can be vast.
MOST_ROWS_BY_DEFAULT = 5_000_000
VALUES_A_CHUNK = 4_000_000


class Release:
    """What `anonymize` returns. It holds nothing true, so all of it may be shared."""

    def __init__(self, spec: Spec, tables: Sequence[NoisyTable], steps: Sequence[Step]) -> None:
        self.spec = spec
        self.steps = tuple(steps)
        self._tables = tuple(tables)
        self._cut = next(table for table in tables if table.role == "cut")
        # It only makes `rows()` repeatable. The noise was drawn before, without any seed.
        self._shuffle = secrets.randbits(64)

    @cached_property
    def total(self) -> int:
        """The best estimate of the number of rows."""
        if len(self._tables) == 1:
            return max(0, int(self._cut.counts.sum()))
        return round(float(estimate_classes(self.spec, self._tables).sum()))

    @cached_property
    def table(self) -> pd.DataFrame:
        """The generalized table: a row for each cell of the cut and each class."""
        return frames.counted_frame(self.spec, self._cut, self.total)

    @cached_property
    def cut(self) -> pd.DataFrame:
        """What each generalized value stands for, as in `released.NAME_cut`."""
        return frames.legend_frame(self.spec, frames.full_cut(self.spec, self._cut.axes))

    @cached_property
    def counts(self) -> pd.DataFrame:
        """Every noisy table, one under the other, as in `released.NAME_counts`."""
        return frames.counts_frame(self.spec, self._tables)

    @cached_property
    def kept(self) -> dict[tuple[str, ...], pd.DataFrame]:
        """The table for each entry of the spec's `keep`."""
        tables = [table for table in self._tables if table.role == "keep"]
        return {
            tuple(group): frames.counted_frame(self.spec, table, self.total)
            for group, table in zip(self.spec._keys.keep, tables, strict=True)
        }

    @cached_property
    def advice(self) -> list[str]:
        """Where the noisy tables show that noise drowns the signal. Empty if nowhere."""
        return advise(self.spec, self._tables, self.total)

    def margin(self, cells: int = 1) -> int:
        """The 95% margin for a sum of `_noisy_count` over this many rows of `table`."""
        return margin(self._cut.scale, cells)

    def rows(self, count: int | None = None) -> pd.DataFrame:
        """Synthetic rows with every column: `count` of them, or about the noisy total."""
        count = min(self.total, MOST_ROWS_BY_DEFAULT) if count is None else count
        return pd.concat(self._chunks(count), ignore_index=True)

    def generalize(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Raw rows mapped onto the cut. They are still true rows, and not private."""
        return generalize(read_legends(self.cut), frame)

    def _chunks(self, count: int) -> Iterator[pd.DataFrame]:
        if count < 0:
            raise UsageError("The number of rows cannot be negative.")
        rng = np.random.default_rng(self._shuffle)
        size = VALUES_A_CHUNK // len(self.spec._columns)
        for start in range(0, max(count, 1), size):
            rows = min(size, count - start)
            paper = self.spec.method == "paper"
            codes = self._from_cut(rows, rng) if paper else self._model.sample(rows, rng)
            yield decode(self.spec, codes, rng)

    @cached_property
    def _model(self) -> Model:
        return Model.fit(self.spec, self._tables)

    def _from_cut(self, rows: int, rng: np.random.Generator) -> Ints:
        """The paper's release knows a row's cell and no more, so values spread evenly within it."""
        edges = np.cumsum(self.table["_count"].to_numpy() + 1e-9)
        points = (rng.permutation(rows) + rng.uniform(0.01, 0.99)) / max(rows, 1) * edges[-1]
        places = np.unravel_index(np.searchsorted(edges[:-1], points), shape(self._cut.axes))
        groups = dict(zip((axis.column for axis in self._cut.axes), places, strict=True))
        nowhere = np.zeros(rows, dtype=np.int64)
        return np.column_stack(
            [
                leaves_within(self.spec._columns[i], axis, groups.get(i, nowhere), rng)
                for i, axis in enumerate(frames.full_cut(self.spec, self._cut.axes))
            ]
        )
