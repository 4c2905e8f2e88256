"""Rake the replicates' weights towards the noisy marginals, each with fresh noise of its own.

In a cell, the released rows count s, and a marginal says y, with noise of variance σ². Replicate r
counts c under its random effects, which vary by P between replicates. It is moved to

    c + P / (P + k²σ²) · (s + k · (y + eᵣ − s) − c),    eᵣ ~ Normal(0, σ²)

where k is the replicates' reach. That is the ensemble Kalman update with perturbed observations
(Burgers, van Leeuwen and Evensen, 1998), made one marginal at a time by scaling weights, as in
raking (Deming and Stephan, 1940). So a well measured cell varies by its noise and by what the model
missed of it, and any other by its random effects.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from diffgen.arrays import Floats, Singles
from diffgen.measurements.noise import NORMAL_POINT
from diffgen.measurements.records import Measurements, Role, Total
from diffgen.model.evidence import Evidence
from diffgen.schema.axes import Axes
from diffgen.schema.domain import Domain
from diffgen.synthesis.config import CALIBRATION, REPLICATES
from diffgen.synthesis.noisy_total import NoisyTotal
from diffgen.synthesis.replicates.pool import Pool
from diffgen.synthesis.replicates.tallies import LEAST_FACTOR, Tally

# The number of rows is least sure among the heaviest people, so those past this quantile of the
# rows bear most of a change in it. Others have at least this lever, in case there are none.
HEAVY_QUANTILE, LEAST_LEVER = 0.97, 0.005


@dataclass(frozen=True, eq=False)
class Target:
    """The `noisy` figure in each cell of `axes`, its deviation, and each replicate's fresh noise.

    It counts the rows that `cap` reads, or adds up the column at the place `summed`. Beside their
    random effects, the rows' figures are doubted by the share `doubt`. It moves mostly the people
    who have far more rows than `spared`, if that is set.
    """

    axes: Axes
    noisy: Floats
    deviations: Floats
    fresh: Floats
    cap: int | None = None
    summed: int | None = None
    doubt: float = 0
    spared: int | None = None


def targets_of(
    measurements: Measurements,
    total: NoisyTotal,
    places: Sequence[int],
    width: int,
    rng: np.random.Generator,
    skipped: Role | None = None,
) -> Iterator[Target]:
    """Axes of other columns than `places` are summed away. The number of rows comes last."""

    def target(axes: Axes, noisy: ArrayLike, deviations: ArrayLike) -> Target:
        noisy, deviations = (np.reshape(own, (-1, 1)) * 1.0 for own in (noisy, deviations))
        return Target(
            axes, noisy, deviations, deviations * rng.standard_normal((len(noisy), width))
        )

    # Those that come last end nearest to their goals, and the smallest are the most asked about.
    for found in sorted(measurements, key=lambda own: (own.role == "sizes", -len(own.axes))):
        axes = tuple(axis for axis in found.axes if axis.column in places)
        if axes and found.role != skipped:
            counts = Evidence.of(found, axes).counts
            deviation = found.noise.sd * (found.counts.size / counts.size) ** 0.5
            # A count far below zero is no surer of an empty cell, under Laplace noise.
            counts = np.maximum(counts, 0)
            yield replace(target(axes, counts, deviation), cap=found.marginal.weights.cap)
        if isinstance(found, Total):
            sums = target(found.by, found.sums, found.margins / NORMAL_POINT)
            yield replace(sums, summed=found.column, doubt=CALIBRATION.model_error)
    # Capped marginals have counted the other people's rows well.
    cap = measurements.cap if measurements.with_role("sizes") and measurements.capped else None
    yield replace(target((), total.estimate, total.sd), doubt=1, spared=cap)


class _Aim(NamedTuple):
    """A target on one pool: what each row adds, how far a step moves it, and the rows' figures.

    `pulls` adds up how far a step moves each cell.
    """

    target: Target
    tally: Tally
    levers: Singles
    pulls: Tally
    released: Floats


def _heavy_levers(pool: Pool, cap: int) -> Singles:
    """For each row, up to 1: its person's rows past the cap, as a share of a heavy person's."""
    unread = np.repeat(np.maximum(pool.sizes - cap, 0), pool.sizes)
    heavy = max(float(np.quantile(np.append(unread, 0), HEAVY_QUANTILE)), 1)
    return np.asarray(np.minimum(unread / heavy, 1) ** 2 + LEAST_LEVER, dtype=np.float32)


class Raking:
    """The `targets` on one pool, which holds this `share` of the released rows.

    `shown` has how often the release shows each of the pool's people.
    """

    def __init__(
        self, domain: Domain, pool: Pool, shown: Floats, share: float, targets: Sequence[Target]
    ) -> None:
        self._share, self._has_spare_rows, self._aims = share, not shown.all(), list[_Aim]()
        self._are_rows = pool.are_rows
        read, by_row = cache(pool.read), np.repeat(shown, pool.sizes)
        for target in targets:
            values, levers = read(target.cap), read(1)
            if target.spared:
                levers = levers * _heavy_levers(pool, target.spared)
            if (place := target.summed) is not None:
                ticks = pool.ticks[place]
                values = (ticks * (ticks != domain.columns[place].null_tick)).astype(np.float32)
                levers = levers * values / (abs(values).max(initial=0) + 1)
            pulls = tally = Tally.of(pool, target.axes, values)
            if target.spared or place is not None:
                pulls = replace(tally, values=values * levers / read(1))
            released = np.bincount(tally.places, values * by_row, tally.cells)[:, None]
            self._aims.append(_Aim(target, tally, levers, pulls, released.astype(float)))

    @property
    def tallies(self) -> list[Tally]:
        return [aim.tally for aim in self._aims if aim.target.summed is None]

    def sweeps(self, weights: Singles, reach: float) -> Callable[[], None]:
        """A function that moves these weights, in place, towards each target in turn."""
        cells = [self._start(aim, weights, reach) for aim in self._aims]

        def sweep() -> None:
            for aim, (goal, firmness, moved) in zip(self._aims, cells, strict=True):
                now, is_plain = aim.tally.sums(weights), aim.pulls is aim.tally
                change = (goal - now - firmness * moved) / (1 + firmness)
                steps = change / ((now if is_plain else aim.pulls.sums(weights)) + 1e-6)
                steps = np.clip(steps, LEAST_FACTOR - 1, REPLICATES.longest_step)
                aim.tally.scale(weights, aim.levers, steps.astype(np.float32))
                # A person's rows may lie in several cells, and a sum's values differ.
                is_exact = is_plain and self._are_rows
                moved += now * steps if is_exact else aim.tally.sums(weights) - now

        return sweep

    def _start(self, aim: _Aim, weights: Singles, reach: float) -> tuple[Floats, Floats, Floats]:
        """Each cell's goal, its k²σ² / P, and how far it has been moved."""
        target, released = aim.target, aim.released
        # What the release lacks altogether only spare rows can hold, and one pool has them all.
        share = np.where(self._has_spare_rows & (released == 0), 1, self._share)
        noisy = share * (target.noisy + target.fresh[:, : weights.shape[1]])
        noise = share * target.deviations
        doubt = np.mean((aim.tally.sums(weights) - released) ** 2, axis=1, keepdims=True)
        doubt += (reach * target.doubt) ** 2 * (released**2 + noise**2)
        firmness = (reach * noise) ** 2 / (doubt + 1e-6)
        return released + reach * (noisy - released), firmness, np.zeros_like(noisy)


def rake(tables: Sequence[Raking], weights: Singles, reach: float, sweeps: int) -> None:
    """In place. The weights may be those of the first few replicates alone.

    The root comes last in each sweep, as its figures are the surest.
    """
    each = [table.sweeps(weights, reach) for table in reversed(tables)]
    for _ in range(sweeps):
        for sweep in each:
            sweep()
