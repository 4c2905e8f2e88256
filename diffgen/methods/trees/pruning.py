"""From a tree's noisy counts to its choices, its pruning and its class probabilities.

It is the post-processing of Friedman and Schuster (KDD 2010): make the counts consistent, and then
prune by expected errors, as C4.5 does (Quinlan, 1993).
"""

from dataclasses import replace

import numpy as np
from scipy.special import betaincinv

from diffgen.arrays import Floats, Ints
from diffgen.methods.trees.tree import Tree, TreeNode

# C4.5's default. A lower one would prune more.
CONFIDENCE = 0.25


def noisy_merit(criterion: str, sizes: Ints, counts: Ints) -> Floats:
    """SuLQ's score of each branch. Noise can push a share past 0 or 1, so shares are clipped."""
    rows = np.maximum(counts, 0).astype(np.float64)
    shares = np.minimum(rows / np.maximum(sizes, 1)[:, np.newaxis], 1)
    if criterion == "max":
        return np.asarray(rows.max(axis=1))
    losses = 1 - shares if criterion == "gini" else -np.log2(np.where(rows > 0, shares, 1))
    return np.asarray(-(rows * losses).sum(axis=1))


def finish(root: TreeNode, rate: float, scale: float, *, prune: bool) -> Tree:
    """`root` has a noisy size at every node, and noisy class counts at the leaves."""
    root = pruned(calibrated(root, root.size)) if prune and root.children else _summed(root)
    evenly = (1 / len(root.counts),) * len(root.counts)
    return Tree(_with_shares(root, evenly, rate), rate, scale)


def calibrated(node: TreeNode, size: float) -> TreeNode:
    """Rescale children to their parent's size from the top, and sum class counts from below."""
    if not node.children:
        return replace(node, size=size, counts=tuple(_divide(size, node.counts)))
    sizes = _divide(size, tuple(child.size for child in node.children))
    children = tuple(map(calibrated, node.children, sizes))
    return replace(node, size=size, counts=_total(children), children=children)


def pruned(node: TreeNode) -> TreeNode:
    """C4.5's rule: a subtree becomes a leaf unless it is expected to make fewer errors."""
    if not node.children:
        return node
    node = replace(node, children=tuple(map(pruned, node.children)))
    below = sum(expected_errors(leaf.counts) for leaf in node.walk() if not leaf.children)
    return node if below < expected_errors(node.counts) - 1e-9 else TreeNode(node.size, node.counts)


def expected_errors(counts: tuple[float, ...]) -> float:
    """The rows times the upper confidence limit of a binomial error rate."""
    rows, right = sum(counts), max(counts)
    return rows * float(betaincinv(rows - right + 1, right, 1 - CONFIDENCE)) if right > 0 else 0


def _divide(total: float, noisy: tuple[float, ...]) -> list[float]:
    weights = [max(value, 0) for value in noisy]
    weights = weights if any(weights) else [1] * len(weights)
    return [total * weight / sum(weights) for weight in weights]


def _total(children: tuple[TreeNode, ...]) -> tuple[float, ...]:
    return tuple(map(sum, zip(*(child.counts for child in children), strict=True)))


def _summed(node: TreeNode) -> TreeNode:
    children = tuple(map(_summed, node.children))
    counts = _total(children) if children else tuple(max(count, 0) for count in node.counts)
    return replace(node, size=sum(counts), counts=counts, children=children)


def _with_shares(node: TreeNode, above: tuple[float, ...], rate: float) -> TreeNode:
    """A node whose counts favour no class takes its parent's probabilities."""
    rows = sum(node.counts)
    shares = tuple(count / rows for count in node.counts) if len(set(node.counts)) > 1 else above
    return replace(
        node,
        size=node.size / rate,
        counts=tuple(count / rate for count in node.counts),
        children=tuple(_with_shares(child, shares, rate) for child in node.children),
        shares=shares,
    )
