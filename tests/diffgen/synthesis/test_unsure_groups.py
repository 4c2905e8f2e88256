"""A child table's doubt of its groups whose size is unsure. Every draw here is seeded."""

import numpy as np
import pytest

from diffgen import Spec
from diffgen.measurements.noise import Noise
from diffgen.measurements.records import Distance, Measurement, Measurements
from diffgen.model.rows import Rows
from diffgen.schema.axes import Axis, count_codes
from diffgen.synthesis.chunks import Chunk
from diffgen.synthesis.config import UNSURE_GROUPS
from diffgen.synthesis.families import Families
from diffgen.synthesis.replicates.levels import Levels
from diffgen.synthesis.replicates.pool import Pool
from diffgen.synthesis.replicates.random_effects import Effects
from diffgen.synthesis.replicates.reweighting import Reweighting
from diffgen.synthesis.replicates.unsure_groups import UnsureGroups

KIND, SCORE, ESSAY, EXAM = 0, 1, 0, 2
KIND_SHARES, STUDENTS, WIDTH = (0.6, 0.37, 0.03), 4000, 24
# Deviations of a count, as shares of the rows: one hides the exams, and one hides nothing.
MUCH_NOISE, LITTLE_NOISE = 0.02, 0.001


class Marks:
    """Students whose scores are alike for every kind of mark, as in a model that saw no link.

    Each column of the marks was counted alone, with its deviation in `noise`.
    """

    def __init__(self, noise=(MUCH_NOISE, LITTLE_NOISE), each=10, top=19, scores=None):
        marks = {
            "student": {"references": "students"},
            "kind": {"values": ["essay", "quiz", "exam"]},
            "score": {"type": "integer", "min": 0, "max": top, "missing": []},
        }
        columns = {"id": {"type": "key"}, "year": {"values": ["first", "second"]}}
        keys = {"name": "t", "source": "students", "epsilon": 1, "unit": {"column": "id"}}
        schema = Spec.from_dict(
            keys | {"columns": columns, "tables": {"marks": {"columns": marks}}}
        ).schema
        rng, people = np.random.default_rng(0), np.repeat(np.arange(STUDENTS), each)
        self.kinds = rng.choice(3, len(people), p=KIND_SHARES)
        self.scores = rng.integers(0, 20, len(people)) if scores is None else scores
        self.columns = schema.tables[1].domain.columns
        codes = np.column_stack([self.kinds, self.columns[SCORE].leaves_of(self.scores)])
        students = Chunk(Rows(rng.integers(2, size=(STUDENTS, 1))), np.arange(STUDENTS))
        self.families = Families(
            schema, (students, Chunk(Rows(codes, {SCORE: self.scores}), people))
        )
        self.pool = Pool.of(self.families, 1)
        self.measurements = Measurements(
            [self._counted(0, 0, LITTLE_NOISE), *map(self._counted, (1, 1), (KIND, SCORE), noise)]
        )

    def _counted(self, position, place, noise):
        table, rows = self.families.schema.tables[position], self.families.chunks[position].rows
        axes = (Axis.leaves(place, table.domain.columns[place]),)
        counts, deviation = count_codes(rows.codes, axes), noise * max(len(rows), 1)
        return Measurement("detail", table.marginal(axes), counts, Noise.of_variance(deviation**2))

    def unsure(self, seed=0, width=WIDTH):
        measured, rows = self.measurements.of_table("marks"), max(len(self.pool), 1)
        levels = [Levels.of(i, self.columns[i], self.pool, measured, rows) for i in (KIND, SCORE)]
        return UnsureGroups.of(levels, width, np.random.default_rng(seed))

    def moved(self, weights, kind):
        """How far students' weights move one kind's mean score, in deviations of the score."""
        scores = self.scores[self.kinds == kind]
        weights = np.repeat(weights, self.pool.sizes, axis=0)[self.kinds == kind]
        changes = scores @ weights / weights.sum(axis=0) - scores.mean()
        return np.sqrt(np.mean(changes**2)) / self.scores.std()

    def moved_by_replicates(self, kind):
        """At full reach, after raking and rounding."""
        rows, rng = self.families, np.random.default_rng(0)
        made = Reweighting(self.measurements, [Distance("", 0.01)] * 2, 20, rows, 1, rows, rng)
        return self.moved(made.first_copies, kind) / made.reach


def test_replicates_move_the_mean_of_a_group_that_noise_may_have_made():
    unsure, sure = Marks(), Marks(noise=(LITTLE_NOISE, LITTLE_NOISE))
    assert unsure.moved_by_replicates(EXAM) > 0.5
    assert unsure.moved_by_replicates(ESSAY) < 0.1
    assert sure.moved_by_replicates(EXAM) < 0.15


def test_a_mean_moves_by_about_the_stated_size_however_large_the_other_links_are():
    marks, reach = Marks(), 0.15
    links = 1000 * np.random.default_rng(0).standard_normal((STUDENTS, WIDTH))
    effects = Effects(0, links, 0, marks.unsure().by_unit(marks.pool), 0)
    assert 0.5 < marks.moved(effects.weights(reach), EXAM) / reach / UNSURE_GROUPS.size < 1.2


def test_a_unit_with_many_doubted_rows_varies_no_more_than_one_with_few():
    spreads = [own.unsure().by_unit(own.pool).std() for own in (Marks(each=60), Marks(each=240))]
    assert spreads[1] < 1.3 * spreads[0]


def test_a_column_is_not_paired_with_itself():
    """The scores all agree, so nothing but the kind is left to link with the kind."""
    marks = Marks(scores=np.full(10 * STUDENTS, 5))
    assert abs(marks.unsure().by_unit(marks.pool)).max() < 1e-3


def test_no_group_is_more_than_wholly_doubted():
    assert Marks(noise=(10 * MUCH_NOISE, LITTLE_NOISE)).unsure().doubts.max() == 1


def test_narrow_cells_are_doubted_only_as_far_as_their_ranges_are():
    """Each of these leaves has a count near its noise, and a twenty-fourth of the rows has not."""
    marks = Marks((LITTLE_NOISE, 0.003), top=999, scores=np.arange(10 * STUDENTS) % 1000)
    assert marks.columns[SCORE].size > 150
    *filled, missing = marks.unsure().doubts
    assert max(filled) < 0.5 < missing


@pytest.mark.parametrize("top", [19, 10**6, 10**12])
def test_a_number_is_scored_by_its_own_rows_whatever_its_bounds(top):
    marks = Marks(top=top)
    unsure = marks.unsure()
    scores = unsure.scores[len(KIND_SHARES) :][unsure.columns[SCORE].of_rows(marks.pool)]
    assert scores.std(axis=0) == pytest.approx([1] * WIDTH, rel=0.01)
    assert abs(unsure.scores).max() < UNSURE_GROUPS.furthest_score + 1


def test_part_of_the_doubt_is_the_same_in_every_release():
    marks = Marks()
    ours, theirs = (marks.unsure(seed, 400).by_unit(marks.pool).ravel() for seed in (0, 1))
    assert 0.25 < np.corrcoef(ours, theirs)[0, 1] < 0.75


def test_a_number_that_is_always_missing_gets_finite_scores():
    missing = Marks().columns[SCORE].null_tick
    marks = Marks(scores=np.full(10 * STUDENTS, missing))
    assert np.isfinite(marks.unsure().scores).all()


def test_units_with_no_rows_get_no_effect():
    marks = Marks(each=0)
    assert marks.unsure().by_unit(marks.pool).tolist() == [[0] * WIDTH] * STUDENTS
