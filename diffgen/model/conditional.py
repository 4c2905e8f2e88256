"""One column's distribution, given the columns drawn before it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from diffgen.arrays import Floats, Ints, Singles
from diffgen.model.allotment import allot_within
from diffgen.model.membership import Bundles, quiet_products
from diffgen.model.restriction import Restriction
from diffgen.model.rows import Rows
from diffgen.schema.axes import Axes, Axis, cells, joined
from diffgen.schema.rules.guard import Guard

# The most chances, rows times blocks, that are held at once.
CHANCES = 2_000_000
# Each batch of a draw is this share of the rows that are left, down to a least size.
BATCH, LEAST_SHARE, LEAST_ROWS = 0.33, 0.01, 150
# A quick draw balances a number of more blocks than this only in about RUNS runs of them.
MANY_BLOCKS, RUNS = 40, 24


@dataclass(frozen=True, eq=False)
class Conditional:
    """P(leaf | row) = P(block | the row's cell in each of `given`) · P(leaf | block).

    Blocks are the groups of leaves that links tell apart. `effects` has a line of log odds for each
    cell of each of `given`, and a row's own add up. `counts` is the rows in each leaf. What a
    `guard` forbids a row has no chance in it.
    """

    counts: Floats
    blocks: Axis
    given: tuple[Axes, ...]
    effects: Singles
    guard: Guard | None = None

    @classmethod
    def alone(cls, position: int, counts: Floats, guard: Guard | None) -> "Conditional":
        """For a column with no links. Its blocks only serve to balance the draw."""
        ranks = (np.cumsum(counts) - counts / 2) / counts.sum()
        blocks = Axis.of(position, range(len(counts)) if len(counts) <= 16 else ranks * 16 // 1)
        if guard:
            blocks = joined([blocks, guard.book.axis(position)])
        odds = np.log(np.bincount(blocks.lookup, counts), dtype=np.float32)
        return cls(counts, blocks, ((),), odds[None], guard)

    @cached_property
    def restriction(self) -> Restriction | None:
        return Restriction(self.guard, self.blocks, self.counts) if self.guard else None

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
        runs = None
        if in_runs and self.blocks.size > MANY_BLOCKS:
            runs = _Runs(np.bincount(self.blocks.lookup, self.counts).astype(float))
        blocks = self._blocks(rows, balanced, runs, rng)
        leaves = allot_within(self.blocks.lookup, self.counts, blocks, rng)
        if self.restriction:
            ticks = self.restriction.settle(leaves, rows.ticks, rng)
            rows.put(self.blocks.column, self.restriction.column, ticks)
        else:
            rows.codes[:, self.blocks.column] = leaves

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
        size, tables, blocks = len(earlier), [*self.given, *balanced], self.blocks.size
        start, least, most = 0, max(LEAST_ROWS, int(LEAST_SHARE * size)), 1 + CHANCES // blocks
        # Every batch goes over all the joint cells, so those must be few beside its rows.
        bundles = Bundles.of(earlier.codes, tables, min(least, most // 3))
        order = rng.permutation(size)
        effects = np.zeros((sum(map(cells, tables)), blocks), dtype=np.float32)
        effects[: len(self.effects)] = self.effects
        owed = np.zeros((len(effects), runs.size if runs else blocks), dtype=np.float32)
        effects, drawn = bundles.parts @ effects, np.empty(size, dtype=np.int64)
        while start < size:
            own = order[start : start + min(max(least, int(BATCH * (size - start))), most)]
            batch, allowed = bundles.take(own), None
            if self.restriction:
                allowed = self.restriction.shares(earlier.ticks_at(own), len(own))
            fine = softmax(batch.member @ effects, allowed)
            chances = fine @ runs.matrix if runs else fine
            expected = batch.by_cell(chances)
            picks = _picks(_leaning(chances, batch, owed, expected) if start else chances, rng)
            owed += expected - batch.counts(picks, owed.shape[1])
            drawn[own], start = runs.within(picks, fine, rng) if runs else picks, start + len(own)
        return drawn


class _Runs:
    """Runs of neighbouring blocks. Each has a small share of the blocks, and of the rows."""

    def __init__(self, counts: Floats) -> None:
        ranks = (np.cumsum(counts) - counts / 2) / counts.sum()
        ranks += np.arange(len(counts)) / len(counts)
        _, first, keys, widths = np.unique_all(ranks * RUNS // 2)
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


def _leaning(chances: Singles, batch: Bundles, owed: Singles, expected: Singles) -> Singles:
    """Tilt the chances as far as best pays what is owed. Tables overlap, so that takes a search."""
    tilt = batch.by_row(owed / (expected + 0.5))
    tilt -= np.einsum("ij,ij->i", tilt, chances)[:, None]
    paid = batch.by_cell(chances * tilt)
    scaled = paid / (expected + 0.5)
    tilt *= max(0.0, float(np.vdot(scaled, owed) / (np.vdot(scaled, paid) + 1e-9)))
    return np.asarray(chances * (1 + np.clip(tilt, -0.9, 2, out=tilt)))


def softmax(logits: Singles, allowed: Singles | None = None) -> Singles:
    """Of each row, in place. `allowed` multiplies the odds."""
    # Rows are short, and NumPy is slow to take the largest of each, or their sum.
    ones, product = np.ones(logits.shape[1], dtype=np.float32), quiet_products(np.matmul)
    logits -= product(logits, ones / len(ones))[:, None]
    if logits.max() > 40:
        logits -= logits.max(axis=1, keepdims=True)
    np.exp(logits.clip(-40, 40, out=logits), out=logits)
    if allowed is not None:
        logits *= allowed
    logits /= product(logits, ones)[:, None]
    return logits
