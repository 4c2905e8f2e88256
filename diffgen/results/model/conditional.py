"""One column's distribution, given the columns drawn before it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from diffgen.domain.axes import Axis, Floats, Ints, Table, cell_of, cells, joined
from diffgen.domain.rules.book import Guard
from diffgen.results.allotment import allot_within
from diffgen.results.model.restriction import Restriction
from diffgen.results.rows import Rows

Singles = NDArray[np.float32]
# The most chances, rows times blocks, that are held at once.
CHANCES = 2_000_000
# Each batch of a draw is this share of the rows that are left, down to a least size.
BATCH, LEAST_SHARE, LEAST_ROWS = 0.33, 0.01, 150


@dataclass(frozen=True, eq=False)
class Conditional:
    """P(leaf | row) = P(block | the row's cell in each of `given`) · P(leaf | block).

    Blocks are the groups of leaves that links tell apart. `effects` has a line of log odds for each
    cell of each of `given`, and a row's own add up. `counts` is the rows in each leaf. What a
    `guard` forbids a row has no chance in it.
    """

    counts: Floats
    blocks: Axis
    given: tuple[Table, ...]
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

    def draw(self, rows: Rows, balanced: Sequence[Table], rng: np.random.Generator) -> None:
        """Fill this column in. A ruled column gets its ticks too."""
        leaves = self._leaves(rows, balanced, rng)
        if self.restriction:
            ticks = self.restriction.settle(leaves, rows.ticks, rng)
            rows.put(self.blocks.column, self.restriction.column, ticks)
        else:
            rows.codes[:, self.blocks.column] = leaves

    def _leaves(self, earlier: Rows, balanced: Sequence[Table], rng: np.random.Generator) -> Ints:
        """A leaf for each row, with less scatter than chance in the cells of `balanced` too.

        Each batch of rows leans towards the blocks that the batches before it drew too seldom.
        """
        codes, tables, blocks = earlier.codes, [*self.given, *balanced], self.blocks.size
        order, size = rng.permutation(len(codes)), sum(map(cells, tables))
        places = places_of(codes, tables)[order]
        effects = np.zeros((size, blocks), dtype=np.float32)
        effects[: len(self.effects)] = self.effects
        owed, drawn = np.zeros_like(effects), np.empty(len(codes), dtype=np.int64)
        start, least = 0, max(LEAST_ROWS, int(LEAST_SHARE * len(codes)))
        while start < len(codes):
            rows = min(max(least, int(BATCH * (len(codes) - start))), 1 + CHANCES // blocks)
            batch, start = slice(start, start + rows), start + rows
            member = membership(places[batch], size)
            own, allowed = order[batch], None
            if self.restriction:
                allowed = self.restriction.shares(earlier.ticks_at(own), len(own))
            chances, back = softmax(member @ effects, allowed), member.T
            expected = back @ chances
            if batch.start:
                chances = _leaning(chances, member, back, owed, expected)
            edges = np.cumsum(chances, axis=1)
            points = rng.random(len(edges), dtype=np.float32) * edges[:, -1]
            picks = np.count_nonzero(edges[:, :-1] <= points[:, None], axis=1)
            hits = (places[batch] * blocks + picks[:, None]).ravel()
            owed += expected - np.bincount(hits, minlength=owed.size).reshape(owed.shape)
            drawn[own] = picks
        return allot_within(self.blocks.lookup, self.counts, drawn, rng)


def _leaning(chances: Singles, member: Any, back: Any, owed: Singles, expected: Singles) -> Singles:
    """Tilt the chances as far as best pays what is owed. Tables overlap, so that takes a search."""
    tilt = member @ (owed / (expected + 0.5))
    tilt -= np.einsum("ij,ij->i", tilt, chances)[:, None]
    paid = back @ (chances * tilt)
    scaled = paid / (expected + 0.5)
    step = max(0.0, float(np.vdot(scaled, owed) / (np.vdot(scaled, paid) + 1e-9)))
    return np.asarray(chances * (1 + np.clip(step * tilt, -0.9, 2)))


def places_of(codes: Ints, tables: Sequence[Table]) -> NDArray[np.int32]:
    """Each row's cell in each table, with all the tables' cells numbered in one run."""
    places, start = np.empty((len(tables), len(codes)), dtype=np.int32), 0
    for line, table in zip(places, tables, strict=True):
        line[:], start = cell_of(codes, table) + start, start + cells(table)
    return places.T


def membership(places: NDArray[np.int32], size: int) -> Any:
    """A sparse matrix of (row, cell)."""
    starts = np.arange(len(places) + 1, dtype=np.int32) * places.shape[1]
    ones = np.ones(places.size, dtype=np.float32)
    return csr_array((ones, places.ravel(), starts), shape=(len(places), size))


def softmax(logits: Singles, allowed: Singles | None = None) -> Singles:
    """Of each row, in place. `allowed` multiplies the odds."""
    # Rows are short, and NumPy is slow to take the largest of each.
    logits -= np.einsum("ij->i", logits)[:, None] / logits.shape[1]
    if logits.max() > 40:
        logits -= logits.max(axis=1, keepdims=True)
    np.exp(np.maximum(logits, -40, out=logits), out=logits)
    if allowed is not None:
        logits *= allowed
    logits /= np.einsum("ij->i", logits)[:, None]
    return logits
