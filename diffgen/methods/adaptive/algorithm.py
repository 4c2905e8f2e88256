"""The default method: measure marginals, each chosen where a model of those before is most wrong.

It follows the select, measure and estimate loop of MWEM (Hardt, Ligett and McSherry, NeurIPS 2012)
and of AIM (McKenna, Mullins, Sheldon and Miklau, VLDB 2022). A candidate marginal r scores

    weight(r) · (‖true counts of r − the model's‖₁ − the error that measuring r would leave)

As in DiffGen, a marginal generalizes each column as far as its noise demands.

True data enters through `measure`, and through `sample`, which only ever becomes scores for
`Meter.choose`. Every size and branch comes from the schema or from noisy results. docs/privacy.md
follows these steps.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import cache

import numpy as np

from diffgen.arrays import Codes, Floats, Ints
from diffgen.measurements.records import Measurement, Measurements, Role
from diffgen.methods.adaptive.anchors import anchored_marginals, most_shifted
from diffgen.methods.adaptive.candidates import (
    Candidate,
    Round,
    ancestor_candidates,
    candidates,
    with_label,
)
from diffgen.methods.adaptive.config import AdaptiveConfig
from diffgen.methods.adaptive.cut import cut_axes
from diffgen.methods.adaptive.interim_model import ROUGH_ESTIMATOR, InterimModel
from diffgen.methods.adaptive.means import uncertain_means
from diffgen.methods.adaptive.one_way import (
    coarse_label,
    label_groups,
    locating_marginals,
    one_way_marginals,
)
from diffgen.methods.adaptive.plan import (
    Plan,
    anchor_places,
    is_single_discrete_column,
    model_cap,
    most_cells,
    total_step,
    whole_parts,
)
from diffgen.methods.planning import divide
from diffgen.methods.whole_counts import measure_whole, whole_bound
from diffgen.model.consistency import best_counts
from diffgen.model.rows import Rows
from diffgen.model.rows_per_person import RowsPerPerson
from diffgen.privacy.budget import Cost
from diffgen.privacy.counting import Counter
from diffgen.privacy.measuring import bounded, measure
from diffgen.privacy.meter import Meter
from diffgen.privacy.scores import WEIGHT_UNITS, label_dependence, misfit
from diffgen.schema.axes import Axes, count_codes
from diffgen.schema.tables import Table
from diffgen.schema.tabulation import CrossTabulator


def run_adaptive(
    table: Table,
    counter: Counter,
    meter: Meter,
    kept: Sequence[Measurement],
    config: AdaptiveConfig,
    parents: Rows | None = None,
) -> list[Measurement]:
    """Spend all that the meter holds. `kept` were measured before.

    A child table's `parents` are synthetic, and follow from the tables that were measured before.
    """
    if sizes := RowsPerPerson.of(table, kept):
        read = Measurements(kept).capped
        table = table.capped(
            read.cap if read else model_cap(table, sizes, meter.left, config.anchors)
        )
    (counter, meter), measured = bounded(table, counter, meter), list[Measurement]()
    anchors, width = anchor_places(table, sizes, config.anchors), len(table.domain.drawn_places)

    def count(marginals: Sequence[Axes], cost: Cost, role: Role = "detail") -> None:
        measured.extend(measure(table, counter, meter, role, marginals, divide(cost, marginals)))

    def known() -> Measurements:
        return Measurements([*kept, *measured])

    def error(cost: Cost) -> float:
        """A cell's mean error at this cost."""
        return max(config.mean_error_share * cost.noise(table.max_rows).sd, config.least_error)

    def refit(noise: float, earlier: InterimModel | None) -> InterimModel:
        return InterimModel(table, known(), label, noise, config, earlier, parents)

    if is_single_discrete_column(table):
        count([(table.domain.leaves(table.columns[0].name),)], meter.left, "cut")
        return measured

    # 1. Count the rows. Every size and cost below follows from these noisy counts.
    groups = label_groups(table, config)
    count([(groups,)], total_step(table, meter.left, config).cost)
    label, classes = coarse_label(table, measured[0], error(meter.left), config)
    plan = Plan.best(table, meter.left, meter.delta, classes.tolist(), config, anchors)
    if plan.budget.rho:
        meter.concentrate()
    sample = counter.sample(plan.sample_rate)

    # 2. See where the long numbers lie, and measure every column by the label. Where ε is too thin
    # for that, choose a few columns.
    rows, located = max(1, classes.sum()), dict[int, Floats]()
    if plan.locating.cost:
        assert plan.locating.each
        snr = rows / error(plan.locating.each)
        count(locating_marginals(table, plan.located, snr, config.bins), plan.locating.cost)
        read = known().capped if sizes else known()
        total = max(1.0, read.estimate_total())
        for i in plan.located:
            located[i] = ROUGH_ESTIMATOR.column_counts(table.domain, read, i, total)
    snr = rows / error(plan.one_way.cost / width)
    marginals = one_way_marginals(table, label, table.features, located, snr, config)
    if plan.screened:
        predictors = _screen(marginals, sample, classes, meter, plan)
        marginals = one_way_marginals(table, label, predictors, located, snr, config)
        count([axes for axes in marginals if len(axes) > 1], plan.one_way.cost / 2)
        count([axes for axes in marginals if len(axes) == 1], plan.one_way.cost / 2)
    else:
        count(marginals, plan.one_way.cost)

    # 3. Measure again the numbers whose means are the least certain.
    interim = None
    if plan.means:
        interim = refit(error(plan.mean.cost / plan.means), None)
        errors = uncertain_means(interim, plan.means)
        count(list(errors), plan.mean.cost * whole_parts(min(max(errors.values(), default=0), 1)))

    # 4. Measure each column against what a row stands for: its person's rows, and its weight.
    if plan.anchored.cost:
        assert plan.anchored.each
        interim = refit(error(plan.anchored.each), interim)
        marginals = anchored_marginals(interim, anchors)
        again = plan.anchored.cost * config.anchors.again_share * bool(anchors)
        count(marginals, plan.anchored.cost - again)
        if again:
            interim = refit(interim.noise, interim)
            count(most_shifted(interim, marginals, anchors), again)

    # 5. In rounds, choose the marginals that the model so far gets most wrong, and measure them.
    choice, picks = plan.selection.cost / plan.picks, plan.picks
    coarse, left = config.sizes.ancestor_share, meter.left - plan.cut.cost - plan.selection.cost
    usual = left / (picks - plan.ancestor_picks * (1 - coarse))
    true = cache(CrossTabulator(sample).counts)
    for batch in plan.picks_by_fit:
        cells_used = sum(found.counts.size for found in measured)
        most = (most_cells(table) - config.cut.most_cells - cells_used) // picks
        is_across = picks <= plan.ancestor_picks
        each = usual * coarse if is_across else usual
        interim = refit(error(each), interim)
        across = [*ancestor_candidates(interim, most, plan.sample_rate)] if is_across else []
        # Once every link with an ancestor has been measured, those rounds may choose any marginal.
        offered = across or candidates(interim, most, plan.sample_rate)
        chosen = _select(table, offered, true, meter, choice, batch)
        chosen = [with_label(interim, axes, most) for axes in chosen]
        count(chosen, (each + choice) * batch - choice * len(chosen))
        picks -= batch

    # 6. Specialize the cut on the last model's own rows, and measure it.
    if not plan.cut.cost:
        return measured
    assert interim
    bound = whole_bound(sizes, meter.left)
    cut = cut_axes(interim, groups, error(meter.left) * bound / table.max_rows)
    return [*measured, measure_whole(table, counter, meter, "cut", cut, meter.left, sizes)]


def _screen(
    marginals: Sequence[Axes], sample: Codes, classes: Floats, meter: Meter, plan: Plan
) -> list[int]:
    """Choose, one at a time, the columns whose class mix varies the most between their groups."""
    shares = np.rint(classes * WEIGHT_UNITS / classes.sum()).astype(np.int64)
    mix = best_counts(shares, WEIGHT_UNITS)
    by_label = (axes for axes in marginals if len(axes) > 1)
    scores = {axes[0].column: label_dependence(count_codes(sample, axes), mix) for axes in by_label}
    chosen = []
    for _ in range(min(plan.screened, len(scores))):
        (pick,) = meter.choose(
            [np.array(list(scores.values()))],
            plan.screening.cost / plan.screened,
            "choice of a column to count by the label",
            sensitivity=2 * WEIGHT_UNITS,
            monotonic=False,
            per_unit=WEIGHT_UNITS,
        )
        chosen.append(list(scores)[pick])
        del scores[chosen[-1]]
    return chosen


def _select(
    table: Table,
    offered: Iterable[Candidate],
    true: Callable[[Axes], Ints],
    meter: Meter,
    cost: Cost,
    wanted: int,
) -> list[Axes]:
    """Choose so many marginals, or all that are offered, at this `cost` for each choice."""
    scores = dict[Axes, int]()
    for own in offered:
        weight = round(own.weight * WEIGHT_UNITS)
        scores[own.axes] = misfit(true(own.axes), own.expected, own.allowance, weight)
    values, chosen = np.array([*scores.values()]), list[Axes]()
    while len(chosen) < wanted and len((offers := Round(table, [*scores], chosen)).live):
        while len(chosen) < wanted and len(offers.live):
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
