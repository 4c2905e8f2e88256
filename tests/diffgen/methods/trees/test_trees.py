"""At ε = 10,000 a count is changed, or a worse split chosen, far less than once in a million."""

import pickle
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_predict, cross_val_score

from diffgen import Spec
from diffgen.errors import DataError, UsageError
from diffgen.trees import DiffPC45, DiffPID3, SuLQID3
from tests import downloads

MODELS = [SuLQID3, DiffPID3, DiffPC45]


def spec_of(label=None, unit="row"):
    columns = {
        "age": {"type": "integer", "min": 0, "max": 99},
        "job": {"values": ["a", "b"]},
        "y": label or {"values": ["yes", "no"]},
    }
    keys = {"name": "t", "source": "t", "epsilon": 10_000, "unit": unit, "label": "y"}
    return Spec.from_dict(keys | {"columns": columns})


def rows(count=1000):
    random = np.random.default_rng(0)
    X = pd.DataFrame({"age": np.arange(count) % 100, "job": random.choice(["a", "b"], count)})
    X = X.sample(frac=1, random_state=0)
    return X, (X.age >= 30) & (X.job == "a")


def words(truth):
    return truth.map({True: "yes", False: "no"})


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("criterion", ["max", "gini", "infogain"])
def test_a_tree_learns_a_rule(model, criterion):
    X, truth = rows()
    fitted = model(spec_of(), depth=2, criterion=criterion).fit(X, words(truth))
    assert fitted.predict(X).tolist() == words(truth).tolist()
    assert fitted.classes_[fitted.predict_proba(X).argmax(axis=1)].tolist() == words(truth).tolist()
    assert fitted.score(X, words(~truth)) == 0


def test_only_c45_finds_a_threshold_inside_a_band():
    X, _ = rows()
    y = words(X.age >= 37)
    assert DiffPC45(spec_of()).fit(X, y).rules().conditions.tolist() == [
        "age in [0, 37)",
        "age in [37, 99]",
    ]
    assert DiffPID3(spec_of(), depth=1).fit(X, y).score(X, y) == 0.97


@pytest.mark.parametrize("model", MODELS)
def test_scikit_learn_can_clone_validate_and_pickle(model):
    X, truth = rows()
    tree = model(spec_of(), epsilon=20_000, depth=np.int64(2), criterion="gini")
    assert is_classifier(tree)
    assert clone(tree).get_params() == tree.get_params()
    with pytest.raises(NotFittedError):
        tree.predict(X)
    for scoring in (None, "accuracy", "roc_auc"):
        assert cross_val_score(tree, X, words(truth), cv=2, scoring=scoring).min() == 1
    shares = cross_val_predict(tree, X, words(truth), cv=2, method="predict_proba")
    assert (shares[:, 1] == truth).all()
    copy = pickle.loads(pickle.dumps(tree.fit(X, words(truth))))
    assert copy.rules().equals(tree.rules())
    assert copy.drawing() == tree.drawing()
    assert sum(step.epsilon for step in copy.steps_) == Fraction(20_000)


@pytest.mark.parametrize(
    ("values", "dtype", "classes"),
    [
        ([1, 0], int, [0, 1]),
        ([1, 0], "Int64", [0, 1]),
        ([1, 0], float, [0.0, 1.0]),
        ([1, 0], bool, [False, True]),
        (["true", "false"], bool, [False, True]),
        (["yes", "no"], "boolean", [False, True]),
        (["yes", "no"], int, [0, 1]),
    ],
)
def test_predictions_have_the_type_of_y(values, dtype, classes):
    X, truth = rows()
    y = truth.astype(dtype)
    fitted = DiffPC45(spec_of({"values": values}), criterion="gini").fit(X, y)
    assert repr(fitted.classes_.tolist()) == repr(classes)
    assert (fitted.predict(X) == y).all()
    assert fitted.score(X, y) == 1
    assert fitted.rules().query("conditions == 'job = b'").prediction.item() == str(values[1])


def test_classes_come_from_the_spec_and_no_row_is_kept():
    X, _ = rows(20_000)
    fitted = DiffPID3(spec_of({"values": ["c", "a", "b"]}), depth=1).fit(X, ["a"] * len(X))
    assert fitted.classes_.tolist() == ["a", "b", "c"]
    assert fitted.predict_proba(X[:1]).tolist() == [[1, 0, 0]]
    assert len(pickle.dumps(fitted)) - len(pickle.dumps(clone(fitted))) < 4000


def test_a_missing_label_is_a_class():
    X, truth = rows()
    y = words(truth).where(truth)
    fitted = DiffPC45(spec_of({"values": ["yes"], "missing": ["?"]}), criterion="gini").fit(X, y)
    assert fitted.classes_.tolist() == ["?", "yes"]
    assert fitted.score(X, y) == 1


def test_one_none_in_a_list_of_labels_changes_that_row_alone():
    X, _ = rows()
    spec = spec_of({"values": ["a", "b", "c"], "otherwise": "drop"})
    for y in ([2] * 1000, [2] * 999 + [None]):
        assert DiffPID3(spec, depth=1).fit(X, y).predict_proba(X[:1]).tolist() == [[0, 0, 1]]
    with pytest.raises(UsageError, match="mixes"):
        DiffPID3(spec).fit(X, [2] * 999 + ["a"])


def test_arrays_and_whole_frames_fit_and_are_left_alone():
    X, truth = rows()
    tree, before = DiffPC45(spec_of(), criterion="gini"), X.copy()
    assert tree.fit(X.to_numpy(), words(truth).tolist()).score(X, truth) == 1
    assert tree.fit(X.assign(y=words(truth))).score(X.to_numpy().tolist(), truth) == 1
    tree.fit(X, words(truth))
    assert X.equals(before)


def test_a_person_counts_for_max_rows_at_most():
    X, truth = rows()
    spec = spec_of(unit={"column": "id", "max_rows": 2})
    fitted = DiffPID3(spec, depth=1).fit(X.assign(id=np.arange(len(X)) % 100), words(truth))
    assert fitted.rules().filter(like="count_").to_numpy().sum() == 200
    assert len(fitted.predict(X)) == len(X)


def test_bad_input_is_refused_by_name():
    X, truth = rows()
    with pytest.raises(DataError, match="outside the spec in 'job'"):
        DiffPC45(spec_of()).fit(X.assign(job="z"), truth)
    with pytest.raises(UsageError, match="one label for each row"):
        DiffPC45(spec_of()).fit(X, truth[:5])
    with pytest.raises(UsageError, match="array of the columns age, job"):
        DiffPC45(spec_of()).fit(np.zeros((3, 5)), [0, 1, 0])
    with pytest.raises(UsageError, match="epsilon must be"):
        DiffPC45(spec_of(), epsilon=0).fit(X, truth)
    with pytest.raises(UsageError, match="unreviewed draft"):
        DiffPC45(Spec.from_dict(spec_of().to_dict() | {"reviewed": False})).fit(X, truth)
    with pytest.raises(UsageError, match="must be a Spec"):
        DiffPC45("spec.yaml").fit(X, truth)


def test_adult_beats_the_majority_class_unless_epsilon_is_tiny():
    """The rule is right for 95% of rows, and the majority class for 61%.

    At ε = 4 a query has ε′ = 0.5, and education leads every other column by 10,000 rows. At the
    other ε the root stays a leaf unless its count is off by a hundred times the noise's scale.
    """
    spec = Spec.from_file(downloads.ADULT_SPEC)
    train, test = downloads.adult(30_000), downloads.adult(seed=1)
    majority = test.income.value_counts(normalize=True).max()

    def accuracy(epsilon):
        return DiffPC45(spec, epsilon=epsilon, depth=1).fit(train).score(test, test.income)

    assert accuracy(4) > majority + 0.25
    assert accuracy(0.00001) <= majority
