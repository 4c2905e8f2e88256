"""Score released rows against a case's real data, the same way for every method and peer.

    python -m benchmarks.scorers.score CASE_DIR ...

    --rows FILE                          rows that anything produced (CSV)
    --epsilon E [--method M] [--runs N]  rows from diffgen.anonymize
    --real                               the training rows: the ceiling

A gradient-boosted classifier learns from the released rows and is judged on the real test rows
(accuracy, ROC AUC; weighted one-against-rest with several classes). `tvd` is the mean total
variation distance between released and real training rows over every (column, label) table, numbers
in 20 equal bins. Prints one JSON line: the mean over runs.
"""

import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score

from benchmarks.reading import as_numbers, read_rows, read_spec
from benchmarks.scorers.command import options, print_mean, timed_release

BINS = 20


def distance(real: pd.DataFrame, released: pd.DataFrame, spec: dict) -> float:
    def shares(rows: pd.DataFrame, name: str) -> pd.Series:
        column, values = spec["columns"][name], rows[name]
        if "min" in column:
            low, high = float(column["min"]), float(column["max"])
            values = ((values - low) / (high - low) * BINS // 1).clip(0, BINS - 1)
        return rows.groupby([values.fillna(-1), rows[spec["label"]]]).size() / len(rows)

    names = [name for name in spec["columns"] if name != spec["label"]]
    gaps = [shares(real, n).sub(shares(released, n), fill_value=0).abs().sum() / 2 for n in names]
    return float(np.mean(gaps))


def score(rows: pd.DataFrame, case: Path) -> dict[str, float]:
    spec = read_spec(case)
    label = spec["label"]
    released = as_numbers(rows, spec, case)
    train = as_numbers(read_rows(case / "train.csv.gz"), spec, case)
    test = as_numbers(read_rows(case / "test.csv.gz"), spec, case)
    names = [name for name in released if name != label and released[name].notna().any()]
    model = HistGradientBoostingClassifier(
        categorical_features=["min" not in spec["columns"][name] for name in names],
        early_stopping=False,
        l2_regularization=1.0,
        random_state=0,
    ).fit(released[names], released[label])
    odds = pd.DataFrame(model.predict_proba(test[names]), columns=model.classes_)
    auc = sum(
        share * (roc_auc_score(test[label] == value, odds[value]) if value in odds else 0.5)
        for value, share in test[label].value_counts(normalize=True).items()
    )
    accuracy = (odds.idxmax(axis=1) == test[label]).mean()
    return {"accuracy": accuracy, "auc": auc, "tvd": distance(train, released, spec)}


def run_diffgen(case: Path, epsilon: str, method: str | None) -> dict[str, float]:
    keys = read_spec(case) | {"epsilon": epsilon} | ({"method": method} if method else {})
    rows, seconds = timed_release(case, keys, time.perf_counter)
    return score(rows, case) | {"seconds": seconds}


def main() -> None:
    parser = options(__doc__, runs=5)
    parser.add_argument("--method")
    args = parser.parse_args()
    if args.epsilon:
        runs = [run_diffgen(args.case, args.epsilon, args.method) for _ in range(args.runs)]
    else:
        runs = [score(read_rows(args.rows or args.case / "train.csv.gz"), args.case)]
    print_mean(runs)


if __name__ == "__main__":
    main()
