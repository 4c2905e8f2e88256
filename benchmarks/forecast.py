"""Forecast margins of `plan --ask`, over those of real releases: python -m benchmarks.forecast

Each question groups by a category, and asks for a count, a share and a mean. A question's margin is
the median over its groups. The table has the median ratio over the questions, and the quartiles.
The earlier release that stands in is one of the same rows, at ε=1.
"""

import argparse
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd

import diffgen
from benchmarks.common import case, print_table
from benchmarks.reading import read_rows
from flows.steward.forecasting import forecast_figures
from flows.steward.stand_in_source import find_stand_in, roughened

CASES = ("hmda", "acs", "adult")
EPSILONS = (Fraction(1), Fraction(4))
QUESTIONS = 12


def questions(spec):
    """One query that asks them all."""
    rng, parts = np.random.default_rng(0), []
    categories = [column for column in spec.columns if column.scale is None]
    numbers = [column.name for column in spec.columns if column.is_amount]
    for number in range(QUESTIONS):
        by, other = (categories[i] for i in rng.permutation(len(categories))[:2])
        half = ", ".join("'" + value.replace("'", "''") + "'" for value in other.values[::2])
        parts.append(
            f'SELECT {number} AS question, "{by.name}"::VARCHAR AS value, count(*) AS count, '
            f'avg(("{other.name}"::VARCHAR IN ({half}))::INT) AS share, '
            f'avg("{rng.choice(numbers)}") AS mean FROM {spec.name}_rows GROUP BY 2'
        )
    return " UNION ALL ".join(parts)


def margins(stand_in, sql):
    """For each kind of figure and each question, its margin at each ε."""
    figures = forecast_figures(stand_in, sql, EPSILONS)
    keys = [[own["name"] for own in figures], [own["group"]["question"] for own in figures]]
    found = pd.DataFrame([own["margins"] for own in figures], keys, EPSILONS, dtype=float)
    return found.groupby(level=[0, 1]).median()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=CASES)
    lines = []
    for name in parser.parse_args().cases:
        spec = diffgen.Spec.from_file(case(name) / "spec.yaml").with_epsilon(1)
        rows, sql = read_rows(case(name) / "train.csv.gz"), questions(spec)
        made_up = find_stand_in(spec, Path("absent.public.duckdb"), None, len(rows))
        real = margins(replace(made_up, rows=rows), sql)
        released = diffgen.anonymize(rows, spec).rows()
        released = roughened(spec, released, np.arange(len(released)), len(released))[0]
        earlier = replace(made_up, rows=released, total=len(released), earlier=name)
        for title, stand_in in (("Earlier release", earlier), ("Made up", made_up)):
            ratios = (margins(stand_in, sql) / real).groupby(level=0)
            low, middle, high = (ratios.quantile(q) for q in (0.25, 0.5, 0.75))
            for epsilon in EPSILONS:
                cells = [
                    f"{middle[epsilon][k]:.2f} ({low[epsilon][k]:.2f} to {high[epsilon][k]:.2f})"
                    for k in ("count", "share", "mean")
                ]
                lines.append([name, title, epsilon, *cells])
    print_table(["Case", "Stand-in", "ε", "Count", "Share", "Mean"], lines)


if __name__ == "__main__":
    main()
