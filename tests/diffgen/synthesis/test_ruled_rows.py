"""Released rows obey the rules, and keep their distributions in doing so.

Where figures are compared, ε is so large that only the model's own scatter is left.
"""

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from diffgen import anonymize
from diffgen.errors import SpecError
from diffgen.model.conditional import Conditional
from diffgen.model.loglinear.estimator import LogLinearEstimator
from diffgen.schema.rules.guard import guards
from diffgen.schema.ticks import published_ticks, to_numbers, to_ticks
from tests.ruled import COLUMNS, DAYS, RULES, breaking, spec_of, table

CLEAR = 1000
LABEL = {"y": COLUMNS["y"]}


def rows_under(rules, **keys):
    try:
        spec = spec_of(rules=[{"check": rule, "otherwise": "drop"} for rule in rules], **keys)
    except SpecError:
        assume(False)
    return anonymize(table(), spec).rows(300)


@given(st.lists(RULES, min_size=1, max_size=3))
def test_the_papers_rows_obey_any_rules(rules):
    rows = rows_under(rules, method="paper", label="y", specializations=7, totals=["cost"])
    assert not any(breaking(rows, rule).any() for rule in rules)


@pytest.mark.slow
@settings(max_examples=25)
@given(st.lists(RULES, min_size=1, max_size=3), st.sampled_from([None, "y", "end"]))
@pytest.mark.usefixtures("hasty_fits")
def test_the_models_rows_obey_any_rules(rules, label):
    rows = rows_under(rules, label=label, totals=[{"of": "age", "by": ["y"]}])
    assert not any(breaking(rows, rule).any() for rule in rules)


@pytest.mark.usefixtures("hasty_fits")
def test_without_the_rule_rows_break_it():
    frame = table()[lambda rows: ~breaking(rows, '"end" >= start')]
    assert breaking(anonymize(frame, spec_of()).rows(3000), '"end" >= start').any()


def children(rows=6000):
    rng = np.random.default_rng(0)
    age = rng.integers(0, 100, rows)
    answers = {name: pd.Series(rng.choice(["no", "yes"], rows)).mask(age < 30) for name in "abc"}
    columns = dict.fromkeys("abc", LABEL["y"] | {"missing": []})
    columns |= {"age": {"type": "integer", "min": 0, "max": 99}}
    rules = [f"(age < 30) = ({name} IS NULL)" for name in "abc"]
    return pd.DataFrame(answers | {"age": age}), spec_of(columns, rules=rules, epsilon=CLEAR)


def test_an_early_column_leaves_later_ones_a_way_out():
    """Drawn before age, the three answers are tied to each other only through it."""
    frame, spec = children()
    second = guards(spec.domain.rulebook, [0, 1, 2, 3])[1]
    assert second.classes({0: np.array([0, 2])}, 2).tolist() == [[1, 0], [0, 1]]
    assert (anonymize(frame, spec).rows().age < 30).mean() == pytest.approx(0.3, abs=0.03)


@pytest.mark.usefixtures("hasty_fits")
def test_rules_that_the_model_cannot_meet_still_hold(monkeypatch):
    frame, spec = children()
    monkeypatch.setattr(Conditional, "_blocks", lambda _, rows, *__: np.zeros(len(rows), dtype=int))
    monkeypatch.setattr("diffgen.model.restriction.Restriction.settle", lambda _, x, *__: x)
    rows = anonymize(frame, spec).rows(500)
    assert len(rows) == 500
    assert all(((rows.age < 30) == rows[name].isna()).all() for name in "abc")


@pytest.mark.parametrize("calendar", [None, ["month"]])
def test_ordered_dates_keep_their_gaps_and_its_links(calendar):
    rng, days = np.random.default_rng(0), DAYS | {"max": "2025-12-31", "calendar": calendar}
    y, start = (
        rng.choice(["no", "yes"], 6000),
        np.datetime64("2024-01-01") + rng.integers(0, 650, 6000),
    )
    end = start + rng.poisson(np.where(y == "yes", 12, 2))
    frame = pd.DataFrame(
        {"y": y, "start": start, "end": end, "paid": end + rng.integers(0, 41, 6000)}
    )
    columns = dict.fromkeys(("paid", "end", "start"), days) | LABEL
    spec = spec_of(columns, rules=["start <= end", "paid >= end", "paid >= start"], epsilon=CLEAR)
    rows = anonymize(frame, spec).rows()
    stay, wait = (rows.end - rows.start).dt.days, (rows.paid - rows.end).dt.days
    assert min(stay.min(), wait.min()) == 0
    assert [*stay.groupby(rows.y).mean(), wait.mean()] == pytest.approx([2, 12, 20], rel=0.25)


def test_a_sum_follows_its_parts_and_its_total():
    rng, money = np.random.default_rng(0), {"type": "real", "min": 0, "max": 5000, "decimals": 2}
    bed = rng.integers(1, 30_000, 4000) / 100
    drugs = np.where(rng.random(4000) < 0.6, 0, rng.integers(1, 9000, 4000) / 100)
    frame = pd.DataFrame({"cost": bed + drugs, "bed": bed, "drugs": drugs})
    spec = spec_of(
        dict.fromkeys(frame, money), rules=["cost = bed + drugs"], totals=["cost"], epsilon=CLEAR
    )
    rows = anonymize(frame, spec).rows()
    assert (rows.cost - rows.bed - rows.drugs).abs().max() < 1e-9
    assert rows.equals(rows.round(2))
    assert (rows.drugs == 0).mean() == pytest.approx(0.6, abs=0.06)
    assert rows.cost.sum() == pytest.approx(frame.cost.sum(), rel=0.01)


def test_rules_hold_in_a_float_and_beside_a_marker():
    columns = {"x": {"type": "real", "min": 0, "max": 10**6, "sql_type": "FLOAT"}}
    columns |= {"n": {"type": "integer", "min": 0, "max": 9, "missing": [5]}}
    frame = pd.DataFrame({"x": np.linspace(900_000.1, 900_000.2, 500), "n": 4})
    spec = spec_of(columns, rules=["x > 900000.01 AND x < 900000.3", "n <= 5"], epsilon="0.05")
    rows = anonymize(frame, spec).rows(2000)
    assert rows.x.astype(float).between(900_000.01, 900_000.3, inclusive="neither").all()
    assert rows.n.max() <= 4


@pytest.mark.parametrize("top", [99, 128])
def test_a_float_is_never_published_as_its_missing_marker(top):
    """Replicates heap values on round edges, and one tick past 99 is still 99 as a FLOAT."""
    column = {"type": "real", "min": 0, "max": top, "sql_type": "FLOAT", "missing": [99]}
    frame = pd.DataFrame({"x": np.linspace(top - 40.1, top - 0.1, 3000)})
    release = anonymize(frame, spec_of({"x": column}, epsilon=CLEAR))
    (x,) = release.spec.columns
    marker = to_ticks(x.scale, np.array([99.0]))
    assert 0 < abs(np.float32(to_numbers(x.scale, published_ticks(x, marker))[0]) - 99) < 1e-4
    assert not any((rows.x == 99).any() for rows in release.replicates())


def test_a_cell_that_a_rule_forbids_has_no_estimate():
    rule = {"check": "\"from\" <> 'a' OR y = 'no'", "otherwise": "drop"}
    spec = spec_of(rules=[rule], keep=[["y", "from"]], method="paper", label="y", epsilon="0.1")
    for _ in range(20):
        kept = anonymize(table(), spec).kept["y", "from"].set_index(["y", "from"])
        assert kept.loc[("yes", "a"), "_count"] == 0


def test_markers_side_by_side_at_the_top_are_never_drawn():
    hours = {"type": "integer", "min": 0, "max": 99, "missing": [98, 99]}
    spec = spec_of({"hours": hours} | LABEL, rules=["hours IS NOT NULL"], method="paper", label="y")
    assert anonymize(table().assign(hours=97), spec).rows(5000).hours.max() <= 97


def test_the_last_days_keep_their_rows_when_both_dates_end_on_one_day():
    """Stays that would end later are still open."""
    rng = np.random.default_rng(0)
    start = np.datetime64("2024-01-01") + rng.integers(0, 91, 6000)
    end = pd.Series(start + rng.poisson(20, 6000)).where(lambda days: days <= DAYS["max"])
    frame = pd.DataFrame({"start": start, "end": end, "y": np.where(end.isna(), "no", "yes")})
    rules = ["start <= end", "(y = 'no') = (end IS NULL)"]
    spec = spec_of({name: COLUMNS[name] for name in frame}, rules=rules, label="y", epsilon=30)
    model = LogLinearEstimator().fit(spec.table, anonymize(frame, spec).measurements)
    assert spec.domain.rulebook.broken(model.sample(3000, rng).ticks, 3000).mean() < 0.002
