"""Read a case without diffgen, so that neither a score nor a peer depends on the code it judges."""

import csv
from pathlib import Path

import pandas as pd
import yaml


def read_spec(case: Path) -> dict:
    return yaml.load((case / "spec.yaml").read_text(), Loader=yaml.BaseLoader)


def read_rows(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def read_source(case: Path) -> pd.DataFrame:
    """The rows of a case that holds none out."""
    return read_rows(case / f"{read_spec(case)['source']}.csv.gz")


def typed(rows: pd.DataFrame, columns: dict) -> pd.DataFrame:
    """Numbers as floats, categories as text, and missing as NA. Dates and keys are left out."""
    out = {}
    for name, column in columns.items():
        if column.get("type") not in ("date", "key"):
            text = rows[name].astype("string")
            text = text.mask(text.isin([*column.get("missing", []), ""]))
            out[name] = pd.to_numeric(text).astype(float) if "min" in column else text
    return pd.DataFrame(out)


def leaves(node: dict | list | str, case: Path) -> list[str]:
    if isinstance(node, str):
        with (case / node).open() as lines:
            return [line[0] for line in csv.reader(lines, delimiter=";")]
    if isinstance(node, dict):
        return [leaf for child in node.values() for leaf in leaves(child, case)]
    return node


def categories(column: dict, case: Path) -> list[str]:
    return column.get("values") or leaves(column["taxonomy"], case)


def as_numbers(rows: pd.DataFrame, spec: dict, case: Path) -> pd.DataFrame:
    """Numbers stay numbers, a category becomes its place in the spec, missing becomes NaN."""
    out = {}
    for name, column in spec["columns"].items():
        text = rows[name].astype("string")
        text = text.mask(text.isin([*column.get("missing", []), ""]))
        if "min" in column:
            out[name] = pd.to_numeric(text).astype(float)
            continue
        known = categories(column, case)
        if strays := set(text.dropna()) - set(known):
            raise SystemExit(f"{name}: values outside the spec: {sorted(strays)[:5]}")
        out[name] = text.map({value: i for i, value in enumerate(known)}).astype(float)
    return pd.DataFrame(out)
