"""The default method: noisy tables, each chosen where a model of those before it is most wrong.

True data enters through `measure`, and through `sample`, which only ever becomes scores for
`Meter.choose`. Every size and branch comes from the spec or from noisy results. docs/privacy.md
follows these steps.
"""

from collections.abc import Sequence

import numpy as np

from diffgen.arrays import Codes, Floats
from diffgen.measurements.records import Measurement, Role
from diffgen.methods.adaptive.candidates import Round, candidates, widened
from diffgen.methods.adaptive.cut import specialize
from diffgen.methods.adaptive.interim_model import Guess
from diffgen.methods.adaptive.one_way import coarse_label, label_groups, survey_tables
from diffgen.methods.adaptive.plan import CUT_CELLS, Plan, is_one_list, most_cells, total_step
from diffgen.methods.adaptive.refinement import looks_at_tails, looks_by_label
from diffgen.methods.planning import divide
from diffgen.model.consistency import best_counts
from diffgen.privacy.budget import Cost
from diffgen.privacy.counting import Counter
from diffgen.privacy.measuring import measure
from diffgen.privacy.meter import Meter
from diffgen.privacy.scores import WEIGHT_UNITS, link, misfit
from diffgen.schema.axes import Axes, CrossTabulator, count_codes
from diffgen.schema.tables import Table


def run_adaptive(
    spec: Table, counter: Counter, meter: Meter, kept: Sequence[Measurement]
) -> list[Measurement]:
    tables = list[Measurement]()

    def count(wanted: Sequence[Axes], cost: Cost, role: Role = "detail") -> None:
        tables.extend(measure(spec, counter, meter, role, wanted, divide(cost, wanted)))

    def error(cost: Cost) -> float:
        """A cell's mean error at this cost. Below half a row, finer tables gain nothing."""
        return max(0.75 * cost.noise(spec.max_rows).sd, 0.5)

    if is_one_list(spec):
        count([(spec.domain.leaves(spec.domain.names[0]),)], meter.left, "cut")
        return tables

    # 1. Count the rows. Every size and cost below follows from these noisy counts.
    groups = label_groups(spec)
    count([(groups,)], total_step(spec, meter.left).cost)
    label, classes = coarse_label(spec, tables[0], error(meter.left))
    plan = Plan.best(spec, meter.delta, meter.left, classes.tolist())
    if plan.budget.rho:
        meter.concentrate()
    sample = counter.sample(plan.sample_rate)

    # 2. Survey every column by the label. Where ε is too thin for that, choose the few that tell.
    room = max(1, classes.sum()) / error(plan.survey.cost / len(spec.columns))
    survey = survey_tables(spec, label, spec.features, room)
    if plan.screened:
        survey = survey_tables(spec, label, _screen(survey, sample, classes, meter, plan), room)
        count([table for table in survey if len(table) > 1], plan.survey.cost / 2)
        count([table for table in survey if len(table) == 1], plan.survey.cost / 2)
    else:
        count(survey, plan.survey.cost)

    # 3. Count some numbers again: those that bear most on the label, and those with long tails.
    if plan.looks:
        each = plan.look.cost / plan.looks
        looks = looks_by_label(Guess(spec, [*kept, *tables], label, error(each)), plan.looks)
        count(looks, each * len(looks))
    if plan.tails:
        each = plan.tail.cost / plan.tails
        looks = looks_at_tails(spec.domain, [*kept, *tables], plan.tails, error(each))
        count(looks, each * len(looks))

    # 4. In rounds, choose the tables that the model so far gets most wrong, and count them.
    choice, picks = plan.choose.cost / plan.picks, plan.picks
    each = (meter.left - plan.cut.cost) / plan.picks - choice
    for rounds in plan.sittings:
        batch = sum(rounds)
        most = (most_cells(spec) - CUT_CELLS - sum(t.counts.size for t in tables)) // picks
        guess = Guess(spec, [*kept, *tables], label, error(each))
        chosen = _choose(guess, most, sample, plan.sample_rate, meter, choice, rounds)
        count(widened(guess, chosen, most), (each + choice) * batch - choice * len(chosen))
        picks -= batch

    # 5. Specialize the cut on the model's own rows, and count it.
    target = guess.cut_target() if spec.label is None else label
    last = groups if groups.size == len(groups.groups) and spec.label is not None else target
    size = min(
        max(guess.model.total / error(meter.left) / 12 / last.size, 4), CUT_CELLS / last.size
    )
    count([(*specialize(spec.domain, guess.imagined, target, size), last)], meter.left, "cut")
    return tables


def _screen(
    survey: Sequence[Axes], sample: Codes, classes: Floats, meter: Meter, plan: Plan
) -> list[int]:
    shares = np.rint(classes * WEIGHT_UNITS / classes.sum()).astype(np.int64)
    mix = best_counts(shares, WEIGHT_UNITS)
    scores = {t[0].column: link(count_codes(sample, t), mix) for t in survey if len(t) > 1}
    chosen = []
    for _ in range(min(plan.screened, len(scores))):
        (pick,) = meter.choose(
            [np.array(list(scores.values()))],
            plan.screen.cost / plan.screened,
            "choice of a column to count by the label",
            sensitivity=2 * WEIGHT_UNITS,
            monotonic=False,
            per_unit=WEIGHT_UNITS,
        )
        chosen.append(list(scores)[pick])
        del scores[chosen[-1]]
    return chosen


def _choose(
    guess: Guess,
    most: int,
    sample: Codes,
    rate: float,
    meter: Meter,
    cost: Cost,
    rounds: Sequence[int],
) -> list[Axes]:
    true, scores = CrossTabulator(sample), dict[Axes, int]()
    for c in candidates(guess, most, rate):
        weight = round(c.weight * WEIGHT_UNITS)
        scores[c.table] = misfit(true.counts(c.table), c.expected, c.allowance, weight)
    values, chosen = np.array([*scores.values()]), list[Axes]()
    for wanted in rounds:
        offers, enough = Round(guess, list(scores), chosen), len(chosen) + wanted
        while len(offers.live) and len(chosen) < enough:
            (pick,) = meter.choose(
                [values[offers.live]],
                cost,
                "choice of a table to count",
                sensitivity=WEIGHT_UNITS,
                monotonic=False,
                per_unit=WEIGHT_UNITS,
            )
            chosen.append(offers.take(pick))
    return chosen
