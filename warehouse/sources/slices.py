"""Count many tables over codes that arrive a slice at a time, so that memory stays bounded."""

import os
from collections import deque
from collections.abc import Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np

from diffgen.arrays import Codes, Ints
from diffgen.schema.axes import Axes, Axis, CrossTabulator, shape

# One thread fetches the slices, and cannot keep more than these busy.
MOST_THREADS = 4
# This many rows at a time stay in the processor's cache.
CACHED_ROWS = 65_536


def count_slices(
    slices: Iterable[Codes], columns: Sequence[int], tables: Sequence[Axes]
) -> list[Ints]:
    """A slice has only these `columns`, in this order."""
    placed = [tuple(Axis(columns.index(a.column), a.groups) for a in table) for table in tables]
    totals = [np.zeros(shape(table), dtype=np.int64) for table in tables]

    def count(codes: Codes) -> list[Ints]:
        found = [np.zeros_like(total) for total in totals]
        for start in range(0, len(codes), CACHED_ROWS):
            tally = CrossTabulator(codes[start : start + CACHED_ROWS])
            for counts, table in zip(found, placed, strict=True):
                counts += tally.counts(table)
        return found

    def add(counted: Future[list[Ints]]) -> None:
        for total, counts in zip(totals, counted.result(), strict=True):
            total += counts

    threads, waiting = min(os.cpu_count() or 1, MOST_THREADS), deque[Future[list[Ints]]]()
    with ThreadPoolExecutor(threads) as pool:
        for codes in slices:
            waiting.append(pool.submit(count, codes))
            if len(waiting) > threads:
                add(waiting.popleft())
        for counted in waiting:
            add(counted)
    return totals
