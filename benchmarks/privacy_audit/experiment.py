"""Run one subject many times on two neighbouring tables.

Some runs pick the event that best tells the tables apart, and fresh runs bound how much likelier it
is under one than the other, once δ is taken off. The logarithm of that is a lower confidence bound
on ε at the claimed δ, so a bound above the claim shows a fault.

That takes thousands of runs to see noise of the wrong width. So the same runs also weigh each
count's noise and each choice, against the scale that was claimed. An auditor who made the tables
knows the true counts and scores.
"""

from collections import Counter
from unittest import mock

import numpy as np
from scipy.special import logsumexp
from scipy.stats import beta

from benchmarks.privacy_audit import chances
from benchmarks.privacy_audit.faults import FAULTS, NO_NOISE
from benchmarks.privacy_audit.subjects import EPSILON, PAIRS, SUBJECTS, make_spec
from diffgen.privacy.frame import FrameCounter
from diffgen.privacy.meter import Meter
from diffgen.schema.axes import count_codes

FALSE_ALARM = 1e-8
# The rivals to a claimed scale of noise, as multiples of it.
OTHER_WIDTHS = (NO_NOISE, 0.25, 0.5, 0.8, 1.25, 2, 4)
# How many of a run's choices an event may look at.
PICKS_SEEN = 4


def trials():
    """Every subject, pair and fault that go together, as a table's rows would have them."""
    return [
        (subject, pair, name)
        for name, fault in FAULTS.items()
        for pair in ([fault.pair] if fault.pair else PAIRS)
        for subject in fault.subjects
        if pair in SUBJECTS[subject].pairs
    ]


class Experiment:
    """`drawn` counts the tables of each kind of noise, and the choices whose scores differed."""

    def __init__(self, subject, pair, fault="none"):
        self.subject, self.pair, self.fault = subject, pair, FAULTS[fault]
        self.frames = PAIRS[pair].frames()
        self.spec = make_spec(subject, pair)
        self.codes = [FrameCounter.of(frame, self.spec.schema).codes for frame in self.frames]
        self.log_ratios = {kind: np.zeros(len(OTHER_WIDTHS)) for kind in ("counts", "choices")}
        self.drawn = Counter()
        self._picks = []

    def observe(self, side, runs):
        """What an onlooker sees in each run, as a few numbers."""
        frame, spec, choose = self.frames[side], self.spec, Meter.choose
        if self.fault.reads_bounds:
            spec = make_spec(self.subject, self.pair, int(frame["x0"].max()))
        reading = spec.by_row() if self.fault.keeps_all_rows else spec
        counter = FrameCounter.of(frame, reading.schema)

        def watched(meter, groups, *arguments, **keys):
            groups = [scores * self.fault.score_units for scores in groups]
            picks = choose(meter, groups, *arguments, **keys)
            self._weigh_choice(groups, picks, meter.steps[-1], keys.get("per_unit", 1))
            return picks

        with self.fault.in_the_mechanisms(), mock.patch.object(Meter, "choose", watched):
            return np.array([self._seen(spec, counter, side) for _ in range(runs)])

    def _seen(self, spec, counter, side):
        self._picks = []
        evidence, shown, totals = 0.0, 0, []
        for table in SUBJECTS[self.subject].draw(spec, counter):
            (true,) = counter.counts([table.axes])
            kept = (true > 0) | (not self.fault.hides_empty_cells)
            shown += kept.sum()
            totals.append(table.counts.sum())
            if spec is self.spec:
                evidence += self._weigh_counts(table.counts * kept, table, side)
        first_total = totals[0] if totals else 0
        picks = [*self._picks, *[-1] * PICKS_SEEN][:PICKS_SEEN]
        return round(evidence, 6), shown, spec.columns[0].scale.high, first_total, *picks

    def _weigh_counts(self, counts, table, side):
        """Returns how much likelier the counts are under the larger table, as a logarithm."""
        scale, gaussian = table.noise.scale, table.noise.gaussian
        noises = [counts - count_codes(codes, table.axes) for codes in self.codes]
        self.drawn["Gaussian tables" if gaussian else "Laplace tables"] += 1
        self._weigh("counts", lambda width: chances.of_noise(noises[side], scale * width, gaussian))
        without, within = (chances.of_noise(noise, scale, gaussian) for noise in noises)
        return within - without

    def _weigh_choice(self, groups, picks, step, per_unit):
        scale, exponential = step.scale * per_unit, step.mechanism == "exponential"
        self._picks += picks
        real = [(s, pick) for s, pick in zip(groups, picks, strict=True) if s.max() > s.min()]
        self.drawn["choices"] += len(real)
        self._weigh(
            "choices",
            lambda width: sum(chances.of_pick(*one, scale * width, exponential) for one in real),
        )

    def _weigh(self, kind, log_chance):
        self.log_ratios[kind] += np.array(list(map(log_chance, OTHER_WIDTHS))) - log_chance(1)

    def lower_bound(self, runs):
        """Above the true ε at the spec's δ with a chance of at most FALSE_ALARM."""
        practice = [self.observe(side, runs // 4) for side in (0, 1)]
        events = [
            (feature, level, sign, likelier)
            for feature, values in enumerate(np.vstack(practice).T)
            for level in np.unique(np.quantile(values, np.linspace(0, 1, 41), method="nearest"))
            for sign in (1, -1)
            for likelier in (0, 1)
        ]
        delta = float(self.spec.delta)
        best = max(events, key=lambda event: bound(event, practice, delta))
        return max(0.0, bound(best, [self.observe(side, runs) for side in (0, 1)], delta))

    def noise_is_wrong(self):
        """From all runs so far. True of honest noise with a chance of at most FALSE_ALARM.

        Each scale is fixed before its noise is drawn. So a likelihood ratio against the claimed
        scales has a mean of at most 1, as has the mean of several, and Markov's inequality applies.
        """
        ratios = np.concatenate(list(self.log_ratios.values()))
        return logsumexp(ratios) - np.log(len(ratios)) > -np.log(FALSE_ALARM)

    def finds_a_fault(self, runs):
        return self.lower_bound(runs) > EPSILON or self.noise_is_wrong()


def bound(event, seen, delta):
    """Clopper and Pearson's bounds on the two chances, each allowed half of the false alarms."""
    feature, level, sign, likelier = event
    hits = [int((sign * side[:, feature] >= sign * level).sum()) for side in seen]
    more, fewer, runs = hits[likelier], hits[1 - likelier], len(seen[0])
    low = beta.ppf(FALSE_ALARM / 2, more, runs - more + 1) if more else 0
    high = beta.isf(FALSE_ALARM / 2, fewer + 1, runs - fewer) if fewer < runs else 1
    return float(np.log(max(low - delta, 1e-300) / high))
