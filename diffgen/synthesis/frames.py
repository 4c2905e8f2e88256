"""Noisy tables as the DataFrames that are published."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from diffgen.arrays import Ints
from diffgen.measurements.noise import NORMAL_POINT
from diffgen.measurements.records import Measurement
from diffgen.model.consistency import possible_counts
from diffgen.schema.axes import Axis, shape
from diffgen.schema.calendar import from_day_number
from diffgen.schema.columns import Column
from diffgen.schema.domain import Domain
from diffgen.schema.group_names import labels
from diffgen.schema.tables import Table
from diffgen.spec.names import read_count_column

LEGEND_TYPES = {
    "column_name": "str",
    "value": "str",
    "raw_value": "str",
    "low": "float64",
    "high": "float64",
    "low_date": "datetime64[s]",
    "high_date": "datetime64[s]",
    "is_missing": "bool",
    "is_label": "bool",
    "kind": "str",
    "otherwise": "str",
}


def cell_frame(domain: Domain, measured: Measurement, columns: Sequence[int]) -> pd.DataFrame:
    """A row for each cell. A column that the table does not split reads `Any`."""
    places = np.indices(shape(measured.axes)).reshape(len(measured.axes), -1)
    split = {axis.column: (axis, place) for axis, place in zip(measured.axes, places, strict=True)}
    data: dict[str, Any] = {}
    for i in columns:
        column = domain.columns[i]
        axis, place = split.get(i) or (Axis.whole(i, column), np.zeros_like(places[0]))
        names = np.array(labels(column, axis), dtype=object)
        data[column.name] = pd.Series(names[place], dtype="str")
    return pd.DataFrame(data | {"_noisy_count": measured.counts.ravel()})


def counted_frame(domain: Domain, measured: Measurement, total: float) -> pd.DataFrame:
    """The generalized table, with every column; or a kept table or query, with its own."""
    own = [axis.column for axis in measured.axes]
    frame = cell_frame(
        domain, measured, range(len(domain.columns)) if measured.role == "cut" else own
    )
    frame["_count"] = possible_counts(domain, measured, total).ravel()
    if measured.role != "cut":
        frame["_margin"] = measured.noise.margin()
    return frame


def titles(domain: Domain, measurements: Sequence[Measurement]) -> list[str]:
    """`age by income`, and `age by income (2)` for a second look."""
    seen: Counter[str] = Counter()
    found = []
    for measured in measurements:
        title = plain = "people by " * (measured.role == "sizes") + domain.title(measured.axes)
        while title in found:
            seen[plain] += 1
            title = f"{plain} ({seen[plain] + 1})"
        found.append(title)
    return found


def counts_frame(
    domain: Domain,
    measurements: Sequence[Measurement],
    whole: Mapping[Measurement, tuple[Ints, Ints]] | None = None,
) -> pd.DataFrame:
    """Many noisy tables, one under the other.

    With people, `whole` has each capped table's counts for all rows, and their margins. The counts
    as they were drawn are then in `_read_count`.
    """
    frames, figures = [], ["_noisy_count", "_noise_sd", "_margin"]
    as_read = read_count_column(domain.names)
    for title, measured in zip(titles(domain, measurements), measurements, strict=True):
        frame = cell_frame(domain, measured, [axis.column for axis in measured.axes]).assign(
            _table=title, _noise_sd=measured.noise.sd, _margin=measured.noise.margin()
        )
        frame[as_read] = frame["_noisy_count"]
        if whole and measured in whole:
            counts, margins = (own.ravel() for own in whole[measured])
            frame = frame.assign(
                _noisy_count=counts, _margin=margins, _noise_sd=margins / NORMAL_POINT
            )
        frames.append(frame)
    figures += [] if whole is None else [as_read]
    stacked = pd.concat(frames, ignore_index=True)
    sizes = list(map(len, frames))
    data = {"_table": stacked["_table"]}
    for column in domain.columns:
        name = column.name
        used = np.repeat([name in frame for frame in frames], sizes)
        cells = stacked.get(name, pd.Series(column.root_label, index=stacked.index))
        data[name] = cells.where(used, column.root_label).astype("str")
    return pd.DataFrame(data | {k: stacked[k] for k in figures})


def legend_frame(table: Table, axes: Sequence[Axis]) -> pd.DataFrame:
    """Which raw values, or which range `low <= x < high`, each generalized value stands for."""
    return _legend([row for axis in axes for row in _legend_rows(table, axis)], LEGEND_TYPES)


def bins_frame(
    table: Table, measurements: Sequence[Measurement], names: Sequence[str]
) -> pd.DataFrame:
    rows = [
        {"_table": name} | row
        for name, measured in zip(names, measurements, strict=True)
        for axis in measured.axes
        for row in _legend_rows(table, axis)
    ]
    return _legend(rows, {"_table": "str"} | LEGEND_TYPES)


def _legend(rows: list[dict[str, Any]], types: dict[str, str]) -> pd.DataFrame:
    if any("timezone" in row for row in rows):
        types = types | {"timezone": "str"}
    if any("stems" in row for row in rows):
        types, rows = types | {"stems": "bool"}, [{"stems": False} | row for row in rows]
    return pd.DataFrame(rows, columns=list(types), dtype=object).astype(types)


def _legend_rows(table: Table, axis: Axis) -> Iterator[dict[str, Any]]:
    column = table.columns[axis.column]
    names = labels(column, axis)
    common = {
        "column_name": column.name,
        "is_missing": False,
        "is_label": column.name == table.label,
        "kind": column.kind,
        "otherwise": column.otherwise,
    }
    if column.timezone != "UTC":
        common["timezone"] = column.timezone
    if column.stems:
        common["stems"] = True
    groups = axis.groups[: len(column.values)]
    if column.scale is None:
        for value, group in zip(column.values, groups, strict=True):
            yield common | {"value": names[group], "raw_value": value}
    else:
        starts = [
            leaf for leaf, group in enumerate(groups) if not leaf or group != groups[leaf - 1]
        ]
        for start, stop in zip(starts, [*starts[1:], len(groups)], strict=True):
            yield common | {"value": names[groups[start]]} | _range(column, start, stop)
    if column.missing_code is not None:
        for marker in dict.fromkeys((None, *(column.markers or ()))):
            missing = {"value": names[axis.groups[-1]], "raw_value": marker, "is_missing": True}
            yield common | missing


def _range(column: Column, start: int, stop: int) -> dict[str, Any]:
    scale = column.scale
    assert scale
    first, after = scale.edges[start], scale.edges[stop]
    if scale.kind == "date":
        last = np.datetime64(from_day_number(after - 1), "D")
        return {"low_date": np.datetime64(from_day_number(first), "D"), "high_date": last + 1}
    low, high = scale.number(first), scale.number(after)
    if scale.type.is_continuous:
        low = scale.low if start == 0 else low
        high = math.nextafter(scale.high, math.inf) if stop == len(column.values) else high
    return {"low": low, "high": high}
