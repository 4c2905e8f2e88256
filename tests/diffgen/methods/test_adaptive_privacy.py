"""Given the same noisy answers, neighbouring tables must lead the method through the same steps."""

from itertools import count

import numpy as np
import pandas as pd
import pytest

from diffgen.methods.release_steps import method_of
from diffgen.privacy.budget import Cost
from diffgen.privacy.frame import FrameCounter
from diffgen.privacy.meter import Meter
from tests.support import COLUMNS, make_spec, people

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("hasty_fits")]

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

    def __init__(self, spec, answers=None):
        super().__init__(Cost(spec.epsilon), delta=spec.delta)
        self.asked, self.answers, self.replay = [], [], answers

    def answer(self, question, answer):
        self.asked.append(question)
        self.answers.append(self.replay[len(self.answers)] if self.replay else answer)
        return self.answers[-1]

    def count(self, counts, cost, purpose):
        return self.answer((counts, None), super().count(counts, cost, purpose))

    def choose(self, groups, cost, purpose, **keys):
        picks = super().choose(groups, cost, purpose, **keys)
        return self.answer((np.concatenate(groups), keys["sensitivity"]), picks)


def excess(spec, frames, monkeypatch):
    """The most that any step's input moves, as a multiple of what the step was scaled for."""
    runs, generator = [], np.random.default_rng
    for frame in frames:
        seeds = count()
        monkeypatch.setattr(np.random, "default_rng", lambda _=0, s=seeds: generator(next(s)))
        meter = Recorder(spec, runs[0][0].answers if runs else None)
        tables = method_of(spec).run(FrameCounter.of(frame, spec.schema), meter, [])
        runs.append((meter, [table.axes for table in tables]))
    (first, axes), (second, other_axes) = runs
    assert (first.steps, axes) == (second.steps, other_axes)
    assert any(sensitivity for _, sensitivity in first.asked)
    moves = [
        abs(a - b).max() / sensitivity if sensitivity else abs(a - b).sum()
        for (a, sensitivity), (b, _) in zip(first.asked, second.asked, strict=True)
    ]
    return max(moves) / spec.table.max_rows


def neighbours(people_added):
    base = people(3000).assign(**{name: np.arange(3000) >> k & 1 for k, name in enumerate(COINS)})
    outlier = base.iloc[[0] * 5].assign(age=90, gain=10_000.0, rich="no")
    added = [outlier.assign(person=-k) for k in range(1, people_added + 1)]
    return base, pd.concat([base, *added])


@pytest.mark.parametrize("name", SPECS)
def test_one_person_moves_no_step_past_its_sensitivity(name, monkeypatch):
    assert excess(make_spec(unit=PERSON, **SPECS[name]), neighbours(1), monkeypatch) == 1


def test_two_people_do(monkeypatch):
    assert excess(make_spec(unit=PERSON), neighbours(2), monkeypatch) == 2
