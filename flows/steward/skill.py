"""Judge released rows against real ones. The figures are private, and are never stored."""

from dataclasses import dataclass

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score

from diffgen.domain.axes import Axis, Codes, Floats, count_codes, counting_axis
from diffgen.spec import Spec

BANDS = 20
# The classifier treats a column with more values than this as ordered.
MOST_CATEGORIES = 250


@dataclass(frozen=True)
class Skill:
    accuracy: float
    auc: float | None


def skill(spec: Spec, train: Codes, test: Codes) -> Skill:
    """How a gradient-boosted classifier that learns from `train` does on `test`."""
    label, features = spec.label_axis.column, spec.features
    truth, odds = test[:, label], np.zeros((len(test), spec.label_axis.size))
    taught = np.unique(train[:, label])
    if len(taught) > 1 and features:
        columns = [spec.columns[i] for i in features]
        model = HistGradientBoostingClassifier(
            categorical_features=[not c.scale and c.size <= MOST_CATEGORIES for c in columns],
            early_stopping=False,
            l2_regularization=1.0,
            random_state=0,
        ).fit(train[:, features], train[:, label])
        odds[:, taught] = model.predict_proba(test[:, features])
    else:
        odds += np.bincount(train[:, label], minlength=odds.shape[1])
    present = np.unique(truth)
    areas = [
        (truth == c).mean() * roc_auc_score(truth == c, odds[:, c])
        for c in present
        if len(present) > 1
    ]
    return Skill(float((odds.argmax(axis=1) == truth).mean()), float(sum(areas)) if areas else None)


def majority(spec: Spec, train: Codes, test: Codes) -> Skill:
    label = spec.label_axis
    commonest = count_codes(train, (label,)).argmax()
    return Skill(float((test[:, label.column] == commonest).mean()), 0.5)


def column_errors(spec: Spec, released: Codes, real: Codes) -> dict[str, float]:
    """The share of rows that would have to move for each column's distribution to match."""

    def shares(codes: Codes, axis: Axis) -> Floats:
        return count_codes(codes, (axis,)) / max(1, len(codes))

    errors = {}
    for i, column in enumerate(spec.columns):
        axis = counting_axis(i, column)
        if column.scale and axis.size > BANDS:
            axis = Axis.of(i, (axis.lookup * BANDS // axis.size).tolist())
        errors[column.name] = float(np.abs(shares(released, axis) - shares(real, axis)).sum() / 2)
    return errors
