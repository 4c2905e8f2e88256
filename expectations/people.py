"""Count the faults of synthetic people: in their ids, and between one row and the next.

Rows come in chunks, each of which holds whole people.
"""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from diffgen.arrays import Flags, Ints
from diffgen.schema.domain import Domain
from diffgen.schema.siblings import order_ranks
from diffgen.schema.tables import MadeUpIds


def id_faults(ids: MadeUpIds, chunks: Iterable[pd.DataFrame]) -> int:
    """The ids that do not count up from the first, by one for each new row or person.

    Ids that do are unique, and can say nothing of a real one.
    """
    faults, last = 0, dict.fromkeys(ids.names, ids.first - 1)
    for rows in chunks if ids.names else ():
        for name in ids.names if len(rows) else ():
            if name not in rows or rows[name].dtype != np.int64:
                return faults + len(rows)
            steps = np.diff(rows[name].to_numpy(), prepend=last[name])
            is_sound = steps == 1
            if name == ids.person:
                is_sound[1:] |= steps[1:] == 0
            faults, last[name] = faults + int((~is_sound).sum()), int(rows[name].iloc[-1])
    return faults


def first_rows(ids: MadeUpIds, rows: pd.DataFrame) -> Flags:
    """Which rows begin a person. With no id for people, all do."""
    if ids.person is None or ids.person not in rows:
        return np.ones(len(rows), dtype=bool)
    return np.asarray(~rows[ids.person].duplicated().to_numpy())


def sibling_faults(domain: Domain, ticks: Mapping[int, Ints], first: Flags) -> tuple[int, int]:
    """How many rows differ from the last in a constant or are out of order, and break a rule."""
    siblings, later = domain.siblings, np.flatnonzero(~first)
    if siblings is None or not len(later):
        return 0, 0
    unlike = np.zeros(len(later), dtype=bool)
    for i in siblings.constant:
        unlike |= ticks[i][later] != ticks[i][later - 1]
    if (place := siblings.order_place(domain.columns)) is not None:
        column = domain.columns[place]
        ranks = ticks[place] if column.scale else np.array(order_ranks(column))[ticks[place]]
        unlike |= ranks[later] < ranks[later - 1]
    pairs = {i: own[later] for i, own in ticks.items()}
    pairs |= {len(domain.columns) + i: own[later - 1] for i, own in ticks.items()}
    return int(unlike.sum()), int(domain.pairs.rulebook.broken(pairs, len(later)).sum())
