"""One column's distribution given the columns before it, and balanced draws from it.

    P(leaf | row) = softmax(Σ effects of the row's cells)[block] · P(leaf | block)

Independent draws would add sampling error to the noise. So rows are drawn in batches, and each
batch leans towards what the earlier ones drew too seldom, in every marginal at once. The aim is
that of balanced sampling (Deville and Tillé, 2004), though not the method.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from diffgen.arrays import Floats, Ints, Singles
from diffgen.model.allotment import allot_within
from diffgen.model.config import SamplingConfig
from diffgen.model.membership import Bundles, quiet_products
from diffgen.model.restriction import Restriction
from diffgen.model.rows import Rows
from diffgen.model.steadying import steadying_shifts
from diffgen.schema.axes import Axes, Axis, cells, joined
from diffgen.schema.rules.guard import Guard

# The most probabilities, rows times blocks, that are held at once. More would take more memory.
MOST_PROBABILITIES = 2_000_000
# Log odds are held within this range, where single precision neither overflows nor gives zero.
MOST_LOG_ODDS = 40
# An expected count gains this before it divides, so that a rare cell cannot tilt a batch far.
PSEUDO_COUNT = 0.5
# Fewer rows than this have no average to keep.
FEWEST_STEADIED = 30


@dataclass(frozen=True, eq=False)
class Conditional:
    """The distribution of one column, given a row's cell in each of the axes in `given`.

    `blocks` are the groups of leaves that marginals tell apart: the common refinement of their
    axes. `effects` has a line of log odds for each cell of each of `given`, and a row's own lines
    add up. `counts` is the rows in each leaf. What a `guard` forbids a row has no chance in it. Its
    draws are held to the counts that `steady` expects, if there is one. See `steadying.py`.
    """

    counts: Floats
    blocks: Axis
    given: tuple[Axes, ...]
    effects: Singles
    guard: Guard | None
    config: SamplingConfig
    steady: "Conditional | None" = None

    @classmethod
    def unlinked(
        cls, position: int, counts: Floats, guard: Guard | None, config: SamplingConfig
    ) -> "Conditional":
        """For a column with no links. Its blocks only serve to balance the draw."""
        ranks = (np.cumsum(counts) - counts / 2) / counts.sum()
        most = config.unlinked_blocks
        blocks = Axis.of(position, range(len(counts)) if len(counts) <= most else ranks * most // 1)
        if guard:
            blocks = joined([blocks, guard.book.axis(position)])
        odds = np.log(np.bincount(blocks.lookup, counts), dtype=np.float32)
        return cls(counts, blocks, ((),), odds[None], guard, config)

    @cached_property
    def restriction(self) -> Restriction | None:
        return (
            Restriction(self.guard, self.blocks, self.counts, self.config) if self.guard else None
        )

    def draw(
        self,
        rows: Rows,
        balanced: Sequence[Axes],
        rng: np.random.Generator,
        *,
        in_runs: bool = False,
    ) -> None:
        """Fill this column in. A ruled column gets its ticks too.

        `in_runs` is quicker, and suits a number, whose neighbouring blocks are much alike.
        """
        if self.steady and len(rows) >= FEWEST_STEADIED:
            self._steadied(self.steady, rows).draw(rows, balanced, rng, in_runs=in_runs)
            return
        runs = None
        if in_runs and self.blocks.size > self.config.many_blocks:
            runs = _Runs(
                np.bincount(self.blocks.lookup, self.counts).astype(float), self.config.runs
            )
        blocks = self._blocks(rows, balanced, runs, rng)
        leaves = allot_within(self.blocks.lookup, self.counts, blocks, rng)
        if self.restriction:
            ticks = self.restriction.settle(leaves, rows.ticks, rng)
            rows.put(self.blocks.column, self.restriction.column, ticks)
        else:
            rows.codes[:, self.blocks.column] = leaves

    def _steadied(self, steady: "Conditional", rows: Rows) -> "Conditional":
        """With the further effects that these rows need, whose order must be random."""
        rows = rows.take(slice(MOST_PROBABILITIES // self.blocks.size))
        allowed = self.restriction.shares(rows.ticks, len(rows)) if self.restriction else None
        own, steady_cells = (Bundles.of(rows.codes, c.given, len(rows)) for c in (self, steady))
        shared = np.zeros((steady.blocks.size, self.blocks.size), dtype=np.float32)
        np.add.at(shared, (steady.blocks.lookup, self.blocks.lookup), self.counts + 1e-20)
        spread = softmax(steady_cells.by_row(steady.effects)) @ (
            shared / shared.sum(axis=1, keepdims=True)
        )
        groups = np.eye(steady.blocks.size, dtype=np.float32)[shared.argmax(axis=0)]
        chances, wanted = (
            softmax(logits, allowed) @ groups
            for logits in (own.by_row(self.effects), np.log(spread + 1e-30))
        )
        effects = np.vstack(
            [self.effects, steadying_shifts(chances, wanted, steady_cells) @ groups.T]
        )
        return replace(self, given=(*self.given, *steady.given), effects=effects, steady=None)

    def _blocks(
        self,
        earlier: Rows,
        balanced: Sequence[Axes],
        runs: "_Runs | None",
        rng: np.random.Generator,
    ) -> Ints:
        """A block for each row, with less scatter than chance in the cells of `balanced` too.

        Each batch of rows leans towards what the batches before it drew too seldom.
        """
        size, marginals, blocks = len(earlier), [*self.given, *balanced], self.blocks.size
        config, start, most = self.config, 0, 1 + MOST_PROBABILITIES // blocks
        least = max(config.least_batch_rows, int(config.least_batch_share * size))
        # Every batch goes over all the joint cells, so those must be few beside its rows.
        bundles = Bundles.of(earlier.codes, marginals, min(least, most // 3))
        order = rng.permutation(size)
        effects = np.zeros((sum(map(cells, marginals)), blocks), dtype=np.float32)
        effects[: len(self.effects)] = self.effects
        shortfall = np.zeros((len(effects), runs.size if runs else blocks), dtype=np.float32)
        effects, drawn = bundles.parts @ effects, np.empty(size, dtype=np.int64)
        while start < size:
            own = order[
                start : start + min(max(least, int(config.batch_share * (size - start))), most)
            ]
            batch, allowed = bundles.take(own), None
            if self.restriction:
                allowed = self.restriction.shares(earlier.ticks_at(own), len(own))
            fine = softmax(batch.member @ effects, allowed)
            chances = fine @ runs.matrix if runs else fine
            expected = batch.by_cell(chances)
            if start:
                chances = _tilted(chances, batch, shortfall, expected, config.tilt_range)
            picks = _picks(chances, rng)
            shortfall += expected - batch.counts(picks, shortfall.shape[1])
            drawn[own], start = runs.within(picks, fine, rng) if runs else picks, start + len(own)
        return drawn


class _Runs:
    """Runs of neighbouring blocks. Each has a small share of the blocks, and of the rows."""

    def __init__(self, counts: Floats, runs: int) -> None:
        ranks = (np.cumsum(counts) - counts / 2) / counts.sum()
        ranks += np.arange(len(counts)) / len(counts)
        _, first, keys, widths = np.unique_all(ranks * runs // 2)
        self.size, steps = len(first), np.arange(widths.max())
        self.matrix = np.eye(self.size, dtype=np.float32)[keys]
        self.inside = (steps < widths[:, None]).astype(np.float32)
        self.members = first[:, None] + np.minimum(steps, widths[:, None] - 1)

    def within(self, runs: Ints, chances: Singles, rng: np.random.Generator) -> Ints:
        """A block in each row's run, by the row's chances of every block."""
        starts = np.arange(0, chances.size, chances.shape[1])[:, None]
        own = chances.take(starts + self.members[runs]) * self.inside[runs]
        return np.asarray(self.members[runs, _picks(own, rng)])


def _picks(chances: Singles, rng: np.random.Generator) -> Ints:
    """A place in each row, in proportion to its chances."""
    # Rows are short, and NumPy is slow to add along each.
    edges = chances.T.copy()
    for before, edge in pairwise(edges):
        edge += before
    points = rng.random(len(chances), dtype=np.float32) * edges[-1]
    return np.asarray((edges[:-1] <= points).sum(axis=0, dtype=np.int16), dtype=np.int64)


def _tilted(
    chances: Singles,
    batch: Bundles,
    shortfall: Singles,
    expected: Singles,
    limits: tuple[float, float],
) -> Singles:
    """Tilt the chances as far as best makes up the shortfall.

    Marginals overlap, so the length of the tilt comes from least squares.
    """
    tilt = batch.by_row(shortfall / (expected + PSEUDO_COUNT))
    tilt -= np.einsum("ij,ij->i", tilt, chances)[:, None]
    made_up = batch.by_cell(chances * tilt)
    scaled = made_up / (expected + PSEUDO_COUNT)
    tilt *= max(0.0, float(np.vdot(scaled, shortfall) / (np.vdot(scaled, made_up) + 1e-9)))
    return np.asarray(chances * (1 + np.clip(tilt, *limits, out=tilt)))


def softmax(logits: Singles, allowed: Singles | None = None) -> Singles:
    """Of each row, in place. `allowed` multiplies the odds."""
    # Rows are short, and NumPy is slow to take the largest of each, or their sum.
    ones, product = np.ones(logits.shape[1], dtype=np.float32), quiet_products(np.matmul)
    logits -= product(logits, ones / len(ones))[:, None]
    if logits.max() > MOST_LOG_ODDS:
        logits -= logits.max(axis=1, keepdims=True)
    np.exp(logits.clip(-MOST_LOG_ODDS, MOST_LOG_ODDS, out=logits), out=logits)
    if allowed is not None:
        logits *= allowed
    logits /= product(logits, ones)[:, None]
    return logits
