"""The part of a column's distribution that the rules leave to each row.

    P(block | row, rules) ∝ P(block | row) · (the share of the block that the row's guard allows)

These are structural zeros, which differ from row to row where a rule compares two columns. The
blocks of values are then scaled back to their former total, so a narrow range makes no cell
missing.
"""

from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from diffgen.arrays import Floats, Ints, Singles
from diffgen.model.config import SamplingConfig
from diffgen.model.exact_values import draw_ticks, ticks_within
from diffgen.model.membership import log_odds
from diffgen.schema.axes import Axis
from diffgen.schema.rules.guard import Guard
from diffgen.schema.rules.rulebook import Ticks
from diffgen.schema.ticks import published_ticks

# No leaf has less than this share of the rows, so that one which a rule demands can be drawn.
LEAST_LEAF_SHARE = 1e-9
# The most numbers that are held at once. More would be a little quicker, and take more memory.
MOST_NUMBERS = 4_000_000


class Restriction:
    """One column's guard, applied to its blocks.

    `counts` is the rows in each leaf. A category's blocks must each lie in one value class.
    """

    def __init__(self, guard: Guard, blocks: Axis, counts: Floats, config: SamplingConfig) -> None:
        self.config = config
        self.guard, self.blocks, self.column = guard, blocks, guard.book.columns[guard.place]
        self.counts = np.maximum(counts, LEAST_LEAF_SHARE * counts.sum())
        self.block_counts = np.bincount(blocks.lookup, self.counts)
        self.within = self.counts / self.block_counts[blocks.lookup]

    def offsets(self, ticks: Ticks, rows: int) -> Singles:
        """(row, block): what to add to the log odds."""
        offsets, kinds = self.offsets_by_kind(ticks, rows)
        return offsets.take(kinds, axis=0)

    def offsets_by_kind(self, ticks: Ticks, rows: int) -> tuple[Singles, Ints]:
        """(kind of row, block), and each row's kind. A kind that nothing is left to gets zeros.

        The values that are left keep the chance of all values, so a narrow range does not make a
        row's cell go missing.
        """
        first, kinds = self.guard.distinct(ticks, rows)
        ticks, rows = {i: own[first] for i, own in ticks.items()}, len(first)
        if self.column.scale is None:
            classes = self.guard.book.classes[self.guard.place].of(self.blocks.first_leaves)
            shares = self.guard.classes(ticks, rows)[:, classes]
        elif self.guard.is_tied:
            shares = self._of_pieces(*self.guard.pieces(ticks, rows))
        else:
            shares = self.guard.classes(ticks, rows) @ self._of_classes
        present = self.blocks.first_leaves < len(self.column.values)
        left = shares @ (self.block_counts * present) / (self.block_counts @ present)
        shares /= np.where(present & (left[:, None] > 0), left[:, None], 1)
        shares[~shares.any(axis=1)] = 1
        return log_odds(shares), kinds

    def settle(self, leaves: Ints, ticks: Ticks, rng: np.random.Generator) -> Ints:
        """A tick in each row's leaf. Where the rules forbid it, an allowed one in its block."""
        drawn = draw_ticks(self.column, leaves, self.counts, rng, self.config)
        if self.column.scale is None:
            return drawn
        forbidden = np.flatnonzero(self.guard.weights(ticks, len(drawn), drawn[:, None])[:, 0] < 1)
        step = max(1, MOST_NUMBERS // self.blocks.size)
        for own in np.split(forbidden, range(step, len(forbidden), step)):
            earlier = {i: found[own] for i, found in ticks.items()}
            drawn[own] = self._redrawn(self.blocks.lookup[leaves[own]], earlier, rng)
        return drawn

    def _redrawn(self, blocks: Ints, ticks: Ticks, rng: np.random.Generator) -> Ints:
        rows, edges = np.arange(len(blocks)), self.column.tick_edges
        cuts, allowed = self.guard.pieces(ticks, len(blocks))
        below = self._below(cuts, blocks[:, None])
        # Where the block has nothing left, some other piece is better than a broken rule.
        weights = np.cumsum(allowed * np.maximum(np.diff(below), 1e-30), axis=1)
        piece = (weights[:, :-1] <= rng.random((len(rows), 1)) * weights[:, -1:]).sum(axis=1)
        low, after = np.minimum(cuts[rows, piece], edges[-1] - 1), cuts[rows, piece + 1]
        after = np.maximum(after, low + 1)
        point = blocks + below[rows, piece] + rng.random(len(rows)) * np.diff(below)[rows, piece]
        members = np.argsort(self.blocks.lookup, kind="stable")
        leaf = members[np.searchsorted(np.cumsum(self.within[members])[:-1], point)]
        leaf = np.clip(leaf, self.column.leaves_of(low), self.column.leaves_of(after - 1))
        low, after = np.maximum(low, edges[leaf]), np.minimum(after, edges[leaf + 1])
        return published_ticks(self.column, ticks_within(self.column, low, after, rng))

    @cached_property
    def _of_classes(self) -> Any:
        """(class, block), which is sparse."""
        classes, edges = self.guard.book.classes[self.guard.place], self.column.tick_edges
        starts = np.union1d(classes.starts, edges[:-1])
        leaves, ticks = self.column.leaves_of(starts), np.diff(starts, append=edges[-1])
        places = classes.of(starts), self.blocks.lookup[leaves]
        return csr_array((ticks * self._of_tick[leaves], places))

    @cached_property
    def _below_edges(self) -> Floats:
        """(edge, block): the share of the block that lies below each leaf's edge."""
        own = np.zeros((self.column.size + 1, self.blocks.size))
        own[np.arange(self.column.size) + 1, self.blocks.lookup] = self.within
        return np.cumsum(own, axis=0)

    def _below(self, ticks: Ints, blocks: Ints) -> Floats:
        """The share of each block that lies below its tick."""
        edges = self.column.tick_edges
        leaf = np.minimum(self.column.leaves_of(ticks), self.column.size - 1)
        part = (ticks - edges[leaf]) * self._of_tick[leaf] * (self.blocks.lookup[leaf] == blocks)
        members, size = np.argsort(self.blocks.lookup, kind="stable"), self.column.size
        before = np.searchsorted(self.blocks.lookup[members] * size + members, blocks * size + leaf)
        # Each earlier block adds one.
        return np.asarray(np.append(0, np.cumsum(self.within[members]))[before] - blocks + part)

    @cached_property
    def _of_tick(self) -> Floats:
        """For each leaf, the share of its block that one tick has."""
        return np.asarray(self.within / np.diff(self.column.tick_edges))

    def _of_pieces(self, cuts: Ints, weights: Floats) -> Floats:
        """(row, block): the weighted share of the block that the row's pieces cover.

        The leaves at a piece's ends are counted by the tick, which rounding would lose otherwise.
        """
        edges, size = self.column.tick_edges, self.blocks.size
        rows, pieces = np.nonzero(weights)
        low, after, weight = cuts[rows, pieces], cuts[rows, pieces + 1], weights[rows, pieces]
        first, last = self.column.leaves_of(low), self.column.leaves_of(after - 1)
        shares = np.zeros(len(cuts) * size)
        for leaf, ticks in (
            (first, np.minimum(after, edges[first + 1]) - low),
            (last, (after - edges[last]) * (last > first)),
        ):
            cells = rows * size + self.blocks.lookup[leaf]
            shares += np.bincount(cells, weight * ticks * self._of_tick[leaf], len(shares))
        wide = last > first + 1
        ends = np.tile(rows[wide], 2), np.append(last[wide], first[wide] + 1)
        signs = csr_array((np.append(weight[wide], -weight[wide]), ends), (len(cuts), len(edges)))
        between = np.maximum(signs @ self._below_edges, 0)
        return np.asarray(shares.reshape(-1, size) + between)
