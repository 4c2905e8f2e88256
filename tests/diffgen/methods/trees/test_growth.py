import math
from collections import Counter
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom

from diffgen import Spec
from diffgen.errors import UsageError
from diffgen.methods.trees import growth
from diffgen.methods.trees.growth import grow_tree
from diffgen.methods.trees.settings import ALGORITHMS, CRITERIA, TreeSettings
from diffgen.methods.trees.splits import BRANCHES, fixed_split
from diffgen.privacy.budget import Cost
from diffgen.privacy.frame import FrameCounter
from diffgen.privacy.meter import Meter

COLUMNS = {
    "age": {"type": "integer", "min": 0, "max": 9, "missing": []},
    "pay": {"type": "real", "min": 0, "max": 1, "bands": {"edges": [0.3, 0.6]}},
    "job": {"values": ["a", "b", "c"]},
    "sex": {"values": ["f", "m"]},
    "y": {"values": ["no", "yes"]},
}
BINARY = {"values": [0, 1]}


def spec_of(columns=COLUMNS, unit="row"):
    keys = {"name": "t", "source": "t", "epsilon": 1, "unit": unit, "label": "y"}
    return Spec.from_dict(keys | {"columns": columns})


def counter_of(codes):
    return FrameCounter(np.array(codes, dtype=np.int16), np.arange(len(codes)))


def random_codes(spec, rows, seed=0):
    sizes = [column.size for column in spec.columns]
    return np.random.default_rng(seed).integers(0, sizes, (rows, len(sizes)))


class Recorder(Meter):
    """Keeps what each step was given and what it answered, or answers as another meter did."""

    def __init__(self, epsilon, replay=None):
        super().__init__(Cost(Fraction(epsilon)))
        self.asked, self.answers, self.replay = [], [], replay

    def answer(self, question, answer):
        self.asked.append(question)
        self.answers.append(self.replay.answers[len(self.answers)] if self.replay else answer)
        return self.answers[-1]

    def count(self, counts, epsilon, purpose):
        return self.answer((counts, None), super().count(counts, epsilon, purpose))

    def choose(self, groups, epsilon, purpose, **keys):
        return self.answer((groups, keys), super().choose(groups, epsilon, purpose, **keys))


def privacy_loss(first, second):
    """The most that the two runs' inputs can change the log probability of any one transcript."""
    loss = 0
    for step, (one, keys), (other, _) in zip(first.steps, first.asked, second.asked, strict=True):
        if keys is None:
            loss += np.abs(one - other).sum() / step.scale
        else:
            for moved in map(np.subtract, one, other):
                loss += (moved.max() - moved.min()) / keys["per_unit"] / step.scale
    return loss


@pytest.mark.parametrize(("algorithm", "criterion"), list(product(ALGORITHMS, CRITERIA)))
def test_given_the_same_answers_a_neighbour_grows_the_same_tree_within_epsilon(
    algorithm, criterion
):
    """True rows reach a tree only through the meter, and one row moves its inputs by at most ε."""
    spec, settings = spec_of(), TreeSettings(algorithm, 3, criterion)
    codes, first = random_codes(spec, 300), Recorder(40)
    tree = grow_tree(spec.table, counter_of(codes), first, settings)

    def loss_against(other):
        second = Recorder(40, replay=first)
        assert grow_tree(spec.table, counter_of(other), second, settings) == tree
        assert second.steps == first.steps
        return privacy_loss(first, second)

    for row in random_codes(spec, 4, seed=1):
        assert 0 < loss_against(np.vstack([codes, row])) <= 40 + 1e-9
    assert loss_against(codes[:0]) > 40


@pytest.mark.parametrize(
    ("algorithm", "shares"),
    [
        ("diffp-c45", {Fraction(1, 10): 10}),
        ("diffp-id3", {Fraction(1, 6): 6}),
        ("sulq-id3", {Fraction(1, 6): 4, Fraction(1, 48): 8, Fraction(1, 36): 6}),
    ],
)
def test_epsilon_is_divided_as_in_the_paper(algorithm, shares):
    spec, meter = spec_of(), Meter(Cost(Fraction(100)))
    codes = random_codes(spec, 3000)
    codes[:, 4] = codes[:, 3]
    grow_tree(spec.table, counter_of(codes), meter, TreeSettings(algorithm, 2))
    assert Counter(step.epsilon / 100 for step in meter.steps) == shares
    assert not meter.left


def test_a_person_scales_every_sensitivity():
    spec = spec_of(unit={"column": "id", "max_rows": 3})
    frame = pd.DataFrame({"id": np.arange(900) // 3, "age": 1, "pay": 0, "job": "a", "sex": "f"})
    meter = Meter(Cost(Fraction(100)))
    grow_tree(
        spec.table, FrameCounter.of(frame.assign(y="no"), spec.schema), meter, TreeSettings(depth=1)
    )
    assert [step.sensitivity for step in meter.steps] == [3] * 6


def test_a_column_is_chosen_with_the_exponential_mechanisms_probability():
    """False alarms: under one in a million."""
    spec, runs = spec_of({"a": BINARY, "b": BINARY, "y": BINARY}), 900
    # Max is 400 for `a` and 397 for `b`, and a query's ε is 1.
    counter = counter_of([[0, 0, 0]] * 197 + [[0, 1, 0]] * 3 + [[1, 1, 1]] * 200)
    settings = TreeSettings("diffp-id3", 1)
    trees = [
        grow_tree(spec.table, counter, Meter(Cost(Fraction(4))), settings) for _ in range(runs)
    ]
    worse = sum(tree.root.column == 1 for tree in trees)

    def plausible(epsilon):
        low, high = binom.interval(1 - 4e-7, runs, 1 / (1 + math.exp(3 * epsilon)))
        return low <= worse <= high

    assert plausible(1)
    assert not plausible(0.4)
    assert not plausible(4)


@dataclass
class Watched:
    inner: FrameCounter
    calls: list = field(default_factory=list)

    def capped(self, max_rows):
        return self

    def counts(self, tables):
        self.calls.append("counts")
        return self.inner.counts(tables)

    def sample(self, rate):
        self.calls.append(rate)
        return self.inner.sample(rate)


@pytest.mark.parametrize(
    "settings", [TreeSettings(), TreeSettings("diffp-id3", 2, "infogain", 4000)]
)
def test_a_large_source_is_counted_once_then_sampled(settings, monkeypatch):
    """The sample's size has a standard deviation of 57, and the test allows eight of those."""
    if settings.max_size is None:
        monkeypatch.setattr(growth, "SAMPLE_ROWS", 4000)
    spec = spec_of()
    codes = random_codes(spec, 20_000)
    codes[:, 4] = codes[:, 3]
    counter = Watched(counter_of(codes))
    tree = grow_tree(spec.table, counter, Meter(Cost(Fraction(1000))), settings)
    assert counter.calls == ["counts", pytest.approx(0.2)]
    assert tree.root.column == 3
    assert sum(tree.root.counts) == pytest.approx(20_000, abs=8 * 57 * 5)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("epsilon", ["0.000001", "1000000"])
@pytest.mark.parametrize("rows", [0, 1, 500])
def test_no_table_or_epsilon_raises(algorithm, epsilon, rows):
    spec, meter = spec_of(), Meter(Cost(Fraction(epsilon)))
    settings = TreeSettings(algorithm, 2, "infogain", 20)
    tree = grow_tree(spec.table, counter_of(random_codes(spec, rows)), meter, settings)
    assert sum(step.epsilon for step in meter.steps) == Fraction(epsilon)
    assert all(sum(node.shares) == pytest.approx(1) for node in tree.root.walk())


def test_nodes_are_bounded(monkeypatch):
    spec, settings = spec_of(), TreeSettings("diffp-id3", 4)
    counter = counter_of(random_codes(spec, 2000))

    def nodes():
        return len(
            list(grow_tree(spec.table, counter, Meter(Cost(Fraction(1000))), settings).root.walk())
        )

    assert nodes() > 100
    monkeypatch.setattr(growth, "NODES", 40)
    assert 20 < nodes() <= 40


def test_wide_columns_are_grouped_and_numbers_banded():
    codes = [f"{i:03}" for i in range(1000)]
    spec = spec_of(
        {
            "nested": {"values": codes, "prefixes": [1, 2], "missing": []},
            "flat": {"values": codes},
            "age": {"type": "integer", "min": 15, "max": 95},
            "y": BINARY,
        }
    )
    nested, flat, age, _ = (fixed_split(column).tolist() for column in spec.columns)
    assert nested == [*range(0, 1001, 100), 1001]
    assert (flat[0], flat[-1]) == (0, 1000)
    assert BRANCHES / 2 < len(flat) - 1 <= BRANCHES
    assert [15 + edge for edge in age] == [15, *range(20, 91, 10), 96]


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"algorithm": "diffp-c4.5"}, "Did you mean `diffp-c45`"),
        ({"criterion": "entropy"}, "criterion must be one of"),
        *(({"depth": depth}, "depth must be") for depth in (0, 21, 2.5, True, None)),
        ({"max_size": 0}, "max_size must be"),
    ],
)
def test_bad_settings_are_refused(keys, words):
    with pytest.raises(UsageError, match=words):
        TreeSettings(**keys).check("t", spec_of().table)


def test_a_spec_with_nothing_to_split_is_refused():
    with pytest.raises(UsageError, match="needs a column to split on"):
        TreeSettings().check("t", spec_of({"a": {"values": ["only"]}, "y": BINARY}).table)
