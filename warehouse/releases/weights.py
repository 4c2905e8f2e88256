"""Lay a release's replicates out as the table of weights that `storage/replicates.py` describes."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from diffgen.arrays import Ints
from diffgen.schema.tables import IDS_A_DAY, MadeUpIds
from diffgen.spec import Spec
from diffgen.synthesis.chunks import StoredChunk
from warehouse.storage.replicates import WeightsLayout

# Where a period's own ids are too few for all copies, they gain three digits.
_MORE_IDS = 1000


@dataclass(frozen=True)
class ReplicateWeights:
    """A release's replicates, ready to be stored, and the figures that turn them into margins.

    `chunks` has the stored rows and then the spare ones, and can be iterated any number of times.
    `row_types` has the SQL type of each column but the ids.
    """

    spec: Spec
    chunks: Iterable[StoredChunk]
    row_types: Mapping[str, str]
    margin_factor: float
    empty_margin: float | None

    @property
    def layout(self) -> WeightsLayout:
        return WeightsLayout.of_spec(self.spec.to_dict())

    @property
    def types(self) -> dict[str, str]:
        """The SQL type of each stored column, in order."""
        layout = self.layout
        nesting = "[]" if layout.person else ""
        types = {name: self.row_types.get(name, "BIGINT") + nesting for name in layout.columns}
        types["_weight"] = "BIGINT[]"
        return types | ({layout.step_column: "BIGINT"} if layout.ids else {})

    def parts(self) -> Iterator[pa.Table]:
        """The table, a chunk at a time. Its columns are those of `types`, by their places."""
        layout = self.layout
        step, shift = self._id_spacing() if layout.ids else (0, 0)
        for chunk in self.chunks:
            rows, copies = chunk.replicated, chunk.copies
            columns = [
                pa.array(rows[name] + shift if name in layout.ids else rows[name], from_pandas=True)
                for name in layout.columns
            ]
            if layout.person:
                starts = np.flatnonzero(~rows[layout.person].duplicated())
                columns = [_lists(column, starts) for column in columns]
                copies = copies[starts]
            columns.append(_lists(pa.array(copies.ravel()), np.arange(len(copies)) * layout.count))
            columns += [pa.array(np.full(len(copies), step))] * bool(layout.ids)
            yield pa.table({f"c{place}": column for place, column in enumerate(columns)})

    def _id_spacing(self) -> tuple[int, int]:
        """How far apart the ids of two copies lie, and how far all ids move to stay in a period."""
        sizes = [(len(own.copies), int(own.copies.max(initial=0))) for own in self.chunks]
        step, most = sum(rows for rows, _ in sizes), max(copies for _, copies in sizes)
        first = self.spec.table.ids.first
        is_cramped = first != MadeUpIds.first and step * most > IDS_A_DAY
        return step, (first - 1) * (_MORE_IDS - 1) * is_cramped


def _lists(values: "pa.Array | pa.ChunkedArray", starts: Ints) -> pa.Array:
    """The values as lists, each of which begins at one of `starts`."""
    if isinstance(values, pa.ChunkedArray):
        values = values.combine_chunks()
    if pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()
    return pa.LargeListArray.from_arrays(np.append(starts, len(values)), values)
