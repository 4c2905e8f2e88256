"""Run one subject many times on two neighbouring tables.

Some runs pick the event that best tells the tables apart, and fresh runs bound how much likelier it
is under one than the other, once δ is taken off. The logarithm of that is a lower confidence bound
on ε at the claimed δ, so a bound above the claim shows a fault.

That takes thousands of runs to see noise of the wrong width. So the same runs also weigh each
count's noise and each choice, against the scale that was claimed. An auditor who made the tables
knows the true counts and scores.
"""

import math
from collections import Counter
from functools import cache
from unittest import mock

import numpy as np
from scipy.special import logsumexp
from scipy.stats import beta

from benchmarks.privacy_audit import chances
from benchmarks.privacy_audit.faults import FAULTS, NO_NOISE
from benchmarks.privacy_audit.subjects import EPSILON, PAIRS, SUBJECTS, counters_of, make_spec
from diffgen.measurements.records import Measurement
from diffgen.privacy import measuring
from diffgen.privacy.meter import Meter

FALSE_ALARM = 1e-8
# The rivals to a claimed scale of noise, as multiples of it.
OTHER_WIDTHS = (NO_NOISE, 0.25, 0.5, 0.8, 1.25, 2, 4)
# How many of a run's choices an event may look at.
PICKS_SEEN = 4
# `finds_a_fault` looks at its evidence after so many runs on each table. Each look has a set-up.
BATCH = 5
# It goes on while a rival scale's log likelihood ratio is above these. A true rival ever falls to
# -7 with a chance below 1e-3. A method's choices tell too little to rule a rival out, so there it
# is enough that none leads. Lower values would take more runs.
RIVAL_GIVEN_UP = {"counts": -7, "choices": 1}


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
        self.counters = [counters_of(frame, self.spec) for frame in self.frames]
        self.log_ratios = {kind: np.zeros(len(OTHER_WIDTHS)) for kind in ("counts", "choices")}
        self.drawn = Counter()
        self._picks, self._tables = [], []

    def observe(self, side, runs):
        """What an onlooker sees in each run, as a few numbers."""
        frame, spec, choose = self.frames[side], self.spec, Meter.choose
        if self.fault.reads_bounds:
            spec = make_spec(self.subject, self.pair, int(frame["x0"].max()))
        honest = self.counters[side] if spec is self.spec else counters_of(frame, spec)
        counters = self.fault.counters(honest, frame, spec)

        def noted(*fields):
            """A table as it is drawn, before it is scaled up for the rows that are not read."""
            self._tables.append(Measurement(*fields))
            return self._tables[-1]

        def watched(meter, groups, *arguments, **keys):
            groups = [scores * self.fault.score_units for scores in groups]
            picks = choose(meter, groups, *arguments, **keys)
            self._weigh_choice(groups, picks, meter.steps[-1], keys.get("per_unit", 1))
            return picks

        with (
            self.fault.in_the_mechanisms(),
            self.fault.in_the_bounds(frame),
            mock.patch.object(Meter, "choose", watched),
            mock.patch.object(measuring, "Measurement", noted),
        ):
            return np.array([self._seen(spec, counters, side) for _ in range(runs)])

    def _seen(self, spec, counters, side):
        self._picks, self._tables = [], []
        totals = [own.counts.sum() for own in SUBJECTS[self.subject].draw(spec, *counters)] or [0]
        evidence, shown = 0.0, 0
        for table in self._tables:
            kept = np.ones(table.counts.shape, dtype=bool)
            if self.fault.hides_empty_cells:
                kept = _true_counts(spec, counters, table) > 0
            shown += kept.sum()
            if spec is self.spec:
                evidence += self._weigh_counts(table.counts * kept, table, side)
        cap = max(map(_cap, self._tables), default=1)
        picks = [*self._picks, *[-1] * PICKS_SEEN][:PICKS_SEEN]
        high = spec.schema.tables[-1].columns[0].scale.high
        return round(evidence, 6), shown, high, totals[0], totals[-1], cap, *picks

    def _weigh_counts(self, counts, table, side):
        """Returns how much likelier the counts are under the larger table, as a logarithm."""
        scale, gaussian = table.noise.scale, table.noise.gaussian
        noises = [counts - _true_counts(self.spec, own, table) for own in self.counters]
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
        delta = float(self.spec.delta)
        event = best_event([self.observe(side, runs // 4) for side in (0, 1)], delta)
        return max(0.0, bound(event, [self.observe(side, runs) for side in (0, 1)], delta))

    def noise_is_wrong(self):
        """From all runs so far. True of honest noise with a chance of at most FALSE_ALARM.

        Each scale is fixed before its noise is drawn. So a likelihood ratio against the claimed
        scales has a mean of at most 1, as has the mean of several, and Ville's inequality applies,
        however often this is asked.
        """
        ratios = np.concatenate(list(self.log_ratios.values()))
        return logsumexp(ratios) - np.log(len(ratios)) > -np.log(FALSE_ALARM)

    def finds_a_fault(self, runs):
        """Both checks, on at most the runs of `lower_bound`, ending once the verdict is settled.

        It ends with a fault as soon as the noise is wrong, or the event has told the tables apart
        too often without a miss. It ends with none once the bound could not pass the claim even if
        every remaining run favoured it, and no other scale of noise still rivals the claimed one.
        """
        delta, practice = float(self.spec.delta), None
        for seen in self._growing(runs // 4):
            if self.noise_is_wrong():
                return True
            practice = seen
        event = best_event(practice, delta)
        for seen in self._growing(runs):
            (more, fewer), done = hits(event, seen), len(seen[0])
            if self.noise_is_wrong() or ((more, fewer) == (done, 0) and done >= flawless(delta)):
                return True
            at_best = bound_from_hits(more + runs - done, fewer, runs, delta)
            if at_best <= EPSILON and not self._has_a_rival():
                return False
        return at_best > EPSILON

    def _has_a_rival(self):
        return any(self.log_ratios[kind].max() > low for kind, low in RIVAL_GIVEN_UP.items())

    def _growing(self, runs):
        """What was seen of each table so far, after each batch of fresh runs."""
        batches = [], []
        for done in range(0, runs, BATCH):
            for side, own in enumerate(batches):
                own.append(self.observe(side, min(BATCH, runs - done)))
            yield [np.vstack(own) for own in batches]


def _cap(table):
    return table.marginal.weights.cap or 1


def _true_counts(spec, counters, table):
    """Under the bound that the table claims."""
    counter = counters[spec.schema.names.index(table.marginal.table)]
    return counter.capped(_cap(table)).counts([table.axes])[0]


def best_event(practice, delta):
    """An event is a feature, a level, the side of it, and the table on which it is likelier."""
    events = [
        (feature, level, sign, likelier)
        for feature, values in enumerate(np.vstack(practice).T)
        for level in np.unique(np.quantile(values, np.linspace(0, 1, 41), method="nearest"))
        for sign in (1, -1)
        for likelier in (0, 1)
    ]
    return max(events, key=lambda event: bound(event, practice, delta))


def hits(event, seen):
    """How often the event happened on the table where it is likelier, and on the other."""
    feature, level, sign, likelier = event
    found = [int((sign * side[:, feature] >= sign * level).sum()) for side in seen]
    return found[likelier], found[1 - likelier]


def bound(event, seen, delta):
    return bound_from_hits(*hits(event, seen), len(seen[0]), delta)


@cache
def bound_from_hits(more, fewer, runs, delta):
    """Clopper and Pearson's bounds on the two chances, each allowed half of the false alarms."""
    low = beta.ppf(FALSE_ALARM / 2, more, runs - more + 1) if more else 0
    high = beta.isf(FALSE_ALARM / 2, fewer + 1, runs - fewer) if fewer < runs else 1
    return float(np.log(max(low - delta, 1e-300) / high))


def flawless(delta):
    """So many runs on each table, all told apart, have a chance of at most FALSE_ALARM.

    Under the claim, the event's two chances have p ≤ e^ε q + δ and 1 - q ≤ e^ε (1 - p) + δ. So the
    mean of p and 1 - q is at most (e^ε + δ) / (e^ε + 1), and their product at most its square.
    """
    accuracy = (math.exp(EPSILON) + delta) / (math.exp(EPSILON) + 1)
    return math.ceil(math.log(FALSE_ALARM) / math.log(accuracy**2))
