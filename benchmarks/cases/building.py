"""From a recipe and its publisher's files to a case's rows and spec.

Domains are read off the rows. That is sound only because these rows are public.
"""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from benchmarks.cases.recipes import Recipe
from benchmarks.publishers import PublishedFileError, read_published

ROWS_A_PERSON = 2
SPLIT_SEED = 0


def build(name: str, recipe: Recipe, downloads: Path, folder: Path) -> tuple[int, int]:
    """Write the case into `folder`, and return its numbers of training and test rows."""
    rows = read(recipe, downloads, recipe.file)
    if recipe.test_file:
        train, test = rows, read(recipe, downloads, recipe.test_file)
    else:
        train, test = split(rows, recipe.person)
    spec = derive_spec(name, recipe, pd.concat([train, test]).sort_index(kind="stable"))
    folder.mkdir(parents=True, exist_ok=True)
    for part, frame in (("train", train), ("test", test)):
        packing = {"method": "gzip", "mtime": 0}
        frame.to_csv(folder / f"{part}.csv.gz", index=False, compression=packing)
    (folder / "spec.yaml").write_text(yaml.safe_dump(spec, sort_keys=False), "utf-8")
    return len(train), len(test)


def read(recipe: Recipe, downloads: Path, file: str) -> pd.DataFrame:
    def wrong(fault: str) -> PublishedFileError:
        return PublishedFileError(
            f"{file} in {downloads} {fault}. Its publisher offers it at {recipe.offered_at}"
        )

    content = read_published(downloads, file, recipe.offered_at)
    try:
        # adult.test opens with a comment after a bar, and ends each line with a full stop.
        lines = content.decode("utf-8-sig").splitlines()
        text = "\n".join(line.removesuffix(".") for line in lines if not line.startswith("|"))
        rows = pd.read_csv(
            io.StringIO(text),
            sep=recipe.separator,
            header=None if recipe.header else 0,
            skipinitialspace=True,
            dtype=str,
            keep_default_na=False,
        )
    except ValueError:
        raise wrong("is not a table") from None
    if recipe.header:
        if len(rows.columns) != len(recipe.header):
            raise wrong(f"does not have {len(recipe.header)} columns")
        rows.columns = recipe.header
    if absent := [name for name in recipe.columns or [recipe.label] if name not in rows]:
        raise wrong(f"has no column {absent[0]}")
    rows = rows[recipe.columns or rows.columns]
    if (rows.fillna("") == "").any(axis=None):
        raise wrong("has empty cells, or is cut short")
    for name, value in recipe.dropped.items():
        rows = rows[rows[name] != value]
    if rows.empty:
        raise wrong("has no rows")
    return rows


def split(rows: pd.DataFrame, person: str | None) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Hold out a third of the rows, or of the people with all their rows."""
    units = pd.factorize(rows[person])[0] if person else np.arange(len(rows))
    count = units.max() + 1
    held = np.isin(
        units, np.random.default_rng(SPLIT_SEED).choice(count, count // 3, replace=False)
    )
    return rows[~held], rows[held]


def derive_spec(name: str, recipe: Recipe, rows: pd.DataFrame) -> dict:
    given = yaml.safe_load(recipe.domains.read_text("utf-8"))["columns"] if recipe.domains else {}
    columns = {}
    for column in rows:
        if column == recipe.person:
            continue
        values = rows[column].unique().tolist()
        markers = [v for v in values if v in (*recipe.markers, recipe.own_markers.get(column))]
        if column in given:
            columns[column] = {key: part for key, part in given[column].items() if key != "missing"}
        else:
            columns[column] = domain(
                [v for v in values if v not in markers], column in recipe.codes
            )
        if markers:
            columns[column]["missing"] = markers
    unit = {"column": recipe.person, "max_rows": ROWS_A_PERSON} if recipe.person else "row"
    keys = {"name": name, "source": name, "epsilon": 1, "unit": unit, "label": recipe.label}
    return keys | {"columns": columns}


def domain(values: list[str], is_code: bool) -> dict:
    """Words in the order that the file first has them, codes by size, and numbers by bounds."""
    numbers = pd.to_numeric(pd.Series(values), errors="coerce")
    if numbers.isna().any():
        return {"values": values}
    if is_code:
        return {"values": sorted(values, key=int)}
    low, high = int(np.floor(numbers.min())), int(np.ceil(numbers.max()))
    kind = "integer" if pd.api.types.is_integer_dtype(numbers) else "real"
    return {"type": kind, "min": -round_up(-low), "max": round_up(high)}


def round_up(number: int) -> int:
    """To the next multiple of half its leading power of ten: 871 to 900, and 132 to 150."""
    step = max(1, 10 ** (len(str(abs(number))) - 1) // 2)
    return -(-number // step) * step
