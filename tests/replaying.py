"""Run a method on neighbouring sources, and give the later runs the first one's noisy answers.

They must then take the same steps, and no step's input may move further than its sensitivity.
"""

from itertools import count

import numpy as np

from diffgen.privacy.meter import Meter


class Replay:
    """Calls `run` on the `base` source, and then on others with the same noisy answers."""

    def __init__(self, run, base, monkeypatch):
        self.run, self.monkeypatch = run, monkeypatch
        self.generator, self.answers = np.random.default_rng, []
        for name in ("add_noise", "choose"):
            monkeypatch.setattr(Meter, name, self._recording(getattr(Meter, name)))
        self.first = self._run(base)
        self.steps = [step for step, _, _ in self.first]

    def _recording(self, real):
        def recorded(meter, given, *arguments, **keys):
            answer = real(meter, given, *arguments, **keys)
            if len(self.answers) == len(self.asked):
                self.answers.append(answer)
            self.asked.append((meter.steps[-1], given, keys))
            return self.answers[len(self.asked) - 1]

        return recorded

    def _run(self, source):
        self.asked, seeds = [], count()
        self.monkeypatch.setattr(np.random, "default_rng", lambda _=0: self.generator(next(seeds)))
        self.run(source)
        return self.asked

    def moves(self, source):
        """Each step, and how far its input moved, in multiples of its recorded sensitivity."""
        second = self._run(source)
        assert [step for step, _, _ in second] == self.steps
        return [
            (step, distance(a, b, keys) / step.sensitivity)
            for (step, a, keys), (_, b, _) in zip(self.first, second, strict=True)
        ]

    def most(self, source):
        return max(move for _, move in self.moves(source))


def distance(first, second, keys):
    """In L1 for counts, which bounds L2. The groups of one choice share its sensitivity."""
    if "monotonic" not in keys:
        return abs(second - first).sum()
    moves = [b - a for a, b in zip(first, second, strict=True)]
    each = [np.ptp([0, *own]) if keys["monotonic"] else abs(own).max() for own in moves]
    return sum(each) / keys.get("per_unit", 1)
