from dataclasses import replace
from datetime import UTC, date, datetime
from decimal import Decimal
from itertools import pairwise

import duckdb
import numpy as np
import pandas as pd
import pytest

from diffgen import Spec
from diffgen.methods.trees.tree import Tree, TreeNode, class_names, predict
from diffgen.trees import DiffPC45, DiffPID3, SuLQID3
from tests.awkward import CASES
from warehouse.releases.tree_sql import scoring_sql
from warehouse.storage import sql
from warehouse.storage.database import OFFLINE

CLASSES = [f"it's {i}" for i in range(49)]
TEXTS = [
    *("a", "A", " a\t", "\u00a0b", "B ", "É", "é", "İ", "o'x", 'q"', "two\nlines", "?", " N/A", ""),
    *(
        "1",
        "1.0",
        "01",
        "1.50",
        "1.5",
        "-1",
        "-1.0",
        "+7",
        " 7 ",
        "7.5",
        "1e1",
        "1E1",
        "1_0",
        "0x5",
    ),
    *("0", "-0", "0.3", "0.29999", "10", "10.0001", "11", "inf", "-Infinity", "nan", "1e999", None),
    *(
        "true",
        "TRUE",
        "2024-02-29",
        "2024-02-30",
        " 2024-03-01T10:00:00Z",
        "2024-3-1",
        "9999-12-31",
    ),
    *("2024-02-29T23:30:00Z", "2024-03-01 00:30+01:00", "2024-02-29 23:30", "1.500"),
    *("2023-12-31", "2025-01-01", "0000-01-01", "9007199254740993", "9007199254740992"),
]
CELLS = {
    "VARCHAR": TEXTS,
    "BIGINT": [-5, -1, 0, 1, 7, 10, 11, 2**53, 2**53 + 1, None],
    "DOUBLE": [-1.0, -0.0, 0.3, 0.1 + 0.2, 1.0, 1.5, 7.5, 10.0, 1e300, np.inf, np.nan, None],
    "FLOAT": [0.3, 1.5, 0.7, np.nan, None],
    "DECIMAL(9, 3)": [Decimal("1.000"), Decimal("1.500"), Decimal("0.300"), Decimal(-1), None],
    "BOOLEAN": [True, False, None],
    "DATE": [date(2024, 2, 29), date(2024, 12, 31), date(2023, 1, 1), date(9999, 12, 31), None],
    "TIMESTAMP": [datetime(2024, 2, 29, 23, 59), datetime(2024, 3, 1), None],
    "TIMESTAMPTZ": [datetime(2024, 2, 29, 23, 30, tzinfo=UTC), None],
}
VALUES = ["a", "b", "é", "i", "o'x", 'q"', "two\nlines", "1", "01", "1.5", "true", "2024-02-29"]
DAYS = {"type": "date", "min": "2024-01-01", "max": "2024-12-31"}
COLUMNS = [
    {"values": VALUES},
    {"values": [*VALUES, "A", "É"], "missing": ["?", "n/a", "-1"]},
    {"values": ["9007199254740993", "9007199254740992", "1"], "otherwise": "missing"},
    {"type": "integer", "min": 0, "max": 10},
    {"type": "integer", "min": -3, "max": 10, "missing": ["?", "-1"], "otherwise": "clamp"},
    {"type": "real", "min": 0, "max": 10, "otherwise": "missing"},
    {"type": "real", "min": 0, "max": 10, "bands": {"edges": [0.3, 0.7]}, "otherwise": "drop"},
    DAYS | {"missing": ["9999-12-31"]},
    DAYS | {"calendar": ["month"], "otherwise": "clamp"},
    DAYS | {"timezone": "Europe/Berlin"},
]


def spec_of(columns, classes):
    columns = columns | {"label": classes}
    keys = {"name": "t", "source": "t", "epsilon": 1, "unit": "row", "label": "label"}
    return Spec.from_dict(keys | {"columns": columns})


def telling_tree(spec):
    """Neighbouring leaves, missing and outside each predict a different class."""

    def node(prediction, *split):
        shares = tuple(float(i == prediction) for i in range(len(CLASSES) + 1))
        return TreeNode(1, shares, *split, shares=shares)

    edges = tuple(range(spec.columns[0].size + 1))
    children = tuple(node(1 + start % len(CLASSES)) for start, _ in pairwise(edges))
    return Tree(node(0, 0, edges, children), 1, 1)


def expected(spec, tree, frame):
    return [class_names(spec.table)[code] for code in predict(spec.table, tree, frame)]


@pytest.mark.parametrize("case", [case for case in CASES if not str(case).isascii()])
def test_sql_matches_spellings_as_predict_does(case):
    keys, _, pairs = case
    spec = spec_of({"x": keys}, {"values": CLASSES, "missing": []})
    tree, frame = telling_tree(spec), pd.DataFrame({"x": [cell for cell, _ in pairs]})
    with duckdb.connect(config=OFFLINE) as connection:
        found = connection.execute(f"SELECT {scoring_sql(spec.table, tree)} FROM frame").fetchall()
    assert [name for (name,) in found] == expected(spec, tree, frame)


def test_a_tree_tells_a_value_named_any_from_its_group():
    jobs = {"taxonomy": {"Any": ["Any", "b"], "c": ["c", "d"]}}
    spec = spec_of({"x": jobs}, {"values": ["Any", "no"]})
    frame = pd.DataFrame({"x": ["Any", "b", "c", "d"], "label": ["Any", "no", "no", "no"]})
    model = DiffPID3(spec, epsilon=1000).fit(pd.concat([frame] * 100))
    rules = model.rules()
    assert rules["conditions"][rules["prediction"] == "Any"].tolist() == ["x = Any"]
    found = duckdb.execute(f"SELECT {scoring_sql(spec.table, model.tree_)} FROM frame").fetchall()
    assert [name for (name,) in found] == frame["label"].tolist()


@pytest.mark.parametrize("column", COLUMNS, ids=str)
def test_sql_reads_cells_of_every_type_as_predict_does(column):
    name = 'we"ird. name'
    spec = spec_of({name: column}, {"values": CLASSES, "missing": []})
    tree = telling_tree(spec)
    expression, seen = scoring_sql(spec.table, tree), set()
    with duckdb.connect(config=OFFLINE) as connection:
        connection.execute("SET TimeZone = 'Asia/Tokyo'")
        for kind, cells in CELLS.items():
            connection.execute(f"CREATE OR REPLACE TABLE t ({sql.name(name)} {kind})")
            connection.executemany("INSERT INTO t VALUES (?)", [[cell] for cell in cells])
            got = [row[0] for row in connection.execute(f"SELECT {expression} FROM t").fetchall()]
            frame = pd.DataFrame({name: pd.Series(cells, dtype=object)})
            wanted = expected(spec, tree, frame)
            assert list(zip(cells, got, strict=True)) == list(zip(cells, wanted, strict=True)), kind
            seen.update(got)
    assert len(seen) >= 3


@pytest.mark.parametrize("model", [SuLQID3, DiffPID3, DiffPC45])
def test_sql_scores_a_grown_tree_whose_columns_are_named_like_its_own_variables(model):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "n": random.integers(-1, 100, 2000),
            "t": random.choice(["a", "B", " b", "?"], 2000),
            "codes": random.random(2000).round(3),
        }
    )
    frame["label"] = np.where((frame.n > 40) ^ (frame.t == "a") & (frame.codes < 0.7), "x", "y")
    columns = {
        "n": {"type": "integer", "min": 0, "max": 99, "missing": [-1]},
        "t": {"values": ["a", "b"], "missing": ["?"]},
        "codes": {"type": "real", "min": 0, "max": 1},
    }
    spec = spec_of(columns, {"values": ["x", "y"]})
    tree = model(spec, epsilon=10_000, criterion="gini").fit(frame).tree_
    frame.loc[::7, "n"], frame.loc[::11, "t"] = 500, "stray"
    with duckdb.connect(config=OFFLINE) as connection:
        connection.register("codes", frame)
        got = connection.execute(f"SELECT {scoring_sql(spec.table, tree)} FROM codes").fetchall()
    assert tree.columns == [0, 1, 2]
    assert [row[0] for row in got] == expected(spec, tree, frame)


@pytest.mark.parametrize("column", COLUMNS[3:], ids=str)
def test_sql_agrees_on_a_tree_that_tells_few_ranges_apart(column):
    spec = spec_of({"c": column}, {"values": CLASSES, "missing": []})
    root, size = telling_tree(spec).root, spec.columns[0].size
    for edges in [(0, 1, size), (0, size - 1, size), (0, 2, size)]:
        tree = Tree(replace(root, edges=edges, children=root.children[:2]), 1, 1)
        frame = pd.DataFrame({"c": pd.Series(TEXTS, dtype=object)})
        with duckdb.connect(config=OFFLINE) as connection:
            query = f"SELECT {scoring_sql(spec.table, tree)} FROM unnest(?) AS cells(c)"
            got = connection.execute(query, [TEXTS]).fetchall()
        assert [row[0] for row in got] == expected(spec, tree, frame)


@pytest.mark.parametrize("column", COLUMNS, ids=str)
def test_the_expression_holds_no_space_that_copying_would_change(column):
    spec = spec_of({"c": column}, {"values": CLASSES, "missing": []})
    assert not set(scoring_sql(spec.table, telling_tree(spec))) & set("\t\r\u00a0")


def test_a_lone_leaf_is_a_constant():
    spec = spec_of({"a": {"values": ["p", "q"]}}, {"values": ["x", "y's"]})
    tree = Tree(TreeNode(3, (1, 2), shares=(1 / 3, 2 / 3)), 1, 1)
    assert duckdb.sql(f"SELECT {scoring_sql(spec.table, tree)}").fetchall() == [("y's",)]
