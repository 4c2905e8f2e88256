"""Release a case with diffgen, through the same command line as a peer and at the peers' δ.

    python -m benchmarks.peers.ours CASE_DIR EPSILON OUT.csv

The case's label is left out, as AIM's default workload singles out no column.
"""

import argparse
from pathlib import Path

import diffgen
from benchmarks.reading import read_rows, read_spec

DELTA = "1e-9"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", type=Path)
    parser.add_argument("epsilon")
    parser.add_argument("out", type=Path)
    args = parser.parse_args()
    keys = read_spec(args.case) | {"label": None, "epsilon": args.epsilon, "delta": DELTA}
    spec = diffgen.Spec.from_dict(keys, args.case)
    release = diffgen.anonymize(read_rows(args.case / "train.csv.gz"), spec)
    release.rows().to_csv(args.out, index=False)


if __name__ == "__main__":
    main()
