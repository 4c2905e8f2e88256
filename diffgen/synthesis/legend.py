"""Map raw rows onto a cut, knowing only its published legend."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from diffgen.arrays import Ints
from diffgen.errors import DataError, UsageError
from diffgen.schema.columns import Column, Scale
from diffgen.schema.encoding import apply_rule, encode, find_column
from diffgen.schema.grid import real_decimals
from diffgen.schema.taxonomy import Taxonomy
from diffgen.synthesis.frames import LEGEND_TYPES


@dataclass(frozen=True)
class Legend:
    """One column of a cut: a domain, and the generalized value that each of its leaves takes."""

    column: Column
    values: tuple[str | None, ...]
    group_of_leaf: tuple[int, ...]
    is_label: bool

    def groups(self, frame: pd.DataFrame) -> Ints:
        """Each row's place in `values`, or -1 where the domain lacks its value."""
        codes = apply_rule(encode(find_column(frame, self.column.name), self.column), self.column)
        return np.where(codes < 0, -1, np.array(self.group_of_leaf)[np.maximum(codes, 0)])


def read_legends(cut: pd.DataFrame) -> list[Legend]:
    if not isinstance(cut, pd.DataFrame) or not set(LEGEND_TYPES) <= set(cut.columns):
        raise UsageError("Expected the whole table `released.NAME_cut`, as a DataFrame.")
    return [_legend(str(name), rows) for name, rows in cut.groupby("column_name", sort=False)]


def generalize(legends: list[Legend], frame: pd.DataFrame) -> pd.DataFrame:
    """Rows that the spec drops are left out. The label is mapped too, if the frame has it."""
    known = {str(name).lower() for name in frame.columns}
    legends = [x for x in legends if not x.is_label or x.column.name.lower() in known]
    kept = np.ones(len(frame), dtype=bool)
    data = {}
    for legend in legends:
        groups = legend.groups(frame)
        if legend.column.otherwise == "fail" and (groups < 0).any():
            raise DataError(f"{legend.column.name!r} has values outside the release's domain.")
        kept &= groups >= 0
        names = np.array(legend.values, dtype=object)[groups]
        data[legend.column.name] = pd.Series(names, index=frame.index, dtype="str")
    return pd.DataFrame(data, index=frame.index)[kept]


def _legend(name: str, rows: pd.DataFrame) -> Legend:
    first = rows.iloc[0]
    absent = rows["is_missing"].astype(bool)
    present, missing = rows[~absent], rows[absent]
    taxonomy, scale = None, None
    if first["kind"] == "category":
        taxonomy = Taxonomy.from_paths([(str(value),) for value in present["raw_value"]])
    else:
        present = present.sort_values(["low", "low_date"])
        scale = _scale(first["kind"], present)
    markers = tuple(map(str, missing["raw_value"].dropna())) if len(missing) else None
    shown = [None if pd.isna(v) else str(v) for v in [*present["value"], *missing["value"][:1]]]
    values = {value: i for i, value in enumerate(dict.fromkeys(shown))}
    timezone = "UTC" if pd.isna(first.get("timezone")) else first["timezone"]
    stems = not pd.isna(first.get("stems")) and bool(first["stems"])
    column = Column(name, taxonomy, scale, markers, first["otherwise"], timezone, stems=stems)
    return Legend(column, tuple(values), tuple(values[v] for v in shown), bool(first["is_label"]))


def _scale(kind: Any, ranges: pd.DataFrame) -> Scale:
    if kind == "date":
        days = [*ranges["low_date"], ranges["high_date"].iloc[-1]]
        bounds = np.array(days, dtype="datetime64[D]").astype(float).tolist()
    else:
        bounds = [*ranges["low"], ranges["high"].iloc[-1]]
    if kind != "real":
        return Scale(kind, bounds[0], bounds[-1] - 1, 0, tuple(map(int, bounds)))
    low, high = bounds[0], math.nextafter(bounds[-1], -math.inf)
    decimals = real_decimals(low, high)
    ticks = [round(bound * 10.0**decimals) for bound in bounds]
    return Scale(kind, low, high, decimals, (*ticks[:-1], ticks[-1] + 1))
