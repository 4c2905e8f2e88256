"""The label's declared classes, in the type that a scikit-learn user's `y` has.

Only the spec and the dtype of `y` decide this. Its values never do.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from diffgen._domain.columns import Column


@dataclass(frozen=True, eq=False)
class Classes:
    """`typed[code]` is what a prediction of that class looks like.

    If `numbered`, the classes are words and `y` holds their places in sorted order. That is how
    scikit-learn passes labels on after encoding them.
    """

    names: list[str]
    typed: NDArray[Any]
    numbered: bool = False

    @classmethod
    def of(cls, label: Column, dtype: Any) -> "Classes":
        names = list(label.values)
        if label.markers is not None:
            names.append(label.markers[0] if label.markers else "")
        if isinstance(dtype, pd.CategoricalDtype):
            dtype = dtype.categories.dtype
        numbers = {code: number for number, code in label.matcher.numbers.items()}
        declared = [code in numbers for code in range(len(label.values))]
        if dtype.kind in "biuf" and not label.scale:
            if all(declared) and label.matcher.exact_as_floats:
                values = [numbers.get(code, np.nan) for code in range(label.size)]
                return cls(names, _narrowed(np.array(values), dtype.kind))
            if not any(declared) and dtype.kind != "f":
                places = np.array([sorted(names).index(name) for name in names])
                return cls(names, _narrowed(places, dtype.kind), numbered=True)
        return cls(names, np.array(names, dtype=object))

    def cells(self, y: "pd.Series[Any]") -> "pd.Series[Any]":
        """`y` as the spec would read it."""
        if not self.numbered and self.typed.dtype.kind != "b":
            return y
        names = dict(zip(self.typed.tolist(), self.names, strict=True))
        return y.astype(object).map(lambda cell: names.get(cell, cell))


def _narrowed(values: NDArray[Any], kind: str) -> NDArray[Any]:
    if kind == "b" and np.isin(values, (0, 1)).all():
        return values.astype(bool)
    whole = kind != "f" and (values == np.floor(values)).all()
    return values.astype(np.int64) if whole else values
