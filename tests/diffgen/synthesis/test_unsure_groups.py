"""A child table's doubt of its groups whose size is unsure."""

from dataclasses import replace

import numpy as np
import pytest

from diffgen import Spec
from diffgen.measurements.records import Measurements
from diffgen.schema.axes import Axis
from diffgen.synthesis.replicates.levels import Levels
from diffgen.synthesis.replicates.pool import Pool
from diffgen.synthesis.replicates.random_effects import RandomEffects
from diffgen.synthesis.replicates.shown_links import ShownLinks
from diffgen.synthesis.replicates.unsure_groups import UnsureGroups

KINDS = {"essay": 0.6, "quiz": 0.37, "exam": 0.03}
COLUMNS = {"kind": {"values": [*KINDS]}, "score": {"type": "integer", "min": 0, "max": 19}}
DOMAIN = Spec.from_dict(
    {"name": "t", "source": "t", "epsilon": 1, "unit": "row", "columns": COLUMNS}
).domain
ESSAY, EXAM = (DOMAIN.columns[0].values.index(kind) for kind in ("essay", "exam"))
UNITS, ROWS_EACH, WIDTH, REACH = 4000, 10, 24, 0.15
# As shares of the rows: a deviation that hides the exams' count, and one that hides nothing.
MUCH_NOISE, LITTLE_NOISE = 0.02, 0.001


@pytest.fixture(scope="module")
def pool():
    """Marks whose scores are alike for every kind, as a model has them if it saw no link."""
    rng, rows = np.random.default_rng(0), UNITS * ROWS_EACH
    shares = [KINDS[kind] for kind in DOMAIN.columns[0].values]
    kinds, scores = rng.choice(3, rows, p=shares), rng.integers(0, 20, rows)
    codes = np.column_stack([kinds, DOMAIN.columns[1].leaves_of(scores)])
    return Pool(codes, {1: scores}, np.arange(0, rows + 1, ROWS_EACH), [0, 1])


def levels(pool, noise):
    kind, score = (Levels.of(i, DOMAIN.columns[i], pool, Measurements(), 1) for i in pool.places)
    return [replace(kind, finest=Axis.leaves(0, kind.column), noise=noise), score]


def effects(pool, noise, link_size=0.0):
    """The links are those of other columns, and so say nothing of these two."""
    shown = ShownLinks(frozenset([0, 1]), {0: 0, 1: 0}, {}, np.zeros((0, WIDTH), np.float32))
    rng = np.random.default_rng(0)
    found = RandomEffects(levels(pool, noise), WIDTH, rng, (), shown).of(pool, rng)
    return found._replace(
        own=0 * found.own, links=link_size * rng.standard_normal(found.links.shape)
    )


def moved(pool, effects, kind):
    """How far one kind's mean score moves at full reach, in deviations of the score."""
    own, scores = pool.codes[:, 0] == kind, pool.ticks[1]
    weights = np.repeat(effects.weights(REACH), pool.sizes, axis=0)[own]
    changes = scores[own] @ weights / weights.sum(axis=0) - scores[own].mean()
    return np.sqrt(np.mean(changes**2)) / REACH / scores.std()


def test_replicates_move_the_mean_of_a_group_that_noise_may_have_made(pool):
    unsure, sure = effects(pool, MUCH_NOISE), effects(pool, LITTLE_NOISE)
    assert moved(pool, unsure, EXAM) > 1.5
    assert moved(pool, sure, EXAM) < 0.1
    assert moved(pool, unsure, ESSAY) < 0.1


def test_they_do_so_however_large_the_random_links_are(pool):
    unsure, sure = (effects(pool, noise, link_size=1000) for noise in (MUCH_NOISE, LITTLE_NOISE))
    assert moved(pool, unsure, EXAM) > 1.5
    assert moved(pool, sure, EXAM) < 0.5


def test_part_of_the_doubt_is_the_same_in_every_release(pool):
    columns = levels(pool, MUCH_NOISE)
    ours, theirs = (
        UnsureGroups.of(columns, 400, np.random.default_rng(seed)).by_unit(pool).ravel()
        for seed in (0, 1)
    )
    assert 0.25 < np.corrcoef(ours, theirs)[0, 1] < 0.75


def test_rows_that_all_agree_get_finite_effects(pool):
    alike = replace(pool, codes=0 * pool.codes, ticks={1: 0 * pool.ticks[1]})
    unsure = UnsureGroups.of(levels(alike, MUCH_NOISE), WIDTH, np.random.default_rng(0))
    assert np.isfinite(unsure.by_unit(pool)).all()


def test_units_with_no_rows_get_no_effect(pool):
    empty = Pool(pool.codes[:0], {1: pool.ticks[1][:0]}, np.zeros(4, dtype=np.int64), pool.places)
    unsure = UnsureGroups.of(levels(empty, MUCH_NOISE), WIDTH, np.random.default_rng(0))
    assert unsure.by_unit(empty).tolist() == [[0] * WIDTH] * 3
