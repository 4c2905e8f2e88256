"""Score released rows as a SQL analyst meets them, with no column singled out.

    python -m benchmarks.scorers.fidelity CASE_DIR ...

    --rows FILE                        rows that anything produced (CSV)
    --epsilon E [--set KEY=VALUE ...]  rows from diffgen.anonymize
    --real                             the test rows: a fresh real sample

`--set method=paper` sets a key of the spec, and `--set method=` takes it out. Prints one JSON line,
the mean over runs. Lower is better, but for `others`.

    pairs       mean total variation distance over every two-column table
    worst_pair  the largest of those
    triples     the same over 300 three-column tables
    impossible  share of rows with a pair of values that no real row has, where 30 would by chance
    means       mean error of AVG(number) GROUP BY category, in the number's standard deviations
    totals      worst relative error of a number's overall average
    others      mean AUC on the test rows, predicting each of five other columns from the rest

Numbers fall in up to ten bins of equal real weight, so a skewed column counts in full.
"""

import math
import time
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score

from benchmarks.reading import as_numbers, read_rows, read_spec
from benchmarks.scorers.command import options, print_mean, timed_release

BINS, TRIPLES, OTHERS = 10, 300, 5
BY_CHANCE, SMALLEST_GROUP = 30, 0.02


def as_codes(rows: pd.DataFrame, real: pd.DataFrame, numeric: list[str]) -> pd.DataFrame:
    """Missing is 0. The lowest value and a heavy value of a number each get a bin."""
    codes = rows.copy()
    for name in numeric:
        edges = np.unique(real[name].quantile(np.arange(1, BINS) / BINS, interpolation="lower"))
        codes[name] = np.where(rows[name].isna(), np.nan, np.searchsorted(edges, rows[name]))
    return (codes + 1).fillna(0).astype(int)


class Tables:
    def __init__(self, real: pd.DataFrame, released: pd.DataFrame) -> None:
        self.real, self.released = real, released
        self.sizes = (pd.concat([real, released]).max() + 1).to_dict()

    def cells(self, codes: pd.DataFrame, names: tuple[str, ...]) -> np.ndarray:
        sizes = [self.sizes[name] for name in names]
        return np.ravel_multi_index([codes[name].to_numpy() for name in names], sizes)

    def shares(self, codes: pd.DataFrame, names: tuple[str, ...]) -> np.ndarray:
        size = math.prod(self.sizes[name] for name in names)
        return np.bincount(self.cells(codes, names), minlength=size) / len(codes)

    def distance(self, names: tuple[str, ...]) -> float:
        return np.abs(self.shares(self.real, names) - self.shares(self.released, names)).sum() / 2

    def impossible(self, pair: tuple[str, str]) -> np.ndarray:
        chance = np.outer(*(self.shares(self.real, (name,)) for name in pair)).ravel()
        never = (self.shares(self.real, pair) == 0) & (chance * len(self.real) >= BY_CHANCE)
        return never[self.cells(self.released, pair)]


def group_means(real: pd.DataFrame, released: pd.DataFrame, numeric: list[str]) -> float:
    gaps = []
    for by in real.columns.difference(numeric):
        truth, ours = (rows[numeric].groupby(rows[by].fillna(-1)) for rows in (real, released))
        large = truth.count() >= SMALLEST_GROUP * len(real)
        answer = ours.mean().reindex(large.index).fillna(released[numeric].mean())
        gaps += list(((answer - truth.mean()).abs() / real[numeric].std()).to_numpy()[large])
    return float(np.mean(gaps))


def other_targets(released: pd.DataFrame, test: pd.DataFrame, spec: dict) -> float:
    """Each target is "above the median" for a number, and "the commonest value" for a category."""
    numeric = [name for name in test if "min" in spec["columns"][name]]
    usual = test.fillna(-1).mode().iloc[0]

    def target(rows: pd.DataFrame, name: str) -> pd.Series:
        if name in numeric:
            return rows[name] > test[name].median()
        return rows[name].fillna(-1) == usual[name]

    even = [n for n in test if n != spec.get("label") and 0.1 < target(test, n).mean() < 0.9]
    scores = []
    for name in np.random.default_rng(0).permutation(even)[:OTHERS]:
        rest = [n for n in test if n != name and released[n].notna().any()]
        if target(released, name).nunique() < 2:
            scores.append(0.5)
            continue
        model = HistGradientBoostingClassifier(
            categorical_features=[n not in numeric for n in rest], max_iter=40, early_stopping=False
        ).fit(released[rest], target(released, name))
        scores.append(roc_auc_score(target(test, name), model.predict_proba(test[rest])[:, 1]))
    return float(np.mean(scores))


def fidelity(rows: pd.DataFrame, case: Path) -> dict[str, float]:
    spec = read_spec(case)
    released = as_numbers(rows, spec, case)
    real, test = (
        as_numbers(read_rows(case / f"{p}.csv.gz"), spec, case) for p in ("train", "test")
    )
    numeric = [name for name in real if "min" in spec["columns"][name]]
    tables = Tables(as_codes(real, real, numeric), as_codes(released, real, numeric))
    pairs, triples = list(combinations(real, 2)), list(combinations(real, 3))
    chosen = np.random.default_rng(0).permutation(len(triples))[:TRIPLES]
    distances = [tables.distance(pair) for pair in pairs]
    figures = {
        "pairs": np.mean(distances),
        "worst_pair": max(distances),
        "triples": np.mean([tables.distance(triples[k]) for k in chosen]),
        "impossible": np.any([tables.impossible(pair) for pair in pairs], axis=0).mean(),
        "others": other_targets(released, test, spec),
    }
    if numeric:
        gap = (released[numeric].mean() - real[numeric].mean()).abs() / real[numeric].abs().mean()
        figures |= {"means": group_means(real, released, numeric), "totals": gap.max()}
    return figures


def run_diffgen(case: Path, keys: dict[str, str]) -> dict[str, float]:
    spec = {key: value for key, value in (read_spec(case) | keys).items() if value != ""}
    rows, seconds = timed_release(case, spec, time.process_time)
    return fidelity(rows, case) | {"cpu_seconds": seconds}


def main() -> None:
    parser = options(__doc__, runs=3)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    args = parser.parse_args()
    if args.epsilon:
        keys = {"epsilon": args.epsilon} | dict(pair.split("=", 1) for pair in args.set)
        runs = [run_diffgen(args.case, keys) for _ in range(args.runs)]
    else:
        runs = [fidelity(read_rows(args.rows or args.case / "test.csv.gz"), args.case)]
    print_mean(runs)


if __name__ == "__main__":
    main()
