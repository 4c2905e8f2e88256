"""Noisy tables as the DataFrames that are published."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from diffgen.domain import Domain
from diffgen.domain.axes import Axis, Floats, Ints, Table, labels, shape
from diffgen.domain.calendar import from_day_number
from diffgen.domain.columns import Column
from diffgen.results.records import Measurement
from diffgen.spec import Spec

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


def best_counts(noisy: Ints, total: float) -> Ints:
    """The nearest non-negative whole counts with this total.

    Merely zeroing the negative cells would inflate a sparse table, so all are lowered alike first.
    """
    flat, wanted = noisy.ravel().astype(float), round(total)
    if wanted <= 0:
        return np.zeros_like(noisy)
    falling = np.sort(flat)[::-1]
    levels = (np.cumsum(falling) - wanted) / np.arange(1, len(flat) + 1)
    lowered: Floats = np.maximum(flat - levels[falling > levels][-1], 0)
    whole = np.diff(np.rint(np.cumsum(lowered)), prepend=0)
    return whole.astype(np.int64).reshape(noisy.shape)


def possible_counts(domain: Domain, table: Measurement, total: float) -> Ints:
    """The best counts, with none in a cell that a rule forbids."""
    possible, counts = domain.book.possible(table.axes), np.zeros_like(table.counts)
    counts[possible] = best_counts(table.counts[possible], total)
    return counts


def cell_frame(domain: Domain, table: Measurement, columns: Sequence[int]) -> pd.DataFrame:
    """A row for each cell. A column that the table does not split reads `Any`."""
    places = np.indices(shape(table.axes)).reshape(len(table.axes), -1)
    split = {axis.column: (axis, place) for axis, place in zip(table.axes, places, strict=True)}
    data: dict[str, Any] = {}
    for i in columns:
        column = domain.columns[i]
        axis, place = split.get(i) or (Axis.whole(i, column), np.zeros_like(places[0]))
        names = np.array(labels(column, axis), dtype=object)
        data[column.name] = pd.Series(names[place], dtype="str")
    return pd.DataFrame(data | {"_noisy_count": table.counts.ravel()})


def counted_frame(domain: Domain, table: Measurement, total: float) -> pd.DataFrame:
    """The generalized table, with every column; or a kept table or query, with its own."""
    own = [axis.column for axis in table.axes]
    frame = cell_frame(domain, table, range(len(domain.columns)) if table.role == "cut" else own)
    frame["_count"] = possible_counts(domain, table, total).ravel()
    if table.role != "cut":
        frame["_margin"] = table.noise.margin()
    return frame


def titles(domain: Domain, tables: Sequence[Measurement]) -> list[str]:
    """`age by income`, and `age by income (2)` for a second look."""
    seen: Counter[str] = Counter()
    found = []
    for table in tables:
        title = plain = domain.title(table.axes)
        while title in found:
            seen[plain] += 1
            title = f"{plain} ({seen[plain] + 1})"
        found.append(title)
    return found


def counts_frame(domain: Domain, tables: Sequence[Measurement]) -> pd.DataFrame:
    """Many noisy tables, one under the other."""
    frames = [
        cell_frame(domain, table, [axis.column for axis in table.axes]).assign(
            _table=title, _noise_sd=table.noise.sd, _margin=table.noise.margin()
        )
        for title, table in zip(titles(domain, tables), tables, strict=True)
    ]
    stacked = pd.concat(frames, ignore_index=True)
    sizes = list(map(len, frames))
    data = {"_table": stacked["_table"]}
    for column in domain.columns:
        name = column.name
        used = np.repeat([name in frame for frame in frames], sizes)
        cells = stacked.get(name, pd.Series(column.root_label, index=stacked.index))
        data[name] = cells.where(used, column.root_label).astype("str")
    return pd.DataFrame(data | {k: stacked[k] for k in ("_noisy_count", "_noise_sd", "_margin")})


def full_cut(domain: Domain, axes: Table) -> list[Axis]:
    split = {axis.column: axis for axis in axes}
    return [split.get(i) or Axis.whole(i, column) for i, column in enumerate(domain.columns)]


def legend_frame(spec: Spec, axes: Sequence[Axis]) -> pd.DataFrame:
    """Which raw values, or which range `low <= x < high`, each generalized value stands for."""
    return _legend([row for axis in axes for row in _legend_rows(spec, axis)], LEGEND_TYPES)


def bins_frame(spec: Spec, tables: Sequence[Measurement], names: Sequence[str]) -> pd.DataFrame:
    rows = [
        {"_table": name} | row
        for name, table in zip(names, tables, strict=True)
        for axis in table.axes
        for row in _legend_rows(spec, axis)
    ]
    return _legend(rows, {"_table": "str"} | LEGEND_TYPES)


def _legend(rows: list[dict[str, Any]], types: dict[str, str]) -> pd.DataFrame:
    if any("timezone" in row for row in rows):
        types = types | {"timezone": "str"}
    if any("stems" in row for row in rows):
        types, rows = types | {"stems": "bool"}, [{"stems": False} | row for row in rows]
    return pd.DataFrame(rows, columns=list(types), dtype=object).astype(types)


def _legend_rows(spec: Spec, axis: Axis) -> Iterator[dict[str, Any]]:
    column = spec.columns[axis.column]
    names = labels(column, axis)
    common = {
        "column_name": column.name,
        "is_missing": False,
        "is_label": column.name == spec.label,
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
    if scale.kind == "real":
        low = scale.low if start == 0 else low
        high = math.nextafter(scale.high, math.inf) if stop == len(column.values) else high
    return {"low": low, "high": high}
