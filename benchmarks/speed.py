"""diffgen's CPU time beside AIM's, as a ratio: python -m benchmarks.speed [CASE] [--rounds N]

Seconds depend on the machine, so both sides are measured in one run, taking turns. Each is a whole
process that starts Python, reads the case's training rows, releases them at ε=1 and δ=1e-9 with no
label, and writes synthetic rows as CSV. Its time is the user and system CPU time of all its
threads. Nothing is kept from one run to the next.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd

from benchmarks.common import ROOT, case, print_table
from benchmarks.peers import running
from benchmarks.reading import read_rows
from benchmarks.scorers.fidelity import fidelity

EPSILON = "1"


def commands():
    """Each side's command. It takes a case's folder, ε, and the file to write."""
    return {
        "diffgen": [sys.executable, "-m", "benchmarks.peers.ours"],
        "AIM": [running.python("mbi"), "-m", "benchmarks.peers.aim_full"],
    }


def children_cpu_seconds():
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def measure(command, folder):
    """The CPU seconds of one release, and the cross-tab error of its rows."""
    with tempfile.TemporaryDirectory() as scratch:
        out, before = Path(scratch, "rows.csv"), children_cpu_seconds()
        subprocess.run(
            [*command, folder, EPSILON, out],
            check=True,
            cwd=ROOT,
            env=os.environ | running.ONE_THREAD,
            stdout=subprocess.DEVNULL,
        )
        seconds = children_cpu_seconds() - before
        return {"seconds": seconds, "pairs": fidelity(read_rows(out), folder)["pairs"]}


def main(words=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", nargs="?", default="adult")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args(words)
    if args.rounds < 1:
        parser.error("--rounds must be at least 1")
    folder, sides = case(args.case), commands()
    runs = pd.DataFrame(
        {"who": who} | measure(command, folder)
        for _ in range(args.rounds)
        for who, command in sides.items()
    ).groupby("who", sort=False)
    medians = runs.seconds.median()
    print_table(
        ["Who", "CPU seconds, each round", "Median", "pairs"],
        [
            [
                who,
                ", ".join(f"{seconds:.1f}" for seconds in own.seconds),
                f"{medians[who]:.1f}",
                f"{own.pairs.mean():.3f}".removeprefix("0"),
            ]
            for who, own in runs
        ],
    )
    print(f"\nAIM takes {medians['AIM'] / medians['diffgen']:.1f} times the CPU time of diffgen.")


if __name__ == "__main__":
    main()
