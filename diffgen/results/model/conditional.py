"""One column's distribution, given the class and the columns drawn before it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from diffgen.domain.axes import Axis, Floats, Ints, Table, cell_of, cells
from diffgen.domain.columns import Column
from diffgen.results.allotment import allot, allot_within, leaves_within


@dataclass(frozen=True, eq=False)
class Conditional:
    """P(atom | row) = P(block | class, parents) · P(atom | block, class).

    Atoms are the groups of leaves that some table tells apart, and blocks those that some table
    with other columns in it does. `logits` is (class, atom). Each of `effects` adds to the blocks'
    logits, by the row's cell among that table's other axes.
    """

    atoms: Axis
    blocks: Ints
    logits: Floats
    effects: tuple[tuple[Table, Floats], ...]

    def draw(self, column: Column, codes: Ints, label: Axis, rng: np.random.Generator) -> Ints:
        classes = codes[:, label.column]
        first, context = contexts(codes, [(label,), *(given for given, _ in self.effects)])
        within, logits = within_blocks(self.logits, self.blocks)
        logits = logits[classes[first]]
        for given, effect in self.effects:
            logits += effect[cell_of(codes[first], given)]
        block = allot(np.exp(logits - logits.max(axis=1, keepdims=True)), context, rng)
        count = logits.shape[1]
        groups = (np.arange(label.size)[:, None] * count + self.blocks).ravel()
        atoms = allot_within(groups, within.ravel(), classes * count + block, rng)
        return leaves_within(column, self.atoms, atoms % self.atoms.size, rng)


def contexts(codes: Ints, tables: Sequence[Table]) -> tuple[Ints, Ints]:
    """One row of each distinct combination of these tables' cells, and each row's combination."""
    key, size = np.zeros(len(codes), dtype=np.int64), 1
    for table in tables:
        if size * cells(table) >= 2**62:
            key, size = np.unique(key, return_inverse=True)[1], len(codes)
        key, size = key * cells(table) + cell_of(codes, table), size * cells(table)
    _, first, context = np.unique(key, return_index=True, return_inverse=True)
    return first, context


def sum_by(values: Floats, groups: Ints) -> Floats:
    """Sum each row of a matrix by its columns' groups."""
    size = int(groups.max()) + 1
    places = np.arange(len(values))[:, None] * size + groups
    return np.bincount(places.ravel(), values.ravel()).reshape(-1, size).astype(float)


def within_blocks(logits: Floats, blocks: Ints) -> tuple[Floats, Floats]:
    """Each atom's share of its block, and each block's logit."""
    weights = np.exp(np.maximum(logits - logits.max(axis=1, keepdims=True), -60))
    totals = sum_by(weights, blocks)
    return weights / totals[:, blocks], np.log(totals)
