"""A release in memory: noisy tables, and all that can be made from them for free."""

import secrets
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from diffgen.domain.axes import Ints, shape
from diffgen.errors import UsageError
from diffgen.results import frames
from diffgen.results.advice import advise
from diffgen.results.allotment import leaves_within
from diffgen.results.legend import generalize, read_legends
from diffgen.results.model.evidence import estimate_total
from diffgen.results.model.joint import Model
from diffgen.results.records import Measurement, Step
from diffgen.results.values import decode
from diffgen.spec import Spec

# At a tiny ε the noisy total is mostly noise, and can be vast.
MOST_ROWS_BY_DEFAULT = 5_000_000
VALUES_A_CHUNK = 4_000_000


class Release:
    """What `anonymize` returns. It holds nothing true, so all of it may be shared."""

    def __init__(self, spec: Spec, tables: Sequence[Measurement], steps: Sequence[Step]) -> None:
        self.spec = spec
        self.steps = tuple(steps)
        self.measurements = tuple(tables)
        self.cut_measurement = next(table for table in tables if table.role == "cut")
        # It only makes `rows()` repeatable. The noise was drawn before, without any seed.
        self.row_order = secrets.randbits(64)

    @cached_property
    def total(self) -> int:
        """The best estimate of the number of rows."""
        return round(estimate_total(self.measurements))

    @cached_property
    def table(self) -> pd.DataFrame:
        """The generalized table: a row for each cell of the cut and each class."""
        return frames.counted_frame(self.spec.domain, self.cut_measurement, self.total)

    @cached_property
    def cut(self) -> pd.DataFrame:
        """What each generalized value stands for, as in `released.NAME_cut`."""
        return frames.legend_frame(
            self.spec, frames.full_cut(self.spec.domain, self.cut_measurement.axes)
        )

    @cached_property
    def counts(self) -> pd.DataFrame:
        """Every noisy table, one under the other, as in `released.NAME_counts`."""
        return frames.counts_frame(self.spec.domain, self.measurements)

    @cached_property
    def kept(self) -> dict[tuple[str, ...], pd.DataFrame]:
        """The table for each entry of the spec's `keep`."""
        tables = [table for table in self.measurements if table.role == "keep"]
        return {
            tuple(group): frames.counted_frame(self.spec.domain, table, self.total)
            for group, table in zip(self.spec.document.keep, tables, strict=True)
        }

    @cached_property
    def advice(self) -> list[str]:
        """Where the noisy tables show that noise drowns the signal. Empty if nowhere."""
        return advise(self.spec, self.measurements, self.total)

    def margin(self, cells: int = 1) -> int:
        """The 95% margin for a sum of `_noisy_count` over this many rows of `table`."""
        return self.cut_measurement.noise.margin(cells)

    def rows(self, count: int | None = None) -> pd.DataFrame:
        """Synthetic rows with every column: `count` of them, or about the noisy total."""
        count = min(self.total, MOST_ROWS_BY_DEFAULT) if count is None else count
        return pd.concat(self.row_chunks(count), ignore_index=True)

    def generalize(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Raw rows mapped onto the cut. They are still true rows, and not private."""
        return generalize(read_legends(self.cut), frame)

    def row_chunks(self, count: int) -> Iterator[pd.DataFrame]:
        """The same rows as `rows(count)`, a few at a time, so that memory stays bounded."""
        if count < 0:
            raise UsageError("The number of rows cannot be negative.")
        rng = np.random.default_rng(self.row_order)
        size = VALUES_A_CHUNK // len(self.spec.columns)
        for start in range(0, max(count, 1), size):
            rows = min(size, count - start)
            if self.spec.method == "paper":
                yield decode(self.spec.domain, self._from_cut(rows, rng), rng, {})
            else:
                model = self._model
                yield decode(self.spec.domain, model.sample(rows, rng), rng, model.counts)

    @cached_property
    def _model(self) -> Model:
        return Model.fit(self.spec.domain, self.measurements, self.spec.label_place)

    def _from_cut(self, rows: int, rng: np.random.Generator) -> Ints:
        """The paper's release knows a row's cell and no more, so values spread evenly within it."""
        edges = np.cumsum(self.table["_count"].to_numpy() + 1e-9)
        points = (rng.permutation(rows) + rng.uniform(0.01, 0.99)) / max(rows, 1) * edges[-1]
        places = np.unravel_index(
            np.searchsorted(edges[:-1], points), shape(self.cut_measurement.axes)
        )
        groups = dict(zip((axis.column for axis in self.cut_measurement.axes), places, strict=True))
        nowhere = np.zeros(rows, dtype=np.int64)
        return np.column_stack(
            [
                leaves_within(self.spec.columns[i], axis, groups.get(i, nowhere), rng)
                for i, axis in enumerate(
                    frames.full_cut(self.spec.domain, self.cut_measurement.axes)
                )
            ]
        )
