"""How long `evaluate` takes beside its release: python -m benchmarks.evaluation [ROWS]

The table is made up, with as many columns and classes as a spec may have. Both are the real
commands, and the release runs against a Prefect server that is already up.
"""

import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import COMMAND, WORK, print_table
from benchmarks.serving import prefect_server
from diffgen.schema.limits import CLASSES, COLUMNS

METHODS = ("paper", "adaptive")
FACTORS = 8


def made_up(rows):
    """Whole numbers, clamped amounts and categories in turn, all linked through a few factors."""
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(rows, FACTORS))
    data, columns = {}, {}
    for i in range(COLUMNS - 1):
        name, hidden = f"x{i}", 0.6 * factors[:, i % FACTORS] + 0.8 * rng.normal(size=rows)
        if i % 3 == 0:
            data[name] = np.clip(50 + 14 * hidden, 0, 100).astype(int)
            columns[name] = {"type": "integer", "min": 0, "max": 100}
        elif i % 3 == 1:
            data[name] = np.exp(6 + hidden).round(2)
            columns[name] = {"type": "real", "min": 0, "max": 5000, "otherwise": "clamp"}
        else:
            values = np.array([f"v{k}" for k in range(2 + i % 11)])
            data[name] = values[np.digitize(hidden, np.sort(rng.normal(size=len(values) - 1)))]
            columns[name] = {"values": values.tolist()}
    classes = np.array([f"class {k}" for k in range(CLASSES)])
    odds = factors @ rng.normal(size=(FACTORS, CLASSES)) + rng.gumbel(size=(rows, CLASSES))
    data["y"], columns["y"] = classes[odds.argmax(axis=1)], {"values": classes.tolist()}
    return pd.DataFrame(data), columns


def run(folder, *words):
    """The command's output, and its seconds by the clock and of CPU."""

    def clocks():
        return np.array(
            [time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])]
        )

    before = clocks()
    done = subprocess.run([*COMMAND, *words], cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(done.stderr)
    return done.stdout, clocks() - before


def main(folder, rows=30_000):
    frame, columns = made_up(rows)
    frame.to_parquet(folder / "wide.parquet")
    run(folder, "load", "wide.parquet", "--table", "wide")
    run(folder, "budget", "set", "wide", str(len(METHODS)))
    lines = []
    for method in METHODS:
        keys = {"name": method, "source": "wide", "epsilon": 1, "unit": "row", "label": "y"}
        spec = keys | {"method": method, "columns": columns}
        (folder / f"{method}.yaml").write_text(json.dumps(spec))
        _, release = run(folder, "release", f"{method}.yaml")
        said, evaluate = run(folder, "evaluate", method, "--json")
        ceiling = json.loads(said)["ceiling"]
        pairs = release, evaluate, evaluate / release
        figures = [f"{clock:.1f} ({cpu:.1f})" for clock, cpu in pairs]
        lines.append([method, *figures, f"{ceiling['accuracy']:.1%}, {ceiling['auc']:.3f}"])
    seconds = [f"{command}, s (CPU)" for command in ("release", "evaluate")]
    print_table(["Method", *seconds, "Ratio", "Accuracy and AUC from real rows"], lines)


if __name__ == "__main__":
    with prefect_server(), tempfile.TemporaryDirectory(dir=WORK) as name:
        main(Path(name), *map(int, sys.argv[1:]))
