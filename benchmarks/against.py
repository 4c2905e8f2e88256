"""CPU time beside another commit's: python -m benchmarks.against FOLDER [WORK...]

FOLDER is a checkout of that commit. For each piece of work, each side starts one process that calls
`anonymize(...).rows()` a few times. The first call also imports the method and loads its kernels,
so it is given apart from the median of the later ones.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.common import ROOT, case, print_table
from benchmarks.evaluation import made_up
from benchmarks.peers.running import ONE_THREAD
from benchmarks.reading import read_rows, read_spec

TIMER = """
import sys, time, pandas, diffgen
frame, spec = pandas.read_pickle("rows.pickle"), diffgen.Spec.from_file("spec.yaml")
for _ in range(int(sys.argv[1])):
    started = time.process_time()
    diffgen.anonymize(frame, spec).rows()
    print(time.process_time() - started)
"""


def census(epsilon):
    keys = read_spec(case("nist")) | {"epsilon": epsilon}
    del keys["label"]
    return read_rows(case("nist") / "train.csv.gz"), keys


def wide():
    frame, columns = made_up(30_000)
    keys = {"name": "wide", "source": "wide", "epsilon": 1, "unit": "row", "label": "y"}
    return frame, keys | {"columns": columns}


# Each piece's rows and spec, and its calls.
WORK = {"nist-1": (lambda: census(1), 5), "nist-10": (lambda: census(10), 3), "wide": (wide, 1)}


def seconds(checkout, folder, calls):
    environment = os.environ | ONE_THREAD | {"PYTHONPATH": str(checkout)}
    said = subprocess.check_output(
        [sys.executable, "-c", TIMER, str(calls)], cwd=folder, env=environment
    )
    first, *later = map(float, said.split())
    return first, statistics.median(later) if later else None


def line(name, other):
    (frame, keys), calls = WORK[name][0](), WORK[name][1]
    with tempfile.TemporaryDirectory() as folder:
        frame.to_pickle(Path(folder, "rows.pickle"))
        Path(folder, "spec.yaml").write_text(json.dumps(keys))
        sides = zip(*(seconds(own, folder, calls) for own in (ROOT, other)), strict=True)
    return [name, *(f"{a:.1f} s / {b:.1f} s = {a / b:.2f}" if a else "" for a, b in sides)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("work", nargs="*", metavar="WORK", default=list(WORK))
    args = parser.parse_args()
    if not Path(args.folder, "diffgen").is_dir():
        parser.error(f"{args.folder} holds no checkout of this project")
    if unknown := set(args.work) - set(WORK):
        parser.error(f"No such work: {', '.join(sorted(unknown))}. Choose from {', '.join(WORK)}.")
    lines = [line(name, args.folder.resolve()) for name in args.work]
    print_table(["Work", "First call", "Later calls"], lines)


if __name__ == "__main__":
    main()
