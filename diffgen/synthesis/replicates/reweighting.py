"""The replicates of the default method: random weights on the rows, raked to the marginals.

1. `random_effects.py` gives each replicate its own links between all columns, and its own detail
   within each. The links are sized by the paid `Distance` of the rows from the source.
2. `raking.py` takes them out again wherever a marginal has measured, down to that marginal's noise.
3. `tallies.py` rounds the weights to whole copies of rows, and of people.

So a replicate is roughly a draw of the source from its posterior, and the release is the centre.
Links as large as they may be would leave most rows with no weight, so all effects are scaled by a
*reach* below 1, and the margin's factor undoes that. benchmarks/margins.py measures the result.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from diffgen.arrays import Ints, Singles
from diffgen.measurements.records import Distance, Measurements
from diffgen.model.lanes import LANES
from diffgen.model.membership import line_width
from diffgen.model.rows_per_person import RowsPerPerson
from diffgen.schema.axes import Axes
from diffgen.schema.tables import Table
from diffgen.synthesis.chunks import Chunk, Copies
from diffgen.synthesis.config import EFFECTS, REPLICATES
from diffgen.synthesis.noisy_total import NoisyTotal
from diffgen.synthesis.replicates.distance import compared_tables, likely_share
from diffgen.synthesis.replicates.interface import bounded_reach
from diffgen.synthesis.replicates.levels import Levels
from diffgen.synthesis.replicates.pool import Pool
from diffgen.synthesis.replicates.raking import Raking, targets_of
from diffgen.synthesis.replicates.random_effects import Effects, RandomEffects
from diffgen.synthesis.replicates.spare_rows import spare_rows
from diffgen.synthesis.replicates.tallies import Tally, rounded


class Reweighting:
    """So many replicates of a release whose `first` chunk it shows `weight` times.

    `donors` are that chunk, or other synthetic rows if it has too few to learn from.
    """

    def __init__(
        self,
        table: Table,
        measurements: Measurements,
        distance: Distance,
        count: int,
        first: Chunk,
        weight: int,
        donors: Chunk,
        rng: np.random.Generator,
    ) -> None:
        total, sizes = NoisyTotal.of(table, measurements), RowsPerPerson.of(table, measurements)
        self._table, self._count, self._rows = table, count, total.rows
        rows, sample = max(total.estimate, total.sd, 1), Pool.of(table, donors)
        read = rows / sizes.factor(measurements.cap) if sizes and measurements.capped else rows
        view = table.domain.view.columns
        columns = [Levels.of(i, view[i], sample, measurements, read) for i in sample.places]
        spare, share = spare_rows(table.domain, donors.rows, columns, rng)
        self.spare = Chunk(spare, np.arange(len(spare)))

        width = line_width(max(count, REPLICATES.least_drawn))
        self._effects = RandomEffects(columns, width, rng)
        self._targets = list(targets_of(measurements, total, sample.places, width, rng))

        both = Chunk.joined([first, self.spare])
        shown = np.where(np.arange(both.people_count) < first.people_count, weight, 0)
        pool = self._weighable(both, shown, share * rows, rng)
        tables = compared_tables(table.domain, first.rows.codes)
        self._link_size, reach = _sized(pool, tables, distance)
        self.reach = bounded_reach(reach, total)
        copies = self._copies(pool, rng)[both.people]
        self.first_copies, self.spare_copies = np.split(copies, [len(first.rows)])

    def copies(self, chunk: Chunk, weight: int, rng: np.random.Generator) -> Copies:
        pool = self._weighable(chunk, np.full(chunk.people_count, weight), 0, rng)
        return self._copies(pool, rng)[chunk.people]

    def _weighable(
        self, chunk: Chunk, shown: Ints, spare_weight: float, rng: np.random.Generator
    ) -> "_WeighablePool":
        pool = Pool.of(self._table, chunk)
        share = float(shown @ pool.sizes) / self._rows if self._rows else 1
        raking = Raking(self._table.domain, pool, shown, share, self._targets)
        return _WeighablePool(pool, shown, spare_weight, self._effects.of(pool, rng), raking)

    def _copies(self, own: "_WeighablePool", rng: np.random.Generator) -> Copies:
        """Of each person."""
        weights = own.weights(self._link_size, self.reach, REPLICATES.sweeps_for(len(own.pool)))
        return rounded(own.pool, weights, own.raking.tallies, rng)[:, : self._count]


class _WeighablePool(NamedTuple):
    """A pool with its random effects and its raking.

    `shown` has how often the release shows each person. It never shows a spare one, who starts out
    with `spare_weight`, at full reach.
    """

    pool: Pool
    shown: Ints
    spare_weight: float
    effects: Effects
    raking: Raking

    def weights(self, link_size: float, reach: float, sweeps: int) -> Singles:
        weights = self.effects.weights(reach, link_size)
        weights *= np.where(self.shown, self.shown, reach * self.spare_weight)[:, None]
        self.raking.rake(weights, reach, sweeps)
        return weights


def _sized(
    whole: _WeighablePool, tables: Sequence[Axes], distance: Distance
) -> tuple[float, float]:
    """The links' size and the reach, at which replicates lie a multiple of `distance` away.

    A first size follows from the links alone. A few replicates are then tried at that size, as
    raking takes out much of the links where many marginals were measured, and adds its noise.
    """
    own = whole._replace(effects=whole.effects.first(LANES))
    read, shown = own.pool.read(distance.cap), own.shown[:, None].astype(np.float32)
    tallies = [Tally.of(own.pool, axes, read) for axes in tables]
    if not (tallies and shown.any()):
        return 0, _reach(0)
    wanted = likely_share(distance) * float(np.repeat(own.shown, own.pool.sizes) @ read)

    def distances(changes: Singles) -> float:
        moved = [abs(tally.sums(changes)).sum(axis=0).mean() for tally in tallies]
        return (float(np.mean(moved)) + 1e-6) / (wanted + 1e-6)

    links = own.effects.links - own.effects.links.mean(axis=0)
    spread, size = float(links.std()), REPLICATES.first_multiple / distances(shown * links)
    tried = own.weights(size, reach := _reach(size * spread), REPLICATES.sweep_range[0])
    shortfall = REPLICATES.distance_multiple * reach / distances(tried - shown)
    size *= float(np.clip(shortfall**REPLICATES.correction_power, *REPLICATES.correction_range))
    return size, _reach(size * spread)


def _reach(link_spread: float) -> float:
    """The one that keeps the weights' spread within bounds."""
    reach = REPLICATES.weight_spread / float(np.hypot(link_spread, EFFECTS.scatter))
    return min(max(reach, REPLICATES.least_reach), 1)
