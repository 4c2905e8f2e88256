"""Replicates are whole tables that obey the spec, and their margins hold.

The tests of margins add seeded noise to true counts themselves, so they have no false alarms.
"""

import pickle
from dataclasses import replace
from fractions import Fraction

import duckdb
import numpy as np
import pandas as pd
import pytest

from diffgen import Release, anonymize
from diffgen.errors import SpecError, UsageError
from diffgen.measurements.noise import Noise
from diffgen.measurements.records import Distance, Measurement
from diffgen.methods.release_steps import DISTANCE_PURPOSE, plan_steps
from diffgen.methods.row_distance import measure_distance
from diffgen.privacy.budget import Cost
from diffgen.privacy.frame import FrameCounter
from diffgen.privacy.meter import Meter
from diffgen.schema import limits
from diffgen.synthesis.config import EFFECTS, REPLICATES
from tests.ruled import spec_of

ROWS, SCALE = 12_000, 20
LETTERS = {"values": ["w", "x", "y", "z"]}
COLUMNS = dict.fromkeys("abc", LETTERS) | {
    "rare": {"values": ["usual", "seldom", "never"]},
    "age": {"type": "integer", "min": 0, "max": 99},
}
WEIGHED = {"a": LETTERS, "kilos": {"type": "real", "min": 0, "max": 200}}
ALONE = [[name] for name in COLUMNS]


def source(rows=ROWS):
    """Each of the letters follows the first in a third of the rows, and so does the age."""
    rng = np.random.default_rng(0)
    a, b, c = rng.choice(LETTERS["values"], (3, rows))
    b, c = np.where(rng.random((2, rows)) < 1 / 3, a, [b, c])
    age = rng.integers(20, 30, rows) + 10 * (a == "w") * (rng.random(rows) < 1 / 3)
    rare = np.where(np.arange(rows) < 25, "seldom", "usual")
    day = rng.choice(pd.bdate_range("2020-01-01", "2022-12-31"), rows)
    kilos = rng.binomial(100, 0.7, rows)
    miles = np.where(rng.random(rows) < 0.2, 1069, rng.integers(5000, size=rows))
    columns = {"a": a, "b": b, "c": c, "rare": rare, "age": age}
    return pd.DataFrame(columns | {"day": day, "kilos": kilos, "miles": miles})


def release_of(tables, seed=0, rows=ROWS, hidden=None, scale=SCALE, columns=COLUMNS, **keys):
    """From these tables with seeded noise. The noise of the first takes away its `hidden` cell."""
    spec, rng, measured = spec_of(columns, **keys), np.random.default_rng(seed), []
    counter = FrameCounter.of(source(rows), spec.schema)
    for names in tables:
        axes = tuple(map(spec.domain.leaves, names))
        (true,) = counter.counts([axes])
        noisy = true + np.rint(rng.laplace(0, scale, true.shape)).astype(np.int64)
        if hidden is not None and not measured:
            noisy[hidden] = -2 * SCALE
        role = "detail" if measured else "cut"
        measured.append(Measurement(role, spec.table.marginal(axes), noisy, Noise(scale)))
    release = Release(spec, measured, ())
    release.row_order = seed
    release.distance = measure_distance(release, counter, Meter(Cost(Fraction(10**6))))
    return release


def count(release, condition, rows=ROWS):
    """A count's error, and its margin by the bare formula."""
    value = len(release.rows().query(condition))
    changes = [len(own.query(condition)) - value for own in release.replicates()]
    margin = release.margin_factor * np.sqrt(np.mean(np.square(changes)))
    return abs(value - len(source(rows).query(condition))), margin


def test_a_link_that_was_never_measured_is_within_its_margin():
    error, margin = count(release_of(ALONE), "a == 'w' and b == 'x'")
    assert 200 < error < margin
    # The control: it is the paid distance that makes the margin so wide.
    blind = release_of(ALONE)
    blind.distance = replace(blind.distance, share=0)
    assert count(blind, "a == 'w' and b == 'x'")[1] < error / 2


def test_a_link_that_every_period_misses_does_not_average_away():
    def changes(release):
        counts = [len(own.query(cell)) for own in (release.rows(), *release.replicates())]
        return release.margin_factor * (np.array(counts[1:]) - counts[0])

    cell, rng = "a == 'w' and b == 'w'", np.random.default_rng(0)
    releases = (release_of(ALONE, seed, replicates=40) for seed in range(8))
    periods = np.array([*map(changes, releases)])
    one, together = (np.sqrt(np.mean(own**2)) for own in (periods, periods.mean(axis=0)))
    assert 0.5 * one < together < 0.9 * one
    # The control: replicates that have nothing to do with each other.
    assert np.sqrt(np.mean(rng.permuted(periods, axis=1).mean(axis=0) ** 2)) < 0.5 * one


def test_a_measured_cell_has_about_the_margin_of_its_noise():
    sd, releases = (
        Noise(SCALE).sd,
        (release_of([["a", "b"], *ALONE[2:]], seed) for seed in range(6)),
    )
    errors, margins = np.array([count(own, "a == 'w' and b == 'w'") for own in releases]).T
    assert (errors < margins).all()
    assert sd < margins.mean() < 3.5 * sd


def test_a_measured_column_keeps_a_narrow_margin_beside_a_lost_link():
    release = release_of(ALONE)
    assert count(release, "a == 'w'")[1] < count(release, "a == 'w' and b == 'w'")[1] / 6


def test_the_number_of_rows_varies_by_its_own_noise():
    release = release_of(ALONE, replicates=100)
    assert count(release, "age >= 0")[1] == pytest.approx(2.3 * release.noisy_total.sd, rel=0.35)


def test_a_value_that_noise_hid_comes_back_in_replicates():
    release = release_of([["rare"], *ALONE[:3], ["age"]], hidden=1)
    error, margin = count(release, "rare == 'seldom'")
    assert 15 < error < margin < 10 * SCALE


def test_a_tail_past_the_last_row_has_a_margin_that_fades():
    release = release_of(ALONE)
    last = release.rows().age.max()
    near, far = (count(release, f"age > {last + years}")[1] for years in (0, 30))
    assert near > 5 > far


def test_whole_values_of_a_real_column_are_within_the_margin(monkeypatch):
    """The rows spread each kilo over its leaf, so hardly any is 70 exactly."""
    release = release_of([["a"], ["kilos"]], columns=WEIGHED)
    for condition in ("kilos <= 70", "kilos == 70"):
        error, margin = count(release, condition)
        assert ROWS / 20 < error < margin < 2 * error
    # The control: weights alone do not cover it.
    monkeypatch.setitem(vars(REPLICATES), "heap_multiple", 0)
    error, margin = count(release, "kilos <= 70")
    assert margin < error / 2


def test_a_spike_that_the_rows_put_on_a_round_value_is_within_the_margin(monkeypatch):
    columns = {"a": LETTERS, "miles": {"type": "integer", "min": 0, "max": 10_000}}
    release = release_of([["a"], ["miles"]], scale=2, columns=columns)
    error, margin = count(release, "miles > 1060")
    assert ROWS / 8 < error < margin < 2 * error
    monkeypatch.setitem(vars(REPLICATES), "heap_multiple", 0)
    assert count(release, "miles > 1060")[1] < error / 2


def test_heaped_values_obey_the_rules():
    columns = WEIGHED | {"age": COLUMNS["age"]}
    rules = [{"check": "kilos > age + 45", "otherwise": "drop"}]
    release = release_of([[name] for name in columns], columns=columns, rules=rules)
    own = next(release.replicates())
    assert len(own.query("age + 45 < kilos < age + 46")) > 100
    assert (own.kilos > own.age + 45).all()
    assert (own.kilos % 1 == 0).sum() > 3 * (release.rows().kilos % 1 == 0).sum()


def test_a_source_with_no_weekends_is_within_the_margin(monkeypatch):
    """Counts by month say nothing of the days of the week."""
    months = {"type": "date", "min": "2020-01-01", "max": "2022-12-31", "calendar": ["month"]}
    columns = {"a": LETTERS, "day": months}

    def counted(days):
        return count(release_of([["a"], ["day"]], columns=columns), f"day.dt.day_of_week {days}")

    for error, margin in map(counted, ("== 6", ">= 5")):
        assert ROWS / 10 < error < margin
    # The control: replicates with no effect of the weekend.
    monkeypatch.setitem(vars(EFFECTS), "weekend_spread", 0)
    assert counted(">= 5")[1] < error / 2


@pytest.mark.parametrize("sampled", [False, True])
def test_margins_are_those_of_the_whole_however_it_is_stored(sampled, monkeypatch):
    whole = count(release_of(ALONE), "a == 'w' and b == 'w'")[1]
    monkeypatch.setattr("diffgen.synthesis.chunking.ROWS_A_CHUNK", ROWS // 3)
    if sampled:
        monkeypatch.setattr(limits, "STORED_ROWS", 1000)
        monkeypatch.setattr(limits, "SAMPLE_ROWS", ROWS // 7 * 2)
    release = release_of(ALONE)
    assert (release.copies > 1) == sampled
    assert count(release, "a == 'w' and b == 'w'")[1] == pytest.approx(whole, rel=0.35)
    assert Noise(SCALE).sd < count(release, "a == 'w'")[1] < whole / 4


def test_the_papers_cut_has_the_margin_of_its_noise_and_the_rest_a_vast_one():
    release = release_of([["a", "b"]], method="paper", label="b")
    error, margin = count(release, "a == 'w' and b == 'w'")
    assert error < margin < 4 * Noise(SCALE).sd
    for beyond_the_cut in ("rare == 'usual'", "age < 30", "a == 'w' and age < 30"):
        error, margin = count(release, beyond_the_cut)
        assert ROWS / 12 < error < margin


@pytest.mark.usefixtures("hasty_fits")
def test_replicates_of_people_keep_ids_order_constants_and_rules():
    rng, sizes = np.random.default_rng(0), 1 + np.arange(900) % 5
    people = np.repeat(np.arange(900), sizes)
    days = np.concatenate([np.sort(rng.choice(60, size, replace=False)) for size in sizes])
    frame = pd.DataFrame({"person": people, "day": days, "a": np.array([*"wxyz"])[people % 4]})
    columns = {key: {"type": "key"} for key in ("visit", "person")} | {
        "day": {"type": "integer", "min": 0, "max": 99},
        "a": LETTERS | {"constant": True},
    }
    rules = ["day > previous(day)", "a <> 'w' OR day < 60"]
    spec = spec_of(columns, unit={"column": "person"}, order_by="day", rules=rules, replicates=5)
    release = anonymize(frame.assign(visit=frame.index), spec)
    replicates = list(release.replicates())
    assert len({own.to_csv() for own in (release.rows(), *replicates)}) == 6
    for own in replicates:
        assert own.dtypes.equals(release.rows().dtypes)
        assert (own.visit.is_unique, own.person.is_monotonic_increasing) == (True, True)
        faults = duckdb.sql(
            "FROM own WINDOW w AS (PARTITION BY person ORDER BY visit) "
            "QUALIFY day <= lag(day) OVER w OR a <> lag(a) OVER w OR a = 'w' AND day >= 60"
        )
        assert not len(faults)
        assert own.groupby("person").size().max() > 1


@pytest.mark.usefixtures("hasty_fits")
@pytest.mark.parametrize(
    "keys", [{}, {"method": "paper", "label": "b"}, {"columns": {"a": LETTERS}}]
)
@pytest.mark.parametrize("rows", [0, 30])
def test_a_source_of_next_to_no_rows_has_replicates_too(rows, keys):
    release = anonymize(source(rows), spec_of(**{"columns": COLUMNS} | keys))
    assert len(list(release.replicates())) == 20
    assert 2 < release.margin_factor <= release.empty_margin < np.inf


@pytest.mark.usefixtures("hasty_fits")
@pytest.mark.parametrize("keys", [{}, {"method": "paper", "label": "b"}])
def test_a_release_of_noise_has_a_vast_margin_and_small_replicates(keys):
    release = release_of([["a", "b"]], scale=10**7, **keys)
    assert release.noisy_total.is_noise
    assert max(map(len, release.replicates())) < 5000
    assert count(release, "age >= 0")[1] > release.noisy_total.sd / 2


@pytest.mark.usefixtures("hasty_fits")
def test_only_replicates_pay_for_the_distance():
    for replicates, share in ((0, 0), (1, Fraction(3, 200))):
        release = anonymize(source(500), spec := spec_of(COLUMNS, replicates=replicates))
        paid = sum(step.epsilon for step in release.steps if step.purpose == DISTANCE_PURPOSE)
        planned = [step for step in plan_steps(spec, 500) if step.purpose == DISTANCE_PURPOSE]
        assert paid == sum(step.cost.epsilon for step in planned) == share
        assert sum(step.epsilon for step in release.steps) == 1
        assert (release.margin_factor is None) == (not replicates)


def test_a_distance_holds_only_for_the_rows_that_it_measured():
    stale = pickle.loads(pickle.dumps(release_of(ALONE)))
    stale.distance = Distance("another estimator", 0.1)
    with pytest.raises(UsageError, match="no replicates"):
        stale.replicates()


def test_no_row_moves_the_distance_past_its_sensitivity(monkeypatch):
    release, seen = release_of(ALONE), []
    add_noise = Meter.add_noise

    def watched(meter, true, *arguments, sensitivity):
        seen.append((int(true[0]), sensitivity))
        return add_noise(meter, true, *arguments, sensitivity=sensitivity)

    monkeypatch.setattr(Meter, "add_noise", watched)
    odd = pd.DataFrame([{"a": "w", "b": "w", "c": "w", "rare": "never", "age": 99}])
    for frame in (source(), *(pd.concat([source(), *[odd] * count]) for count in (500, 501))):
        counter = FrameCounter.of(frame, release.spec.schema)
        measure_distance(release, counter, Meter(Cost(Fraction(1))))
    # With so many like it, a row lies in too full a cell of every table.
    assert seen[2][0] - seen[1][0] == seen[0][1] == 10


@pytest.mark.parametrize("count", [-1, 101, "many"])
def test_a_number_of_replicates_past_the_limit_is_refused(count):
    with pytest.raises(SpecError, match="replicates"):
        spec_of(COLUMNS, replicates=count)
