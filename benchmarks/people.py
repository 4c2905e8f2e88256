"""Whether figures stand for the whole source: python -m benchmarks.people [--runs N] [CASE...]

`diabetes` has a patient as the unit, `weighted` has survey weights, and `stays` has made-up
patients with their stays in order. Each is released at its spec's ε, with no label. The measures
are those of `benchmarks.scorers.questions` and `benchmarks.scorers.related`. Nothing is kept.
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

import diffgen
from benchmarks.common import case, print_table, whole_case
from benchmarks.reading import read_rows, read_source, read_spec
from benchmarks.scorers.questions import median_errors, population, questions
from benchmarks.scorers.related import compare

Figures = dict[str, float]


@dataclass(frozen=True)
class Target:
    """How far a figure may lie from the source's own: as a share of that, if `relative`."""

    tolerance: float
    style: str = ".3f"
    relative: bool = False

    def is_met(self, figure: float, truth: float) -> bool:
        return abs(figure - truth) <= self.tolerance * (truth if self.relative else 1)

    def show(self, figure: float) -> str:
        text = format(figure, self.style)
        return text.removeprefix("0") if self.style == ".3f" else text

    def describe(self, truth: float) -> str:
        if self.relative:
            return f"±{self.tolerance:.0%}"
        return ("±" if truth else "") + self.show(self.tolerance)


TARGETS = {
    "diabetes": {
        "Stays": Target(0.02, ",.0f", relative=True),
        "Readmitted early, %": Target(0.7, ".2f"),
        "Stays after 3 or more earlier ones": Target(0.15, ",.0f", relative=True),
        "count": Target(0.03),
        "sum": Target(0.05),
    },
    "weighted": {"count": Target(0.05), "sum": Target(0.07), "Over 64, %": Target(1, ".2f")},
    "stays": {
        "broken": Target(0, ".0f"),
        "sizes": Target(0.02),
        "children": Target(0.02),
        "within": Target(0.025),
        "across": Target(0.035),
        "siblings": Target(0.12),
    },
}
RUNS = {"diabetes": 10, "weighted": 10, "stays": 5}


def hospital_figures(rows: pd.DataFrame) -> Figures:
    return {
        "Stays": len(rows),
        "Readmitted early, %": 100 * (rows.readmitted == "<30").mean(),
        "Stays after 3 or more earlier ones": (rows.number_inpatient.astype(int) >= 3).sum(),
    }


def census_figures(rows: pd.DataFrame) -> Figures:
    weights = rows.PWGTP.astype(float)
    return {"Over 64, %": 100 * weights[rows.AGEP.astype(int) > 64].sum() / weights.sum()}


def releases(real: pd.DataFrame, folder: Path, runs: int) -> Iterator[pd.DataFrame]:
    spec = diffgen.Spec.from_dict(read_spec(folder) | {"label": None}, folder)
    return (diffgen.anonymize(real, spec).rows() for _ in range(runs))


def folder_of(name: str) -> Path:
    return whole_case(name) if name == "stays" else case(name)


def measure(name: str, runs: int) -> tuple[Figures, list[Figures]]:
    """The source's own figures, where an error is 0, and each release's."""
    folder = folder_of(name)
    spec = read_spec(folder)
    if name == "stays":
        real = read_source(folder)
        return {}, [compare(rows, real, spec) for rows in releases(real, folder, runs)]
    real = read_rows(folder / "train.csv.gz")
    asked = questions(population(real, spec, real))
    figures = hospital_figures if name == "diabetes" else census_figures
    return figures(real), [
        figures(rows) | median_errors(asked, population(rows, spec, real))
        for rows in releases(real, folder, runs)
    ]


def lines(name: str, truths: Figures, runs: list[Figures]) -> Iterator[list[str]]:
    for figure, target in TARGETS[name].items():
        found, truth = pd.DataFrame(runs)[figure], truths.get(figure, 0)
        yield [
            name,
            figure,
            target.show(truth) if figure in truths else "",
            target.show(found.mean()),
            target.show(found.std()) if len(found) > 1 else "",
            f"{target.show(found.min())} to {target.show(found.max())}",
            target.describe(truth),
            "Yes" if target.is_met(found.mean(), truth) else "**No**",
        ]


def main(words: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", default=list(TARGETS))
    parser.add_argument("--runs", type=int, help="by default 10, and 5 for stays")
    args = parser.parse_args(words)
    if unknown := sorted(set(args.cases) - set(TARGETS)):
        parser.error(f"No such case: {', '.join(unknown)}. Choose from {', '.join(TARGETS)}.")
    if args.runs is not None and args.runs < 1:
        parser.error("--runs must be at least 1")
    for name in args.cases:
        folder_of(name)  # A missing case stops the run now, and not minutes into it.
    rows = [
        row for name in args.cases for row in lines(name, *measure(name, args.runs or RUNS[name]))
    ]
    print_table(["Case", "Figure", "Source", "Mean", "SD", "Range", "Target", "Met"], rows)


if __name__ == "__main__":
    main()
