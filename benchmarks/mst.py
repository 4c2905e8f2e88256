"""Release a case with dpmm's MST: mst.py TOOLS_DIR CASE_DIR EPSILON OUT.csv

Runs in the peers' environment. Numbers are binned as the AIM runner bins them, and δ is 1e-9.
"""

import importlib
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from dpmm.models.mst import MSTGM


def main(tools: str, case: Path, epsilon: float, out: Path) -> None:
    sys.path.insert(0, tools)
    aim, score = importlib.import_module("aim"), importlib.import_module("score")
    spec = score.read_spec(case)
    numbers = score.as_numbers(score.read_rows(case / "train.csv.gz"), spec, case)
    coded, names = pd.DataFrame(), {}
    for name, column in spec["columns"].items():
        if "min" in column:
            edges = aim.edges(column)
            places = pd.cut(
                numbers[name], [-np.inf, *edges[1:-1], np.inf], right=False, labels=False
            )
            shown = list((edges[1:] + edges[:-1] - (column["type"] == "integer")) / 2)
        else:
            places = numbers[name]
            shown = column.get("values") or score.leaves(column["taxonomy"], case)
        coded[name] = places.fillna(len(shown)).astype(int)
        names[name] = dict(enumerate([*shown, ""] if "missing" in column else shown))
    started = time.process_time()
    model = MSTGM(
        epsilon=epsilon, delta=1e-9, domain={k: len(v) for k, v in names.items()}, n_jobs=1
    )
    model.set_random_state(np.random.RandomState())
    model.fit(coded)
    rows = model.generate(n_records=len(coded))
    print(f"{time.process_time() - started:.0f} CPU seconds")
    pd.DataFrame({k: rows[k].astype(int).map(v) for k, v in names.items()}).to_csv(out, index=False)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), float(sys.argv[3]), Path(sys.argv[4]))
