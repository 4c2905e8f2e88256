"""What a series gains, and whether its margins hold: python -m benchmarks.series [--runs N]

The first table sets one release of a series of 12 beside an even split of the same budget. The
others repeat the benchmarks of margins for such a release, in which all noise is Gaussian.
"""

import argparse

import pandas as pd

from benchmarks import margins, person_sums, related
from benchmarks.common import case, print_table
from benchmarks.scorers.fidelity import run_diffgen

SERIES = {"epsilon": "3", "delta": "1e-7", "series": "12"}
BUDGETS = {
    "ε=0.25": {"epsilon": "0.25"},
    "ε=0.25, δ=10⁻⁷/12": {"epsilon": "0.25", "delta": "8.3e-9"},
    "One of a series of 12": SERIES,
}
MEASURES = ("pairs", "triples", "means", "others")
MARGIN_CASES = ("diabetes", "adult", "bank", "acs", "weighted")
RELATED_CASES = ("households", "students")
SUM_RUNS = 100


def gain_lines(runs):
    for title, keys in BUDGETS.items():
        found = pd.DataFrame(run_diffgen(case("diabetes"), keys) for _ in range(runs))
        worst = f"{found.pairs.min():.3f} to {found.pairs.max():.3f}"
        yield [title, *(f"{found[measure].mean():.3f}" for measure in MEASURES), worst]


def margin_lines(runs):
    for name in MARGIN_CASES:
        kinds = [margins.by_kind(margins.trial(name, **SERIES)["answers"]) for _ in range(runs)]
        covered = pd.Series([own.covered.mean() for own in kinds])
        width = pd.concat(kinds).width.mean()
        yield [name, f"{covered.mean():.1%}", f"{covered.min():.1%}", f"{width:.1f}"]
    for name in RELATED_CASES:
        figures = related.measure(name, runs, SERIES)[1].query("title == @name")
        covered = figures.groupby(["run", "query"]).covered.mean().groupby("run").mean()
        width = figures.margin.median() / figures.error.median()
        yield [f"{name}, joins", f"{covered.mean():.1%}", f"{covered.min():.1%}", f"{width:.1f}"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    runs = parser.parse_args().runs
    print_table(["Budget", *MEASURES, "Range of pairs"], gain_lines(runs))
    print()
    print_table(["Case", "Covered", "Worst release", "Width"], margin_lines(runs))
    print()
    sums = (
        person_sums.line(title, *table, runs=SUM_RUNS, **SERIES)
        for title, table in person_sums.made_up_tables().items()
    )
    print_table(["Sum", "ε", "Covered", "Median error", "Median margin", "90th percentile"], sums)


if __name__ == "__main__":
    main()
