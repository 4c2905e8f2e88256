"""Rows made up from a spec obey it, and are about as rough as a real table's."""

import numpy as np
import pandas as pd
import pytest

from diffgen import Spec
from diffgen.schema.calendar import Span
from diffgen.synthesis.families import Families
from diffgen.synthesis.made_up import made_up_rows, tilted_weights
from diffgen.synthesis.numbering import Numbering
from tests.support import COLUMNS, MONTHLY, ROOT, make_spec


def made_up(spec, count=3000):
    chunk = made_up_rows(spec.table, count, np.random.default_rng(1))
    return Numbering(spec).decoded(Families(spec.schema, (chunk,)))[0]


def test_rules_hold():
    rows = made_up(Spec.from_file(ROOT / "examples" / "census" / "spec.yaml"))
    assert len(rows) == 3000
    assert ((rows.AGEP < 15) == rows.MSP.isna()).all()
    assert 0.05 < rows.MSP.isna().mean() < 0.5
    assert not (rows.NOC >= rows.NPF).any()


def test_people_keep_their_constants_their_order_and_their_rules():
    rows = made_up(Spec.from_file(ROOT / "flows" / "demo" / "visits.yaml"))
    each = rows.groupby("patient_id")
    assert (len(rows), each.size().min(), each.size().max() > 5) == (3000, 1, True)
    assert each.district.nunique().max() == 1
    assert each.admitted_on.is_monotonic_increasing.all()
    assert "died" in set(rows.outcome) - set(each.outcome.shift())


def test_dates_lie_in_their_period():
    seen_on = {"type": "date", "min": "2024-01-01", "max": "2024-12-31"}
    spec = make_spec(columns=COLUMNS | {"seen_on": seen_on}, period=MONTHLY)
    days = made_up(spec.within(Span.parse("2024-02", "month"))).seen_on
    assert (set(days.dt.month), days.nunique()) == ({2}, 29)


def test_shares_are_uneven_and_columns_are_linked():
    columns = {name: {"values": list("abcd")} for name in "xy"}
    rows = made_up(make_spec(columns=columns, label=None), 20_000)
    both = pd.crosstab(rows.x, rows.y, normalize=True).to_numpy()
    assert both.sum(axis=1).max() > 2 * both.sum(axis=1).min()
    assert (
        np.abs(both - np.outer(both.sum(axis=1), both.sum(axis=0))).sum() > 0.05
    )  # Chance gives 0.02.


def test_a_tilt_links_columns_and_leaves_each_about_as_it_was():
    spec = make_spec(columns={name: {"values": list("abcd")} for name in "xy"}, label=None)
    codes = np.indices((4, 4)).reshape(2, -1).T
    both = tilted_weights(spec.columns, codes, np.random.default_rng(0)).reshape(4, 4)
    both /= both.sum()
    assert np.abs(both - 1 / 16).sum() > 0.4
    assert max(np.abs(both.sum(axis=k) - 1 / 4).sum() for k in (0, 1)) < 0.25


@pytest.mark.parametrize("count", [1, 7])
def test_any_number_of_rows(count):
    assert len(made_up(make_spec(unit={"column": "person"}), count)) == count
