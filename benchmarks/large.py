"""What more rows buy: python -m benchmarks.large [--runs N]

A made-up table of ten million rows, and its first 30,000, are each released at ε=1. The rows that
`diffgen release` would store are scored by `pairs` and `triples` of `benchmarks.scorers.fidelity`.
"""

import argparse
import time
from itertools import combinations

import numpy as np
import pandas as pd

import diffgen
from benchmarks.common import print_table
from benchmarks.scorers.fidelity import TRIPLES, Tables, as_codes

LARGE, SMALL = 10_000_000, 30_000
CATEGORIES = {"region": 8, "sex": 2, "school": 6, "job": 12, "plan": 3, "channel": 3, "offer": 3}
NUMBERS = {"age": (18, 90), "hours": (0, 80), "pay": (0, 400_000), "visits": (0, 40)}
NUMBERS |= {"cost": (0, 50_000)}
# Any two of these are independent, and together they nearly fix the third.
THREE_WAY = ("plan", "channel", "offer")


def made_up(rows):
    """Each category as its number. The links are the same for any number of rows."""
    links, rng = np.random.default_rng(0), np.random.default_rng(1)

    def given(parent, name):
        chances = links.dirichlet(np.ones(CATEGORIES[name]), parent.max() + 1)
        edges, points = chances.cumsum(axis=1).T[:-1], rng.random(rows)
        return sum((edge[parent] < points).astype(np.int8) for edge in edges)

    region, sex = given(np.zeros(rows, dtype=int), "region"), rng.integers(2, size=rows)
    age = 18 + 72 * rng.beta(2 + region / 8, 3.5)
    school = given(np.digitize(age, [30, 45, 65]), "school")
    job = given(2 * school + sex, "job")
    hours = rng.normal(links.uniform(25, 50, 12)[job] - 15 * (age > 65), 8)
    pay = (hours + 5) * rng.lognormal(links.normal(6.5, 0.4, 12)[job] + 0.06 * school, 0.4)
    plan, channel = rng.integers(3, size=(2, rows))
    offer = np.where(rng.random(rows) < 0.7, (plan + channel) % 3, rng.integers(3, size=rows))
    visits = rng.poisson(np.where(sex, 1 + age / 15, 6 - age / 20))
    cost = visits * rng.lognormal(5 + 0.4 * plan, 0.6)
    table = {"region": region, "sex": sex, "school": school, "job": job}
    table |= {"plan": plan, "channel": channel, "offer": offer}
    numbers = {"age": age, "hours": hours, "pay": pay, "visits": visits, "cost": cost}
    table |= {name: np.clip(own, *NUMBERS[name]) for name, own in numbers.items()}
    return pd.DataFrame({name: own.astype(np.int32) for name, own in table.items()})


def spec():
    columns = {name: {"values": list(map(str, range(n)))} for name, n in CATEGORIES.items()}
    columns |= {name: {"type": "integer", "min": a, "max": b} for name, (a, b) in NUMBERS.items()}
    keys = {"name": "large", "source": "large", "epsilon": 1, "unit": "row", "columns": columns}
    return diffgen.Spec.from_dict(keys)


def released(real):
    release = diffgen.anonymize(real, spec())
    return release.rows(release.stored_size).astype(int)


def scorer(real):
    """Gives any rows' distances from these, whose own tables are counted only once."""
    codes = as_codes(real, real, list(NUMBERS))
    tables, pairs, triples = (
        Tables(codes, codes[:1]),
        *(list(combinations(real, k)) for k in (2, 3)),
    )
    assert len(triples) <= TRIPLES
    true = {names: tables.shares(codes, names) for names in (*pairs, *triples)}

    def distances(rows):
        ours = as_codes(rows, real, list(NUMBERS))
        apart = {names: abs(true[names] - tables.shares(ours, names)).sum() / 2 for names in true}
        return {
            "pairs": np.mean([apart[pair] for pair in pairs]),
            "triples": np.mean([apart[triple] for triple in triples]),
            "three-way link": apart[THREE_WAY],
        }

    return distances


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    runs, whole, found = parser.parse_args().runs, made_up(LARGE), []
    scorers = {size: scorer(whole[:size]) for size in (SMALL, LARGE)}
    for size in (SMALL, LARGE) * runs:
        started = time.process_time()
        rows = released(whole[:size])
        seconds = time.process_time() - started
        for against in dict.fromkeys((size, LARGE)):
            place = {"Source": size, "Scored against": against}
            found.append(place | scorers[against](rows) | {"CPU s": seconds})
    means = pd.DataFrame(found).groupby(["Source", "Scored against"]).mean()
    lines = [
        [*(f"{n:,}" for n in sizes), *(f"{x:.4f}" for x in figures), f"{seconds:.0f}"]
        for sizes, *figures, seconds in means.itertuples()
    ]
    print_table([*means.index.names, *means.columns], lines)


if __name__ == "__main__":
    main()
