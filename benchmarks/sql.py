"""How well released rows answer SQL, beside AIM: python -m benchmarks.sql [--nist FOLDER] [CASE...]

The measures are those of `benchmarks.scorers.fidelity`. With a FOLDER of NIST's files, the nist
case also gets NIST's own score. Results are kept in benchmarks/work, so delete those that a change
outdates.
"""

import argparse
import tempfile
import time
from pathlib import Path

import pandas as pd

from benchmarks.common import case, print_table, remembered
from benchmarks.peers.running import run_module
from benchmarks.reading import read_rows, read_spec
from benchmarks.scorers.command import timed_release
from benchmarks.scorers.fidelity import fidelity

RUNS = {"1": 5, "10": 3, "100": 3}
EPSILONS = {"adult": ("1",), "bank": ("1",), "nist": ("1", "10", "100")}
# Each way to release, as changes to the case's spec, and the values of ε that it runs at.
OURS = {
    "diffgen": ({"label": None}, ("1", "10", "100")),
    "diffgen, δ": ({"label": None, "delta": "1e-9"}, ("1", "10")),
    "diffgen, label": ({}, ("1",)),
}
MEASURES = ("pairs", "triples", "means", "totals", "others")


def nist_scores(releases, folder):
    with tempfile.TemporaryDirectory() as scratch:
        files = [Path(scratch, f"{k}.csv") for k in range(len(releases))]
        for file, rows in zip(files, releases, strict=True):
            rows.to_csv(file, index=False)
        said = run_module("sdnist", "scorers.nist", folder.resolve(), *files)
    scores = dict(line.rsplit(maxsplit=1) for line in said.splitlines() if scratch in line)
    return [int(scores[str(file)]) for file in files]


def judged(name, releases, nist):
    """The figures of each of these rows and their CPU seconds."""
    found = [fidelity(rows, case(name)) | {"seconds": seconds} for rows, seconds in releases]
    if nist and name == "nist":
        scores = nist_scores([rows for rows, _ in releases], nist)
        for figures, score in zip(found, scores, strict=True):
            figures["nist"] = score
    return found


def ours(who, name, epsilon):
    keys = read_spec(case(name)) | OURS[who][0] | {"epsilon": epsilon}
    return [timed_release(case(name), keys, time.process_time) for _ in range(RUNS[epsilon])]


def aim(name):
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch, "rows.csv")
        said = run_module("mbi", "peers.aim_full", case(name), "1", out)
        return [(read_rows(out), float(said.splitlines()[-1].split()[0]))]


def line(name, epsilon, who, release, nist=None):
    runs = remembered(f"sql-{name}-{epsilon}-{who}", lambda: judged(name, release(), nist))
    mean = pd.DataFrame(runs).mean()
    score = f"{mean.nist:.0f}" if "nist" in mean else ""
    figures = (f"{mean[measure]:.3f}".removeprefix("0") for measure in MEASURES)
    return [name, epsilon, who, *figures, score, f"{mean.seconds:.0f}" if mean.seconds else ""]


def lines(name, nist, with_aim=True):
    for epsilon in EPSILONS[name]:
        for who, (_, epsilons) in OURS.items():
            if epsilon in epsilons:
                yield line(name, epsilon, who, lambda w=who, e=epsilon: ours(w, name, e), nist)
        if epsilon == "1" and with_aim:
            yield line(name, epsilon, "AIM, δ", lambda: aim(name), nist)
    yield line(name, "", "Other real rows", lambda: [(read_rows(case(name) / "test.csv.gz"), 0)])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", default=list(EPSILONS))
    parser.add_argument("--nist", type=Path, metavar="FOLDER")
    parser.add_argument("--no-peers", action="store_true", help="leave AIM out")
    args = parser.parse_args()
    if unknown := set(args.cases) - set(EPSILONS):
        parser.error(
            f"No such case: {', '.join(sorted(unknown))}. Choose from {', '.join(EPSILONS)}."
        )
    for name in args.cases:
        case(name)
    rows = [row for name in args.cases for row in lines(name, args.nist, not args.no_peers)]
    print_table(["Case", "ε", "Who", *MEASURES, "NIST", "CPU s"], rows)


if __name__ == "__main__":
    main()
