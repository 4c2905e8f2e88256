"""The default method: DiffGen's cut, and a few noisy tables that give every column in detail.

True data enters through `measure`, and through `sample`, which only ever becomes scores for
`Meter.choose`. Every size and branch comes from the spec or from noisy results. docs/privacy.md
follows these steps.
"""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from diffgen.domain.axes import Codes, Ints, Table, cells, count_codes
from diffgen.domain.cost import Cost
from diffgen.methods.adaptive.candidates import Candidate, Candidates
from diffgen.methods.adaptive.plan import Plan, Sizes, classes_step, survey_tables
from diffgen.methods.adaptive.specialize import specialize
from diffgen.methods.planning import divide
from diffgen.privacy.counting import Counter
from diffgen.privacy.measuring import measure
from diffgen.privacy.mechanisms import Meter
from diffgen.privacy.scores import WEIGHT_UNITS, link, misfit
from diffgen.results.frames import best_counts
from diffgen.results.model.joint import Model, enough_rows
from diffgen.results.records import Measurement, Role
from diffgen.spec import Spec

IMAGINED_ROWS = 30_000
BATCHES = 2


def run_adaptive(
    spec: Spec, counter: Counter, meter: Meter, kept: Sequence[Measurement]
) -> list[Measurement]:
    budget, tables = meter.left, list[Measurement]()

    def count(wanted: Sequence[Table], cost: Cost, role: Role = "detail") -> None:
        tables.extend(measure(spec.domain, counter, meter, role, wanted, divide(cost, wanted)))

    def imagine() -> tuple[Model, Ints]:
        model = Model.fit(spec, [*kept, *tables], rough=True)
        rows = enough_rows(model.total, IMAGINED_ROWS)
        return model, model.sample(rows, np.random.default_rng())

    if not spec.features:
        count([(spec.label_axis,)], budget, "cut")
        return tables

    # 1. Count the classes. Every size and cost below follows from these noisy counts.
    count([(spec.label_axis,)], classes_step(budget).cost)
    classes = np.maximum(tables[0].counts, 0)
    plan = Plan.of(spec, budget, classes.tolist())
    sizes = plan.sizes
    sample, rate = counter.sample(sizes.sample_rate), sizes.sample_rate

    # 2. Survey every column by class. Where ε is too thin for that, choose the few that tell.
    if sizes.screened:
        telling = _screen(spec, sample, classes, meter, plan.screen.cost, sizes)
        others = [i for i in spec.features if i not in telling]
        count(survey_tables(spec, telling, sizes.bins, by_class=True), plan.survey.cost / 2)
        count(survey_tables(spec, others, sizes.bins, by_class=False), plan.survey.cost / 2)
    else:
        count(survey_tables(spec, spec.features, sizes.bins, by_class=True), plan.survey.cost)

    # 3. Count the numbers that bear most on the class again, in bins that fit the rows.
    model, imagined = imagine()
    if looks := Candidates(model, imagined).closer_looks(sizes):
        count(looks, plan.looks.cost * Fraction(len(looks), sizes.looks))

    # 4. Specialize from the top, and count the cut.
    rows_each = rate * model.total / len(imagined)
    cut = specialize(spec, sample, imagined, rows_each, meter, plan.specialize.cost, sizes)
    count([cut], plan.cut.cost, "cut")

    # 5. Choose the tables that the model so far gets most wrong, and count them.
    choice = plan.choose.cost / sizes.details
    each = meter.left / sizes.details - choice
    scale = each.noise(meter.max_rows).scale
    for batch in np.array_split(range(sizes.details), min(BATCHES, sizes.details)):
        model, imagined = imagine()
        candidates = Candidates(model, imagined, model.total / scale)
        offered, rows = candidates.offered(sizes.bins), rate * model.total
        scores = [_misfit(c, sample, imagined, rows, rate * scale) for c in offered]
        chosen = _choose_tables([c.table for c in offered], scores, len(batch), meter, choice)
        count(
            candidates.widened(chosen, [t.axes for t in tables]),
            (each + choice) * len(batch) - choice * len(chosen),
        )
    return tables


def _screen(
    spec: Spec, sample: Codes, classes: Ints, meter: Meter, cost: Cost, sizes: Sizes
) -> list[int]:
    mix = best_counts(
        np.rint(classes * WEIGHT_UNITS / classes.sum()).astype(np.int64), WEIGHT_UNITS
    )
    tables = survey_tables(spec, spec.features, sizes.bins, by_class=True)
    scores = {table[0].column: link(count_codes(sample, table), mix) for table in tables}
    chosen = []
    for _ in range(sizes.screened):
        (pick,) = meter.choose(
            [np.array(list(scores.values()))],
            cost / sizes.screened,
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
    offered: list[Table], scores: list[int], wanted: int, meter: Meter, cost: Cost
) -> list[Table]:
    """Pairs already joined through earlier picks are withdrawn, as the model will relate them."""
    chosen: list[Table] = []
    family = {axis.column: axis.column for table in offered for axis in table}
    live = list(range(len(offered)))
    while live and len(chosen) < wanted:
        (pick,) = meter.choose(
            [np.array([scores[k] for k in live])],
            cost,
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
