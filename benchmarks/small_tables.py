"""What links gain on small and wide tables: python -m benchmarks.small_tables [CASE...]

Each case is released at ε=1, with no label and no δ. *Apart* releases each column by itself, with
an equal share of that ε and so with no links. *Shuffled* is the real columns, each in an order of
its own: all that a release could reach without links. The measures are those of
`benchmarks.scorers.fidelity`.
"""

import argparse
from fractions import Fraction

import numpy as np
import pandas as pd

import diffgen
from benchmarks.common import case, print_table
from benchmarks.reading import read_rows, read_spec
from benchmarks.scorers.fidelity import fidelity

CASES = ("hmda", "caravan")
MEASURES = ("pairs", "means", "others")


def released(real, keys, folder):
    spec = diffgen.Spec.from_dict(keys | {"label": None}, folder)
    return diffgen.anonymize(real, spec).rows(len(real))


def apart(real, keys, folder):
    share = f"{float(Fraction(1, len(keys['columns']))):.6f}"
    alone = (keys | {"epsilon": share, "columns": dict([own])} for own in keys["columns"].items())
    return pd.concat([released(real, own, folder) for own in alone], axis=1)


def shuffled(real, *_):
    return real.apply(np.random.default_rng().permutation)


def main(words=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", default=CASES)
    parser.add_argument("--runs", type=int, default=10)
    args, lines = parser.parse_args(words), []
    for name in args.cases:
        folder = case(name)
        real, keys = read_rows(folder / "train.csv.gz"), read_spec(folder) | {"epsilon": 1}
        for who, rows in (("diffgen", released), ("Apart", apart), ("Shuffled", shuffled)):
            runs = [fidelity(rows(real, keys, folder), folder) for _ in range(args.runs)]
            mean = pd.DataFrame(runs).mean()
            lines.append([name, who, *(f"{mean[own]:.3f}".removeprefix("0") for own in MEASURES)])
    print_table(["Case", "Who", *MEASURES], lines)


if __name__ == "__main__":
    main()
