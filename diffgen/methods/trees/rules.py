"""A tree in words: a rule for each leaf."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import pandas as pd

from diffgen.methods.trees.tree import Tree, TreeNode, class_names
from diffgen.schema.axes import Axis
from diffgen.schema.group_names import labels
from diffgen.schema.tables import Table

MISSING = "missing"


def rules(table: Table, tree: Tree) -> pd.DataFrame:
    """`rule`, `conditions`, `prediction`, and a noisy `count_CLASS` for each class."""
    names = class_names(table)
    rows = []
    for number, (path, leaf) in enumerate(_paths(table, tree.root, {}), 1):
        conditions = " and ".join(path.values()) or "always"
        rows.append((number, conditions, names[leaf.prediction], *map(round, leaf.counts)))
    frame = pd.DataFrame(rows, columns=["rule", "conditions", "prediction", *_count_columns(names)])
    return frame.astype({"prediction": "str"})


def branch_conditions(table: Table, node: TreeNode) -> list[str]:
    """What each branch says of the node's column: `= Male`, `in [18, 40)` or `is missing`."""
    if node.column is None:
        return []
    column = table.columns[node.column]
    places = np.searchsorted(node.edges, np.arange(column.size), side="right")
    axis = Axis.of(node.column, places.tolist())
    names = labels(column, axis)
    conditions = []
    for start, stop in pairwise(node.edges):
        name = names[axis.groups[start]]
        several = stop - start > 1 or (column.scale and name and name[0] in "[(")
        conditions.append(f"is {MISSING}" if name is None else f"{'in' if several else '='} {name}")
    return conditions


def _paths(
    table: Table, node: TreeNode, path: dict[int, str]
) -> Iterator[tuple[dict[int, str], TreeNode]]:
    """A later condition on a column lies within the earlier one, and so replaces it."""
    if node.column is None:
        yield path, node
        return
    name = table.columns[node.column].name
    for condition, child in zip(branch_conditions(table, node), node.children, strict=True):
        yield from _paths(table, child, path | {node.column: f"{name} {condition}"})


def _count_columns(classes: list[str | None]) -> list[str]:
    """SQL ignores case in names, so classes that differ by case alone are told apart."""
    columns: list[str] = []
    for name in classes:
        column = f"count_{MISSING if name is None else name}"
        while column.lower() in map(str.lower, columns):
            column += "′"
        columns.append(column)
    return columns
