"""Score how well a model that is trained on some rows predicts the label of real ones.

This is the usual "train on synthetic, test on real" measure of utility. The scores are private.
"""

from itertools import compress
from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.metrics import r2_score, roc_auc_score
from threadpoolctl import threadpool_limits

from diffgen.arrays import Floats, Ints
from diffgen.schema import limits
from diffgen.schema.tables import Table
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
# Small trees also split each number at this many points, unless a category needs more.
FEWEST_BINS = 32
# scikit-learn's default rate holds at MOST_ROUNDS. Fewer rounds take larger steps, up to the second
# rate, past which boosting overshoots.
LEARNING_RATE, MAX_LEARNING_RATE = 0.1, 0.3

Scores = dict[str, float | None]


def score_prediction(
    table: Table, train: Excerpt, test: Excerpt, *, baseline: bool = False
) -> Scores | None:
    """Accuracy and AUC for classes, R² for a number, and None without a label.

    The model is gradient boosting. With `baseline` it sees no other column, and so can only guess.
    """
    label, features = table.label_place, [] if baseline else table.features
    if label is None:
        return None
    if _is_number(table, label):
        return _regress(table, features, train, test, label)
    classes = np.arange(table.columns[label].size)
    if _pools_rare_classes(table):
        sizes = np.bincount(test.codes[:, label], minlength=len(classes))
        classes = np.minimum(np.argsort(np.argsort(-sizes, kind="stable")), COMMON_CLASSES)
    train_labels, test_labels = classes[train.codes[:, label]], classes[test.codes[:, label]]
    probabilities = np.zeros((len(test), classes.max() + 1))
    if features and len(np.unique(train_labels)) > 1:
        model = HistGradientBoostingClassifier(**_settings(table, features, probabilities.shape[1]))
        # Threads meet at every node of every tree. On a busy machine they mostly wait, spinning.
        with threadpool_limits(1, "openmp"):
            model.fit(train.codes[:, features], train_labels)
            probabilities[:, model.classes_] = model.predict_proba(test.codes[:, features])
    else:
        probabilities += np.bincount(train_labels, minlength=probabilities.shape[1])
    accuracy = float((probabilities.argmax(axis=1) == test_labels).mean())
    return {"accuracy": accuracy, "auc": 0.5 if baseline else _auc(test_labels, probabilities)}


def label_notes(table: Table) -> list[str]:
    if not _pools_rare_classes(table):
        return []
    return [
        f"{table.label} has many values, so the classifier tells apart its {COMMON_CLASSES} "
        "commonest, and the rest as one."
    ]


def _pools_rare_classes(table: Table) -> bool:
    """Whether the label is a category with too many values to learn each one."""
    if (label := table.label_place) is None:
        return False
    return not _is_number(table, label) and table.columns[label].size > limits.CLASSES


def _is_number(table: Table, label: int) -> bool:
    """A number in a few `bands` has those as its classes."""
    column = table.columns[label]
    return bool(column.scale) and (column.taxonomy is None or column.size > limits.CLASSES)


def _auc(test_labels: Ints, probabilities: Floats) -> float | None:
    """Each class against the rest, weighted by its share."""
    present = np.unique(test_labels)
    if len(present) < 2:
        return None
    return float(
        sum(
            (test_labels == c).mean() * roc_auc_score(test_labels == c, probabilities[:, c])
            for c in present
        )
    )


def _regress(
    table: Table, features: list[int], train: Excerpt, test: Excerpt, label: int
) -> Scores:
    """Rows whose label is missing are neither learnt from nor tested on."""
    train, test = (
        rows.take(np.flatnonzero(~np.isnan(rows.numbers[label]))) for rows in (train, test)
    )
    train_labels, test_labels = train.numbers[label], test.numbers[label]
    if not len(train_labels) or len(np.unique(test_labels)) < 2:
        return {"r2": None}
    predicted = np.full(len(test_labels), train_labels.mean())
    if features:
        model = HistGradientBoostingRegressor(**_settings(table, features))
        predicted = model.fit(train.codes[:, features], train_labels).predict(
            test.codes[:, features]
        )
    return {"r2": float(r2_score(test_labels, predicted))}


def _settings(table: Table, features: list[int], classes: int = 1) -> dict[str, Any]:
    columns = [table.columns[i] for i in features]
    unordered = [not c.scale and c.size <= MOST_CATEGORIES for c in columns]
    affordable = MOST_WORK // (classes * len(features))
    rounds = min(max(affordable, FEWEST_ROUNDS), MOST_ROUNDS)
    settings = {
        "max_iter": rounds,
        "learning_rate": min(LEARNING_RATE * MOST_ROUNDS / rounds, MAX_LEARNING_RATE),
        "categorical_features": unordered,
        "early_stopping": False,
        "l2_regularization": 1.0,
        "random_state": 0,
    }
    if affordable >= FEWEST_ROUNDS:
        return settings
    bins = max([FEWEST_BINS, *(column.size for column in compress(columns, unordered))])
    return settings | SMALL_TREES | {"max_bins": bins}
