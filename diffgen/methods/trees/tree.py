"""A grown decision tree, and what it predicts."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from diffgen.arrays import Floats, Ints
from diffgen.schema.encoding import apply_rule, encode, find_column
from diffgen.schema.tables import Table


@dataclass(frozen=True)
class TreeNode:
    """A leaf of a tree, or a split with the nodes below it.

    `children[i]` takes the leaves from `edges[i]` up to `edges[i + 1]` of its `column`.

    `size` and `counts`, one for each class, are noisy. `shares` are the class probabilities.
    """

    size: float
    counts: tuple[float, ...]
    column: int | None = None
    edges: tuple[int, ...] = ()
    children: tuple["TreeNode", ...] = ()
    shares: tuple[float, ...] = ()

    @property
    def prediction(self) -> int:
        return self.shares.index(max(self.shares))

    def walk(self) -> Iterator["TreeNode"]:
        yield self
        for child in self.children:
            yield from child.walk()


@dataclass(frozen=True)
class Tree:
    """A tree, grown on a share `rate` of the source.

    Its leaves' counts have Laplace noise of this `scale`. The nodes' counts are already divided by
    `rate`, so they estimate the whole source.
    """

    root: TreeNode
    rate: float
    scale: float

    @property
    def columns(self) -> list[int]:
        return sorted({node.column for node in self.root.walk() if node.column is not None})


def class_shares(table: Table, tree: Tree, frame: pd.DataFrame) -> Floats:
    """Each row's class probabilities. A value outside the spec stops at the node that asks."""
    codes = {}
    for i in tree.columns:
        column = table.columns[i]
        codes[i] = apply_rule(encode(find_column(frame, column.name), column), column)
    shares = np.empty((len(frame), len(tree.root.shares)))

    def descend(node: TreeNode, rows: Ints) -> None:
        shares[rows] = node.shares
        if node.column is not None and len(rows):
            leaves = codes[node.column][rows]
            for (start, stop), child in zip(pairwise(node.edges), node.children, strict=True):
                descend(child, rows[(start <= leaves) & (leaves < stop)])

    descend(tree.root, np.arange(len(frame)))
    return shares


def predict(table: Table, tree: Tree, frame: pd.DataFrame) -> Ints:
    """Each row's class, as a leaf of the label. A tie goes to the class declared first."""
    return np.asarray(class_shares(table, tree, frame).argmax(axis=1))


def class_names(table: Table) -> list[str | None]:
    """The label's values in the order of their codes. Missing is None."""
    label = table.columns[table.label_axis.column]
    return [*label.values, *[None] * (label.missing_code is not None)]
