"""Count the faults between the synthetic rows of related tables, before they are stored.

Rows come in chunks, and the same chunk of every table holds the same whole units.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from diffgen.arrays import Ints
from diffgen.schema.encoding import read_cells, ticks_of
from diffgen.schema.tables import Schema
from diffgen.spec.names import REPLICATES_SUFFIX, split_suffix
from expectations.verdicts import Checks, none_of
from warehouse.releases.output import Output

KEY_CHECKS: Checks = {
    "every row has a parent, and lies with its siblings": none_of("orphans"),
    "no row breaks a rule on its ancestors": none_of("disowned"),
    "a parent's counts and sums agree with its children": none_of("mismatched"),
    "a row is shown as often as its parent": none_of("apart"),
}
KEY_FIELDS = ["orphans", "disowned", "mismatched", "apart"]


def key_faults(name: str, schema: Schema, output: Output) -> Iterator[dict[str, Any]]:
    """Rows of the frame that is validated, for the synthetic rows and for their replicates."""
    private = (own for own in output.tables if own.position is not None)
    of_rows = (own.frames() for own in private if split_suffix(own.suffix)[1] == "_rows")
    for frames in zip(*of_rows, strict=True):
        shown = [frame[["_weight"]].to_numpy() for frame in frames]
        yield from _faults(f"{name}_rows", schema, frames, shown)
    for chunks in zip(*(own.chunks for own in output.replicates), strict=True):
        frames, shown = tuple(own.replicated for own in chunks), [own.copies for own in chunks]
        yield from _faults(name + REPLICATES_SUFFIX, schema, frames, shown)


def _faults(
    subject: str, schema: Schema, frames: Sequence[pd.DataFrame], shown: Sequence[Any]
) -> Iterator[dict[str, Any]]:
    parents = {position: _parents(schema, frames, position) for position in range(1, len(frames))}
    orphans = sum(int((own < 0).sum() + (np.diff(own) < 0).sum()) for own in parents.values())
    yield {"subject": subject, "orphans": orphans}
    for position, rows in () if orphans else parents.items():
        above = schema.parent_of(position)
        yield {
            "subject": f"{subject} of {schema.names[position]}",
            "disowned": _broken_rules(schema, frames, parents, position),
            "mismatched": _mismatches(schema, frames, rows, position),
            "apart": int((shown[position] != shown[above][rows]).any(axis=1).sum()),
        }


def _parents(schema: Schema, frames: Sequence[pd.DataFrame], position: int) -> Ints:
    """Where each row's parent lies in its own chunk, or -1 if it is not there just once."""
    above, link = schema.parent_of(position), schema.tables[position].foreign_key
    assert link
    keys = frames[above][str(schema.tables[above].key)]
    if not keys.is_unique:
        return np.full(len(frames[position]), -1)
    return np.asarray(pd.Index(keys).get_indexer(pd.Index(frames[position][link.column])))


def _broken_rules(
    schema: Schema, frames: Sequence[pd.DataFrame], parents: dict[int, Ints], position: int
) -> int:
    def own_ticks(at: int) -> list[Ints]:
        columns = schema.tables[at].columns
        read = (read_cells(frames[at][column.name], column) for column in columns)
        return [
            ticks_of(np.maximum(codes, 0), numbers, c)
            for (codes, numbers), c in zip(read, columns, strict=True)
        ]

    def inherited(at: int) -> list[Ints]:
        if not at:
            return []
        above = schema.parent_of(at)
        counts = (
            np.bincount(parents[child], minlength=len(frames[above]))
            for child in schema.children_of(above)
        )
        return [ticks[parents[at]] for ticks in (*own_ticks(above), *counts, *inherited(above))]

    domain = schema.tables[position].domain.with_ancestors
    if not domain.rules:
        return 0
    ticks = dict(enumerate([*own_ticks(position), *inherited(position)]))
    return int(domain.rulebook.broken(ticks, len(frames[position])).sum())


def _mismatches(
    schema: Schema, frames: Sequence[pd.DataFrame], parents: Ints, position: int
) -> int:
    above, found = schema.parent_of(position), 0
    for aggregate in schema.tables[above].aggregates:
        if aggregate.child == schema.names[position]:
            summed = frames[position][aggregate.summed] if aggregate.summed else None
            values = None if summed is None else summed.to_numpy(float, na_value=0)
            worked_out = np.bincount(parents, values, len(frames[above])).astype(float)
            stated = frames[above][aggregate.column.name].to_numpy(float)
            found += int(aggregate.differs(stated, worked_out).sum())
    return found
