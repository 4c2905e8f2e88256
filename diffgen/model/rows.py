"""Synthetic rows as numbers: each cell's leaf, and its exact tick once that is drawn."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from diffgen.arrays import Ints
from diffgen.schema.columns import Column


@dataclass(frozen=True, eq=False)
class Rows:
    """`codes` is (row, column). `ticks` has the columns whose exact values have been drawn."""

    codes: Ints
    ticks: dict[int, Ints] = field(default_factory=dict)

    @classmethod
    def blank(cls, rows: int, columns: int) -> "Rows":
        return cls(np.zeros((rows, columns), dtype=np.int64, order="F"))

    @classmethod
    def joined(cls, parts: Sequence["Rows"]) -> "Rows":
        ticks = {i: np.concatenate([part.ticks[i] for part in parts]) for i in parts[0].ticks}
        return cls(np.asfortranarray(np.vstack([part.codes for part in parts])), ticks)

    def __len__(self) -> int:
        return len(self.codes)

    def ticks_at(self, rows: Ints | NDArray[np.bool_] | slice) -> dict[int, Ints]:
        return {i: ticks[rows] for i, ticks in self.ticks.items()}

    def exact(self, place: int) -> Ints:
        """A column's ticks. A category's are its leaves."""
        return self.ticks.get(place, self.codes[:, place])

    def select(self, places: Sequence[int]) -> "Rows":
        """These columns alone, numbered anew."""
        ticks = {k: self.ticks[i] for k, i in enumerate(places) if i in self.ticks}
        return Rows(np.asfortranarray(self.codes[:, places]), ticks)

    def take(self, rows: Ints | NDArray[np.bool_] | slice) -> "Rows":
        return Rows(np.asfortranarray(self.codes[rows]), self.ticks_at(rows))

    def put(self, place: int, column: Column, ticks: Ints) -> None:
        self.codes[:, place], self.ticks[place] = column.leaves_of(ticks), ticks
