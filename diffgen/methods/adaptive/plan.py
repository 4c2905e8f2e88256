"""How the adaptive method divides its budget. `diffgen plan` shows what the method spends from.

Its sizes grow with the *power* of a release: the noisy number of rows, over the noise that one
table would get for the whole budget. The constants are the same for all data.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise

from diffgen.methods.planning import PlannedStep
from diffgen.privacy.budget import Cost
from diffgen.schema import limits
from diffgen.schema.tables import Table

# The choices read a sample of about this many rows, or of this many values in a wide table.
SAMPLE_ROWS, SAMPLE_VALUES = 200_000, 10_000_000
CUT_CELLS = 2048
# A wide table may have more picks, one for each column. Every round fits every column, so it has
# fewer rounds.
MOST_PICKS, MOST_ROUNDS, COLUMN_FITS = 120, 8, 400
# Up to this many rounds, each has a fit of its own. Past it, only these rounds do.
FEW_ROUNDS, FITTED_ROUNDS = 5, (0, 1, 3, 5)


def is_one_list(spec: Table) -> bool:
    """A single column of categories needs no model: one table says all."""
    return len(spec.columns) == 1 and spec.columns[0].taxonomy is not None


def total_step(spec: Table, budget: Cost) -> PlannedStep:
    """The first step, which comes before the rest can be planned. It is always pure."""
    if spec.label is None:
        return PlannedStep("count of all rows", budget / 200, budget / 200)
    return PlannedStep("counts by the label, and so the total", budget / 50, budget / 50)


@dataclass(frozen=True)
class Plan:
    """The later steps. `tables` has all that the others leave, and gets what they do not use."""

    budget: Cost
    sample_rate: float
    screened: int
    looks: int
    tails: int
    picks: int
    rounds: int
    screen: PlannedStep
    survey: PlannedStep
    look: PlannedStep
    tail: PlannedStep
    choose: PlannedStep
    tables: PlannedStep
    cut: PlannedStep

    @classmethod
    def best(cls, spec: Table, delta: Fraction, budget: Cost, classes: Sequence[float]) -> "Plan":
        """Under zCDP if the spec has a δ, and Gaussian noise is then the narrower."""
        pure, concentrated = cls.of(spec, budget, classes), budget.concentrated(delta)
        share = pure.tables.cost.epsilon / budget.epsilon / pure.picks
        # At one deviation Laplace noise is the more often small, so a near tie goes to it.
        gaussian, laplace = ((cost * share).noise(1).scale for cost in (concentrated, budget))
        if concentrated.rho and gaussian < 0.9 * 2**0.5 * laplace:
            return cls.of(spec, concentrated, classes)
        return pure

    @classmethod
    def of(cls, spec: Table, budget: Cost, classes: Sequence[float]) -> "Plan":
        """`classes` is the noisy rows in each of the label's groups, or in all."""
        rows, width, labelled = max(1.0, sum(classes)), len(spec.columns), len(classes) > 1
        scale = budget.noise(spec.max_rows).scale
        # `reach` is how many tables could have noise of a thousandth of the rows. Laplace noise
        # grows with their number, and Gaussian noise only with its root.
        power = rows / scale / 1000
        reach = max(power, (1.3 * power) ** 2) if budget.rho else power

        # With many columns and a small minority, a thin share each would show no link at all.
        minority = (sum(classes) - max(classes)) / scale
        thin = minority < 16 * (width**0.5 if budget.rho else width)
        screened = min(6, (width - 1) // 3, round(minority / 80)) if thin else 0
        numbers = [i for i, column in enumerate(spec.columns) if column.scale]
        most = 0 if screened else len([i for i in numbers if i != spec.label_place])
        looks = _clip(0.6 * reach**0.5, 0, min(3, most) if labelled else 0)
        tails = _clip(1 + reach / 100, 0, 0 if screened else min(4, len(numbers)))

        picks = 16 * power**0.57 if budget.rho else 8 * power**0.4
        picks *= (width / 20) ** 0.4 * (0.55 if labelled else 1)
        picks *= min(1, 2 * reach / width) ** 0.6 if screened else 1
        picks = _clip(picks, 1, min(max(MOST_PICKS, width), 3 * math.comb(width, 2) + width))

        # Where noise is wide, single columns matter most. Where it is narrow, choices come cheap.
        single = 0.22 * (reach / width) ** -0.2 * (2.1 if labelled else 1)
        survey = budget * _share(min(max(single, 0.1), 0.52))
        look = survey * Fraction(8 * looks, 100)
        screen = budget * _share(0.2 if screened else 0)
        tail = budget * _share(0.05 if tails else 0)
        choosing = 0.12 * min(1, (reach / 30) ** -0.3)
        # A label itself points at tables. Choices add to that only once they can tell links apart.
        choosing *= min(max(reach / 35, 0.5), 1) if labelled else 1
        choose = budget * _share(max(choosing, 0.02))
        cut = budget * _share(0.05 if labelled else 0.02)
        left = budget - Cost.total((screen, survey, tail, choose, cut))
        survey -= look
        by_label = " by the label" if labelled else ""
        return cls(
            budget,
            sample_rate(rows, width),
            screened,
            looks,
            tails,
            picks,
            _clip(0.9 * picks**0.5, 1, min(MOST_ROUNDS, max(3, COLUMN_FITS // width))),
            PlannedStep(f"choice of {screened} columns to count by the label", screen),
            PlannedStep(f"counts of each of {width} columns{by_label}", survey, survey / width),
            PlannedStep(f"a closer look at up to {looks} numbers", look, look / max(looks, 1)),
            PlannedStep(f"a closer look at up to {tails} long tails", tail, tail / max(tails, 1)),
            PlannedStep(f"choice of {picks} tables of related columns", choose),
            PlannedStep("counts of those tables", left, left / picks),
            PlannedStep("counts of the cut", cut, cut),
        )

    @property
    def sittings(self) -> list[list[int]]:
        """For each fit of the model, the picks of each round that chooses by it."""
        picks = [(self.picks + k) // self.rounds for k in reversed(range(self.rounds))]
        fitted = range(self.rounds) if self.rounds <= FEW_ROUNDS else FITTED_ROUNDS
        return [picks[start:stop] for start, stop in pairwise([*fitted, self.rounds])]

    @property
    def steps(self) -> list[PlannedStep]:
        return [step for step in vars(self).values() if isinstance(step, PlannedStep) and step.cost]


def sample_rate(rows: float, columns: int) -> float:
    return min(1.0, min(SAMPLE_ROWS, SAMPLE_VALUES // columns) / rows)


def most_cells(spec: Table) -> int:
    """Of all the method's tables together, which bounds the model and `released.NAME_counts`."""
    return min(limits.MODEL_CELLS, limits.MODEL_VALUES // len(spec.columns))


def _share(share: float) -> Fraction:
    return Fraction(round(share * 200), 200)


def _clip(value: float, low: int, high: int) -> int:
    return int(max(min(value, high), low))
