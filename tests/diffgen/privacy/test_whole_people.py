"""Whole runs on sources that differ by one person, who may have any number of rows.

The second run is given the first's noisy answers. It must then take the same steps, and no step's
input may move further than the sensitivity that the step records.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from diffgen import Spec
from diffgen.methods.adaptive.config import DEFAULT_ADAPTIVE
from diffgen.methods.query import Query
from diffgen.methods.release import draw_release
from diffgen.methods.release_steps import DISTANCE_PURPOSE, LINKS_PURPOSE
from diffgen.methods.trees.growth import grow_tree
from diffgen.methods.trees.settings import TreeSettings
from diffgen.privacy import frame as in_memory
from diffgen.privacy.budget import Cost
from diffgen.privacy.frame import FrameCounter
from diffgen.privacy.meter import Meter
from tests.replaying import Replay

PLAIN = {
    "ward": {"values": ["a", "b", "c"]},
    "day": {"type": "integer", "min": 0, "max": 30},
    "cost": {"type": "integer", "min": 1, "max": 50},
    "sick": {"values": ["no", "yes"]},
}
KEYED = PLAIN | {"person": {"type": "key"}, "sick": PLAIN["sick"] | {"constant": True}}
COINS = {f"coin{i}": {"values": [0, 1]} for i in range(4)}
PAPER = {"method": "paper", "specializations": 3, "label": "sick"}
RULE = {"check": "previous(ward) <> 'b' OR ward <> 'a'", "otherwise": "drop"}
RELEASES = {
    "adaptive": {"keep": ["ward"], "totals": [{"of": "cost", "by": ["ward"]}]},
    "a label, and max_rows": {"label": "sick", "unit": {"column": "person", "max_rows": 2}},
    "a weight, and a delta": {"weight": "cost", "delta": "1e-3", "columns": PLAIN | COINS},
    "a part of a series": {
        "series": 2,
        "delta": "1e-3",
        "epsilon": 8,
        "keep": ["ward"],
        "totals": ["cost"],
    },
    "an order, and a rule": {"columns": KEYED, "order_by": "day", "rules": [RULE]},
    "an order that is not released": {"columns": KEYED, "order_by": "seq", "label": "ward"},
    "paper": PAPER,
    "paper, and max_rows": PAPER | {"unit": {"column": "person", "max_rows": 3}},
}


@pytest.fixture(autouse=True)
def _few_fits(hasty_fits, monkeypatch):
    """One round of choices is enough here. test_sensitivities.py replays many."""
    sizes = replace(DEFAULT_ADAPTIVE.sizes, most_fits=1)
    monkeypatch.setitem(vars(DEFAULT_ADAPTIVE), "sizes", sizes)


def spec_of(**keys):
    plain = {"name": "t", "source": "t", "epsilon": 4, "unit": {"column": "person"}}
    return Spec.from_dict(plain | {"columns": PLAIN} | keys)


def rows_of(people, seed):
    rng, size = np.random.default_rng(seed), len(people)
    drawn = {name: rng.integers(0, 2, size) for name in COINS} | {
        "ward": rng.choice(["a", "b", "c"], size),
        "day": rng.integers(0, 31, size),
        "cost": rng.integers(1, 20, size),
        "sick": rng.choice(["no", "yes"], size, p=[0.8, 0.2]),
        "seq": rng.integers(0, 4, size),
    }
    return pd.DataFrame({"person": people, **drawn})


def all_alike(person, rows):
    return rows_of([person] * rows, 1).assign(ward="c", day=30, cost=50, sick="yes", seq=0)


# The ids that are added sort among the others, and so do their rows.
BASE = rows_of(np.repeat(2 * np.arange(3000), 1 + np.arange(3000) % 6), 0)
ADDED = {
    "light": all_alike(3001, 1),
    "heavy, and all tied": all_alike(3001, 40),
    "very heavy": rows_of([3001] * 30_000, 2),
}


def with_rows(*added):
    return pd.concat([BASE[:5000], *added, BASE[5000:]], ignore_index=True)


def replay_on_base(spec, draw, monkeypatch):
    def run(source):
        draw(spec, FrameCounter.of(source, spec.schema))

    return Replay(run, BASE, monkeypatch)


def query(*filters):
    def draw(spec, counter):
        asked = Query.parse(spec.domain, ["ward", "day"], filters)
        asked.measure(spec.table, counter, Meter(Cost(spec.epsilon)))

    return draw


def tree(spec, counter):
    grow_tree(spec.table, counter, Meter(Cost(spec.epsilon)), TreeSettings())


@pytest.mark.slow
@pytest.mark.parametrize("name", RELEASES)
def test_no_person_moves_a_step_of_a_release_past_its_sensitivity(name, monkeypatch):
    spec = spec_of(**RELEASES[name])
    replay = replay_on_base(spec, draw_release, monkeypatch)
    assert [step.purpose for step in replay.steps[:2]] == [
        "people by their number of rows",
        "people by their number of rows, in finer bins",
    ]
    is_checked = [step.purpose for step in replay.steps[-2:]] == [LINKS_PURPOSE, DISTANCE_PURPOSE]
    assert is_checked == (spec.method == "adaptive")
    assert any(step.rho for step in replay.steps) == bool(spec.delta)
    # Rows in order take the longest to model.
    for kind in [*ADDED][bool(spec.document.order_by) :]:
        moves = replay.moves(with_rows(ADDED[kind]))
        assert [step.purpose for step, move in moves if move > 1] == []
        if kind == "very heavy":
            # Every table reads just as many of their rows as its noise is scaled for.
            assert {move for step, move in moves if "counts of" in step.purpose} == {1}


@pytest.mark.parametrize("filters", [(), ("sick=yes",)])
@pytest.mark.parametrize("max_rows", [None, 2])
def test_nor_of_a_query(max_rows, filters, monkeypatch):
    spec = spec_of(unit={"column": "person", "max_rows": max_rows})
    replay = replay_on_base(spec, query(*filters), monkeypatch)
    assert [replay.most(with_rows(added)) for added in ADDED.values()] == [1, 1, 1]
    assert replay.steps[-1].sensitivity > 2
    assert replay.moves(with_rows(ADDED["heavy, and all tied"]))[-1][1] == 1


@pytest.mark.parametrize("max_rows", [None, 3])
def test_nor_of_a_tree(max_rows, monkeypatch):
    spec = spec_of(unit={"column": "person", "max_rows": max_rows}, label="sick")
    assert replay_on_base(spec, tree, monkeypatch).most(with_rows(ADDED["very heavy"])) == 1


@pytest.mark.slow
def test_nor_where_choices_and_checks_read_a_sample_that_has_them(monkeypatch):
    """Each person keeps their coin, and the id of the one who is added sorts last."""
    coins, rates = np.append(np.arange(3000) % 5 < 2, True), []
    monkeypatch.setattr(in_memory, "coin_flips", lambda n, rate: rates.append(rate) or coins[:n])
    monkeypatch.setitem(vars(DEFAULT_ADAPTIVE), "sample_rows", 1000)
    replay = replay_on_base(spec_of(), draw_release, monkeypatch)
    assert len(rates) == 3
    moves = replay.moves(pd.concat([BASE, all_alike(9999, 30_000)]))
    assert 0 < max(move for step, move in moves if step.purpose.startswith("choice")) <= 1
    assert max(move for _, move in moves) == 1


@pytest.mark.parametrize(
    ("keys", "draw"), [({}, draw_release), (PAPER, draw_release), ({}, query())]
)
def test_two_people_do(keys, draw, monkeypatch):
    replay = replay_on_base(spec_of(**keys), draw, monkeypatch)
    moves = replay.moves(with_rows(all_alike(3001, 40), all_alike(3003, 40)))
    assert {move for step, move in moves if "counts of" in step.purpose} == {2}


def test_and_so_does_one_if_the_counter_reads_a_row_more_than_the_meter_knows(monkeypatch):
    capped = FrameCounter.capped
    monkeypatch.setattr(FrameCounter, "capped", lambda counter, cap: capped(counter, cap + 1))
    replay = replay_on_base(spec_of(), query(), monkeypatch)
    assert min(move for _, move in replay.moves(with_rows(ADDED["very heavy"]))) > 1
