"""Keep a snapshot's codes in a file of blocks, and count and sample them there.

DuckDB hands the codes over once, before the charge, and can then free its own copy. A pass reads
only the columns that it needs, a block at a time, so memory does not grow with the table.
"""

import io
import os
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from threading import Lock
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from diffgen.arrays import Codes, Flags, Ints
from diffgen.privacy.mechanisms import coin_flips
from diffgen.schema.axes import Axes
from warehouse.sources.counting_kernel import MarginalKernel

# The most threads that count. Each holds a block and its own counts, and they read by turns.
MAX_THREADS = 8
# How many people's coins are flipped at a time, which bounds the memory that they take.
FLIPS_AT_ONCE = 1 << 22


@dataclass(frozen=True)
class _Block:
    """Some `rows` of the file. `columns` has the offset and the type of each column, by name."""

    rows: int
    columns: Mapping[str, tuple[int, np.dtype[Any]]]


class CodeBlocks:
    """A `CodeStore` that appends its `batches` to a `file`, which must stay open.

    A batch has `width` columns of leaves, named `c{i}`. With a person as the unit it also has each
    row's `turn`, and its `person` as a number from 0.
    """

    def __init__(
        self, file: IO[bytes], width: int, batches: Iterable[Mapping[str, NDArray[np.integer]]]
    ) -> None:
        self._file, self._width, self._reading = file, width, Lock()
        # One more than the largest number in each column.
        self._limits: dict[str, int] = {}
        file.seek(0, io.SEEK_END)
        self._blocks = list(map(self._write, batches))
        # A full disk must show now, before the charge.
        file.flush()

    def counts(self, marginals: Sequence[Axes], where: Axes, cap: int | None) -> list[Ints]:
        kernel = MarginalKernel(marginals)
        if any(len(a.groups) < self._limits.get(f"c{a.column}", 0) for a in kernel.axes):
            raise ValueError("An axis lacks some leaves of its column.")

        def count(blocks: Sequence[_Block]) -> Ints:
            counts = np.zeros(kernel.cells, dtype=np.int64)
            for block in blocks:
                codes = np.empty((len(kernel.columns), block.rows), dtype=np.uint16)
                for line, column in zip(codes, kernel.columns, strict=True):
                    line[:] = self._read(block, f"c{column}")
                counted = self._under_cap(block, cap)
                for axis in where:
                    counted &= (axis.lookup == 1)[self._read(block, f"c{axis.column}")]
                kernel.add(codes, counted, counts)
            return counts

        threads = max(1, min(os.cpu_count() or 1, MAX_THREADS, len(self._blocks)))
        with ThreadPoolExecutor(threads) as pool:
            totals, *others = pool.map(count, (self._blocks[k::threads] for k in range(threads)))
        return kernel.split(sum(others, totals))

    def sample(self, rate: float, cap: int | None) -> Codes:
        people = self._flip_people(rate) if cap is not None and rate < 1 else None
        parts = [np.empty((self._width, 0), dtype=np.int16)]
        for block in self._blocks:
            drawn = self._under_cap(block, cap)
            if people is not None:
                drawn &= people[self._read(block, "person")]
            elif rate < 1:
                drawn &= coin_flips(block.rows, rate)
            rows = np.flatnonzero(drawn)
            lines = [self._read(block, f"c{i}")[rows] for i in range(self._width)]
            parts.append(np.array(lines, dtype=np.int16))
        return np.concatenate(parts, axis=1).T

    def _flip_people(self, rate: float) -> Flags:
        """A coin for each person, whose rows may lie in any blocks."""
        coins = np.empty(self._limits.get("person", 0), dtype=bool)
        for start in range(0, len(coins), FLIPS_AT_ONCE):
            part = coins[start : start + FLIPS_AT_ONCE]
            part[:] = coin_flips(len(part), rate)
        return coins

    def _under_cap(self, block: _Block, cap: int | None) -> Flags:
        return np.ones(block.rows, dtype=bool) if cap is None else self._read(block, "turn") <= cap

    def _write(self, batch: Mapping[str, NDArray[np.integer]]) -> _Block:
        """Each column takes the narrowest type that holds it."""
        columns = {}
        for name, values in batch.items():
            # The kernel relies on this.
            if values.min(initial=0) < 0:
                raise ValueError("Only leaves can be counted.")
            largest = int(values.max(initial=0))
            self._limits[name] = max(self._limits.get(name, 0), largest + 1)
            narrow = values.astype(np.min_scalar_type(largest))
            columns[name] = self._file.tell(), narrow.dtype
            self._file.write(narrow.data)
        return _Block(len(batch["c0"]), columns)

    def _read(self, block: _Block, name: str) -> NDArray[np.integer]:
        offset, dtype = block.columns[name]
        with self._reading:
            self._file.seek(offset)
            return np.frombuffer(self._file.read(block.rows * dtype.itemsize), dtype, block.rows)
