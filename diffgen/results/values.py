"""Turn leaves into ticks, and ticks into values of each column's own type."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
from scipy.ndimage import median_filter

from diffgen.domain.axes import Floats, Ints
from diffgen.domain.columns import Column, Scale
from diffgen.domain.sql_types import WHOLE_TYPES
from diffgen.domain.ticks import published_ticks, to_numbers
from diffgen.results.rows import Rows

# A real with no `decimals` is drawn to this many digits below its cell's width.
EXTRA_DIGITS = 2
# A heap is HEAP times as dense as the median of the leaves AROUND it, in a leaf no wider than
# NARROW standard deviations.
HEAP, AROUND, NARROW = 1.3, 7, 0.2


def draw_ticks(
    column: Column, leaves: Ints, counts: Floats | None, rng: np.random.Generator
) -> Ints:
    """A tick in each leaf. `counts` is the rows in each leaf, if those are known."""
    low: Ints = column.tick_edges[leaves]
    if column.scale is None:
        return low
    ticks = ticks_within(column, low, column.tick_edges[leaves + 1], rng)
    if counts is not None:
        heaped = np.append(heaped_shares(column.scale, counts), 0)[leaves]
        ticks = np.where(rng.random(len(leaves)) < heaped, low, ticks)
    return published_ticks(column, ticks)


def ticks_within(column: Column, low: Ints, after: Ints, rng: np.random.Generator) -> Ints:
    ticks: Ints = rng.integers(low, after)
    if not column.scale or column.kind != "real" or column.scale.rounds:
        return ticks
    step = 10 ** np.maximum(np.log10(after - low).astype(np.int64) - EXTRA_DIGITS, 0)
    rounded = ticks // step * step
    return np.asarray(np.where(rounded < low, rounded + step, rounded))


def decode(columns: Sequence[Column], rows: Rows) -> pd.DataFrame:
    """Every number and date of `rows` must have its ticks."""
    return pd.DataFrame(
        {
            c.name: _typed(c, _values(c, rows.ticks[i] if c.scale else rows.codes[:, i]))
            for i, c in enumerate(columns)
        }
    )


def heaped_shares(scale: Scale, counts: Floats) -> Floats:
    """The share of each leaf's rows that take its round lower edge, and do not spread over it.

    Reported amounts heap at round numbers, and a leaf far fuller than those around it is such a
    heap. A leaf that is wide beside the column's spread may just be its peak, so that is spread.
    """
    edges = np.array(scale.edges, dtype=float)
    widths, mass = np.diff(edges), counts[: len(edges) - 1]
    density = mass / widths
    usual = median_filter(density, size=AROUND, mode="mirror")
    spread = np.cov(edges[:-1], aweights=mass, ddof=0) ** 0.5
    heap = (density > HEAP * usual) & (widths < NARROW * spread) & (scale.kind != "date")
    return np.where(heap, 1 - usual / density, 0)


def _typed(column: Column, values: "pd.Series[Any]") -> "pd.Series[Any]":
    """The values in pandas' nearest type to the column's `sql_type`. A DECIMAL is a float."""
    name = column.sql_type
    if name is None:
        return values
    if name == "VARCHAR":
        return values.astype("str")
    if name in ("DATE", "TIMESTAMP"):
        return values.astype("datetime64[s]")
    if name == "BOOLEAN" or name in WHOLE_TYPES:
        if column.scale is None:
            exact = {
                value: value.lower() == "true" if name == "BOOLEAN" else int(Decimal(value))
                for value in column.values
            }
            values = pd.Series([exact.get(value) for value in values], dtype=object)
        plain = WHOLE_TYPES.get(name, "bool")
        nullable = plain.replace("uint", "UInt").replace("int", "Int").replace("bool", "boolean")
        dtype = plain if column.markers is None else nullable
        return values.astype(pd.api.types.pandas_dtype(dtype))
    numbers = values.astype("float64")
    return numbers.astype("float32") if name == "FLOAT" else numbers


def _values(column: Column, ticks: Ints) -> "pd.Series[Any]":
    if column.scale is None:
        return pd.Series(pd.array([*column.values, None], dtype="str").take(ticks))
    missing = ticks == column.null_tick
    if column.kind == "date":
        return pd.Series(ticks.astype("datetime64[D]").astype("datetime64[s]")).mask(missing)
    if column.kind == "real":
        return pd.Series(to_numbers(column.scale, ticks)).mask(missing)
    whole = pd.Series(ticks)
    return whole if column.markers is None else whole.astype("Int64").mask(missing)
