"""Check the measures of `diffgen risk` against pycanon's, on Adult and on made-up tables."""

import json
import math
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import ROOT, case, print_table
from benchmarks.peers.running import python
from warehouse.risk import Question, assess
from warehouse.storage.database import open_warehouse

MEASURES = ("k", "l", "entropy_l", "alpha", "t")
ADULT = [
    (("sex", "race"), "occupation"),
    (("sex", "race"), "hours-per-week"),
    (("sex", "race"), "income"),
    (("education", "sex"), "age"),
    (("workclass", "sex", "relationship"), "education-num"),
    (("age", "sex", "race"), "marital-status"),
]


def made_up(seed):
    random = np.random.default_rng(seed)
    a, b = random.integers(0, 3, (2, 200))
    numbers = random.poisson(2 + a * b) ** 2
    return pd.DataFrame({"a": a, "b": b, "number": numbers, "word": [f"w{n}" for n in numbers]})


def compare(table, quasi, sensitive):
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "table.csv")
        table.to_csv(file, index=False)
        script = ROOT / "benchmarks" / "peers" / "pycanon_measures.py"
        words = [python("pycanon"), script, file, sensitive, *quasi]
        theirs = json.loads(subprocess.check_output(words))
        with open_warehouse(Path(folder, "w.duckdb"), create=True) as warehouse:
            warehouse.connection.from_df(table).create("t")
            risk = assess(warehouse, Question("t", quasi, sensitive))
    return {name: getattr(risk, name) for name in MEASURES}, theirs


def agree(ours, theirs):
    """pycanon rounds entropy ℓ down to a whole number."""
    ours = ours | {"entropy_l": math.floor(ours["entropy_l"])}
    return all(math.isclose(ours[name], theirs[name], abs_tol=1e-9) for name in MEASURES)


def main():
    adult = pd.read_csv(case("adult") / "train.csv.gz")
    checks = [("adult", adult, *columns) for columns in ADULT]
    checks += [
        (f"made up {seed}", made_up(seed), ("a", "b"), sensitive)
        for seed in range(2)
        for sensitive in ("number", "word")
    ]
    rows = []
    for name, table, quasi, sensitive in checks:
        ours, theirs = compare(table, quasi, sensitive)
        figures = [f"{ours[measure]:.6g} / {theirs[measure]:.6g}" for measure in MEASURES]
        rows.append([name, ", ".join(quasi), sensitive, *figures, agree(ours, theirs)])
    print("Each entry is ours / pycanon's.\n")
    print_table(["table", "quasi", "sensitive", *MEASURES, "agree"], rows)
    sys.exit(not all(row[-1] for row in rows))


if __name__ == "__main__":
    main()
