"""The cut as a scikit-learn transformer."""

from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from diffgen.errors import UsageError
from diffgen.schema.encoding import find_column
from diffgen.synthesis.legend import Legend, read_legends


class CutTransformer(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Maps raw rows onto a released cut. `cut` is the table `released.NAME_cut`, as a DataFrame.

    With `output="labels"` each column holds the released values. With `"ordinal"` it holds their
    positions, and with `"onehot"` there is a column for each. A value that the cut lacks becomes
    NaN, -1 or all zeros. The label is left out. `fit` learns nothing from its rows.

    Set `generalized=True` for rows that already hold released values, such as `released.NAME`.
    """

    def __init__(
        self, cut: pd.DataFrame, output: str = "labels", generalized: bool = False
    ) -> None:
        self.cut = cut
        self.output = output
        self.generalized = generalized

    def fit(self, X: object = None, y: object = None) -> Self:
        if self.output not in ("labels", "ordinal", "onehot"):
            raise UsageError(f"output must be labels, ordinal or onehot, not {self.output!r}.")
        self.legends_ = [legend for legend in read_legends(self.cut) if not legend.is_label]
        self.feature_names_in_ = np.array([x.column.name for x in self.legends_], dtype=object)
        self.n_features_in_ = len(self.legends_)
        return self

    def transform(self, X: pd.DataFrame) -> pd.DataFrame:
        check_is_fitted(self)
        if not isinstance(X, pd.DataFrame):
            raise UsageError("Pass a DataFrame, as columns are found by name.")
        columns: list[Any] = []
        for legend in self.legends_:
            groups = _places(legend, X) if self.generalized else legend.groups(X)
            if self.output == "labels":
                columns.append(pd.array(np.array([*legend.values, None])[groups], dtype="str"))
            elif self.output == "ordinal":
                columns.append(groups)
            else:
                columns.extend((groups == i).astype(float) for i in range(len(legend.values)))
        return pd.DataFrame(dict(enumerate(columns)), index=X.index).set_axis(
            self.get_feature_names_out(), axis=1
        )

    def get_feature_names_out(self, input_features: object = None) -> NDArray[Any]:
        check_is_fitted(self)
        if self.output != "onehot":
            return np.array(self.feature_names_in_)
        names = [f"{x.column.name}={v or 'NULL'}" for x in self.legends_ for v in x.values]
        return np.array(names, dtype=object)


def _places(legend: Legend, frame: pd.DataFrame) -> NDArray[np.int64]:
    known = {value: i for i, value in enumerate(legend.values)}
    cells = find_column(frame, legend.column.name)
    return np.array([known.get(None if pd.isna(c) else str(c), -1) for c in cells], dtype=np.int64)
