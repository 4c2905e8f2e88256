"""Measure privacy from outside: python -m benchmarks.privacy_audit [RUNS]

A method runs many times on two neighbouring tables. Some runs pick the event that best tells the
tables apart, and fresh runs bound how much likelier it is under one than the other. The logarithm
of that is a lower confidence bound on ε, so a bound above the claim shows a fault.

That takes thousands of runs to see noise of the wrong width. So the same runs also weigh each
count's noise, which an auditor who made the tables knows, against the scale that was claimed.
"""

import sys
from dataclasses import dataclass
from functools import cache
from unittest import mock

import numpy as np
import pandas as pd
from scipy.special import logsumexp
from scipy.stats import beta

from benchmarks.common import print_table
from diffgen import Spec
from diffgen.domain.axes import count_codes
from diffgen.methods.releasing import draw_tables
from diffgen.privacy import mechanisms
from diffgen.privacy.frame import FrameCounter

EPSILON = 2
FALSE_ALARM = 1e-8
# The rivals to a claimed scale of noise, as multiples of it.
OTHER_WIDTHS = np.array([0.25, 0.5, 0.8, 1.25, 2, 4])
METHODS = {
    "paper, max": {"method": "paper", "specializations": 1, "score": "max"},
    "paper, infogain": {"method": "paper", "specializations": 1, "score": "infogain"},
    "adaptive": {"method": "adaptive"},
}
CROWD = [(n, n % 3, "no") for n in range(30)]
# The smaller table, and the rows of one more privacy unit.
PAIRS = {
    "empty against one row": ([], [(99, 1, "no")]),
    "an outlier": (CROWD, [(99, 7, "no")]),
    "a rare class": (CROWD, [(99, 0, "yes")]),
    "a person with many rows": (CROWD, [(99, 7, "yes")] * 25),
}
# Each fault, and the pair of tables on which it shows.
FAULTS = {
    "half the noise": "a rare class",
    "empty cells left out": "a rare class",
    "bounds from the data": "an outlier",
    "a person's rows not bounded": "a person with many rows",
}


@cache
def make_spec(method, pair, top=7):
    unit = {"column": "person", "max_rows": 2} if "person" in pair else "row"
    columns = {
        "x": {"type": "integer", "min": 0, "max": top, "bands": 4},
        "y": {"values": ["no", "yes"]},
    }
    keys = {"name": "t", "source": "t", "epsilon": EPSILON, "unit": unit, "label": "y"}
    return Spec.from_dict(keys | METHODS[method] | {"columns": columns})


@dataclass
class Experiment:
    method: str
    pair: str
    fault: str | None = None

    def __post_init__(self):
        base, extra = PAIRS[self.pair]
        self.frames = [
            pd.DataFrame(rows, columns=["person", "x", "y"]) for rows in (base, base + extra)
        ]
        self.spec = make_spec(self.method, self.pair)
        self.codes = [FrameCounter.of(frame, self.spec.domain).codes for frame in self.frames]
        self.log_ratios = np.zeros(len(OTHER_WIDTHS))

    def observe(self, side, runs):
        """What an onlooker sees in each run, as a few numbers."""
        frame, spec = self.frames[side], self.spec
        if self.fault == "bounds from the data":
            spec = make_spec(self.method, self.pair, int(frame["x"].max()))
        reading = spec
        if self.fault == "a person's rows not bounded":
            reading = spec.by_row()
        counter, laplace = FrameCounter.of(frame, reading.domain), mechanisms.integer_laplace

        def halved(scale):
            noise = laplace(scale / 2)
            return type("Lying", (), {"map": laplace(scale).map, "__call__": noise.__call__})()

        with mock.patch.object(
            mechanisms, "integer_laplace", halved if self.fault == "half the noise" else laplace
        ):
            return np.array([self._seen(spec, counter, side) for _ in range(runs)])

    def _seen(self, spec, counter, side):
        tables, _ = draw_tables(spec, counter)
        evidence, shown = 0.0, 0
        for table in tables:
            (true,) = counter.counts([table.axes])
            kept = (true > 0) | (self.fault != "empty cells left out")
            counts, shown = table.counts * kept, shown + kept.sum()
            if spec is self.spec:
                without, within = (count_codes(codes, table.axes) for codes in self.codes)
                gaps = np.abs(counts - without) - np.abs(counts - within)
                evidence += gaps.sum() / table.noise.scale
                noise = counts - (without, within)[side]
                self.log_ratios += _log_chance(noise, OTHER_WIDTHS * table.noise.scale)
                self.log_ratios -= _log_chance(noise, table.noise.scale)
        return round(evidence, 6), shown, spec.columns[0].scale.high, tables[0].counts.sum()

    def lower_bound(self, runs):
        """Above the true ε with a chance of at most FALSE_ALARM."""
        practice = [self.observe(side, runs // 4) for side in (0, 1)]
        events = [
            (feature, level, sign, likelier)
            for feature, values in enumerate(np.vstack(practice).T)
            for level in np.unique(np.quantile(values, np.linspace(0, 1, 41), method="nearest"))
            for sign in (1, -1)
            for likelier in (0, 1)
        ]
        best = max(events, key=lambda event: _bound(event, practice))
        return max(0.0, _bound(best, [self.observe(side, runs) for side in (0, 1)]))

    def noise_is_wrong(self):
        """From all runs so far. True of honest noise with a chance of at most FALSE_ALARM.

        Each scale is fixed before its noise is drawn. So a likelihood ratio against the claimed
        scales has a mean of 1, as has the mean of several, and Markov's inequality applies.
        """
        return logsumexp(self.log_ratios) - np.log(len(OTHER_WIDTHS)) > -np.log(FALSE_ALARM)

    def finds_a_fault(self, runs):
        return self.lower_bound(runs) > EPSILON or self.noise_is_wrong()


def _log_chance(noise, scale):
    """Under the discrete Laplace distribution."""
    return noise.size * np.log(np.tanh(0.5 / scale)) - np.abs(noise).sum() / scale


def _bound(event, seen):
    """Clopper and Pearson's bounds on the two chances, each allowed half of the false alarms."""
    feature, level, sign, likelier = event
    hits = [int((sign * side[:, feature] >= sign * level).sum()) for side in seen]
    more, fewer, runs = hits[likelier], hits[1 - likelier], len(seen[0])
    low = beta.ppf(FALSE_ALARM / 2, more, runs - more + 1) if more else 1e-300
    high = beta.isf(FALSE_ALARM / 2, fewer + 1, runs - fewer) if fewer < runs else 1
    return float(np.log(low / high))


def main(runs):
    trials = [(pair, None) for pair in PAIRS] + [(pair, fault) for fault, pair in FAULTS.items()]
    rows = []
    for pair, fault in trials:
        experiments = [Experiment(method, pair, fault) for method in METHODS]
        found = (f"{e.lower_bound(runs):.2f}{'*' * int(e.noise_is_wrong())}" for e in experiments)
        rows.append([pair, fault or "none", *found])
        print(*rows[-1], file=sys.stderr)
    print(f"Lower bounds on ε, against a claim of {EPSILON}, from {runs:,} runs on each table:\n")
    print_table(["Neighbours", "Planted fault", *METHODS], rows)
    print("\nA star marks noise that is not of the scale claimed.")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 3000)
