"""The margin of any function of the rows."""

import numpy as np
import pandas as pd
import pytest

import diffgen
from diffgen.errors import UsageError
from diffgen.margins import estimate_from, margin
from tests.support import make_spec, people

ROWS = pd.DataFrame({"group": ["a", "a", "b"], "x": [1.0, 3.0, 10.0]})
# The first has its groups in another order, and one more. The second lacks `b`.
REPLICATES = [
    pd.DataFrame({"group": ["c", "b", "a"], "x": [0.0, 10.0, 5.0]}),
    pd.DataFrame({"group": ["a"] * 3, "x": [-1.0] * 3}),
]


def estimate(function, **options):
    return estimate_from(function, ROWS, REPLICATES, 2, **options)


def test_the_formula():
    assert list(margin([[1, 0, np.nan], [-7, 0, 1]], 3)) == [15, 0, np.inf]


def test_results_keep_their_shape_and_are_matched_by_label():
    def means(rows):
        return rows.groupby("group", sort=False).x.mean()

    assert estimate(lambda rows: means(rows)["a"]) == (2, 6)
    assert list(estimate(lambda rows: [means(rows)["a"]] * 2).margin) == [6, 6]
    assert estimate(means).margin.to_dict() == {"a": 6, "b": np.inf}
    wide = estimate(lambda rows: means(rows).to_frame().T)
    assert wide.margin.to_dict() == {"a": {"x": 6}, "b": {"x": np.inf}}


def test_a_count_that_is_lacking_is_zero_and_none_is_surer_than_an_empty_one():
    def sizes(rows):
        return rows.group.value_counts()

    assert estimate(sizes, empty_margin=1).margin.to_dict() == {"a": 2, "b": pytest.approx(2**0.5)}
    assert list(estimate(sizes, empty_margin=5).margin) == [5, 5]


def test_a_figure_that_nothing_moves_is_not_sure():
    assert estimate(len) == (3, np.inf)


@pytest.mark.parametrize(
    "function",
    [
        lambda rows: rows.groupby("group").x.mean()["b"],
        lambda rows: rows.groupby("group").x.mean().to_numpy(),
        lambda rows: rows.groupby("group").x.mean().reset_index(drop=True),
    ],
)
def test_a_replicate_that_fails_or_cannot_be_matched_is_not_left_out(function):
    with pytest.warns(UserWarning, match="of 2 replicates"):
        assert np.isinf(estimate(function).margin).all()


@pytest.mark.parametrize("function", [lambda rows: rows, lambda _: None, lambda r: r.x[[0, 0]]])
def test_a_result_that_is_not_of_labelled_numbers_is_refused(function):
    with pytest.raises(UsageError, match="function"):
        estimate(function)


def test_a_release():
    release = diffgen.anonymize(people(), make_spec(method="paper", replicates=3))
    changes = [rows.age.mean() - release.rows().age.mean() for rows in release.replicates()]
    found = release.estimate(lambda rows: rows.age.mean())
    assert found == (release.rows().age.mean(), margin(changes, release.margin_factor))
    assert release.estimate(lambda _: 0, counts=True).margin == release.empty_margin
    with pytest.raises(UsageError, match="no replicates"):
        diffgen.anonymize(people(), make_spec(method="paper", replicates=0)).estimate(len)
