"""The measures behind `evaluate`, on rows whose right answers are known."""

import duckdb
import numpy as np
import pandas as pd
import pytest

from flows.steward.averages import group_averages, overall_averages
from flows.steward.pairs import column_errors, compare_pairs
from flows.steward.prediction import score_prediction
from tests.support import make_spec
from warehouse.sources.columns import find_columns
from warehouse.sources.duckdb_engine import DuckDBEngine
from warehouse.sources.excerpt import clamped_averages, read_excerpt
from warehouse.sources.request import ReadRequest
from warehouse.sources.snapshot import Snapshot

COLUMNS = {
    "sex": {"values": ["f", "m"]},
    "ward": {"values": ["general", "maternity"]},
    "cost": {"type": "real", "min": 0, "max": 10**9, "missing": []},
}
SPEC = make_spec(label=None, columns=COLUMNS)


def excerpt(frame, spec=SPEC, **options):
    with duckdb.connect() as connection:
        connection.register("frame", frame)
        return read_excerpt(DuckDBEngine(connection, "frame"), spec.table, spec.unit, **options)


def visits(*groups):
    """Each group is its sex, ward, cost and number of rows."""
    rows = [group[:3] for group in groups for _ in range(group[3])]
    return excerpt(pd.DataFrame(rows, columns=list(COLUMNS)).astype({"cost": float}))


REAL = visits(("f", "maternity", 30, 200), ("f", "general", 10, 300), ("m", "general", 10, 500))
# Each column is exactly right, but sex has lost its links.
UNLINKED = visits(
    *(("f", "maternity", 30, 100), ("m", "maternity", 30, 100)),
    *(("f", "general", 10, 400), ("m", "general", 10, 400)),
)


def test_a_lost_link_shows_though_every_column_is_right():
    assert set(column_errors(SPEC.domain, UNLINKED, REAL).values()) == {0}
    pairs = compare_pairs(SPEC.domain, UNLINKED, REAL)
    errors = {tuple(pair["columns"]): pair["error"] for pair in pairs["worst"]}
    assert errors == pytest.approx(
        {("sex", "ward"): 0.2, ("sex", "cost"): 0.2, ("ward", "cost"): 0}
    )
    assert pairs["worst"][-1]["columns"] == ["ward", "cost"]
    assert (pairs["error"], pairs["unlinked"]) == pytest.approx((0.4 / 3, 0.72 / 3))
    assert pairs["impossible"] == 0.1
    assert pairs["worst_impossible"][0] == {
        "columns": ["sex", "ward"],
        "cell": ["sex = m", "ward = maternity"],
        "real": 0,
        "released": 0.1,
    }


def test_the_real_rows_have_no_error():
    pairs, groups = compare_pairs(SPEC.domain, REAL, REAL), group_averages(SPEC.domain, REAL, REAL)
    assert (pairs["error"], pairs["impossible"], groups["error"]) == (0, 0, 0)
    assert groups["within_10_percent"] == groups["count"] == 4


def test_the_worst_group_average_stands_beside_the_real_one():
    groups = group_averages(SPEC.domain, UNLINKED, REAL)
    worst = groups["worst"][1]
    assert (worst["number"], worst["group"]) == ("cost", "sex = f")
    assert [worst[key] for key in ("real", "released", "error")] == pytest.approx([18, 14, 0.5])
    assert (groups["within_10_percent"], groups["error"]) == pytest.approx((2, 0.25))


def test_the_worst_averages_are_those_by_share_and_those_by_deviations():
    costs = dict(zip("abcdefgh", [1, 1, 1, 1, 1, 1, 1000, 1000], strict=True))
    spec = make_spec(label=None, columns={"item": {"values": [*costs]}, "cost": COLUMNS["cost"]})
    real = pd.DataFrame({"item": [*costs], "cost": [*map(float, costs.values())]})
    released = real.assign(cost=[2.0, 3, 4, 5, 6, 7, 1200, 1000])
    groups = group_averages(spec.domain, excerpt(released, spec), excerpt(real, spec))
    assert [group["off_by"] for group in groups["worst"]] == pytest.approx([6, 5, 4, 3, 2, 0.2])


def test_an_error_inside_one_cell_of_the_grid_shows():
    real, released = visits(("f", "general", 10, 50)), visits(("f", "general", 40, 50))
    assert (real.codes == released.codes).all()
    assert overall_averages(SPEC.domain, released, real) == {
        "cost": {"real": 10, "released": 40, "off_by": 3}
    }
    assert column_errors(SPEC.domain, released, real)["cost"] == 1


def test_a_release_with_no_rows_is_wholly_wrong():
    none = REAL.take(np.arange(0))
    assert compare_pairs(SPEC.domain, none, REAL)["error"] == pytest.approx(1)
    assert overall_averages(SPEC.domain, none, REAL)["cost"]["released"] is None
    assert group_averages(SPEC.domain, none, REAL)["within_10_percent"] == 0
    assert score_prediction(make_spec(label="cost", columns=COLUMNS).table, none, REAL) == {
        "r2": None
    }
    assert (
        score_prediction(make_spec(label="ward", columns=COLUMNS).table, none, REAL)["auc"] == 0.5
    )


def test_what_cannot_be_measured_is_left_out():
    blank = visits(("f", "general", None, 50))
    assert overall_averages(SPEC.domain, REAL, blank) == {}
    assert group_averages(SPEC.domain, REAL, blank) is None
    assert column_errors(SPEC.domain, REAL, blank)["cost"] == 1
    assert score_prediction(SPEC.table, REAL, REAL) is None
    alone = make_spec(label=None, columns={"sex": COLUMNS["sex"]})
    assert compare_pairs(alone.domain, REAL, REAL) is None


def test_rare_values_count_as_one_in_a_pair_but_not_alone():
    many = {"values": [f"v{i}" for i in range(10_000)]}
    spec = make_spec(label=None, columns={"a": many, "b": many})

    def rows(first_rare):
        values = [f"v{i % 99}" for i in range(990)] + [f"v{first_rare + i}" for i in range(10)]
        return excerpt(pd.DataFrame({"a": values, "b": values}), spec)

    assert compare_pairs(spec.domain, rows(5000), rows(6000))["error"] == 0
    assert column_errors(spec.domain, rows(5000), rows(6000))["a"] == pytest.approx(0.01)


def test_a_number_is_judged_by_r2():
    """Sex alone explains a quarter of the variance of cost, and with no link it explains none."""
    spec = make_spec(label="cost", columns={name: COLUMNS[name] for name in ("sex", "cost")})

    def rows(found):
        sexes = np.array(["f", "m"])[found.codes[:, 0]]
        return excerpt(pd.DataFrame({"sex": sexes, "cost": found.numbers[2]}), spec)

    assert score_prediction(spec.table, rows(REAL), rows(REAL)) == pytest.approx(
        {"r2": 0.25}, abs=0.001
    )
    assert score_prediction(spec.table, rows(UNLINKED), rows(REAL)) == pytest.approx(
        {"r2": 0}, abs=0.001
    )
    assert score_prediction(spec.table, rows(REAL), rows(REAL), baseline=True) == pytest.approx(
        {"r2": 0}
    )


def test_a_label_of_many_values_is_judged_on_its_commonest():
    values = [f"v{i}" for i in range(300)]
    spec = make_spec(label="code", columns={"sex": COLUMNS["sex"], "code": {"values": values}})
    frame = pd.DataFrame({"sex": ["f"] * 600 + ["m"] * 280, "code": ["v299"] * 600 + values[:280]})
    rows = excerpt(frame, spec)
    assert score_prediction(spec.table, rows, rows)["accuracy"] == pytest.approx((880 - 19) / 880)
    assert score_prediction(spec.table, rows, rows, baseline=True)["accuracy"] == pytest.approx(
        600 / 880
    )


def test_small_trees_still_learn_a_label_of_many_classes(monkeypatch):
    monkeypatch.setattr("flows.steward.prediction.MOST_WORK", 1)
    values = [f"v{i}" for i in range(40)]
    spec = make_spec(label="y", columns={"x": {"values": values}, "y": {"values": values[:10]}})
    rows = excerpt(pd.DataFrame({"x": values * 50, "y": values[:10] * 200}), spec)
    assert score_prediction(spec.table, rows, rows) == pytest.approx({"accuracy": 1, "auc": 1})


def test_each_clamped_average_skips_its_own_gaps_in_one_scan(monkeypatch):
    clamped = {"type": "real", "min": 0, "max": 10, "missing": ["-1"], "otherwise": "clamp"}
    spec = make_spec(label=None, columns=dict.fromkeys("abc", clamped))
    frame = pd.DataFrame({"a": [2, 30, -1], "b": ["what", "-4", "4"], "c": [-1, np.inf, None]})
    with duckdb.connect() as connection:
        connection.register("frame", frame)
        engine, scans = DuckDBEngine(connection, "frame"), []
        snapshot = Snapshot(engine, ReadRequest.of(spec), find_columns(engine.columns(), "abc"))
        monkeypatch.setattr(engine, "rows", lambda q, run=engine.rows: scans.append(q) or run(q))
        assert clamped_averages(snapshot) == {"a": (16, 6), "b": (0, 2)}
    assert len(scans) == 1


def test_an_excerpt_follows_each_columns_rule():
    columns = {
        "n": {"type": "integer", "min": 5, "max": 100, "missing": ["-1"], "otherwise": "clamp"},
        "day": {"type": "date", "min": "1970-01-01", "max": "1970-12-31", "otherwise": "drop"},
    }
    frame = pd.DataFrame(
        {"n": ["7", "-1", "900", "what", "8"], "day": ["1970-01-03"] * 4 + ["1999-01-01"]}
    )
    rows = excerpt(frame, make_spec(label=None, columns=columns))
    np.testing.assert_array_equal(np.sort(rows.numbers[0]), [5, 7, 100, np.nan])
    assert rows.numbers[1].tolist() == [2] * 4


def test_an_excerpt_samples_whole_people_under_no_cap():
    """Of 4,000 people, a half is missed by 200 with a chance below 10⁻⁹."""
    columns = {"who": {"type": "integer", "min": 0, "max": 3999}}
    spec = make_spec(label=None, columns=columns, unit={"column": "id", "max_rows": 2})
    frame = pd.DataFrame({"id": np.arange(12_000) // 3}).assign(who=lambda rows: rows["id"])
    people, sizes = np.unique(excerpt(frame, spec, rate=0.5).numbers[0], return_counts=True)
    assert set(sizes) == {3}
    assert abs(len(people) - 2000) < 200
    assert len(excerpt(frame, spec)) == 12_000
    assert len(excerpt(frame.assign(id=frame["id"].mask(frame["id"] < 10)), spec)) == 11_970
