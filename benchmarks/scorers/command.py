"""What the scorers' commands share: their options, a timed release, and the line they print."""

import argparse
import json
from collections.abc import Callable
from pathlib import Path

import pandas as pd

import diffgen
from benchmarks.reading import read_rows


def options(description: str, runs: int) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("case", type=Path)
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument("--rows", type=Path)
    what.add_argument("--epsilon")
    what.add_argument("--real", action="store_true")
    parser.add_argument("--runs", type=int, default=runs)
    return parser


def timed_release(case: Path, keys: dict, clock: Callable[[], float]) -> tuple[pd.DataFrame, float]:
    """Rows released from the training rows under a spec of these keys, and the seconds it took."""
    train = read_rows(case / "train.csv.gz")
    start = clock()
    rows = diffgen.anonymize(train, diffgen.Spec.from_dict(keys, case)).rows()
    return rows, clock() - start


def print_mean(runs: list[dict[str, float]]) -> None:
    print(json.dumps(pd.DataFrame(runs).mean().round(4).to_dict()))
