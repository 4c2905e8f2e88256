from xml.etree import ElementTree

import pandas as pd
import pytest

from diffgen import Spec
from diffgen.methods.trees.drawing import drawing
from diffgen.methods.trees.pruning import calibrated, expected_errors, finish, pruned
from diffgen.methods.trees.rules import rules
from diffgen.methods.trees.tree import TreeNode, predict

JOB = '<script>&"job\x07'
SPEC = Spec.from_dict(
    {"name": "t", "source": "t", "epsilon": 1, "unit": "row", "label": "y"}
    | {
        "columns": {
            "age": {"type": "integer", "min": 0, "max": 99, "missing": ["?"]},
            JOB: {"values": ["</text>", "b"]},
            "y": {"values": ["<a", "<A"]},
        }
    }
)


def leaf(*counts, size=None):
    return TreeNode(sum(counts) if size is None else size, counts)


def split(column, edges, *children, size=0):
    return TreeNode(size, (), column, edges, children)


YOUNG = split(0, (0, 18, 40), leaf(9, -3), split(1, (0, 1, 2), leaf(1, 7), leaf(-2, -1)))
TREE = finish(split(0, (0, 40, 100, 101), YOUNG, leaf(2, 30), leaf(4, 0)), 0.5, 1, prune=False)


def test_rules_merge_conditions_and_scale_a_samples_counts():
    table = rules(SPEC.table, TREE)
    assert list(table) == ["rule", "conditions", "prediction", "count_<a", "count_<A′"]
    assert table.to_numpy().tolist() == [
        [1, "age in [0, 18)", "<a", 18, 0],
        [2, f"age in [18, 40) and {JOB} = </text>", "<A", 2, 14],
        [3, f"age in [18, 40) and {JOB} = b", "<A", 0, 0],
        [4, "age in [40, 99]", "<A", 4, 60],
        [5, "age is missing", "<a", 8, 0],
    ]


def test_a_value_outside_the_spec_stops_at_the_node_that_asks():
    frame = pd.DataFrame({"age": [17, 18, 20, "?", 500], JOB: ["new", "b", "new", "b", "b"]})
    assert predict(SPEC.table, TREE, frame).tolist() == [0, 1, 1, 0, 1]


def test_the_drawing_is_well_formed_and_keeps_users_text_as_text():
    picture = ElementTree.fromstring(drawing(SPEC.name, SPEC.table, TREE))
    tags = {element.tag.split("}")[1] for element in picture.iter()}
    assert tags == {"svg", "title", "rect", "text", "path"}
    words = [element.text.strip() for element in picture.iter() if element.text]
    assert {'<script>&"job', "= </text>", "is missing", "94% of 64"} <= set(words)


def test_calibration_scales_sizes_down_the_tree_and_sums_classes_up():
    children = leaf(1, 3, size=150), leaf(5, -2, size=50), leaf(9, 9, size=-7)
    root = calibrated(split(0, (0, 1, 2, 3), *children), 100)
    assert [child.counts for child in root.children] == [(18.75, 56.25), (25, 0), (0, 0)]
    assert root.counts == (43.75, 56.25)


def test_pruning_follows_quinlans_example():
    """Pure leaves of 6, 9 and 1 rows expect 3.273 errors, more than one leaf that joins them."""
    children = leaf(6, 0), leaf(9, 0), leaf(0, 1)
    assert sum(expected_errors(c.counts) for c in children) == pytest.approx(3.273, abs=0.01)
    assert pruned(calibrated(split(0, (0, 1, 2, 3), *children), 16)) == leaf(15, 1)
    useful = calibrated(split(0, (0, 1, 2), leaf(8, 0), leaf(0, 8)), 16)
    assert pruned(useful) == useful
