"""Turn chunks into DataFrames, with made-up ids that count on from chunk to chunk, and join."""

import numpy as np
import pandas as pd

from diffgen.model.rows import Rows
from diffgen.spec import Spec
from diffgen.synthesis.chunks import CopiedChunk, StoredChunk
from diffgen.synthesis.decoding import decode
from diffgen.synthesis.families import Families


class Numbering:
    """Decodes a release's chunks in turn. It gives a frame for each table of the schema."""

    def __init__(self, spec: Spec) -> None:
        self._specs, self._schema = spec.table_specs, spec.schema
        self._rows_before, self._units_before = [0] * len(self._specs), 0

    def decoded(self, families: Families, *, compact: bool = False) -> list[pd.DataFrame]:
        frames = [self._frame(spec, families, compact) for spec in self._specs]
        for position, chunk in enumerate(families.chunks):
            self._rows_before[position] += len(chunk.rows)
        self._units_before += families.unit_count
        return frames

    def _frame(self, spec: Spec, families: Families, compact: bool) -> pd.DataFrame:
        table, position = spec.table, spec.position
        ids, (rows, people) = table.ids, families.chunks[position]
        first = ids.first + self._rows_before[position]
        made_up = dict.fromkeys(ids.row, first + np.arange(len(rows)))
        if ids.person and position:
            made_up[ids.person] = (
                ids.first + self._rows_before[self._schema.parent_of(position)] + people
            )
        elif ids.person:
            made_up[ids.person] = ids.first + self._units_before + people
        parts = [decode(spec.columns, rows, compact=compact)]
        if not made_up:
            return parts[0]
        if table.aggregates:
            ticks = (families.aggregate_ticks(position, own) for own in table.aggregates)
            worked_out = Rows(rows.codes[:, :0], dict(enumerate(ticks)))
            parts.append(decode([own.column for own in table.aggregates], worked_out))
        return pd.concat([*parts, pd.DataFrame(made_up)], axis=1)[spec.released_columns]

    def stored(self, copied: list[CopiedChunk]) -> list[StoredChunk]:
        """`copied` has one chunk of each table."""
        families = Families(self._schema, tuple(own.chunk for own in copied))
        frames = self.decoded(families, compact=True)
        return list(map(_stored, self._specs, frames, copied))


def _stored(spec: Spec, frame: pd.DataFrame, copied: CopiedChunk) -> StoredChunk:
    rows = frame.copy().assign(_weight=float(copied.weight))
    if copied.heaped is None or not len(places := copied.heaped.places):
        return StoredChunk(rows, copied.copies)
    heaped = decode(spec.columns, copied.heaped.rows, compact=True).set_axis(places)
    others = rows.drop(columns=heaped.columns).iloc[places]
    return StoredChunk(rows, copied.copies, pd.concat([heaped, others], axis=1)[rows.columns])
