"""The label's declared classes, in the type that a scikit-learn user's `y` has.

Each cell of `y` is read by the spec alone. The dtype of `y` decides only how predictions look.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from diffgen.errors import UsageError
from diffgen.schema.column_types.numbers import is_number
from diffgen.schema.columns import Column
from diffgen.schema.encoding import distinct_cells


@dataclass(frozen=True, eq=False)
class Classes:
    """A label's classes. `typed[code]` is what a prediction of that class looks like."""

    names: list[str]
    typed: NDArray[Any]

    @classmethod
    def of(cls, label: Column, dtype: Any) -> "Classes":
        names = _names(label)
        if isinstance(dtype, pd.CategoricalDtype):
            dtype = dtype.categories.dtype
        numbers = {code: number for number, code in label.matcher.numbers.items()}
        if dtype.kind in "biuf" and not label.scale:
            if numbers.keys() >= set(range(len(label.values))) and label.matcher.exact_as_floats:
                values = [numbers.get(code, np.nan) for code in range(label.size)]
                return cls(names, _narrowed(np.array(values), dtype.kind))
            if _is_words(label):
                places = np.array([sorted(names).index(name) for name in names])
                return cls(names, _narrowed(places, dtype.kind))
        return cls(names, np.array(names, dtype=object))


def read_labels(y: Any, rows: int) -> tuple["pd.Series[Any]", Any]:
    """The cells of `y`, and its dtype."""
    if isinstance(y, pd.DataFrame) and y.shape[1] == 1:
        y = y.iloc[:, 0]
    elif isinstance(y, np.ndarray) and y.shape[1:] == (1,):
        y = y[:, 0]
    if np.ndim(y) != 1 or len(y) != rows:
        raise UsageError("y must hold one label for each row of X.")
    if hasattr(y, "dtype"):
        cells = pd.Series(y).reset_index(drop=True)
        return cells, cells.dtype
    # A list has no type, and one None would change the one that pandas infers.
    cells = pd.Series(y, dtype=object)
    kinds = {_kind(cell) for cell in cells.dropna()}
    if len(kinds) > 1:
        raise UsageError("y mixes numbers, booleans or text. Give every label the same type.")
    return cells, np.dtype(kinds.pop() if kinds else object)


def class_cells(label: Column, cells: "pd.Series[Any]") -> "pd.Series[Any]":
    """`y` as the spec would read it.

    Where the classes are words, a number is a place in their sorted order. That is how scikit-learn
    passes labels on after encoding them. A boolean that is no class counts as 0 or 1.
    """
    if label.scale:
        return cells
    places = dict(enumerate(sorted(_names(label)))) if _is_words(label) else {}

    def read(cell: Any) -> Any:
        if _kind(cell) is bool and label.matcher.find(str(cell)) is None:
            cell = int(cell)
        return places.get(cell, cell) if is_number(cell) else cell

    rows, distinct = distinct_cells(cells)
    classes = list(map(read, distinct))
    if all(new is old for new, old in zip(classes, distinct, strict=True)):
        return cells
    return pd.Series(np.array([*classes, None], dtype=object)[rows], dtype=object)


def _kind(cell: object) -> type:
    if isinstance(cell, bool | np.bool_):
        return bool
    return int if is_number(cell) else object


def _names(label: Column) -> list[str]:
    if label.markers is None:
        return list(label.values)
    return [*label.values, label.markers[0] if label.markers else ""]


def _is_words(label: Column) -> bool:
    return set(label.matcher.numbers.values()).isdisjoint(range(len(label.values)))


def _narrowed(values: NDArray[Any], kind: str) -> NDArray[Any]:
    if kind == "b" and np.isin(values, (0, 1)).all():
        return values.astype(bool)
    whole = kind != "f" and (values == np.floor(values)).all()
    return values.astype(np.int64) if whole else values
