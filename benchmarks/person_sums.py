"""How well a total covers all of people's rows: python -m benchmarks.person_sums

It takes the steps that a release does for its only total, and draws no rows. The tables are made
up, but for those of `--diabetes`, which needs that case.
"""

import argparse

import numpy as np
import pandas as pd

from benchmarks.common import case, print_table
from diffgen import Spec
from diffgen.methods.release_steps import SHARES
from diffgen.methods.sums.method import SumMethod
from diffgen.methods.whole_counts import measure_sizes
from diffgen.privacy.budget import release_budget
from diffgen.privacy.frame import FrameCounter
from diffgen.privacy.meter import Meter
from diffgen.synthesis.totals import total_frame

PEOPLE, PANEL, BOUND = 8000, 3000, 200_000
AMOUNT = {"type": "real", "min": 0, "max": BOUND, "decimals": 2}


def made_up_tables():
    rng, place = np.random.default_rng(7), np.arange(PEOPLE)

    def table(rows, levels, groups=1):
        person = np.repeat(np.arange(len(rows)), rows)
        x = (levels[person] * rng.lognormal(0, 0.6, len(person))).clip(0, BOUND).round(2)
        return pd.DataFrame(
            {"x": x, "g": rng.integers(0, groups, len(x)), "person": person}
        ), AMOUNT

    def sizes(sigma):
        return np.ceil(rng.lognormal(0.7, sigma, PEOPLE)).astype(int)

    def heavy(people, groups=1):
        return table(np.where(place < people, 400, sizes(0.5)), np.full(PEOPLE, 400), groups)

    panel = rng.integers(28, 33, PANEL), rng.lognormal(6, 0.3, PANEL)
    skewed = sizes(1.2), rng.lognormal(4, 1, PEOPLE)
    pareto = np.ceil(2 * rng.pareto(1.5, PEOPLE)).astype(int), rng.lognormal(4, 0.7, PEOPLE)
    return {
        "A panel of 3,000, with about 30 rows each": table(*panel),
        "The panel, 30 groups": table(*panel, 30),
        "Skewed rows and spending": table(*skewed),
        "Skewed, 3 groups": table(*skewed, 3),
        "Pareto rows, α = 1.5": table(*pareto),
        "60 heavy people": heavy(60),
        "200 heavy people, each over 20 groups": heavy(200, 20),
        "100 heavy people, each over 20 groups": heavy(100, 20),
        "5 heavy people": heavy(5),
    }


def diabetes_tables():
    stays = pd.read_csv(case("diabetes") / "train.csv.gz")

    def table(name, bound, by=None):
        groups = pd.factorize(stays[by])[0] if by else 0
        frame = pd.DataFrame({"x": stays[name], "g": groups, "person": stays.patient_nbr})
        return frame, {"type": "integer", "min": 0, "max": bound}

    return {
        "Diabetes: days in hospital": table("time_in_hospital", 14),
        "Diabetes: days, by 10 ages": table("time_in_hospital", 14, "age"),
        "Diabetes: earlier stays": table("number_inpatient", 30),
        "Diabetes: earlier emergencies": table("number_emergency", 100),
    }


def measure_total(spec, counter):
    meter = Meter(budget := release_budget(spec))
    own = meter.set_aside(budget * SHARES.clipped_total)
    known = measure_sizes(spec.table, counter, meter, budget)
    total = SumMethod(spec.table, spec.totals[0]).run(counter, own, known)[-1]
    return total_frame(spec.domain, total)


def line(title, frame, x, epsilon, runs, **keys):
    groups, true = int(frame.g.max()) + 1, frame.groupby("g").x.sum().to_numpy()
    spec = Spec.from_dict(
        {"name": "sums", "source": "sums", "epsilon": epsilon, "unit": {"column": "person"}}
        | {"columns": {"x": x, "g": {"values": list(range(max(groups, 2)))}}}
        | {"totals": [{"of": "x", "by": ["g"] if groups > 1 else []}]}
        | keys
    )
    counter = FrameCounter.of(frame, spec.schema)
    found = [measure_total(spec, counter) for _ in range(runs)]
    sums, margins = (np.array([own[key] for own in found]) for key in ("_noisy_sum", "_sum_margin"))
    errors = np.abs(sums - true)
    shares = np.median(errors / true), *np.quantile(margins / true, [0.5, 0.9])
    return [title, epsilon, f"{(errors <= margins).mean():.0%}", *(f"{s:,.1%}" for s in shares)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--epsilon", nargs="+", default=["1"])
    parser.add_argument("--diabetes", action="store_true")
    asked = parser.parse_args()
    tables = made_up_tables() | (diabetes_tables() if asked.diabetes else {})
    print_table(
        ["Table", "ε", "Covered", "Median error", "Median margin", "90th percentile"],
        [
            line(title, *table, epsilon, asked.runs)
            for epsilon in asked.epsilon
            for title, table in tables.items()
        ],
    )


if __name__ == "__main__":
    main()
