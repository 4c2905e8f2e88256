"""The default method: DiffGen's cut, and a few noisy tables that give every column in detail.

True data enters through `measure`, and through `sample`, which only ever becomes scores for
`Meter.choose`. Every size and branch comes from the spec or from noisy results. docs/privacy.md
follows these steps.
"""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from diffgen._domain import budgeting as shares
from diffgen._domain.budgeting import Sizes, survey_tables
from diffgen._domain.cut import Codes, Ints, Table, cells, count_codes
from diffgen._domain.spec import Spec
from diffgen._metered.counting import Counter
from diffgen._metered.measuring import measure
from diffgen._metered.mechanisms import Meter
from diffgen._metered.scores import WEIGHT_UNITS, link, misfit
from diffgen._metered.specialize import specialize
from diffgen._noisy.candidates import Candidate, Candidates
from diffgen._noisy.model import Model, enough_rows
from diffgen._noisy.records import NoisyTable
from diffgen._noisy.tables import best_counts

IMAGINED_ROWS = 30_000
BATCHES = 2


def run_adaptive(
    spec: Spec, counter: Counter, meter: Meter, kept: Sequence[NoisyTable]
) -> list[NoisyTable]:
    epsilon, label, tables = meter.left, spec._label_axis, list[NoisyTable]()
    if not spec._features:
        return measure(spec, counter, meter, "cut", [(label,)], epsilon)

    def count(wanted: Sequence[Table], part: Fraction) -> None:
        tables.extend(measure(spec, counter, meter, "detail", wanted, part))

    def imagine() -> tuple[Model, Ints]:
        model = Model.fit(spec, [*kept, *tables], rough=True)
        return model, model.sample(enough_rows(model.total, IMAGINED_ROWS), np.random.default_rng())

    # 1. Count the classes. Every size below follows from these noisy counts.
    count([(label,)], epsilon * shares.CLASSES_SHARE)
    classes = np.maximum(tables[0].counts, 0)
    sizes = Sizes.of(spec, epsilon, classes.tolist())
    sample, rate = counter.sample(sizes.sample_rate), sizes.sample_rate

    # 2. Survey every column by class. Where ε is too thin for that, choose a few that deserve it.
    survey = epsilon * (shares.SURVEY_SHARE - sizes.looks * shares.LOOK_SHARE)
    if sizes.screened:
        telling = _screen(spec, sample, classes, meter, epsilon * shares.SCREEN_SHARE, sizes)
        others = [i for i in spec._features if i not in telling]
        count(survey_tables(spec, telling, sizes.bins, by_class=True), survey / 2)
        count(survey_tables(spec, others, sizes.bins, by_class=False), survey / 2)
    else:
        count(survey_tables(spec, spec._features, sizes.bins, by_class=True), survey)

    # 3. Count the numbers that bear most on the class again, in bins that fit where the rows are.
    model, imagined = imagine()
    looks = Candidates(model, imagined).closer_looks(sizes)
    count(looks, epsilon * len(looks) * shares.LOOK_SHARE)

    # 4. Specialize from the top, and count the cut.
    part = epsilon * shares.SPECIALIZE_SHARE
    cut = specialize(spec, sample, imagined, rate * model.total / len(imagined), meter, part, sizes)
    tables.extend(measure(spec, counter, meter, "cut", [cut], epsilon * shares.CUT_SHARE))

    # 5. Choose the tables that the model so far gets most wrong, and count them.
    choice = epsilon * shares.CHOOSE_SHARE / sizes.details
    each = meter.left / sizes.details - choice
    scale = float(meter.max_rows / each)
    for batch in np.array_split(range(sizes.details), min(BATCHES, sizes.details)):
        model, imagined = imagine()
        candidates = Candidates(model, imagined, model.total / scale)
        offered = candidates.offered(sizes.bins)
        scores = [_misfit(c, sample, imagined, rate * model.total, rate * scale) for c in offered]
        chosen = _choose_tables([c.table for c in offered], scores, len(batch), meter, choice)
        count(
            candidates.widened(chosen, [t.axes for t in tables]),
            len(batch) * (each + choice) - len(chosen) * choice,
        )
    return tables


def _screen(
    spec: Spec, sample: Codes, classes: Ints, meter: Meter, epsilon: Fraction, sizes: Sizes
) -> list[int]:
    mix = best_counts(
        np.rint(classes * WEIGHT_UNITS / classes.sum()).astype(np.int64), WEIGHT_UNITS
    )
    tables = survey_tables(spec, spec._features, sizes.bins, by_class=True)
    scores = {table[0].column: link(count_codes(sample, table), mix) for table in tables}
    chosen = []
    for _ in range(sizes.screened):
        (pick,) = meter.choose(
            [np.array(list(scores.values()))],
            epsilon / sizes.screened,
            "choice of a column to count by class",
            sensitivity=2 * WEIGHT_UNITS,
            monotonic=False,
            per_unit=WEIGHT_UNITS,
        )
        chosen.append(list(scores)[pick])
        del scores[chosen[-1]]
    return chosen


def _misfit(candidate: Candidate, sample: Codes, imagined: Ints, rows: float, scale: float) -> int:
    table = candidate.table
    expected = np.rint(count_codes(imagined, table) * rows / len(imagined)).astype(np.int64)
    weight = round(candidate.weight * WEIGHT_UNITS)
    return misfit(count_codes(sample, table), expected, round(scale * cells(table)), weight)


def _choose_tables(
    offered: list[Table], scores: list[int], wanted: int, meter: Meter, epsilon: Fraction
) -> list[Table]:
    """Pairs already joined through earlier picks are withdrawn, as the model will relate them."""
    chosen: list[Table] = []
    family = {axis.column: axis.column for table in offered for axis in table}
    live = list(range(len(offered)))
    while live and len(chosen) < wanted:
        (pick,) = meter.choose(
            [np.array([scores[k] for k in live])],
            epsilon,
            "choice of a table to count",
            sensitivity=WEIGHT_UNITS,
            monotonic=False,
            per_unit=WEIGHT_UNITS,
        )
        chosen.append(offered[live.pop(pick)])
        joined = {family[axis.column] for axis in chosen[-1][:-1]}
        family = {i: min(joined) if name in joined else name for i, name in family.items()}
        live = [k for k in live if len({family[a.column] for a in offered[k]}) == len(offered[k])]
    return chosen
