"""A case as the whole-number codes that dpmm's methods take, and their codes as rows again."""

from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.reading import as_numbers, categories, read_rows, read_spec

BINS = 20
SHORT_RANGE = 128


def spaced(low: float, high: float, bins: int) -> np.ndarray:
    """Equal bins on a short range; on a long one, bins that widen away from zero."""
    if high - low <= SHORT_RANGE:
        return np.linspace(low, high, bins + 1)
    knee = (high - low) / 200
    return knee * np.sinh(np.linspace(np.arcsinh(low / knee), np.arcsinh(high / knee), bins + 1))


def edges(column: dict) -> np.ndarray:
    low, high = float(column["min"]), float(column["max"])
    cuts = spaced(low, high, BINS)
    if column["type"] == "integer":
        cuts = np.append(np.round(cuts[:-1]), high + 1)
    return np.unique(cuts)


def encode(case: Path) -> tuple[pd.DataFrame, dict[str, np.ndarray]]:
    """The training rows' codes, and what each code stands for: a category, or a bin's middle."""
    spec = read_spec(case)
    if spec["unit"] != "row":
        raise SystemExit("This peer protects one row, not one person")
    numbers = as_numbers(read_rows(case / "train.csv.gz"), spec, case)
    codes, values = {}, {}
    for name, column in spec["columns"].items():
        code = numbers[name].to_numpy()
        if "min" in column:
            cuts = edges(column)
            middles = (cuts[:-1] + cuts[1:] - (column["type"] == "integer")) / 2
            known = [str(middle) for middle in middles]
            code = np.where(np.isnan(code), code, np.digitize(code, cuts[1:-1]))
        else:
            known = categories(column, case)
        codes[name] = np.nan_to_num(code, nan=len(known)).astype(int)
        values[name] = np.array(known + [""] * ("missing" in column))
    return pd.DataFrame(codes), values


def decode(codes: pd.DataFrame, values: dict[str, np.ndarray]) -> pd.DataFrame:
    return pd.DataFrame({name: known[codes[name].astype(int)] for name, known in values.items()})
