"""Turn leaf codes into values of each column's own type."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
from scipy.ndimage import median_filter

from diffgen.domain import Domain
from diffgen.domain.axes import Floats, Ints
from diffgen.domain.columns import Column, Scale
from diffgen.domain.sql_types import DECIMAL, WHOLE_TYPES

# A real is drawn to this many digits below its cell's width, as more would only look precise.
EXTRA_DIGITS = 2
# A heap is HEAP times as dense as the median of the leaves AROUND it, in a leaf no wider than
# NARROW standard deviations.
HEAP, AROUND, NARROW = 1.3, 7, 0.2


def decode(
    domain: Domain, codes: Ints, rng: np.random.Generator, counts: Mapping[int, Floats]
) -> pd.DataFrame:
    """`counts` has the rows in each leaf, of the columns for which those are known."""
    return pd.DataFrame(
        {
            c.name: _typed(c, _values(c, codes[:, i], counts.get(i), rng))
            for i, c in enumerate(domain.columns)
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
    if column.scale and (decimal := DECIMAL.fullmatch(name)):
        places = int(decimal[2])
        return numbers.map(lambda number: round(number, places)).astype("float64")
    return numbers.astype("float32") if name == "FLOAT" else numbers


def _values(
    column: Column, leaves: Ints, counts: Floats | None, rng: np.random.Generator
) -> "pd.Series[Any]":
    if column.scale is None:
        return pd.Series(np.array([*column.values, None], dtype=object)[leaves], dtype="str")
    scale, missing = column.scale, leaves == len(column.values)
    edges = np.array(scale.edges)
    cell = np.where(missing, 0, leaves)
    low, after = edges[cell], edges[cell + 1]
    ticks = rng.integers(low, after)
    if counts is not None:
        ticks = np.where(rng.random(len(cell)) < heaped_shares(scale, counts)[cell], low, ticks)
    if scale.kind == "real":
        step = 10 ** np.maximum(np.log10(after - low).astype(np.int64) - EXTRA_DIGITS, 0)
        rounded = ticks // step * step
        ticks = np.where(rounded < low, rounded + step, rounded)
    numbers = ticks.astype(float)
    if scale.kind == "real":
        power = 10.0 ** abs(scale.decimals)
        numbers = numbers / power if scale.decimals > 0 else numbers * power
        numbers = np.clip(numbers, scale.low, scale.high)
    # A value that happens to be a missing marker, such as 999, would be read back as missing.
    if (marked := np.isin(numbers, column.marker_numbers)).any() and scale.kind != "real":
        numbers[marked] += np.where(numbers[marked] < scale.high, 1, -1 * (scale.high > scale.low))
    if scale.kind == "date":
        days = numbers.astype(np.int64).astype("datetime64[D]").astype("datetime64[s]")
        return pd.Series(days).mask(missing)
    if scale.kind == "real":
        return pd.Series(numbers).mask(missing)
    whole = pd.Series(numbers.astype(np.int64))
    return whole if column.markers is None else whole.astype("Int64").mask(missing)
