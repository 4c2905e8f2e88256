"""Top-down specialization (TDS), DiffGen's ancestor, to compare against.

    result = top_down_specialization(frame, spec, [KAnonymity(10), TCloseness(0.3)])

Nothing here is differentially private. The cut and the counts are exact functions of the data. No
module of the platform imports this one, so a result cannot be stored or published as a release.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
import pandas as pd

from diffgen.anonymity.models import (
    AlphaKAnonymity,
    CKSafety,
    DistinctDiversity,
    EntropyDiversity,
    KAnonymity,
    PrivacyModel,
    TCloseness,
)
from diffgen.anonymity.top_down import specialize
from diffgen.arrays import Ints
from diffgen.errors import DataError, UsageError
from diffgen.privacy.frame import FrameCounter
from diffgen.schema.axes import Axis
from diffgen.schema.encoding import apply_rule, encode, find_column
from diffgen.schema.group_names import labels
from diffgen.spec import Spec
from diffgen.spelling import nearest

__all__ = [
    "AlphaKAnonymity",
    "CKSafety",
    "DistinctDiversity",
    "EntropyDiversity",
    "KAnonymity",
    "NonPrivateTable",
    "TCloseness",
    "top_down_specialization",
]

OUTSIDE = "(outside)"


@dataclass(frozen=True, eq=False, repr=False)
class NonPrivateTable:
    """`table` has the generalized quasi-identifiers, the sensitive column and the label.

    Its `_count` is the true number of rows. It is not differentially private.
    """

    differentially_private: ClassVar[bool] = False

    table: pd.DataFrame
    models: tuple[PrivacyModel, ...]
    _spec: Spec = field(repr=False)
    _cut: tuple[Axis, ...] = field(repr=False)

    def generalize(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Raw rows' quasi-identifiers, mapped onto the cut."""
        named = {}
        for axis in self._cut:
            column = self._spec.columns[axis.column]
            leaves = apply_rule(encode(find_column(frame, column.name), column), column)
            named[column.name] = _names(self._spec, axis, np.append(axis.lookup, [-1, -1])[leaves])
        return pd.DataFrame(named, index=frame.index, dtype="str")

    def __repr__(self) -> str:
        models = ", ".join(map(repr, self.models))
        return f"<NonPrivateTable under {models}: true counts, NOT differentially private>"


def top_down_specialization(
    frame: pd.DataFrame,
    spec: Spec,
    models: PrivacyModel | Sequence[PrivacyModel],
    *,
    quasi: Sequence[str] | None = None,
    sensitive: str | None = None,
) -> NonPrivateTable:
    """Specialize for predicting the spec's label, until any further step would break a model.

    `sensitive` is the label by default, and `quasi` every other column of the spec.
    """
    models = tuple(models) if isinstance(models, Sequence) else (models,)
    if not models or not all(isinstance(model, PrivacyModel) for model in models):
        raise UsageError("Give at least one model, as in `[KAnonymity(10)]`.")
    if spec.table.max_rows > 1:
        raise UsageError("TDS counts rows, so it needs one row a person. Set `max_rows: 1`.")
    label = spec.table.label_axis.column
    secret = _position(spec, sensitive) if sensitive else label
    exact = list(dict.fromkeys([secret, label]))
    if quasi is None:
        columns = [i for i in spec.table.features if i != secret]
    else:
        names = [quasi] if isinstance(quasi, str) else dict.fromkeys(quasi)
        columns = [_position(spec, name) for name in names]
    if not columns or set(columns) & set(exact):
        raise UsageError("Name quasi-identifiers other than the label and the sensitive column.")
    codes = FrameCounter.of(frame, spec.schema).codes
    if not len(codes):
        raise DataError("The table has no rows to generalize.")

    cut = specialize(spec.table, codes, columns, secret, models)
    axes = [*cut, *(Axis.leaves(i, spec.columns[i]) for i in exact)]
    groups = np.column_stack([axis.lookup[codes[:, axis.column]] for axis in axes])
    cells, counts = np.unique(groups, axis=0, return_counts=True)
    named = {
        spec.columns[axis.column].name: _names(spec, axis, own)
        for axis, own in zip(axes, cells.T, strict=True)
    }
    table = pd.DataFrame(named, dtype="str").assign(_count=counts)
    return NonPrivateTable(table, models, spec, tuple(cut))


def _position(spec: Spec, name: str) -> int:
    if name not in spec.column_names:
        raise UsageError(f"{name!r} is not in the spec.{nearest(name, spec.column_names)}")
    return spec.column_names.index(name)


def _names(spec: Spec, axis: Axis, groups: Ints) -> list[str | None]:
    """Group −1 holds the values outside the spec."""
    names = [*labels(spec.columns[axis.column], axis), OUTSIDE]
    return [names[group] for group in groups.tolist()]
