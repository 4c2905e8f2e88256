"""How the adaptive method divides its budget. `diffgen plan` shows what the method spends from.

Its sizes grow with the *power* of a release, the noisy number of rows times ε for one row.
The constants were set on the benchmark's cases, and are the same for all data.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

from diffgen.domain.axes import Table
from diffgen.domain.binning import survey_axis
from diffgen.domain.cost import Cost
from diffgen.methods.planning import PlannedStep
from diffgen.spec import Spec

CLASSES_SHARE = Fraction(2, 100)
SCREEN_SHARE = Fraction(16, 100)
SURVEY_SHARE = Fraction(50, 100)
# Each closer look at a number takes this out of the survey's share.
LOOK_SHARE = Fraction(4, 100)
SPECIALIZE_SHARE = Fraction(3, 100)
CUT_SHARE = Fraction(9, 100)
CHOOSE_SHARE = Fraction(3, 100)
# The choices read a sample of about this many rows, or of this many values in a wide table.
SAMPLE_ROWS, SAMPLE_VALUES = 200_000, 10_000_000


@dataclass(frozen=True)
class Sizes:
    """What the adaptive method attempts, from the spec and the noisy class counts."""

    sample_rate: float
    screened: int
    bins: int
    looks: int
    rounds: int
    cut_cells: int
    details: int

    @classmethod
    def of(cls, spec: Spec, budget: Cost, classes: Sequence[float]) -> "Sizes":
        rows, width = max(1.0, sum(classes)), max(1, len(spec.features))
        per_row = float(budget.epsilon) / spec.unit.max_rows
        power, minority = rows * per_row, (rows - max(classes)) * per_row
        # With many columns and a small minority, a thin share each would show no link at all.
        screened = min(6, width // 3, round(minority / 80)) if minority < 16 * width else 0
        sample = min(SAMPLE_ROWS, SAMPLE_VALUES // width)
        return cls(
            sample_rate=min(1.0, sample / rows),
            screened=screened,
            bins=_clip(4.2 * (power / width / len(classes)) ** (1 / 3), 4, 100),
            looks=_clip(
                math.sqrt(power) / 56, 0, 0 if screened else min(3, len(spec.numeric_features))
            ),
            rounds=_clip(math.log2(power) - 8, 2, 11),
            cut_cells=_clip(power * float(CUT_SHARE) / 12, 4 * len(classes), 2048),
            details=_clip(math.sqrt(power) / 16 + 0.5, 1, _clip(width, 12, 24)),
        )


def _clip(value: float, low: int, high: int) -> int:
    return int(min(max(value, low), high))


def survey_tables(spec: Spec, columns: Sequence[int], bins: int, *, by_class: bool) -> list[Table]:
    label = (spec.label_axis,) if by_class else ()
    return [(survey_axis(i, spec.columns[i], bins), *label) for i in columns]


def classes_step(budget: Cost) -> PlannedStep:
    """The first step, which comes before the rest can be planned."""
    cost = budget * CLASSES_SHARE
    return PlannedStep("counts of each class, and so the total", cost, cost)


@dataclass(frozen=True)
class Plan:
    """The later steps. `details` has all that the others leave, and gets what they do not use."""

    sizes: Sizes
    screen: PlannedStep
    survey: PlannedStep
    looks: PlannedStep
    specialize: PlannedStep
    cut: PlannedStep
    choose: PlannedStep
    details: PlannedStep

    @classmethod
    def of(cls, spec: Spec, budget: Cost, classes: Sequence[float]) -> "Plan":
        sizes, width = Sizes.of(spec, budget, classes), len(spec.features)
        look, cut = budget * LOOK_SHARE, budget * CUT_SHARE
        screen = budget * (SCREEN_SHARE if sizes.screened else 0)
        survey = budget * SURVEY_SHARE - look * sizes.looks
        choose = budget * CHOOSE_SHARE
        steps = (
            PlannedStep(f"choice of {sizes.screened} columns to count by class", screen),
            PlannedStep(f"counts of each of {width} columns by class", survey, survey / width),
            PlannedStep(f"a closer look at {sizes.looks} numbers", look * sizes.looks, look),
            PlannedStep(f"{sizes.rounds} specializations", budget * SPECIALIZE_SHARE),
            PlannedStep("counts of the cut", cut, cut),
            PlannedStep(f"choice of {sizes.details} tables of related columns", choose),
        )
        left = budget - Cost.total(step.cost for step in (classes_step(budget), *steps))
        return cls(sizes, *steps, PlannedStep("counts of those tables", left, left / sizes.details))

    @property
    def steps(self) -> list[PlannedStep]:
        return [step for step in vars(self).values() if isinstance(step, PlannedStep) and step.cost]
