"""How well a model that learns from some rows predicts the label of real ones. It is private."""

from itertools import compress
from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.metrics import r2_score, roc_auc_score
from threadpoolctl import threadpool_limits

from diffgen.arrays import Floats, Ints
from diffgen.schema import limits
from diffgen.spec import Spec
from warehouse.sources.excerpt import Excerpt

# The model treats a column with more values than this as ordered.
MOST_CATEGORIES = 250
# A label with too many values is judged on this many of its commonest, and the rest as one class.
COMMON_CLASSES = 20
# Each round grows a tree for each class. Past this many trees times columns, rounds get fewer and
# larger, so that a wide table does not take many minutes.
MOST_WORK = 40_000
FEWEST_ROUNDS, MOST_ROUNDS = 15, 100
# Where even the fewest rounds are too much work, the trees get smaller. Classes are then many and
# thin, so a stronger penalty keeps a leaf from following a few rows.
SMALL_TREES = {"max_leaf_nodes": 8, "l2_regularization": 20.0}
FEWEST_BINS = 32

Skill = dict[str, float | None]


def skill(spec: Spec, train: Excerpt, test: Excerpt, *, guess: bool = False) -> Skill | None:
    """Accuracy and AUC for classes, R² for a number, and None without a label.

    The model is gradient boosting. With `guess` it sees no other column, which gives the floor.
    """
    label, features = spec.table.label_place, [] if guess else spec.table.features
    if label is None:
        return None
    if _is_number(spec, label):
        return _regress(spec, features, train, test, label)
    classes = np.arange(spec.columns[label].size)
    if pooled_classes(spec):
        sizes = np.bincount(test.codes[:, label], minlength=len(classes))
        classes = np.minimum(np.argsort(np.argsort(-sizes, kind="stable")), COMMON_CLASSES)
    taught, truth = classes[train.codes[:, label]], classes[test.codes[:, label]]
    odds = np.zeros((len(test), classes.max() + 1))
    if features and len(np.unique(taught)) > 1:
        model = HistGradientBoostingClassifier(**_settings(spec, features, odds.shape[1]))
        # Threads meet at every node of every tree. On a busy machine they mostly wait, spinning.
        with threadpool_limits(1, "openmp"):
            model.fit(train.codes[:, features], taught)
            odds[:, model.classes_] = model.predict_proba(test.codes[:, features])
    else:
        odds += np.bincount(taught, minlength=odds.shape[1])
    accuracy = float((odds.argmax(axis=1) == truth).mean())
    return {"accuracy": accuracy, "auc": 0.5 if guess else _auc(truth, odds)}


def pooled_classes(spec: Spec) -> bool:
    """Whether the label is a category with too many values to learn each one."""
    if (label := spec.table.label_place) is None:
        return False
    return not _is_number(spec, label) and spec.columns[label].size > limits.CLASSES


def _is_number(spec: Spec, label: int) -> bool:
    """A number in a few `bands` has those as its classes."""
    column = spec.columns[label]
    return bool(column.scale) and (column.taxonomy is None or column.size > limits.CLASSES)


def _auc(truth: Ints, odds: Floats) -> float | None:
    """Each class against the rest, weighted by its share."""
    present = np.unique(truth)
    if len(present) < 2:
        return None
    return float(sum((truth == c).mean() * roc_auc_score(truth == c, odds[:, c]) for c in present))


def _regress(spec: Spec, features: list[int], train: Excerpt, test: Excerpt, label: int) -> Skill:
    """Rows whose label is missing are neither learnt from nor tested on."""
    train, test = (
        rows.take(np.flatnonzero(~np.isnan(rows.numbers[label]))) for rows in (train, test)
    )
    taught, truth = train.numbers[label], test.numbers[label]
    if not len(taught) or len(np.unique(truth)) < 2:
        return {"r2": None}
    predicted = np.full(len(truth), taught.mean())
    if features:
        model = HistGradientBoostingRegressor(**_settings(spec, features))
        predicted = model.fit(train.codes[:, features], taught).predict(test.codes[:, features])
    return {"r2": float(r2_score(truth, predicted))}


def _settings(spec: Spec, features: list[int], classes: int = 1) -> dict[str, Any]:
    columns = [spec.columns[i] for i in features]
    unordered = [not c.scale and c.size <= MOST_CATEGORIES for c in columns]
    affordable = MOST_WORK // (classes * len(features))
    rounds = min(max(affordable, FEWEST_ROUNDS), MOST_ROUNDS)
    settings = {
        "max_iter": rounds,
        "learning_rate": min(0.1 * MOST_ROUNDS / rounds, 0.3),
        "categorical_features": unordered,
        "early_stopping": False,
        "l2_regularization": 1.0,
        "random_state": 0,
    }
    if affordable >= FEWEST_ROUNDS:
        return settings
    bins = max([FEWEST_BINS, *(column.size for column in compress(columns, unordered))])
    return settings | SMALL_TREES | {"max_bins": bins}
