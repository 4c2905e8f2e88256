"""How large the findings are that a release makes up: python -m benchmarks.false_findings [CASE...]

A case's outcome is shuffled among its rows, so that it has no link with anything. The table is then
released at ε=1, with the outcome as its label and with no label. Every other column splits the rows
into groups: its categories, or a number's fifths. A *difference* is how far the rate of the
outcome's rarest class in one group lies from that in all rows, in points. Only groups with at least
2% of the real rows count. The source's own differences are those of chance.
"""

import argparse

import numpy as np
import pandas as pd

import diffgen
from benchmarks.common import case, print_table
from benchmarks.reading import as_numbers, read_rows, read_spec

OUTCOMES = {"adult": None, "bank": None, "diabetes": None, "hmda": "deny"}
SMALLEST_GROUP, QUANTILES = 0.02, (0.2, 0.4, 0.6, 0.8)


def differences(rows, real, outcome, numbers):
    """One for each group. Both tables are as `as_numbers` gives them."""
    is_rare, found = rows[outcome] == real[outcome].value_counts().idxmin(), []
    for name in real.columns.drop(outcome):
        ours, theirs = rows[name], real[name]
        if name in numbers:
            edges = np.unique(theirs.quantile(QUANTILES, interpolation="lower"))
            ours, theirs = (own * 0 + np.searchsorted(edges, own) for own in (ours, theirs))
        shares = theirs.fillna(-1).value_counts(normalize=True)
        rates = is_rare.groupby(ours.fillna(-1)).mean()
        found += [*rates.reindex(shares.index[shares >= SMALLEST_GROUP]).dropna()]
    return 100 * abs(np.array(found) - is_rare.mean())


def one_run(folder, outcome, label):
    spec, source = read_spec(folder) | {"label": label}, read_rows(folder / "train.csv.gz")
    source[outcome] = np.random.default_rng().permutation(source[outcome])
    rows = diffgen.anonymize(source, diffgen.Spec.from_dict(spec | {"epsilon": 1}, folder)).rows()
    real, released = (as_numbers(own, spec, folder) for own in (source, rows))
    numbers = [name for name, column in spec["columns"].items() if "min" in column]
    ours, chance = (differences(own, real, outcome, numbers) for own in (released, real))
    return ours.mean(), ours.max(), chance.mean(), chance.max()


def main(words=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", default=list(OUTCOMES))
    parser.add_argument("--runs", type=int, default=6)
    args = parser.parse_args(words)
    figures = {}
    for name in args.cases:
        outcome = OUTCOMES.get(name) or read_spec(case(name))["label"]
        for label in (outcome, None):
            runs = [one_run(case(name), outcome, label) for _ in range(args.runs)]
            figures[name, "Yes" if label else "No"] = np.mean(runs, axis=0)
    figures["All", ""] = pd.DataFrame(figures).mean(axis=1)
    print_table(
        ["Case", "Label", "Mean difference", "Largest", "Source: mean", "Source: largest"],
        [[*key, *(f"{figure:.2f}" for figure in own)] for key, own in figures.items()],
    )


if __name__ == "__main__":
    main()
