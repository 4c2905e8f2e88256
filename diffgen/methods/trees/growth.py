"""SuLQ-ID3, DiffPID3 and DiffPC4.5: Friedman and Schuster, KDD 2010, Algorithms 1 and 2.

A tree grows a level at a time. The nodes of a level hold disjoint rows, and so do the leaves, so
one step of the meter serves them all. True rows live in `_GrowingNode.rows` and `_Grower.codes`,
and leave only as counts handed to the meter. Every branch in this file is on the schema or on a
noisy value. docs/trees.md has the proof.
"""

import math
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from diffgen.arrays import Codes, Floats, Ints
from diffgen.methods.trees.criteria import tree_score
from diffgen.methods.trees.pruning import finish, noisy_merit
from diffgen.methods.trees.settings import TreeSettings
from diffgen.methods.trees.splits import fixed_split, threshold_splits
from diffgen.methods.trees.tree import Tree, TreeNode
from diffgen.privacy.budget import Cost
from diffgen.privacy.counting import Counter
from diffgen.privacy.measuring import bounded
from diffgen.privacy.meter import Meter
from diffgen.privacy.scores import Score
from diffgen.schema.tables import Table

# A larger source is sampled down to about this many rows. More would take more memory, for little.
SAMPLE_ROWS = 1_000_000
# A tree has at most this many nodes, which bounds its SQL and its picture.
NODES = 2_000


@dataclass(eq=False)
class _GrowingNode:
    """A node while it grows. `ranges` has the leaves left in each column that can still split."""

    rows: Ints
    ranges: dict[int, tuple[int, int]]
    size: float = 0
    counts: tuple[float, ...] = ()
    column: int | None = None
    edges: tuple[int, ...] = ()
    children: list["_GrowingNode"] = field(default_factory=list)

    def leaves(self) -> list["_GrowingNode"]:
        return [leaf for child in self.children for leaf in child.leaves()] or [self]

    def without_rows(self) -> TreeNode:
        children = tuple(child.without_rows() for child in self.children)
        return TreeNode(self.size, self.counts, self.column, self.edges, children)


def grow_tree(table: Table, counter: Counter, meter: Meter, settings: TreeSettings) -> Tree:
    """Spend all that the meter holds, with settings that have passed their `check`."""
    counter, meter = bounded(table, counter, meter)
    cost = settings.query_cost(table, meter.left)

    # 1. Count the root, and let that noisy count set the sampling rate and InfoGain's bound.
    (classes,) = counter.counts([(table.label_axis,)])
    noisy, noise = meter.count(classes.sum(keepdims=True), cost, "rows at the root")
    total = int(noisy[0])
    bound = min(SAMPLE_ROWS, int(settings.max_size or max(1, total + noise.margin())))
    needs_bound = settings.score == "infogain" and settings.algorithm != "sulq-id3"
    rate = min(1.0, (bound if needs_bound else SAMPLE_ROWS) / max(total, 1))
    score = tree_score(settings.score, bound)
    grower = _Grower(table, settings, counter.sample(rate), meter, cost, score)

    # 2. Split each level, and count the next.
    root = grower.root(total * rate)
    level, nodes = [root], 1
    for depth in range(1, settings.depth + 1):
        parents = grower.worth_splitting(level, noise.scale, NODES - nodes)
        if not parents:
            break
        level = grower.split(parents, depth)
        nodes += len(level)
        true = np.array([len(node.rows) for node in level])
        sizes, _ = meter.count(true, cost, f"rows of each node at depth {depth}")
        for node, size in zip(level, sizes.tolist(), strict=True):
            node.size = size

    # 3. Count each leaf's classes, with all the ε that is left: at least one query's.
    leaves = root.leaves()
    true = np.array([grower.class_counts(leaf) for leaf in leaves])
    counts, noise = meter.count(true, meter.left, "class counts of the leaves")
    for leaf, row in zip(leaves, counts.tolist(), strict=True):
        leaf.counts = tuple(row)
    return finish(root.without_rows(), rate, noise.scale, prune=settings.algorithm == "diffp-c45")


class _Grower:
    """Splits one level of nodes at a time, at the same `cost` for each query."""

    def __init__(
        self,
        table: Table,
        settings: TreeSettings,
        codes: Codes,
        meter: Meter,
        cost: Cost,
        score: Score,
    ) -> None:
        self.settings, self.codes, self.meter = settings, codes, meter
        self.cost, self.score = cost, score
        self.columns, self.label = table.columns, table.label_axis
        self.thresholded = settings.thresholded(table)
        others = (i for i in table.features if i not in self.thresholded)
        splits = {i: fixed_split(self.columns[i]) for i in others}
        self.fixed = {i: edges for i, edges in splits.items() if len(edges) > 2}

    def root(self, size: float) -> _GrowingNode:
        ranges = {i: (0, self.columns[i].size) for i in (*self.fixed, *self.thresholded)}
        return _GrowingNode(np.arange(len(self.codes)), ranges, size)

    def worth_splitting(
        self, level: list[_GrowingNode], scale: float, most_nodes: int
    ) -> list[_GrowingNode]:
        """The paper's rule, N / (t · classes) ≥ √2 / ε. The largest go first up to `most_nodes`."""
        parents = []
        for node in sorted(level, key=lambda node: -node.size):
            widest = max((self._options(node, i).shape[1] - 1 for i in node.ranges), default=0)
            if (
                0 < widest <= most_nodes
                and node.size >= widest * self.label.size * math.sqrt(2) * scale
            ):
                parents.append(node)
                most_nodes -= widest
        return parents

    def split(self, parents: list[_GrowingNode], depth: int) -> list[_GrowingNode]:
        offers = self._offers(parents, depth)
        tables = [
            [self._counts(node, i, edges) for i, edges in offer.items()]
            for node, offer in zip(parents, offers, strict=True)
        ]
        if self.settings.algorithm == "sulq-id3":
            picks = self._choose_on_noisy_counts(tables, depth)
        else:
            scores = [np.array([self.score.of(split) for split in own]) for own in tables]
            picks = self._choose(scores, f"column to split on at depth {depth}")
        for node, offer, pick in zip(parents, offers, picks, strict=True):
            self._branch(node, *list(offer.items())[pick])
        return [child for node in parents for child in node.children]

    def class_counts(self, node: _GrowingNode) -> Ints:
        return np.bincount(self.codes[node.rows, self.label.column], minlength=self.label.size)

    def _options(self, node: _GrowingNode, column: int) -> Ints:
        if column in self.fixed:
            return self.fixed[column][np.newaxis]
        return threshold_splits(self.columns[column], *node.ranges[column])

    def _offers(self, parents: list[_GrowingNode], depth: int) -> list[dict[int, Ints]]:
        """One split for each column of each node. A number's point is chosen privately."""
        offers = {
            node: {i: self.fixed[i] for i in node.ranges if i in self.fixed} for node in parents
        }
        for i in self.thresholded:
            if options := {node: self._options(node, i) for node in parents if i in node.ranges}:
                scores = [
                    self.score.of(self._counts(node, i, own)) for node, own in options.items()
                ]
                purpose = f"split point for {self.columns[i].name} at depth {depth}"
                for node, pick in zip(options, self._choose(scores, purpose), strict=True):
                    offers[node][i] = options[node][pick]
        return list(offers.values())

    def _counts(self, node: _GrowingNode, column: int, edges: Ints) -> Ints:
        """True counts in the shape (..., branches, classes)."""
        shape = self.columns[column].size + 1, self.label.size
        leaves = self.codes[node.rows, column].astype(np.int64)
        cells = (leaves + 1) * self.label.size + self.codes[node.rows, self.label.column]
        below = np.bincount(cells, minlength=math.prod(shape)).reshape(shape).cumsum(axis=0)
        return np.diff(below[edges], axis=-2)

    def _choose(self, groups: list[Ints], purpose: str) -> list[int]:
        return self.meter.choose(
            groups,
            self.cost,
            purpose,
            sensitivity=self.score.sensitivity,
            monotonic=self.score.monotonic,
            per_unit=self.score.per_unit,
            exponential=True,
        )

    def _choose_on_noisy_counts(self, tables: list[list[Ints]], depth: int) -> list[int]:
        """SuLQ counts each column's branches, then their classes, at ε / (2 · columns) a time.

        Each level of ID3 uses up one column, so all of its nodes have equally many left. A step
        takes one table from each node, and so counts no row twice.
        """
        cost = self.cost / (2 * len(tables[0]))
        merits: list[Floats] = []
        for place, across in enumerate(zip(*tables, strict=True), 1):
            true, what = np.vstack(across), f"candidate column {place} at depth {depth}"
            sizes, _ = self.meter.count(true.sum(axis=1), cost, f"rows by {what}")
            counts, _ = self.meter.count(true, cost, f"class counts by {what}")
            starts = np.cumsum([0, *map(len, across[:-1])])
            merits.append(np.add.reduceat(noisy_merit(self.settings.score, sizes, counts), starts))
        return [int(pick) for pick in np.argmax(merits, axis=0)]

    def _branch(self, node: _GrowingNode, column: int, edges: Ints) -> None:
        node.column, node.edges = column, tuple(edges.tolist())
        leaves = self.codes[node.rows, column]
        for start, stop in pairwise(node.edges):
            ranges = node.ranges | {column: (start, stop)}
            if column in self.fixed or stop - start == 1:
                del ranges[column]
            node.children.append(
                _GrowingNode(node.rows[(start <= leaves) & (leaves < stop)], ranges)
            )
        node.rows = node.rows[:0].copy()
