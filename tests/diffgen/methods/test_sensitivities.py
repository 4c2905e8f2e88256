"""What each method tells the meter of its inputs must be true of neighbouring tables.

Given the same noisy answers, they must lead it through the same steps, and move no step's input
further than that step was scaled for. Here a method runs by itself, under `max_rows`.
tests/diffgen/privacy/test_whole_people.py has whole releases, which choose their own bounds.
"""

from fractions import Fraction
from itertools import count

import duckdb
import numpy as np
import pandas as pd
import pytest

from diffgen.methods.discovery.method import discover
from diffgen.methods.discovery.records import ColumnHints
from diffgen.methods.readiness import PARTS, ReadinessTest, SizeRequirements, UnitCounts
from diffgen.methods.release_steps import method_of
from diffgen.privacy.budget import Cost
from diffgen.privacy.frame import FrameCounter
from diffgen.privacy.meter import Meter
from tests.support import COLUMNS, make_spec, people
from warehouse.sources.duckdb_engine import DuckDBEngine
from warehouse.sources.profiler import SqlProfiler

pytestmark = pytest.mark.usefixtures("hasty_fits")

PERSON = {"column": "person", "max_rows": 2}
DATE = {"seen_on": {"type": "date", "min": "2024-01-01", "max": "2024-06-30"}}
COINS = {f"coin{i}": {"values": [0, 1]} for i in range(12)}
SPECS = {
    "no label": {"label": None, "columns": COLUMNS | DATE},
    "a label": {"epsilon": 4},
    "a number as label": {"label": "gain", "epsilon": 3},
    "Gaussian": {"label": None, "delta": "1e-3", "epsilon": 2},
    "screened": {"columns": COLUMNS | COINS, "epsilon": "0.3"},
    "rounds that share a fit": {"label": None, "columns": COLUMNS | COINS, "epsilon": 100},
}


class Recorder(Meter):
    """Notes each question. With `answers`, it gives those and not its own."""

    is_first_exact = False

    def __init__(self, spec, answers=None):
        super().__init__(Cost(spec.epsilon), delta=spec.delta)
        self.asked, self.answers, self.replay = [], [], answers

    def answer(self, question, answer):
        self.asked.append(question)
        self.answers.append(self.replay[len(self.answers)] if self.replay else answer)
        return self.answers[-1]

    def count(self, counts, cost, purpose):
        noisy, noise = super().count(counts, cost, purpose)
        is_exact = self.is_first_exact and not self.asked
        return self.answer((counts, None), (counts if is_exact else noisy, noise))

    def choose(self, groups, cost, purpose, **keys):
        picks = super().choose(groups, cost, purpose, **keys)
        return self.answer((np.concatenate(groups), keys), picks)


def moved(first, second):
    """How far each step's input moved, as a multiple of what one row is said to do to it."""
    assert first.steps == second.steps
    for (a, said), (b, _) in zip(first.asked, second.asked, strict=True):
        if said is None:
            yield abs(a - b).sum()
        elif said["monotonic"]:
            yield np.ptp([0, *(b - a)]) / said["sensitivity"]
        else:
            yield abs(a - b).max() / said["sensitivity"]


def choices(first, second):
    """As `moved`, for the choices alone."""
    found = zip(moved(first, second), first.asked, strict=True)
    return [move for move, (_, said) in found if said]


def replayed(spec, frames, monkeypatch):
    meters, marginals, generator = [], [], np.random.default_rng
    for frame in frames:
        seeds = count()
        monkeypatch.setattr(np.random, "default_rng", lambda _=0, s=seeds: generator(next(s)))
        meters.append(Recorder(spec, meters[0].answers if meters else None))
        measured = method_of(spec).run(FrameCounter.of(frame, spec.schema), meters[-1], [])
        marginals.append([found.marginal for found in measured])
    assert marginals[0] == marginals[1]
    assert choices(*meters)
    return meters


def excess(spec, frames, monkeypatch):
    return max(moved(*replayed(spec, frames, monkeypatch))) / spec.table.max_rows


def neighbours(people_added):
    base = people(3000).assign(**{name: np.arange(3000) >> k & 1 for k, name in enumerate(COINS)})
    outlier = base.iloc[[0] * 5].assign(age=90, gain=10_000.0, rich="no")
    added = [outlier.assign(person=-k) for k in range(1, people_added + 1)]
    return base, pd.concat([base, *added])


@pytest.mark.slow
@pytest.mark.parametrize("name", SPECS)
def test_one_person_moves_no_step_past_its_sensitivity(name, monkeypatch):
    assert excess(make_spec(unit=PERSON, **SPECS[name]), neighbours(1), monkeypatch) == 1


def test_two_people_do(monkeypatch):
    assert excess(make_spec(unit=PERSON), neighbours(2), monkeypatch) == 2


def test_a_person_of_a_rare_class_moves_a_screening_score_by_most_of_what_is_allowed(monkeypatch):
    """The first count is replaced by the true one, as the noise could switch screening off."""
    base = pd.DataFrame({name: np.arange(4096) >> k & 1 for k, name in enumerate(COINS)})
    rich = (base.coin0 == 1) & (base.coin1 == 1) & (np.arange(4096) % 3 == 0)
    base = base.assign(rich=np.where(rich, "yes", "no"), person=np.arange(4096))
    added = base[rich].iloc[[0, 0]].assign(person=-1, coin1=0)
    spec = make_spec(unit=PERSON, columns=COINS | {"rich": COLUMNS["rich"]}, epsilon=1)
    monkeypatch.setattr(Recorder, "is_first_exact", True)
    first, second = replayed(spec, (base, pd.concat([base, added])), monkeypatch)
    assert first.steps[1].purpose == "choice of a column to count by the label"
    assert 0.9 < choices(first, second)[0] / 2 <= 1


def test_one_unit_moves_the_scores_of_stems_by_all_that_is_allowed():
    codes = [f"A{stem}.{tail}" for stem in range(10, 34) for tail in range(10)] * 25
    spec = make_spec(method="adaptive", epsilon=2000, delta="1e-12")
    hints, meters = ColumnHints("x", stems=True), []
    for cells in (codes, [*codes, codes[0]]):
        with duckdb.connect() as connection:
            connection.register("t", pd.DataFrame({"x": cells}))
            profiler = SqlProfiler(DuckDBEngine(connection, "t"))
            profiler.take({"x": profiler.engine.columns()[0]}, [hints], None)
            meters.append(Recorder(spec, meters[0].answers if meters else None))
            discover([hints], profiler, meters[-1])
    assert choices(*meters) == [1]


@pytest.mark.parametrize("filled", [1, 4])
def test_the_weights_that_one_unit_gives_its_columns_are_what_their_threshold_allows(filled):
    names, meter = ["a", "b", "c", "d"], Meter(Cost(Fraction(1)), delta=Fraction("1e-9"))
    hints, weights = [ColumnHints(name, may_be_private=True) for name in names], []
    with duckdb.connect() as connection:
        connection.register(
            "t", pd.DataFrame([["x"] * filled + [""] * (4 - filled)], columns=names)
        )
        profiler = SqlProfiler(DuckDBEngine(connection, "t"))
        profiler.take(dict(zip(names, profiler.engine.columns(), strict=True)), hints, None)
        fills = profiler.fills
        profiler.fills = lambda *asked: weights.append(fills(*asked)) or weights[-1]
        discover(hints, profiler, meter, choose_columns=True)
    assert np.linalg.norm([*weights[0].values()]) == meter.steps[0].sensitivity


def test_one_unit_moves_the_readiness_score_by_what_its_threshold_is_scaled_for():
    test, asked = ReadinessTest(Cost(Fraction(1, 20))), SizeRequirements(True, 0, 1)
    fewer, more = (test.score(UnitCounts(n, n, n, 0), asked, 0) for n in (10, 11))
    assert [step.sensitivity * PARTS for step in test.steps] == [more - fewer, 2 * (more - fewer)]
