"""Add values up by group, over a release's rows and over all its replicates, in one scan of each.

A replicate is stored as a number of copies of each row. So a table's sums in every replicate are
one product: a sparse matrix of cells by rows, times the rows' copies.
"""

from collections.abc import Collection
from dataclasses import dataclass
from math import prod

import duckdb
import numpy as np
from scipy.sparse import csc_array

from diffgen.arrays import Floats
from diffgen.spec.names import REPLICATES_SUFFIX
from flows.report.groupings import Grouping
from warehouse.releases.versions import StoredRelease
from warehouse.storage import replicates, sql

# Rows that are read at a time. More would take more memory, and fewer calls.
BATCH_ROWS = 50_000


@dataclass(frozen=True)
class GroupTally:
    """The sum of the SQL `value` in each cell of some groupings. NULL adds nothing."""

    by: tuple[Grouping, ...]
    value: str

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(grouping.names) for grouping in self.by)


def add_up(stored: StoredRelease, tallies: Collection[GroupTally]) -> dict[GroupTally, Floats]:
    """Each tally's cells, along a first axis: in the rows, and then in each of any replicates."""
    rows = f"(SELECT * REPLACE ([_weight] AS _weight) FROM {stored.stored_rows})"
    sources = [(rows, 1)]
    if stored.row.get("margin_factor") is not None:
        entry = stored.entry(REPLICATES_SUFFIX)
        layout = replicates.WeightsLayout.of_version(stored.connection, entry)
        weights = sql.name("released", replicates.weights_name(entry))
        if layout.person:
            cells = ", ".join(f"unnest({name}) AS {name}" for name in map(sql.name, layout.columns))
            weights = f"(SELECT {cells}, _weight FROM {weights})"
        sources.append((weights, layout.count))
    parts = [_scan(stored.connection, source, count, tallies) for source, count in sources]
    return {tally: np.concatenate([part[tally] for part in parts]) for tally in tallies}


def _scan(
    connection: duckdb.DuckDBPyConnection, source: str, count: int, tallies: Collection[GroupTally]
) -> dict[GroupTally, Floats]:
    """`source` has the rows' columns, and as `_weight` a list of `count` numbers of copies."""
    groupings = list(dict.fromkeys(grouping for tally in tallies for grouping in tally.by))
    values = list(dict.fromkeys(tally.value for tally in tallies))
    read = [
        *(f"CAST({grouping.number} AS SMALLINT)" for grouping in groupings),
        *(f"coalesce(CAST({value} AS DOUBLE), 0)" for value in values),
        "_weight",
    ]
    sums = {tally: np.zeros((prod(tally.shape), count)) for tally in tallies}
    query = connection.sql(f"SELECT {', '.join(read)} FROM {source}")
    for batch in query.to_arrow_reader(BATCH_ROWS):
        *columns, lists = batch.columns
        arrays = dict(zip([*groupings, *values], (c.to_numpy() for c in columns), strict=True))
        copies = lists.flatten().to_numpy().astype(float).reshape(-1, count)
        starts = np.arange(len(batch) + 1, dtype=np.int32)
        for tally, total in sums.items():
            cells = np.zeros(len(batch), np.int32)
            for grouping in tally.by:
                cells = cells * len(grouping.names) + arrays[grouping]
            members = csc_array((arrays[tally.value], cells, starts), (len(total), len(batch)))
            total += members @ copies
    return {tally: total.T.reshape(count, *tally.shape) for tally, total in sums.items()}
