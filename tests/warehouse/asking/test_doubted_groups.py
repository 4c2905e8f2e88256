"""In a child table, a group of an unsure size has no sure mean, though no replicate moves it."""

import numpy as np
import pytest

from tests.replicated import EMPTY, FACTOR, WARDS, PublicFile, stays
from warehouse.asking.opening import ask_file

ROWS = stays().assign(age=lambda own: own.age.mask(own.ward.isin(["C", "D"]), 40))
# How many of a ward's rows each replicate lacks. That leaves the count of D within its margin of 0.
LACKING = {"A": 1, "C": 100, "D": 80}
DOUBTED = (FACTOR * LACKING["C"] / WARDS["C"]) ** 2


@pytest.fixture(scope="module")
def asked(tmp_path_factory):
    """`t_rows` is a root table, and `t_stays_rows` is a child with the very same rows."""
    fewer = ROWS[ROWS.groupby("ward").cumcount().fillna(0) >= ROWS.ward.map(LACKING).fillna(0)]
    file = PublicFile(tmp_path_factory.mktemp("doubted") / "w.public.duckdb")
    file.add("t", ROWS, [fewer, fewer], child="stays")

    def margins(figure, table="t_stays_rows"):
        query = f"SELECT ward, {figure} AS x FROM {table} WHERE ward IS NOT NULL GROUP BY 1"
        return ask_file(file.path, query).frame.set_index("ward").x_margin

    return margins


@pytest.mark.parametrize(
    "figure",
    [
        "avg(age)",
        "avg(smokes::INT)",
        "median(age)",
        "stddev(cost)",
        "sum(age) / count(*)",
        "sum(age * cost) / sum(cost)",
    ],
)
def test_a_group_that_may_be_empty_has_an_infinite_margin(asked, figure):
    of_child, of_root = asked(figure), asked(figure, "t_rows")
    assert np.isinf(of_child["D"])
    assert np.isfinite([of_child["C"], of_root["D"]]).all()
    assert of_child["A"] == pytest.approx(of_root["A"])


def test_a_mean_allows_for_the_doubted_share_of_other_rows(asked):
    assert asked("avg(age)")["C"] == pytest.approx(
        asked("avg(age)", "t_rows")["C"] * DOUBTED / (EMPTY / WARDS["C"])
    )


def test_and_so_does_a_median(asked):
    assert asked("median(cost)")["C"] > 1.5 * asked("median(cost)", "t_rows")["C"]


def test_a_count_keeps_its_own_margin(asked):
    assert asked("count(*)").to_dict() == asked("count(*)", "t_rows").to_dict()
