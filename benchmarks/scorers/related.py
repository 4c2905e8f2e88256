"""Score released people, each with all of their rows, against the whole source.

    python -m benchmarks.scorers.related CASE_DIR ...

    --rows FILE              rows that anything produced (CSV), with the person's id
    --epsilon E [--runs N]   rows from diffgen.anonymize
    --real                   the source, which has no error

Prints one JSON line. Lower is better. All but the first two are total variation distances, with
numbers in ten bins.

    broken     people whose `constant` column varies, counted once for each such column
    sizes      the relative error in the number of rows or of people, whichever is worse
    children   a person's number of rows
    within     two columns of a row: the mean over all pairs
    across     a column with its person's number of rows
    siblings   a column, in a row and in the same person's next row

`across` and `siblings` are the mean over the quarter of columns that are most linked in the source.
Rows follow `order_by` where they have that column, and otherwise the order that they come in.
"""

from itertools import combinations

import numpy as np
import pandas as pd

import diffgen
from benchmarks.reading import read_rows, read_source, read_spec, typed
from benchmarks.scorers.command import options, print_mean

BINS = 10
# Where each class of a person's number of rows starts.
SIZE_CLASSES = [1, 2, 3, 4, 5, 7, 10, 15, 25, 50, 100]


def in_order(rows: pd.DataFrame, spec: dict) -> pd.DataFrame:
    def sortable(values: pd.Series) -> pd.Series:
        numbers = pd.to_numeric(values, errors="coerce")
        return numbers if numbers.notna().any() else values

    if spec.get("order_by") in rows:
        rows = rows.sort_values(spec["order_by"], kind="stable", key=sortable)
    return rows.reset_index(drop=True)


def coded(rows: pd.DataFrame, real: pd.DataFrame, spec: dict) -> pd.DataFrame:
    """Small integers: a number's bin among the real ones, or a category's place among them."""
    ours, truth = typed(rows, spec["columns"]), typed(real, spec["columns"])
    codes = {}
    for name, values in truth.items():
        if values.dtype == float:
            edges = np.unique(values.quantile(np.arange(1, BINS) / BINS, interpolation="lower"))
            places = np.searchsorted(edges, ours[name])
        else:
            places = pd.Index(values.dropna().unique()).get_indexer(ours[name])
        codes[name] = np.where(ours[name].isna(), -2, places)
    return pd.DataFrame(codes)


def shares(*columns: pd.Series) -> pd.Series:
    """The joint distribution of these columns, over the rows that have them all."""
    return pd.DataFrame(dict(enumerate(columns))).value_counts(normalize=True)


def tables(rows: pd.DataFrame, real: pd.DataFrame, spec: dict) -> dict[str, list[pd.Series]]:
    """The distributions that each measure compares."""
    rows = in_order(rows, spec)
    codes, person = coded(rows, real, spec), rows[spec["unit"]["column"]]
    counts = person.value_counts()
    size = pd.Series(np.digitize(counts, SIZE_CLASSES), counts.index)
    size_by_row, following = person.map(size), codes.groupby(person).shift(-1)
    return {
        "children": [shares(size)],
        "within": [shares(codes[a], codes[b]) for a, b in combinations(codes, 2)],
        "across": [shares(codes[name], size_by_row) for name in codes],
        "siblings": [shares(codes[name], following[name]) for name in codes],
    }


def distance(real: pd.Series, released: pd.Series) -> float:
    return float(real.sub(released, fill_value=0).abs().sum() / 2) if len(released) else 1.0


def strength(pair: pd.Series) -> float:
    """How far a pair of columns is from independent."""
    table = pair.unstack(fill_value=0).to_numpy()
    return float(np.abs(table - np.outer(table.sum(axis=1), table.sum(axis=0))).sum() / 2)


def compare(rows: pd.DataFrame, real: pd.DataFrame, spec: dict) -> dict[str, float]:
    person = spec["unit"]["column"]
    constants = [name for name, column in spec["columns"].items() if column.get("constant")]
    ratios = len(rows) / len(real), rows[person].nunique() / real[person].nunique()
    figures = {
        "broken": int((rows.groupby(person)[constants].nunique(dropna=False) > 1).sum().sum()),
        "sizes": max(abs(ratio - 1) for ratio in ratios),
    }
    ours = tables(rows, real, spec)
    for measure, truths in tables(real, real, spec).items():
        judged = list(zip(truths, ours[measure], strict=True))
        if measure in ("across", "siblings"):
            judged.sort(key=lambda both: -strength(both[0]))
            judged = judged[: max(2, len(judged) // 4)]
        figures[measure] = float(np.mean([distance(*both) for both in judged]))
    return figures


def main() -> None:
    args = options(__doc__, runs=3).parse_args()
    spec, real = read_spec(args.case), read_source(args.case)
    if args.epsilon:
        parsed = diffgen.Spec.from_dict(spec | {"epsilon": args.epsilon}, args.case)
        releases = [diffgen.anonymize(real, parsed).rows() for _ in range(args.runs)]
    else:
        releases = [read_rows(args.rows) if args.rows else real]
    print_mean([compare(rows, real, spec) for rows in releases])


if __name__ == "__main__":
    main()
