"""The replicates of the default method: random weights on the rows, raked to the marginals.

1. `random_effects.py` gives each replicate its own links between all columns, and its own detail
   within each. The links are sized by the paid `Distance` of the rows from the source.
2. `raking.py` takes them out again wherever a marginal has measured, down to that marginal's noise.
3. `tallies.py` rounds the weights to whole copies of rows, and of people.

So a replicate is roughly a draw of the source from its posterior, and the release is the centre.
Links as large as they may be would leave most rows with no weight, so all effects are scaled by a
*reach* below 1, and the margin's factor undoes that. benchmarks/margins.py measures the result.
"""

import numpy as np

from diffgen.arrays import Ints
from diffgen.measurements.records import Measurements
from diffgen.model.membership import line_width
from diffgen.model.rows_per_person import RowsPerPerson
from diffgen.schema.tables import Table
from diffgen.synthesis.chunks import Chunk, Copies
from diffgen.synthesis.config import EFFECTS, REPLICATES
from diffgen.synthesis.noisy_total import NoisyTotal
from diffgen.synthesis.replicates.distance import Distance, compared_tables
from diffgen.synthesis.replicates.levels import Levels
from diffgen.synthesis.replicates.pool import Pool
from diffgen.synthesis.replicates.raking import Raking, targets_of
from diffgen.synthesis.replicates.random_effects import RandomEffects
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
        self._size_links(sample, distance)

        both = Chunk.joined([first, self.spare])
        shown = np.where(np.arange(both.people_count) < first.people_count, weight, 0)
        copies = self._copies(both, shown, self.reach * share * rows, REPLICATES.sweeps, rng)
        self.first_copies, self.spare_copies = np.split(copies, [len(first.rows)])

    def copies(self, chunk: Chunk, weight: int, rng: np.random.Generator) -> Copies:
        shown = np.full(chunk.people_count, weight)
        return self._copies(chunk, shown, 0, REPLICATES.later_sweeps, rng)

    def _size_links(self, pool: Pool, distance: Distance) -> None:
        """Set the links' size, at which they move the compared tables by a multiple of `distance`.

        The reach is then what keeps the weights' spread within bounds.
        """
        links, read = self._effects.of(pool).links, pool.read(distance.cap)
        links -= links.mean(axis=0)
        spread = float(links.std()) + 1e-9
        tables = compared_tables(self._table.domain, pool.codes.astype(np.int64))
        moved = [abs(Tally.of(pool, axes, read).sums(links)).sum(axis=0).mean() for axes in tables]
        wanted = REPLICATES.distance_multiple * distance.likely * float(read.sum())
        self._link_size = wanted / (float(np.mean(moved)) + 1e-6) if tables else 0
        reach = REPLICATES.weight_spread / float(
            np.hypot(self._link_size * spread, EFFECTS.scatter)
        )
        self.reach = min(max(reach, REPLICATES.least_reach), 1)

    def _copies(
        self, chunk: Chunk, shown: Ints, spare_weight: float, sweeps: int, rng: np.random.Generator
    ) -> Copies:
        """`shown` has how often the release shows each person, which for a spare one is never."""
        pool = Pool.of(self._table, chunk)
        weights = self._effects.of(pool).weights(self.reach, self._link_size, rng)
        weights *= np.where(shown, shown, spare_weight).astype(np.float32)[:, None]
        share = float(shown @ pool.sizes) / self._rows if self._rows else 1
        raking = Raking(self._table.domain, pool, shown, share, self._targets)
        raking.rake(weights, self.reach, sweeps)
        whole = rounded(pool, weights, raking.tallies, rng)
        return whole[chunk.people, : self._count]
