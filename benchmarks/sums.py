"""How often a total's margin covers the whole sum, and how wide it is: python -m benchmarks.sums

The tables are made up, so it needs no case. It calls `diffgen.anonymize` alone.
"""

import argparse

import numpy as np
import pandas as pd

from benchmarks.common import print_table
from diffgen import Spec, anonymize

ROWS, BOUND = 8000, 200_000


def tables():
    """Each table's amounts and groups. A usual amount is lognormal, with a mean near 480."""
    rng, place = np.random.default_rng(7), np.arange(ROWS)
    usual, large = rng.lognormal(6, 0.6, ROWS), rng.lognormal(10, 1, ROWS)
    one, three, twenty = (rng.integers(0, groups, ROWS) for groups in (1, 3, 20))

    def costly(rows, groups):
        return np.where(place < rows, 60 * usual, usual), np.where(place < rows, -1, groups)

    return {
        "Usual amounts": (usual, one),
        "Usual amounts, 3 groups": (usual, three),
        "Gamma amounts, 20 groups": (rng.gamma(2, 100, ROWS), twenty),
        "Lognormal, σ = 1.5": (rng.lognormal(5, 1.5, ROWS), one),
        "40 claims among zeros": (np.where(place < 40, rng.lognormal(9, 1, ROWS), 0), one),
        "A costly group of 160, and 3 others": costly(160, three),
        "A costly group of 30, and 20 others": costly(30, twenty),
        "40 large among the usual": (np.where(place < 40, large, usual), one),
        "40 large refunds among the usual": (np.where(place < 40, -large, usual), one),
        "80 large, over 3 groups": (np.where(place < 80, large, usual), three),
        "80 large, over 20 groups": (np.where(place < 80, large, usual), twenty),
        "10 large among the usual": (np.where(place < 10, large, usual), one),
    }


def line(title, amounts, groups, epsilon, runs):
    frame = pd.DataFrame({"x": amounts.clip(-BOUND, BOUND).round(2), "g": groups})
    x = {"type": "real", "min": -BOUND if amounts.min() < 0 else 0, "max": BOUND, "decimals": 2}
    values = np.unique(groups).tolist()
    by, true = ["g"] if values[1:] else [], frame.groupby("g").x.sum().to_numpy()
    spec = Spec.from_dict(
        {"name": "sums", "source": "sums", "epsilon": epsilon, "unit": "row"}
        | {"columns": {"x": x, "g": {"values": sorted({*values, 0, 1})}}}
        | {"totals": [{"of": "x", "by": by}]}
    )
    found = [anonymize(frame, spec).totals[("x", *by)] for _ in range(runs)]
    sums, margins = (np.array([own[key] for own in found]) for key in ("_noisy_sum", "_sum_margin"))
    covered, widths = np.abs(sums - true) <= margins, margins / np.abs(true)
    return [
        title,
        epsilon,
        f"{covered.mean():.0%}",
        f"{covered[:, 0].mean():.0%}",
        *(f"{width:.1%}" for width in np.quantile(widths, [0.5, 0.9])),
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--epsilon", nargs="+", default=["1"])
    asked = parser.parse_args()
    print_table(
        ["Table", "ε", "Covered", "First group", "Median margin", "90th percentile"],
        [
            line(title, *table, epsilon, asked.runs)
            for epsilon in asked.epsilon
            for title, table in tables().items()
        ],
    )


if __name__ == "__main__":
    main()
