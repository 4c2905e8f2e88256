"""Whole runs on related tables that differ by one root row, with all the rows below it."""

from dataclasses import replace

import pandas as pd
import pytest

from diffgen import Spec, anonymize
from diffgen.methods.adaptive.config import CHILD_ADAPTIVE, DEFAULT_ADAPTIVE
from diffgen.privacy import families as in_memory
from tests.families import document, family, tables, together
from tests.replaying import Replay

pytestmark = pytest.mark.slow

BASE = tables(1500)


@pytest.fixture(autouse=True)
def _few_fits(hasty_fits, monkeypatch):
    for config in (DEFAULT_ADAPTIVE, CHILD_ADAPTIVE):
        monkeypatch.setitem(vars(config), "sizes", replace(config.sizes, most_fits=1))


def replay_of(monkeypatch, **keys):
    spec = Spec.from_dict(document(**keys))
    return Replay(lambda source: anonymize(source, spec), together(BASE), monkeypatch)


def counted(moves, table):
    return {move for step, move in moves if step.purpose.startswith(f"{table}: counts of")}


@pytest.mark.parametrize(
    "keys", [{}, {"delta": "1e-3", "epsilon": 4}, {"delta": "1e-3", "epsilon": 8, "series": 2}]
)
def test_no_family_moves_a_step_past_its_sensitivity(keys, monkeypatch):
    replay = replay_of(monkeypatch, **keys)
    assert any(step.rho for step in replay.steps) == bool(keys)
    for residents, visits_each in ((0, 0), (1, 3000), (300, 20))[bool(keys) * 2 :]:
        moves = replay.moves(together(BASE, family(1, residents, visits_each)))
        assert [step.purpose for step, move in moves if move > 1] == []
    # Each table reads just as many of the family's rows as its noise is scaled for.
    assert [counted(moves, table) for table in BASE] == [{1}] * 4


def test_two_families_do(monkeypatch):
    moves = replay_of(monkeypatch).moves(together(BASE, family(1, 50, 9), family(2, 50, 9)))
    assert [counted(moves, table) for table in BASE] == [{2}] * 4


def test_and_so_does_one_if_each_parent_had_a_cap_of_its_own(monkeypatch):
    def within_parents(units, parent_keys, salts):
        return pd.Series(parent_keys).groupby(parent_keys).cumcount().to_numpy() + 1

    monkeypatch.setattr(in_memory, "_turns", within_parents)
    moves = replay_of(monkeypatch).moves(together(BASE, family(1, 50, 9)))
    assert counted(moves, "residents") == {1}
    assert min(counted(moves, "visits")) > 5
