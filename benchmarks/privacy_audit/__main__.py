"""Print lower bounds on ε: python -m benchmarks.privacy_audit [RUNS] [--subject S] [--fault F]"""

import argparse
import sys

from benchmarks.common import print_table
from benchmarks.privacy_audit.discovery import experiment_on
from benchmarks.privacy_audit.experiment import trials
from benchmarks.privacy_audit.faults import FAULTS
from benchmarks.privacy_audit.subjects import DELTA, EPSILON, PAIRS, SUBJECTS


def main(words=None):
    parser = argparse.ArgumentParser(prog="python -m benchmarks.privacy_audit")
    parser.add_argument("runs", nargs="?", type=int, default=3000, help="on each table")
    for option, known in (("subject", SUBJECTS), ("neighbours", PAIRS), ("fault", FAULTS)):
        listed = f"only this, and any others so named: {'; '.join(known)}"
        parser.add_argument(f"--{option}", action="append", choices=known, metavar="N", help=listed)
    asked = parser.parse_args(words)
    wanted = asked.subject or SUBJECTS, asked.neighbours or PAIRS, asked.fault or FAULTS
    chosen = [t for t in trials() if all(n in names for n, names in zip(t, wanted, strict=True))]
    if asked.runs < 4 or not chosen:
        parser.error("give at least 4 runs, and a subject, neighbours and fault that go together")
    rows = {}
    for subject, pair, fault in chosen:
        experiment = experiment_on(subject, pair, fault)
        found = f"{experiment.lower_bound(asked.runs):.2f}"
        found += "\\*" if experiment.noise_is_wrong() else ""
        rows.setdefault((pair, fault), {})[subject] = found
        print(subject, pair, fault, found, dict(experiment.drawn), sep=" | ", file=sys.stderr)
    print(
        f"Lower bounds on ε from {asked.runs:,} runs on each table, against a claim of {EPSILON}, "
        f"with δ={DELTA} where a subject has one:\n"
    )
    print_table(
        ["Neighbours", "Planted fault", *wanted[0]],
        [[*row, *(cells.get(subject, "") for subject in wanted[0])] for row, cells in rows.items()],
    )
    print("\nA star marks noise that is not of the scale claimed.")


if __name__ == "__main__":
    main()
