"""Differentially private decision trees (Friedman and Schuster, KDD 2010) for scikit-learn.

    model = DiffPC45(spec, epsilon=1, depth=5, criterion="max").fit(X, y)

Every `fit` spends its ε afresh and no ledger records it. `diffgen tree` is the charged way.
"""

from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from diffgen.arrays import Floats
from diffgen.errors import UsageError
from diffgen.methods.trees.drawing import drawing
from diffgen.methods.trees.growth import grow_tree
from diffgen.methods.trees.labels import Classes, class_cells, read_labels
from diffgen.methods.trees.rules import rules
from diffgen.methods.trees.settings import TreeSettings
from diffgen.methods.trees.tree import class_shares, predict
from diffgen.privacy.budget import Cost
from diffgen.privacy.frame import FrameCounter
from diffgen.privacy.meter import Meter
from diffgen.schema.encoding import apply_rule, encode, find_column
from diffgen.spec import Spec
from diffgen.spec.epsilon_delta import parse_epsilon

__all__ = ["DiffPC45", "DiffPID3", "SuLQID3"]


class _PrivateTree(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A private decision tree as a scikit-learn classifier. Each subclass names its algorithm."""

    _algorithm: ClassVar[str]

    def __init__(
        self,
        spec: Spec,
        epsilon: float | str | None = None,
        depth: int = 5,
        criterion: str | None = None,
        max_size: int | None = None,
    ) -> None:
        """
        Args:
            spec: Declares the columns, the label and the privacy unit.
            epsilon: What one `fit` spends. The spec's by default.
            depth: The most splits on a path, from 1 to 20.
            criterion: `max`, `gini` or `infogain`.
            max_size: A public bound on the rows, for `infogain`. A noisy count by default.
        """
        self.spec = spec
        self.epsilon = epsilon
        self.depth = depth
        self.criterion = criterion
        self.max_size = max_size

    def fit(self, X: Any, y: Any = None) -> Self:
        """Without `y`, the label is the column of `X` that the spec names."""
        spec = self.spec
        if not isinstance(spec, Spec):
            raise UsageError("spec must be a Spec, as from `diffgen.Spec.from_file('spec.yaml')`.")
        settings = TreeSettings(self._algorithm, self.depth, self.criterion, self.max_size)
        settings.check(spec.name, spec.table)
        spec.require_reviewed()
        epsilon = spec.epsilon if self.epsilon is None else parse_epsilon(self.epsilon)
        frame = _frame(spec, X)
        label = spec.columns[spec.table.label_axis.column]
        cells, dtype = read_labels(find_column(frame, label.name) if y is None else y, len(frame))
        classes = Classes.of(label, dtype)
        frame[label.name] = class_cells(label, cells)

        meter = Meter(Cost(epsilon))
        self.tree_ = grow_tree(spec.table, FrameCounter.of(frame, spec.schema), meter, settings)
        self.steps_ = tuple(meter.steps)
        self.classes_ = np.sort(classes.typed)
        self.feature_names_in_ = np.array(_feature_names(spec), dtype=object)
        self.n_features_in_ = len(self.feature_names_in_)
        self._spec, self._classes = spec, classes
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        check_is_fitted(self)
        return self._classes.typed[predict(self._spec.table, self.tree_, _frame(self._spec, X))]

    def predict_proba(self, X: Any) -> Floats:
        """The noisy class shares of each row's leaf, in the order of `classes_`."""
        check_is_fitted(self)
        shares = class_shares(self._spec.table, self.tree_, _frame(self._spec, X))
        return shares[:, np.argsort(self._classes.typed)]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy, with `y` read as the spec reads it. This is exact, and so not private."""
        check_is_fitted(self)
        spec = self._spec
        label = spec.columns[spec.table.label_axis.column]
        predicted = predict(spec.table, self.tree_, _frame(spec, X))
        cells, _ = read_labels(y, len(predicted))
        actual = apply_rule(encode(class_cells(label, cells), label), label)
        return float(np.average(predicted == actual, weights=sample_weight))

    def rules(self) -> pd.DataFrame:
        """A row for each leaf: its conditions, its prediction and its noisy class counts."""
        check_is_fitted(self)
        return rules(self._spec.table, self.tree_)

    def drawing(self) -> str:
        """The tree as self-contained SVG."""
        check_is_fitted(self)
        return drawing(self._spec.name, self._spec.table, self.tree_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.non_deterministic = True
        tags.input_tags.allow_nan = tags.input_tags.categorical = tags.input_tags.string = True
        return tags


class SuLQID3(_PrivateTree):
    """ID3 on noisy counts, by `infogain` unless told otherwise. The paper's baseline."""

    _algorithm = "sulq-id3"


class DiffPID3(_PrivateTree):
    """ID3 that chooses each column by the exponential mechanism, by `max` unless told otherwise."""

    _algorithm = "diffp-id3"


class DiffPC45(_PrivateTree):
    """DiffPID3 with private split points for numbers and dates, and pruning on noisy counts."""

    _algorithm = "diffp-c45"


def _feature_names(spec: Spec) -> list[str]:
    return [spec.columns[i].name for i in spec.table.features]


def _frame(spec: Spec, X: Any) -> pd.DataFrame:
    """A frame of our own, numbered from zero. An array has the spec's features, in order."""
    if isinstance(X, pd.DataFrame):
        return X.reset_index(drop=True)
    names = _feature_names(spec)
    cells = X if isinstance(X, np.ndarray) else np.array(X, dtype=object)
    if cells.ndim != 2 or cells.shape[1] != len(names):
        raise UsageError(f"X must be a DataFrame, or an array of the columns {', '.join(names)}.")
    return pd.DataFrame(cells, columns=names, dtype=object if cells.dtype == object else None)
