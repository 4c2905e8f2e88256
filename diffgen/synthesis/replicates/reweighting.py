"""The replicates of the default method: random weights on the rows, raked to the marginals.

1. `random_effects.py` gives each replicate its own links between all columns, and its own detail
   within each. The links are sized by the paid `Distance` of the rows from the source.
2. `raking.py` takes them out again wherever a marginal has measured, down to that marginal's noise.
3. `tallies.py` rounds the weights to whole copies of rows, and of people.

In a tree each table has effects and marginals of its own, and all act on the weights of whole
families, so that a replicate's keys join. A child table also doubts the links that its rows show,
and what its groups of an unsure size are like.

So a replicate is roughly a draw of the source from its posterior, and the release is the centre.
Links as large as they may be would leave most rows with no weight, so all effects are scaled by a
*reach* below 1, and the margin's factor undoes that. benchmarks/margins.py measures the result.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from diffgen.arrays import Floats, Singles
from diffgen.measurements.records import Distance, Measurements
from diffgen.model.lanes import LANES
from diffgen.model.membership import line_width
from diffgen.model.rows_per_person import RowsPerPerson
from diffgen.schema.axes import Axes
from diffgen.schema.tables import Table
from diffgen.synthesis.chunks import Copies
from diffgen.synthesis.config import EFFECTS, REPLICATES, SHOWN_LINKS
from diffgen.synthesis.families import Families
from diffgen.synthesis.noisy_total import NoisyTotal
from diffgen.synthesis.replicates.distance import compared_codes, compared_tables, likely_share
from diffgen.synthesis.replicates.interface import bounded_reach
from diffgen.synthesis.replicates.levels import Levels
from diffgen.synthesis.replicates.pool import Pool
from diffgen.synthesis.replicates.raking import Raking, Target, rake, targets_of
from diffgen.synthesis.replicates.random_effects import Effects, RandomEffects
from diffgen.synthesis.replicates.shown_links import ShownLinks
from diffgen.synthesis.replicates.spare_rows import spare_units
from diffgen.synthesis.replicates.tallies import Tally, rounded


class Reweighting:
    """So many replicates of a release whose `first` chunk it shows `weight` times.

    `donors` are that chunk, or other synthetic units if it has too few to learn from. There is one
    of the `distances` for each table.
    """

    def __init__(
        self,
        measurements: Measurements,
        distances: Sequence[Distance],
        count: int,
        first: Families,
        weight: int,
        donors: Families,
        rng: np.random.Generator,
    ) -> None:
        width = line_width(max(count, REPLICATES.least_drawn))
        self._count = count
        self._tables = tables = [
            _Doubts.of(table, Pool.of(donors, k), measurements, distances[k], width, rng)
            for k, table in enumerate(first.schema.tables)
        ]
        levels, rows = [own.effects.columns for own in tables], [own.rows for own in tables]
        self.spare, spare_weights = spare_units(donors, levels, rows, rng)

        both = Families.joined([first, self.spare])
        shown = np.repeat([float(weight), 0], [first.unit_count, self.spare.unit_count])
        pools = self._weighable(
            both, shown, np.append(np.zeros(first.unit_count), spare_weights), rng
        )
        sized = [
            _sized(pool, compared_tables(own.table.domain, compared_codes(first, k)), distance)
            for k, (pool, own, distance) in enumerate(zip(pools, tables, distances, strict=True))
        ]
        self._link_sizes = [size for size, _ in sized]
        spreads = [size * spread for size, spread in sized]
        spreads += [float(own.effects.shown_links.std()) for own in pools if len(own.shown)]
        reach = _reach(float(np.linalg.norm(spreads)))
        self.reach = bounded_reach(reach, tables[0].total)
        self.first_copies, self.spare_copies = np.split(
            self._copies(pools, rng), [first.unit_count]
        )

    def copies(self, families: Families, weight: int, rng: np.random.Generator) -> Copies:
        units = families.unit_count
        pools = self._weighable(families, np.full(units, float(weight)), np.zeros(units), rng)
        return self._copies(pools, rng)

    def _weighable(
        self, families: Families, shown: Floats, spare_weights: Floats, rng: np.random.Generator
    ) -> list["_WeighablePool"]:
        pools = [Pool.of(families, position) for position in range(len(self._tables))]
        rows = self._tables[0].total.rows
        share = float(shown @ pools[0].sizes) / rows if rows else 1
        return [
            _WeighablePool(
                pool,
                shown,
                spare_weights,
                own.effects.of(pool, rng),
                Raking(own.table.domain, pool, shown, share, own.targets),
            )
            for pool, own in zip(pools, self._tables, strict=True)
        ]

    def _copies(self, pools: Sequence["_WeighablePool"], rng: np.random.Generator) -> Copies:
        sweeps = REPLICATES.sweeps_for(max(len(own.pool) for own in pools))
        weights = _weights(pools, self._link_sizes, self.reach, sweeps)
        return rounded(weights, [own.raking.tallies for own in pools], rng)[:, : self._count]


class _Doubts(NamedTuple):
    """How one table may differ from its rows, and what its marginals say against that."""

    table: Table
    total: NoisyTotal
    rows: float
    effects: RandomEffects
    targets: list[Target]

    @classmethod
    def of(
        cls,
        table: Table,
        sample: Pool,
        measurements: Measurements,
        distance: Distance,
        width: int,
        rng: np.random.Generator,
    ) -> "_Doubts":
        measured = measurements.of_table(table.name)
        total, sizes = NoisyTotal.of(table, measured), RowsPerPerson.of(table, measured)
        rows, view = max(total.estimate, total.sd, 1), table.domain.view
        read = rows / sizes.factor(measured.cap) if sizes and measured.capped else rows
        columns = [Levels.of(i, view.columns[i], sample, measured, read) for i in sample.places]
        shown = ShownLinks.of(view, sample, width, rng) if view.inherited_places else None
        size = min(SHOWN_LINKS.distance_multiple * likely_share(distance), SHOWN_LINKS.largest_size)
        effects = RandomEffects(columns, width, rng, view.inherited_places, shown, size)
        # Right below the root, the sizes are the root's counts of children again.
        if view.relatives and view.relatives.depth == 1:
            targets = targets_of(measured, total, sample.places, width, rng, skipped="sizes")
        else:
            targets = targets_of(measured, total, sample.places, width, rng)
        return cls(table, total, rows, effects, list(targets))


class _WeighablePool(NamedTuple):
    """A pool with its random effects and its raking.

    `shown` has how often the release shows each person. It never shows a spare one, who starts out
    with their entry in `spare_weights`, at full reach.
    """

    pool: Pool
    shown: Floats
    spare_weights: Floats
    effects: Effects
    raking: Raking


def _weights(
    pools: Sequence[_WeighablePool], link_sizes: Sequence[float], reach: float, sweeps: int
) -> Singles:
    weights = Effects.summed([own.effects for own in pools], link_sizes).weights(reach)
    weights *= (pools[0].shown + reach * pools[0].spare_weights)[:, None]
    rake([own.raking for own in pools], weights, reach, sweeps)
    return weights


def _sized(
    whole: _WeighablePool, tables: Sequence[Axes], distance: Distance
) -> tuple[float, float]:
    """The links' size at which replicates lie a multiple of `distance` away, and their spread.

    A first size follows from the links alone. A few replicates are then tried at that size, as
    raking takes out much of the links where many marginals were measured, and adds its noise.
    """
    effects = whole.effects.first(LANES)
    none = np.zeros_like(effects.links[:1])
    own = whole._replace(effects=effects._replace(shown_links=none, unsure_groups=none))
    read, shown = own.pool.read(distance.cap), own.shown[:, None].astype(np.float32)
    tallies = [Tally.of(own.pool, axes, read) for axes in tables]
    if not (tallies and own.shown @ own.pool.sizes):
        return 0, 0
    wanted = likely_share(distance) * float(np.repeat(own.shown, own.pool.sizes) @ read)

    def distances(changes: Singles) -> float:
        moved = [abs(tally.sums(changes)).sum(axis=0).mean() for tally in tallies]
        return (float(np.mean(moved)) + 1e-6) / (wanted + 1e-6)

    links = own.effects.links - own.effects.links.mean(axis=0)
    spread, size = float(links.std()), REPLICATES.first_multiple / distances(shown * links)
    tried = _weights([own], [size], reach := _reach(size * spread), REPLICATES.sweep_range[0])
    shortfall = REPLICATES.distance_multiple * reach / distances(tried - shown)
    size *= float(np.clip(shortfall**REPLICATES.correction_power, *REPLICATES.correction_range))
    return size, spread


def _reach(link_spread: float) -> float:
    """The one that keeps the weights' spread within bounds."""
    reach = REPLICATES.weight_spread / float(np.hypot(link_spread, EFFECTS.scatter))
    return min(max(reach, REPLICATES.least_reach), 1)
