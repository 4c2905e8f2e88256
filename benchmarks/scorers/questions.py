"""Put an analyst's ordinary questions to released rows, and see how wrong the answers are.

    python -m benchmarks.scorers.questions CASE_DIR ...

    --rows FILE              rows that anything produced (CSV)
    --epsilon E [--runs N]   rows from diffgen.anonymize, with no label
    --real                   the training rows, which have no error

There are up to 100 questions of each kind, each about a group that one to three conditions pick.
The truth is the whole of the training rows. Prints one JSON line: each kind's median error, which
is relative for counts and sums, and otherwise in the column's standard deviations.

    count        the rows in a group of 100 or more
    small count  the rows in a smaller group
    share        the share of a group that meets a further condition
    contrast     that share less the whole table's, where the two really differ
    avg, sum     of a number, in a group

With a `weight` in the spec, each row, real or released, is repeated in proportion to it.
"""

import time
from dataclasses import dataclass
from itertools import islice

import duckdb
import numpy as np
import pandas as pd

from benchmarks.reading import read_rows, read_spec, typed
from benchmarks.scorers.command import options, print_mean, timed_release

QUESTIONS_PER_KIND, TRIES_PER_KIND, QUESTIONS_PER_QUERY = 100, 10_000, 50
SMALLEST_GROUP = 100
# How often a row of the real mean weight is repeated. More rounds less, and takes longer.
COPIES = 4


@dataclass(frozen=True)
class Question:
    """An SQL aggregate, its true answer, and the unit in which its error is given."""

    kind: str
    sql: str
    truth: float
    scale: float


def population(rows: pd.DataFrame, spec: dict, real: pd.DataFrame) -> pd.DataFrame:
    """The typed rows, with any survey weight turned into repeats."""
    if weight := spec.get("weight"):
        copies = COPIES * rows[weight].astype(float) / real[weight].astype(float).mean()
        rounded = (copies + np.random.default_rng(0).random(len(rows))).astype(int)
        rows = rows.loc[rows.index.repeat(rounded)]
    columns = {name: column for name, column in spec["columns"].items() if name != weight}
    return typed(rows.reset_index(drop=True), columns)


def numbers(real: pd.DataFrame) -> list[str]:
    return [name for name in real if real[name].dtype == float]


def condition(real: pd.DataFrame, name: str, rng: np.random.Generator) -> tuple[str, np.ndarray]:
    """On a category, one value, as often rare as common. On a number, one side of a real value."""
    values = real[name].dropna()
    if values.dtype != float:
        value = rng.choice(values.unique() if rng.random() < 0.5 else values.to_numpy())
        literal = value.replace("'", "''")
        matches = (real[name] == value).to_numpy(bool, na_value=False)
        return f"\"{name}\"::VARCHAR = '{literal}'", matches
    value = float(rng.choice(values.to_numpy()))
    if rng.random() < 0.5:
        return f'"{name}" <= {value}', (real[name] <= value).to_numpy()
    return f'"{name}" > {value}', (real[name] > value).to_numpy()


def group(
    real: pd.DataFrame, among: pd.Index, most: int, rng: np.random.Generator
) -> tuple[str, np.ndarray]:
    """Conditions on up to `most` of these columns, as SQL and as a mask of the real rows."""
    names = rng.choice(among, rng.integers(1, most + 1), replace=False)
    texts, masks = zip(*(condition(real, name, rng) for name in names), strict=True)
    return " AND ".join(texts), np.all(masks, axis=0)


def about_a_count(kind: str, real: pd.DataFrame, rng: np.random.Generator) -> Question | None:
    where, inside = group(real, real.columns, 3, rng)
    size = inside.sum()
    fits = size >= SMALLEST_GROUP if kind == "count" else 0 < size < SMALLEST_GROUP
    return Question(kind, f"count(*) FILTER ({where})", size, size) if fits else None


def about_a_share(kind: str, real: pd.DataFrame, rng: np.random.Generator) -> Question | None:
    name = rng.choice(real.columns)
    where, inside = group(real, real.columns.difference([name]), 2, rng)
    test, passed = condition(real, name, rng)
    if not 0.02 < passed.mean() < 0.98 or inside.sum() < SMALLEST_GROUP:
        return None
    share = f"avg(coalesce({test}, false)::INT)"
    if kind == "share":
        return Question(kind, f"{share} FILTER ({where})", passed[inside].mean(), passed.std())
    gap = passed[inside].mean() - passed.mean()
    if abs(gap) <= 0.3 * passed.std():
        return None
    return Question(kind, f"{share} FILTER ({where}) - {share}", gap, passed.std())


def about_a_number(kind: str, real: pd.DataFrame, rng: np.random.Generator) -> Question | None:
    name = rng.choice(numbers(real))
    where, inside = group(real, real.columns.difference([name]), 2, rng)
    values = real.loc[inside, name].dropna().to_numpy()
    if len(values) < SMALLEST_GROUP or not values.std():
        return None
    sql = f'{kind}("{name}"::DOUBLE) FILTER ({where})'
    if kind == "sum":
        return Question(kind, sql, values.sum(), np.abs(values).sum())
    return Question(kind, sql, values.mean(), real[name].std())


def questions(real: pd.DataFrame) -> list[Question]:
    """The same for the same rows. A draw whose group does not suit its kind is passed over."""
    kinds = dict.fromkeys(("count", "small count"), about_a_count)
    kinds |= dict.fromkeys(("share", "contrast"), about_a_share)
    if numbers(real):
        kinds |= dict.fromkeys(("avg", "sum"), about_a_number)
    rng, found = np.random.default_rng(0), []
    for kind, draw in kinds.items():
        tries = (draw(kind, real, rng) for _ in range(TRIES_PER_KIND))
        # One more is drawn than is kept: the measured figures are for that sequence of draws.
        found += list(islice(filter(None, tries), QUESTIONS_PER_KIND + 1))[:QUESTIONS_PER_KIND]
    return found


def median_errors(asked: list[Question], rows: pd.DataFrame) -> dict[str, float]:
    """By kind of question. No answer, as for the average of an empty group, is infinitely wrong."""
    answers = []
    with duckdb.connect() as connection:
        connection.from_df(rows).create("released")
        for start in range(0, len(asked), QUESTIONS_PER_QUERY):
            batch = ", ".join(each.sql for each in asked[start : start + QUESTIONS_PER_QUERY])
            answers += connection.execute(f"SELECT {batch} FROM released").fetchone()
    table = pd.DataFrame(asked)
    errors = (np.array(answers, dtype=float) - table.truth).abs().fillna(np.inf) / table.scale
    return errors.groupby(table.kind, sort=False).median().to_dict()


def main() -> None:
    args = options(__doc__, runs=5).parse_args()
    spec, real = read_spec(args.case), read_rows(args.case / "train.csv.gz")
    if args.epsilon:
        keys = spec | {"epsilon": args.epsilon, "label": None}
        releases = [timed_release(args.case, keys, time.process_time)[0] for _ in range(args.runs)]
    else:
        releases = [read_rows(args.rows) if args.rows else real]
    asked = questions(population(real, spec, real))
    print_mean([median_errors(asked, population(rows, spec, real)) for rows in releases])


if __name__ == "__main__":
    main()
