"""Count many marginals in NumPy, over codes that arrive in slices so that memory is bounded."""

import os
from collections import deque
from collections.abc import Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np

from diffgen.arrays import Codes, Ints
from diffgen.schema.axes import Axes, Axis, CrossTabulator, shape

# How many threads count. One thread fetches the slices, and cannot keep more than these busy.
MAX_THREADS = 4
# How many rows are counted at a time. This many stay in the processor's cache.
CACHED_ROWS = 65_536


def count_slices(
    slices: Iterable[Codes], columns: Sequence[int], marginals: Sequence[Axes]
) -> list[Ints]:
    """Add up each marginal's counts over the slices, which hold just `columns`, in that order."""
    placed = [
        tuple(Axis(columns.index(a.column), a.groups) for a in marginal) for marginal in marginals
    ]
    totals = [np.zeros(shape(marginal), dtype=np.int64) for marginal in marginals]

    def count(codes: Codes) -> list[Ints]:
        found = [np.zeros_like(total) for total in totals]
        for start in range(0, len(codes), CACHED_ROWS):
            tally = CrossTabulator(codes[start : start + CACHED_ROWS])
            for counts, marginal in zip(found, placed, strict=True):
                counts += tally.counts(marginal)
        return found

    def add(counted: Future[list[Ints]]) -> None:
        for total, counts in zip(totals, counted.result(), strict=True):
            total += counts

    threads, waiting = min(os.cpu_count() or 1, MAX_THREADS), deque[Future[list[Ints]]]()
    with ThreadPoolExecutor(threads) as pool:
        for codes in slices:
            waiting.append(pool.submit(count, codes))
            if len(waiting) > threads:
                add(waiting.popleft())
        for counted in waiting:
            add(counted)
    return totals
