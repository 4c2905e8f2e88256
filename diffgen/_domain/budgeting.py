"""How each method divides its ε. `diffgen plan` and the algorithms both read it here.

The adaptive method's sizes grow with the *power* of a release, the noisy number of rows times ε for
one row. The constants were set on the benchmark's cases, and are the same for all data.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

from diffgen._domain.binning import survey_axis
from diffgen._domain.cut import Table, cells
from diffgen._domain.spec import Spec

KEEP_SHARE = Fraction(1, 4)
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


def divide(epsilon: Fraction, tables: Sequence[Table]) -> list[Fraction]:
    """A table with more cells gathers more noise, so it gets somewhat more of the ε."""
    weights = [round(4 * cells(table) ** (1 / 3)) for table in tables]
    return [epsilon * weight / sum(weights) for weight in weights]


def paper_choice_epsilon(spec: Spec, epsilon: Fraction) -> Fraction:
    """ε′ = ε / (2(A + 2h)), for A numeric columns and h specializations."""
    return epsilon / (2 * max(1, _numeric_columns(spec) + 2 * (spec._keys.specializations or 0)))


def _numeric_columns(spec: Spec) -> int:
    return sum(spec._columns[i].taxonomy is None for i in spec._features)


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
    def of(cls, spec: Spec, epsilon: Fraction, classes: Sequence[float]) -> "Sizes":
        rows, width = max(1.0, sum(classes)), max(1, len(spec._features))
        per_row = float(epsilon) / spec._max_rows
        power, minority = rows * per_row, (rows - max(classes)) * per_row
        # With many columns and a small minority, a thin share each would show no link at all.
        screened = min(6, width // 3, round(minority / 80)) if minority < 16 * width else 0
        sample = min(SAMPLE_ROWS, SAMPLE_VALUES // width)
        return cls(
            sample_rate=min(1.0, sample / rows),
            screened=screened,
            bins=_clip(4.2 * (power / width / len(classes)) ** (1 / 3), 4, 100),
            looks=_clip(
                math.sqrt(power) / 56, 0, 0 if screened else min(3, _numeric_columns(spec))
            ),
            rounds=_clip(math.log2(power) - 8, 2, 11),
            cut_cells=_clip(power * float(CUT_SHARE) / 12, 4 * len(classes), 2048),
            details=_clip(math.sqrt(power) / 16 + 0.5, 1, _clip(width, 12, 24)),
        )


def _clip(value: float, low: int, high: int) -> int:
    return int(min(max(value, low), high))


def survey_tables(spec: Spec, columns: Sequence[int], bins: int, *, by_class: bool) -> list[Table]:
    label = (spec._label_axis,) if by_class else ()
    return [(survey_axis(i, spec._columns[i], bins), *label) for i in columns]


@dataclass(frozen=True)
class PlannedStep:
    """`each` is the ε behind one count, where the step publishes counts."""

    purpose: str
    epsilon: Fraction
    each: Fraction | None = None


def planned_steps(spec: Spec, rows: int) -> list[PlannedStep]:
    """The steps of a release of about this many rows, in classes of equal size."""
    kept = divide(spec.epsilon * KEEP_SHARE, spec._kept)
    steps = [
        PlannedStep(f"kept counts of {' by '.join(group)}", part, part)
        for group, part in zip(spec._keys.keep, kept, strict=True)
    ]
    epsilon = spec.epsilon - sum(kept)
    if spec.method == "paper":
        rounds, choice = spec._keys.specializations or 0, paper_choice_epsilon(spec, epsilon)
        points = (
            (_numeric_columns(spec) + rounds) * choice if _numeric_columns(spec) else 0 * choice
        )
        left = epsilon - points - rounds * choice
        return [
            *steps,
            PlannedStep("split points for numbers and dates, at most", points),
            PlannedStep(f"{rounds} specializations, by {spec._keys.score}", rounds * choice),
            PlannedStep("counts of the cut, with all that is left: at least", left, left),
        ]
    classes = spec._label_axis.size
    sizes = Sizes.of(spec, epsilon, [rows / classes] * classes)
    look = epsilon * LOOK_SHARE
    survey, width = epsilon * SURVEY_SHARE - sizes.looks * look, max(1, len(spec._features))
    total, cut = epsilon * CLASSES_SHARE, epsilon * CUT_SHARE
    steps += [PlannedStep("counts of each class, and so the total", total, total)]
    if sizes.screened:
        steps += [
            PlannedStep(
                f"choice of {sizes.screened} columns to count by class", epsilon * SCREEN_SHARE
            )
        ]
    steps += [
        PlannedStep(f"counts of each of {width} columns by class", survey, survey / width),
        PlannedStep(f"a closer look at {sizes.looks} numbers", sizes.looks * look, look),
        PlannedStep(f"{sizes.rounds} specializations", epsilon * SPECIALIZE_SHARE),
        PlannedStep("counts of the cut", cut, cut),
        PlannedStep(f"choice of {sizes.details} tables of related columns", epsilon * CHOOSE_SHARE),
    ]
    left = spec.epsilon - sum(step.epsilon for step in steps)
    steps.append(PlannedStep("counts of those tables", left, left / sizes.details))
    return [step for step in steps if step.epsilon]
