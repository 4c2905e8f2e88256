"""Related tables: python -m benchmarks.related [--runs N] [--epsilon E] [CASE...]

`households` and `students` are real, and `shop` is made up. Each is released at its spec's ε. The
first table has the measures of `benchmarks.scorers.tables`, and the shop's revenue. The second has
the margins of the questions of `benchmarks.scorers.joins`, as `diffgen ask` gives them: the random
ones, those about the strongest links, and those within each child table. The third has the means
and shares within each child table again, with the margins of the replicates' formula alone.
"""

import argparse
import math
from functools import partial

import pandas as pd

import diffgen
from benchmarks.common import case_of_tables, print_table
from benchmarks.reading import read_rows, read_spec
from benchmarks.scorers import joins
from benchmarks.scorers.tables import Frames, compare, layouts, shuffled
from benchmarks.shop import shop, shop_document
from diffgen.margins import estimate_from
from warehouse.asking.answering import Answer, answer
from warehouse.asking.in_memory import open_release

MEASURES = ("broken", "sizes", "children", "within", "across", "siblings")
TARGETS = {
    "households": (0, 0.02, 0.02, 0.03, 0.04, 0.10),
    "students": (0, 0.03, 0.04, 0.05, 0.07, 0.16),
}
CASES = (*TARGETS, "shop")
QUESTIONS = 20
# A group's size is unsure if its margin is more than this share of it.
UNSURE_SHARE = 0.5
REVENUE = "SELECT sum(amount) AS revenue FROM shop_lines_rows"


def read_case(name: str) -> tuple[Frames, dict]:
    if name == "shop":
        return shop(), shop_document()
    spec = read_spec(folder := case_of_tables(name))
    return {table: read_rows(folder / f"{table}.csv.gz") for table in layouts(spec)}, spec


def ask_tables(connection, spec: diffgen.Spec, query: str) -> Answer:
    return answer(
        connection, query.format(*(f"{spec.name}{t.prefix}_rows" for t in spec.table_specs))
    )


def by_formula(connection, release: diffgen.Release, query: str) -> Answer:
    """A question with no join, with the margins that `estimate` gives."""

    def run(text: str, suffix: str) -> pd.DataFrame:
        spec = release.spec
        tables = (f"released.{spec.name}_v1{own.prefix}_{suffix}" for own in spec.table_specs)
        return connection.sql(text.format(*tables)).df().set_index("g")

    each = query.replace("SELECT", "SELECT _replicate,", 1).replace("GROUP BY 1", "GROUP BY ALL")
    replicates = (own for _, own in run(each, "replicates").groupby("_replicate"))
    rows = run(query, "rows")
    value, margin = estimate_from(
        lambda answer: answer[rows.columns], rows, replicates, release.margin_factor
    )
    return Answer(value.join(margin.add_suffix("_margin")).reset_index(), {}, [])


def measure(name: str, runs: int, changed: dict[str, str]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A row for each run, and one for each figure that each run was asked."""
    real, keys = read_case(name)
    spec = diffgen.Spec.from_dict(keys | changed)
    typed, measures, figures = joins.typed_tables(real, keys), [], []
    fixed = {f"{name}, strong links": joins.strong_questions(typed, keys)}
    for table in list(layouts(keys))[1:]:
        fixed[f"{name}, within {table}"] = [*joins.questions_within(typed, keys, table)]
    for run in range(runs):
        release = diffgen.anonymize(real, spec)
        asked = {name: [*joins.questions(typed, keys, QUESTIONS, run)]} | fixed
        with open_release(release) as connection:
            ask = partial(ask_tables, connection, spec)
            for title, queries in asked.items():
                truths, ways = joins.true_answers(typed, queries), {"ask": ask}
                if "within" in title:
                    ways["formula"] = partial(by_formula, connection, release)
                for way, answered in ways.items():
                    found = joins.judged(queries, truths, answered)
                    covered = found.error <= found.margin
                    figures.append(found.assign(title=title, way=way, run=run, covered=covered))
            if name == "shop":
                (value, margin), true = ask(REVENUE).frame.iloc[0], real["lines"].amount.sum()
                measures.append({"error": value / true - 1, "margin": margin / true})
            else:
                measures.append(compare(release.all_rows(), real, keys))
    return pd.DataFrame(measures), pd.concat(figures, ignore_index=True)


def shown(figure: float) -> str:
    return f"{figure:.3f}".removeprefix("0") if figure else "0"


def fidelity_lines(name: str, runs: pd.DataFrame) -> list[list[str]]:
    real, keys = read_case(name)
    means, unlinked = runs.mean(), compare(shuffled(real, keys), real, keys)
    ours = [
        shown(means[measure]) if means[measure] <= target else f"**{shown(means[measure])}**"
        for measure, target in zip(MEASURES, TARGETS[name], strict=True)
    ]
    return [
        [name, "diffgen", *ours],
        ["", "Target", *map(shown, TARGETS[name])],
        ["", "Shuffled", *(shown(unlinked[measure]) for measure in MEASURES)],
    ]


def revenue_sentence(runs: pd.DataFrame) -> str:
    return (
        f"The shop's revenue was off by {runs.error.min():+.0%} to {runs.error.max():+.0%}, with a "
        f"median margin of ±{runs.margin.median():.0%}. It lay within a quarter of the truth in "
        f"{(runs.error.abs() <= 0.25).sum()} runs of {len(runs)}, and within its margin in "
        f"{(runs.error.abs() <= runs.margin).sum()}."
    )


def margin_line(name: str, figures: pd.DataFrame) -> list[str]:
    """Each question counts alike, however many groups it has."""
    by_question = figures.groupby(["kind", "run", "query"]).covered.mean()
    covered, by_run = by_question.groupby("kind").mean(), by_question.groupby("run").mean()
    shares = [*covered.reindex(joins.KINDS), by_question.mean(), by_run.min()]
    return [name, *map(coverage_cell, shares), width_cell(figures)]


def formula_line(name: str, figures: pd.DataFrame) -> list[str]:
    """Each mean or share counts alike, and an infinite margin counts as one that missed."""
    means = figures[figures.kind.isin(["avg", "share"])]
    cells = [name]
    for own in (means, means[means.size_margin > UNSURE_SHARE]):
        held = own.covered & (own.margin < math.inf)
        cells += [f"{len(own):,}", coverage_cell(held.mean()), width_cell(own)]
    return cells


def width_cell(figures: pd.DataFrame) -> str:
    return f"{figures.margin.median() / figures.error.median():.1f}" if len(figures) else ""


def coverage_cell(share: float) -> str:
    return "" if pd.isna(share) else f"{share:.2f}".removeprefix("0")


def main(words: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", default=list(CASES))
    parser.add_argument("--runs", type=int, default=10)
    parser.add_argument("--epsilon", help="in place of each spec's")
    args = parser.parse_args(words)
    if unknown := sorted(set(args.cases) - set(CASES)):
        parser.error(f"No such case: {', '.join(unknown)}. Choose from {', '.join(CASES)}.")
    if args.runs < 1:
        parser.error("--runs must be at least 1")
    changed = {"epsilon": args.epsilon} if args.epsilon else {}
    found = {name: measure(name, args.runs, changed) for name in args.cases}
    lines = [
        line for name in found if name in TARGETS for line in fidelity_lines(name, found[name][0])
    ]
    print_table(["Case", "Rows", *MEASURES], lines)
    print(f"\n{revenue_sentence(found['shop'][0])}\n" if "shop" in found else "")
    header = ["Case", *joins.KINDS, "All", "Worst release", "Width"]
    figures = pd.concat(own for _, own in found.values())
    asked, plain = (
        figures[figures.way == way].groupby("title", sort=False) for way in ("ask", "formula")
    )
    print_table(header, [margin_line(title, own) for title, own in asked])
    print()
    header = ["Case", "Means and shares", "Held", "Width", "In unsure groups", "Held", "Width"]
    print_table(header, [formula_line(title, own) for title, own in plain])


if __name__ == "__main__":
    main()
