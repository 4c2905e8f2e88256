"""Weighted sums of a pool's rows by cell, for all replicates at once, and loops that steer them.

A person or a cell has a *line* of numbers, one for each replicate, as in `model/membership.py`.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from diffgen.arrays import Ints, Singles
from diffgen.compiling import compiled
from diffgen.model.lanes import LANES, larger, load, repeated, store
from diffgen.model.membership import Places
from diffgen.schema.axes import Axes, cells
from diffgen.synthesis.config import REPLICATES
from diffgen.synthesis.replicates.pool import Pool

# One step multiplies a weight by at least this, so that none reaches zero and stays there.
LEAST_FACTOR = 0.2


@dataclass(frozen=True, eq=False)
class Tally:
    """A sum in each of so many `cells`. A row adds its entry in `values` to its one of `places`."""

    starts: Ints
    places: Places
    cells: int
    values: Singles

    @classmethod
    def of(cls, pool: Pool, axes: Axes, values: Singles) -> "Tally":
        assert len(values) == len(pool)
        return cls(pool.starts, pool.cells_of(axes), cells(axes), values)

    def sums(self, weights: Singles) -> Singles:
        """Under each replicate's `weights` of the people."""
        found = np.zeros((self.cells, self._width(weights)), dtype=np.float32)
        _add_up(self.starts, self.places, self.values, weights, found)
        return found

    def scale(self, weights: Singles, levers: Singles, steps: Singles) -> None:
        """Multiply each weight by 1 + Σ lever · its cell's step, over that person's rows."""
        assert (len(levers), steps.shape) == (len(self.places), (self.cells, self._width(weights)))
        _scale(self.starts, self.places, levers, steps, weights)

    def _width(self, weights: Singles) -> int:
        """The kernels check no index, so they get only whole lines, and one for each person."""
        assert (len(weights), weights.shape[1] % LANES) == (len(self.starts) - 1, 0)
        return int(weights.shape[1])


def rounded(
    weights: Singles, tables: Sequence[Sequence[Tally]], rng: np.random.Generator
) -> NDArray[np.uint32]:
    """Whole weights, each rounded up or down at random, with less scatter in these tallies' cells.

    There are some tallies for each table. A person's chance of rounding up grows for each row that
    their cells have lost so far. Those with the most rows go first, so that the others can make up
    for them.
    """
    each = min(REPLICATES.balanced_marginals, *map(len, tables))
    cells_before, parts = 0, []
    for tallies in tables:
        balanced = sorted(tallies, key=lambda tally: tally.cells)[:each]
        firsts = cells_before + np.cumsum([0, *(own.cells for own in balanced)], dtype=np.int32)
        parts.append(np.array([own.places + k for own, k in zip(balanced, firsts, strict=False)]).T)
        cells_before = int(firsts[-1])
    sizes = [np.diff(tallies[0].starts) for tallies in tables]
    assert {(len(own), 0) for own in sizes} == {(len(weights), weights.shape[1] % LANES)}
    people = np.concatenate([np.repeat(np.arange(len(own)), own) for own in sizes])
    places = np.ascontiguousarray(np.vstack(parts)[np.argsort(people, kind="stable")])
    starts = np.append(0, np.cumsum(np.sum(sizes, axis=0)))

    lost = np.zeros((cells_before, weights.shape[1]), dtype=np.float32)
    order = np.argsort(-np.diff(starts), kind="stable")
    found, points = np.empty(weights.shape, np.uint32), rng.random(weights.shape, np.float32)
    lean = REPLICATES.lean / each**0.5
    _round(order, starts, places, weights, points, lean, lost, np.empty_like(lost[0]), found)
    return found


@compiled
def _add_up(starts: Ints, places: Places, values: Singles, weights: Singles, sums: Singles) -> None:
    people, width = weights.shape
    for person in range(people):
        for row in range(starts[person], starts[person + 1]):
            for k in range(0, width, LANES):
                at, own = places[row] * width + k, load(weights, person * width + k)
                store(sums, at, load(sums, at) + own * repeated(values[row]))


@compiled
def _scale(starts: Ints, places: Places, levers: Singles, steps: Singles, weights: Singles) -> None:
    people, width = weights.shape
    for person in range(people):
        for k in range(0, width, LANES):
            factor, at = repeated(1), person * width + k
            for row in range(starts[person], starts[person + 1]):
                factor = factor + load(steps, places[row] * width + k) * repeated(levers[row])
            store(weights, at, load(weights, at) * larger(factor, repeated(LEAST_FACTOR)))


@compiled
def _round(
    order: Ints,
    starts: Ints,
    places: Places,
    weights: Singles,
    points: Singles,
    lean: float,
    lost: Singles,
    line: Singles,
    found: NDArray[np.uint32],
) -> None:
    width = weights.shape[1]
    for person in order:
        first, after = starts[person], starts[person + 1]
        for k in range(0, width, LANES):
            summed = repeated(0)
            for row in range(first, after):
                for tally in range(places.shape[1]):
                    summed = summed + load(lost, places[row, tally] * width + k)
            store(line, k, summed * repeated(lean / (after - first) ** 2))
        for k in range(width):
            whole = np.floor(weights[person, k])
            part = weights[person, k] - whole
            # The lean fades near a whole number, so that a weight of next to none stays none.
            whole += points[person, k] < part + line[k] * part * (1 - part)
            found[person, k], line[k] = whole, weights[person, k] - whole
        for row in range(first, after):
            for tally in range(places.shape[1]):
                for k in range(0, width, LANES):
                    at = places[row, tally] * width + k
                    store(lost, at, load(lost, at) + load(line, k))
