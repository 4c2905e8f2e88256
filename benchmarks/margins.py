"""Whether margins hold, and how wide they are: python -m benchmarks.margins [CASE:EPSILON ...]

Each case is released, and then asked up to 800 questions as `diffgen ask` would answer them. Some
logistic regressions are fitted through `Release.estimate`. The truth is the whole source. Results
are kept in benchmarks/work, so delete those that a change outdates.
"""

import argparse
from functools import cache
from itertools import islice

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

from benchmarks.common import case, print_table, remembered
from benchmarks.reading import read_rows, read_spec, typed
from benchmarks.scorers import questions as scorer
from diffgen import Spec, anonymize
from warehouse.asking.answering import answer
from warehouse.asking.in_memory import open_release

CASES = ("hmda", "caravan", "nursery", "acs", "adult", "bank", "nist", "weighted", "diabetes")
# An error is taken to be at least this, so that an exact answer does not make any margin too wide.
LEAST_ERROR = 0.005
REGRESSIONS, PREDICTORS = 6, 5
# A strong effect changes the log odds by this much, for one standard deviation of its predictor.
STRONG_EFFECT = 0.5


def about_a_shape(kind, real, rng):
    """A group's median of a number, or its slope of one number on another."""
    names = list(rng.choice(scorer.numbers(real), 1 + (kind == "slope"), replace=False))
    where, inside = scorer.group(real, real.columns.difference(names), 2, rng)
    values, spreads = real.loc[inside, names].dropna().to_numpy(), real[names].std().to_numpy()
    if len(values) < scorer.SMALLEST_GROUP or not np.ptp(values, axis=0).all():
        return None
    if kind == "median":
        sql = f'median("{names[0]}"::DOUBLE) FILTER ({where})'
        return scorer.Question(kind, sql, np.median(values), spreads[0])
    sql = f'regr_slope("{names[1]}", "{names[0]}") FILTER ({where})'
    return scorer.Question(kind, sql, np.polyfit(*values.T, 1)[0], spreads[1] / spreads[0])


def questions(real):
    asked, rng = scorer.questions(real), np.random.default_rng(1)
    for kind in ("median", "slope")[: len(scorer.numbers(real))]:
        tries = (about_a_shape(kind, real, rng) for _ in range(scorer.TRIES_PER_KIND))
        asked += islice(filter(None, tries), scorer.QUESTIONS_PER_KIND)
    return asked


def answers(release, asked):
    """Each question's kind, error and margin."""
    found = []
    with open_release(release) as connection:
        for start in range(0, len(asked), scorer.QUESTIONS_PER_QUERY):
            batch = asked[start : start + scorer.QUESTIONS_PER_QUERY]
            figures = ", ".join(f"{own.sql} AS q{k}" for k, own in enumerate(batch))
            frame = answer(connection, f"SELECT {figures} FROM {release.spec.name}_rows").frame
            values, margins = frame.to_numpy(float, na_value=np.nan).reshape(-1, 2).T
            for own, value, margin in zip(batch, values, margins, strict=True):
                found.append([own.kind, abs(value - own.truth) / own.scale, margin / own.scale])
    return found


def coefficients(release, real):
    """Each coefficient's true value, its released one, and its margin.

    A number is taken by its rank in the source, and a category by its commonest value.
    """
    ranked = {name: np.sort(real[name].dropna()) for name in scorer.numbers(real)}

    def feature(rows, name):
        if name not in ranked:
            return rows[name].astype("string").isin(real[name].mode()[:1]).to_numpy(float)
        values = rows[name].to_numpy(float, na_value=np.nan)
        return np.searchsorted(ranked[name], np.nan_to_num(values, nan=ranked[name][0]), "right")

    true = {name: feature(real, name) for name in real}
    above = {name: np.mean(own > own.mean()) for name, own in true.items()}
    varied, rng = [name for name in real if 0.05 < above[name] < 0.95], np.random.default_rng(0)
    models = [rng.permutation(varied)[: 1 + PREDICTORS] for _ in range(REGRESSIONS)]

    def fitted(rows):
        z = {name: (feature(rows, name) - true[name].mean()) / true[name].std() for name in varied}
        fits = (
            LogisticRegression().fit(np.column_stack([z[name] for name in names]), z[outcome] > 0)
            for outcome, *names in models
        )
        return np.concatenate([fit.coef_[0] for fit in fits])

    return np.column_stack([fitted(real), *release.estimate(fitted)]).tolist()


@cache
def prepared(name):
    keys, rows = read_spec(case(name)), read_rows(case(name) / "train.csv.gz")
    real = typed(rows, keys["columns"])
    return keys, rows, real, questions(real)


def trial(name, epsilon, **changed):
    keys, rows, real, asked = prepared(name)
    release = anonymize(rows, Spec.from_dict(keys | {"epsilon": epsilon} | changed, case(name)))
    return {
        "factor": release.margin_factor,
        "answers": answers(release, asked),
        "coefficients": coefficients(release, real),
    }


def by_kind(found):
    """The share that is covered, the median error, and the median margin over that."""
    table = pd.DataFrame(found, columns=["kind", "error", "margin"]).fillna({"error": np.inf})
    table["covered"] = np.isfinite(table.error) & (table.error <= table.margin + 1e-9)
    kinds = table.groupby("kind", sort=False)
    kinds = kinds.agg({"covered": "mean", "error": "median", "margin": "median"})
    return kinds.assign(width=kinds.margin / kinds.error.clip(lower=LEAST_ERROR))


def regression_figures(found):
    true, released, margin = np.array(found).T
    strong = abs(true) >= STRONG_EFFECT
    clear = (np.sign(true) * released > margin)[strong].sum()
    return [f"{np.mean(abs(released - true) <= margin):.0%}", f"{clear} of {strong.sum()}"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    usual = [f"{name}:{epsilon}" for name in CASES for epsilon in (1, 5)]
    parser.add_argument("trials", nargs="*", default=usual, metavar="CASE:EPSILON")
    found = {
        own: remembered(f"margins-{own}", lambda own=own: trial(*own.split(":")))
        for own in parser.parse_args().trials
    }
    scores = pd.concat({own: by_kind(one["answers"]) for own, one in found.items()})

    def figures(own):
        return [f"{own.covered.mean():.1%}", f"{own.error.median():.3f}", f"{own.width.mean():.1f}"]

    header, kinds = ["Covered", "Error", "Width"], scores.groupby(level="kind", sort=False)
    print_table(["Question", *header], [[kind, *figures(own)] for kind, own in kinds])
    print()
    lines = []
    for own, one in found.items():
        regressions = regression_figures(one["coefficients"])
        lines.append([*own.split(":"), one["factor"], *figures(scores.loc[own]), *regressions])
    every = [own for one in found.values() for own in one["coefficients"]]
    lines.append(["All", "", "", *figures(scores), *regression_figures(every)])
    print_table(["Case", "ε", "Factor", *header, "Coefficients covered", "Strong and clear"], lines)


if __name__ == "__main__":
    main()
