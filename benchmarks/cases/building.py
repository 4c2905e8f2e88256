"""Make a case's folder from its committed spec and its publisher's files."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from benchmarks.cases.recipes import Recipe
from benchmarks.common import SPECS
from benchmarks.publishers import PublishedFileError, read_published

SPLIT_SEED = 0


def build(name: str, recipe: Recipe, downloads: Path, folder: Path) -> tuple[int, int]:
    """Write the case into `folder`, and return its numbers of training and test rows."""
    spec = (SPECS / f"{name}.yaml").read_bytes()
    keys = yaml.load(spec, Loader=yaml.BaseLoader)
    person = None if keys["unit"] == "row" else keys["unit"]["column"]
    columns = list(dict.fromkeys(filter(None, [person, keys.get("order_by"), *keys["columns"]])))
    rows = read(recipe, downloads, recipe.file, columns)
    if recipe.whole:
        train, test = rows, rows[:0]
    elif recipe.test_file:
        train, test = rows, read(recipe, downloads, recipe.test_file, columns)
    else:
        train, test = split(rows, person)
    parts = {keys["source"]: rows} if recipe.whole else {"train": train, "test": test}
    folder.mkdir(parents=True, exist_ok=True)
    for part, frame in parts.items():
        packing = {"method": "gzip", "mtime": 0}
        frame.to_csv(folder / f"{part}.csv.gz", index=False, compression=packing)
    (folder / "spec.yaml").write_bytes(spec)
    return len(train), len(test)


def read(recipe: Recipe, downloads: Path, file: str, columns: list[str]) -> pd.DataFrame:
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
            header=0 if recipe.has_header else None,
            skipinitialspace=True,
            dtype=str,
            keep_default_na=False,
        )
    except ValueError:
        raise wrong("is not a table") from None
    if not recipe.has_header:
        if len(rows.columns) != len(columns):
            raise wrong(f"does not have {len(columns)} columns")
        rows.columns = columns
    if absent := [name for name in columns if name not in rows]:
        raise wrong(f"has no column {absent[0]}")
    rows = rows[columns]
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
