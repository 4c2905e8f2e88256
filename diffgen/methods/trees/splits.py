"""The splits that a tree may make. They come from the spec alone.

A split is a list of edges over one column's leaves, and each branch is the range between two of
them. Missing, the last leaf, always gets a branch of its own.
"""

import numpy as np

from diffgen.arrays import Ints
from diffgen.schema.columns import Column
from diffgen.schema.grid import even_grid
from diffgen.schema.taxonomy import Node

# ID3 splits a number into about this many even bands, and a category into at most so many branches.
# More would leave fewer rows in each child, against the same noise.
BANDS, BRANCHES = 10, 64


def fixed_split(column: Column) -> Ints:
    """A branch for each value or band. Too many values are grouped, by the taxonomy if it can."""
    if column.taxonomy:
        starts = _taxonomy_level(column.taxonomy.root)
    else:
        assert column.scale
        edges = column.scale.edges
        starts = np.searchsorted(edges, even_grid(edges[0], edges[-1] - 1, BANDS)).tolist()
    return np.unique([*starts, len(column.values), column.size])


def threshold_splits(column: Column, start: int, stop: int) -> Ints:
    """A row of edges for each point of the grid at which these leaves can be split."""
    present = min(stop, len(column.values))
    ending = sorted({present, stop})
    points = range(start + 1, present)
    return np.array([(start, point, *ending) for point in points] or [(start, *ending)])


def _taxonomy_level(root: Node) -> list[int]:
    """The deepest level that fits. If none does, runs of the top level in their declared order."""
    level = list(root.children or [root])
    while True:
        below = [child for node in level for child in node.children or [node]]
        if not len(level) < len(below) <= BRANCHES:
            return [node.start for node in level[:: -(-len(level) // BRANCHES)]]
        level = below
