import io
import pickle
from dataclasses import astuple
from functools import cached_property

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from diffgen import CutTransformer, Release, anonymize
from diffgen.errors import DataError, SpecError
from diffgen.measurements.records import Distance, Measurement, Measurements
from diffgen.measurements.steps import Step
from diffgen.methods.release import draw_release
from diffgen.methods.release_steps import method_of, plan_steps
from diffgen.model.consistency import best_counts
from diffgen.privacy.budget import Cost
from diffgen.privacy.frame import FrameCounter
from diffgen.schema import limits
from tests.support import COLUMNS, make_spec, people

METHODS = [{"method": "paper"}, {"method": "paper", "score": "infogain"}, {"method": "adaptive"}]
each_method = pytest.mark.parametrize("keys", METHODS, ids=["max", "infogain", "adaptive"])
# At this ε a count's noise is not zero with a chance below 1e-50, so outcomes can be asserted.
CLEAR = 100_000
LABEL = {"rich": COLUMNS["rich"]}


@each_method
@pytest.mark.usefixtures("hasty_fits")
def test_the_table_is_the_true_counts_of_the_generalized_rows(keys):
    frame = people()
    release = anonymize(frame, make_spec(epsilon=CLEAR, **keys))
    names = list(COLUMNS)
    assert list(release.table) == [*names, "_noisy_count", "_count"]
    true = release.generalize(frame).fillna("-").value_counts()
    drawn = release.table.fillna("-").set_index(names)["_noisy_count"]
    assert drawn[drawn != 0].to_dict() == true.to_dict()
    assert (drawn == 0).any()
    assert len(release.rows()) == len(frame)


@each_method
@pytest.mark.parametrize("unit", ["row", {"column": "person", "max_rows": 2}])
@pytest.mark.usefixtures("hasty_fits")
def test_the_steps_spend_epsilon_exactly(keys, unit):
    spec = make_spec(epsilon="0.7", unit=unit, keep=[["job", "rich"]], **keys)
    steps = anonymize(people(), spec).steps
    assert sum(step.epsilon for step in steps) == spec.epsilon
    for step in steps:
        assert step.sensitivity >= 1
        assert step.sensitivity / step.scale <= step.epsilon * (1 + 1e-12)


@each_method
@pytest.mark.parametrize("columns", [COLUMNS, LABEL])
def test_a_plan_adds_up_to_the_budget(keys, columns):
    spec = make_spec(epsilon="0.7", keep=["rich"], columns=columns, **keys)
    for rows in (1, 300, 10**7):
        assert Cost.total(step.cost for step in plan_steps(spec, rows)) == Cost(spec.epsilon)


def test_the_papers_budget():
    spec = make_spec(method="paper", specializations=4)
    *choices, counts = anonymize(people(), spec).steps
    assert {step.epsilon for step in choices} == {
        method_of(spec).choice_cost(Cost(spec.epsilon)).epsilon
    }
    assert choices[0].epsilon * 2 * (2 + 2 * 4) == 1
    assert sum(step.purpose.startswith("specialization") for step in choices) == 4
    assert counts.epsilon >= 0.5


def test_the_papers_first_split_is_the_best_one():
    release = anonymize(people(), make_spec(method="paper", specializations=1, epsilon=CLEAR))
    assert set(release.table["age"]) == {"[18, 51)", "[51, 90]"}


@each_method
@pytest.mark.parametrize(
    "frame",
    [people(0), people(1), people(50).assign(gain=None, age=18), people(50).assign(rich="no")],
    ids=["no rows", "one row", "constant and missing", "one class"],
)
def test_any_table_is_released_with_the_same_shape(keys, frame):
    release = anonymize(frame, make_spec(**keys))
    assert list(release.rows()) == list(COLUMNS)
    assert release.table["rich"].value_counts().to_dict() == dict.fromkeys(
        ["no", "yes"], len(release.table) // 2
    )


@each_method
def test_a_label_alone_and_a_single_class(keys):
    assert len(anonymize(people(), make_spec(columns=LABEL, **keys)).table) == 2
    columns = COLUMNS | {"rich": {"values": ["no"]}, "age": {"type": "real", "min": 5, "max": 5}}
    rows = anonymize(people().assign(rich="no", age=5), make_spec(columns=columns, **keys)).rows(9)
    assert set(rows["age"]) == {5}


@each_method
@pytest.mark.parametrize("epsilon", ["0.000001", "1000000"])
@pytest.mark.usefixtures("hasty_fits")
def test_extreme_epsilons(keys, epsilon):
    assert len(anonymize(people(200), make_spec(epsilon=epsilon, **keys)).rows(7)) == 7


@each_method
@pytest.mark.usefixtures("hasty_fits")
def test_the_largest_salary_appears_nowhere(keys):
    rng = np.random.default_rng(0)
    salary = np.where(rng.random(100_000) < 0.8, 65_000, rng.integers(0, 400_000, 100_000))
    salary[0] = 987_654
    frame = pd.DataFrame({"salary": salary, "rich": np.where(salary > 100_000, "yes", "no")})
    columns = {"salary": {"type": "integer", "min": 0, "max": 1_000_000}} | LABEL
    release = anonymize(frame, make_spec(columns=columns, epsilon=1000, **keys))
    assert release.table["salary"].nunique() > 1
    assert "987654" not in release.cut.to_csv() + release.counts.to_csv()


@each_method
@pytest.mark.slow
@pytest.mark.usefixtures("hasty_fits")
def test_three_flat_columns_of_5000_values(keys):
    values = [f"v{i}" for i in range(5000)]
    frame = people(2000).assign(**{n: np.resize(values, 2000) for n in "abc"})
    spec = make_spec(columns={n: {"values": values} for n in "abc"} | LABEL, **keys)
    release = anonymize(frame, spec)
    assert len(release.table) <= limits.CELLS
    assert set(release.rows(100)["a"]) <= set(values)


@each_method
def test_rows_respect_type_bounds_and_missingness(keys):
    columns = COLUMNS | {"seen_on": {"type": "date", "min": "2024-01-01", "max": "2024-06-30"}}
    release = anonymize(people(), make_spec(columns=columns, epsilon="0.05", **keys))
    rows = release.rows(4000)
    assert [dtype.kind for dtype in rows.dtypes] == ["i", "O", "f", "O", "M"]
    assert rows["age"].between(18, 90).all()
    assert rows["gain"].dropna().between(0, 10_000).all()
    assert rows["seen_on"].between("2024-01-01", "2024-06-30").all()
    assert rows.drop(columns="gain").notna().all().all()
    pd.testing.assert_frame_equal(rows, release.rows(4000))


def test_adaptive_rows_keep_spikes_and_invent_no_correlation():
    frame = people(20_000)
    rows = anonymize(frame, make_spec(epsilon=CLEAR)).rows()
    assert (rows["gain"] == 0).mean() == pytest.approx((frame["gain"] == 0).mean(), abs=0.03)
    assert rows["gain"].isna().mean() == pytest.approx(0.1, abs=0.03)
    assert abs(rows["gain"].corr(rows["age"])) < 0.1
    assert rows["age"].corr(rows["rich"] == "yes") > 0.5


@pytest.mark.usefixtures("hasty_fits")
def test_kept_tables():
    frame = people()
    release = anonymize(frame, make_spec(epsilon=CLEAR, keep=[["job", "rich"], "age"]))
    kept = release.kept["job", "rich"].set_index(["job", "rich"])["_noisy_count"]
    assert kept.to_dict() == frame[["job", "rich"]].value_counts().to_dict()
    assert len(release.kept[("age",)]) == 73


def test_advice_only_when_noise_drowns_the_signal():
    assert anonymize(people(), make_spec(epsilon=CLEAR)).advice == []
    many = {f"c{i}": {"values": list(range(40))} for i in range(6)}
    frame = people(20).assign(**dict.fromkeys(many, 1))
    assert "drowns" in anonymize(frame, make_spec(columns=many | LABEL, epsilon="0.01")).advice[0]


def holds_only_noise(release, spec):
    """Whether `spec`, the noisy results and the steps give the whole release, to the last byte."""
    tables = [
        Measurement(t.role, t.marginal, t.counts.copy(), t.noise) for t in release.measurements
    ]
    rebuilt = Release(spec, tables, [Step(*astuple(step)) for step in release.steps])
    rebuilt.row_order, rebuilt.distance = release.row_order, Distance(*astuple(release.distance))
    if release.spec.method == "adaptive":
        rebuilt.checked_pairs = {
            name: frozenset(own) for name, own in release.checked_pairs.items()
        }
    return written(rebuilt) == written(release)


def written(value):
    """A pickle that depends neither on which objects are shared, nor on what has been cached."""

    class Pickler(pickle.Pickler):
        def reducer_override(self, part):
            if isinstance(part, Measurements):
                return list, ([*part, vars(part)],)
            kind = type(part)
            if not kind.__module__.startswith("diffgen"):
                return NotImplemented
            own = vars(part).items()
            return list, ([f for f in own if type(getattr(kind, f[0], 0)) is not cached_property],)

    pickler = Pickler(stream := io.BytesIO())
    pickler.fast = True
    pickler.dump(value)
    return stream.getvalue()


@each_method
@pytest.mark.usefixtures("hasty_fits")
def test_a_release_holds_nothing_true(keys):
    frame = people().assign(job="MARKER-7f3a")
    columns = COLUMNS | {"job": COLUMNS["job"] | {"otherwise": "missing"}}
    spec, unused = (make_spec(columns=columns, **keys) for _ in range(2))
    release = anonymize(frame, spec)
    assert b"MARKER" not in pickle.dumps(release)
    assert holds_only_noise(release, unused)
    for owner in (release, release.measurements.cut, release.steps[0], release.spec.columns[0]):
        vars(owner)["codes"] = FrameCounter.of(frame, unused.schema).codes
        assert not holds_only_noise(release, unused)
        del vars(owner)["codes"]


def test_bad_frames_are_refused_by_column():
    with pytest.raises(DataError, match="'job'") as raised:
        anonymize(people().assign(job="pilot"), make_spec())
    assert "pilot" in raised.value.details
    assert "pilot" not in str(raised.value)
    with pytest.raises(DataError, match="no column 'age'"):
        anonymize(people().drop(columns="age"), make_spec())
    with pytest.raises(DataError, match="no person"):
        anonymize(people().assign(person=" "), make_spec(unit={"column": "person", "max_rows": 1}))
    with pytest.raises(SpecError, match="unreviewed"):
        anonymize(people(), make_spec(reviewed=False))


@each_method
@pytest.mark.usefixtures("hasty_fits")
def test_passes_do_not_grow_with_specializations(keys):
    class Counting:
        def __init__(self, counter):
            self.counter, self.passes = counter, 0

        def __getattr__(self, name):
            self.passes += 1
            return getattr(self.counter, name)

    extra = {"specializations": 30} if keys["method"] == "paper" else {}
    spec = make_spec(epsilon=100, **keys, **extra)
    counter = Counting(FrameCounter.of(people(), spec.schema))
    steps = draw_release(spec, counter).steps
    assert sum(step.purpose.startswith(("specialization", "choice")) for step in steps) > 6
    assert counter.passes <= (2 if extra else 10)


def test_best_counts():
    assert best_counts(np.array([10, -4, 3, 1]), 10).tolist() in ([8, 0, 2, 0], [9, 0, 1, 0])
    assert best_counts(np.array([-1, 2]), -3).tolist() == [0, 0]


def test_the_transformer_in_a_pipeline():
    frame = people()
    release = anonymize(frame, make_spec(epsilon=CLEAR))
    transformer = clone(CutTransformer(release.cut))
    pd.testing.assert_frame_equal(
        transformer.fit_transform(frame), release.generalize(frame).drop(columns="rich")
    )
    rows = release.rows()
    model = make_pipeline(CutTransformer(release.cut, "onehot"), LogisticRegression())
    assert model.fit(rows, rows["rich"]).score(frame, frame["rich"]) > 0.85
    ordinal = CutTransformer(release.cut, "ordinal").fit_transform(frame.assign(job="pilot"))
    assert set(ordinal["job"]) == {-1}
    cells = CutTransformer(release.cut, "ordinal", generalized=True).fit_transform(release.table)
    assert cells.min().min() == 0
