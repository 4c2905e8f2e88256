"""How the adaptive method divides its budget. `diffgen plan` shows what the method spends from.

With n noisy rows, and noise of scale b on one marginal that had the whole budget:

    strength = n / b / 1000
    capacity = strength under pure ε, and about strength² under zCDP

Capacity is how many marginals could each have noise of a thousandth of the rows. Laplace noise
grows with their number, and Gaussian noise only with its root. Every size and share is a power law
of these two. The laws are empirical, and `config.py` has their values.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

from diffgen.methods.adaptive.config import AdaptiveConfig, AnchorConfig, BudgetConfig, SizeConfig
from diffgen.methods.planning import PlannedStep
from diffgen.model.rows_per_person import RowsPerPerson
from diffgen.privacy.budget import Cost
from diffgen.schema import limits
from diffgen.schema.tables import Table

# Shares are rounded to whole parts of the budget, so that costs are short exact fractions.
BUDGET_PARTS = 200


def is_single_discrete_column(table: Table) -> bool:
    """One column, of categories or of declared bands, needs no model: one marginal says all."""
    return len(table.columns) == 1 and table.columns[0].taxonomy is not None


def anchor_places(table: Table, sizes: RowsPerPerson | None, config: AnchorConfig) -> list[int]:
    """The survey weight, people's rows unless those hardly vary, and a place in a long sequence.

    A parent stands for its children too, so its numbers of those are anchors.
    """
    places = [] if table.weight is None else [table.domain.names.index(table.weight)]
    context = table.domain.context
    if context and (sizes is None or sizes.log_spread > config.least_log_spread):
        places.append(context.size)
    if context and context.before is not None and sizes and sizes.are_long:
        places.append(context.before)
    places += table.domain.child_count_places
    return [] if places == table.domain.drawn_places else places


def model_cap(table: Table, sizes: RowsPerPerson, budget: Cost, config: AnchorConfig) -> int:
    """How many of a person's rows the model's marginals read, within any `max_rows`."""
    marginals = round(config.marginals_per_column * len(table.domain.drawn_places))
    each = (budget / marginals).noise(1).continuous_sd
    return sizes.best_cap(each * config.usual_cells / config.misplaced_share, table.weights.cap)


def most_cells(table: Table) -> int:
    """The cells of all the marginals together. It bounds the model and `released.NAME_counts`."""
    return min(limits.MODEL_CELLS, limits.MODEL_VALUES // len(table.columns))


def total_step(table: Table, budget: Cost, config: AdaptiveConfig) -> PlannedStep:
    """The first step, which comes before the rest can be planned. It is always pure."""
    if table.label is None:
        purpose, cost = "count of all rows", budget * config.budget.total_share
    else:
        purpose = "counts by the label, and so the total"
        cost = budget * config.budget.classes_share
    return PlannedStep(purpose, cost, cost)


@dataclass(frozen=True)
class _Problem:
    """What the sizes and shares follow from.

    `minority` is the rows outside the label's largest class, in scales of noise.
    """

    columns: int
    is_labelled: bool
    is_gaussian: bool
    strength: float
    capacity: float
    minority: float


@dataclass(frozen=True)
class Plan:
    """The steps after the first, with how many marginals each takes.

    `screened` columns are chosen to be measured by the label, where not all can be. The numbers
    in `located` are first counted coarsely, and up to `means` are measured again. `picks_by_fit`
    has how many marginals are chosen by each fit of the model, and the last
    `ancestor_picks` of them link a column with an ancestor's. The step `marginals` has all that
    the others leave, and gets what they do not use.
    """

    budget: Cost
    sample_rate: float
    screened: int
    located: list[int]
    means: int
    picks_by_fit: list[int]
    ancestor_picks: int
    locating: PlannedStep
    screening: PlannedStep
    one_way: PlannedStep
    anchored: PlannedStep
    mean: PlannedStep
    selection: PlannedStep
    marginals: PlannedStep
    cut: PlannedStep

    @classmethod
    def best(
        cls,
        table: Table,
        budget: Cost,
        delta: Fraction,
        classes: Sequence[float],
        config: AdaptiveConfig,
        anchors: Sequence[int] = (),
    ) -> "Plan":
        """The plan under zCDP if there is a δ, and Gaussian noise is then the narrower."""
        pure, concentrated = (
            cls.of(table, budget, classes, config, anchors),
            budget.concentrated(delta),
        )
        share = pure.marginals.cost.epsilon / budget.epsilon / pure.picks
        gaussian, laplace = ((cost * share).noise(1).scale for cost in (concentrated, budget))
        # The deviation of Laplace noise is √2 times its scale.
        if concentrated.rho and gaussian < config.budget.gaussian_advantage * 2**0.5 * laplace:
            return cls.of(table, concentrated, classes, config, anchors)
        return pure

    @classmethod
    def of(
        cls,
        table: Table,
        whole: Cost,
        classes: Sequence[float],
        config: AdaptiveConfig,
        anchors: Sequence[int] = (),
    ) -> "Plan":
        """`classes` is the noisy rows in each of the label's groups, or in all."""
        sizes, shares, drawn = config.sizes, config.budget, table.domain.drawn_places
        anchored = whole * whole_parts(_anchored_share(table, anchors, config.anchors))
        budget, names = whole - anchored, [table.columns[i].name for i in anchors]
        rows, scale = max(1.0, sum(classes)), budget.noise(table.max_rows).scale
        strength = rows / scale / 1000
        problem = _Problem(
            columns=len(drawn),
            is_labelled=len(classes) > 1,
            is_gaussian=bool(budget.rho),
            strength=strength,
            capacity=max(strength, (sizes.gaussian_capacity * strength) ** 2)
            if budget.rho
            else strength,
            minority=(sum(classes) - max(classes)) / scale,
        )

        screened = _columns_to_screen(problem, sizes)
        # A release that must screen its columns has nothing to spare for second measurements.
        numbers = [i for i in table.domain.binned_places if table.columns[i].scale and not screened]
        is_thin = problem.is_labelled and problem.capacity < sizes.locating_capacity * len(drawn)
        located = [i for i in numbers if table.columns[i].size > sizes.long_number and not is_thin]
        means = min(sizes.most_means, len(numbers))
        free = _marginals_to_choose(problem, bool(screened), sizes)
        across = min(sizes.ancestor_picks * len(drawn), sizes.most_ancestor_multiple * free)
        picks = free + (ancestor_picks := math.ceil(across) * bool(table.domain.inherited_places))

        one_way = budget * whole_parts(_one_way_share(problem, shares))
        locating = one_way * whole_parts(shares.locating_share * len(located) / len(drawn))
        screening = budget * whole_parts(shares.screening_share if screened else 0)
        mean = budget * whole_parts(shares.mean_share if means else 0)
        selection = budget * whole_parts(shares.selection_share(problem.capacity))
        cut = budget * whole_parts(
            shares.labelled_cut_share if problem.is_labelled else shares.cut_share
        )
        left = budget - Cost.total((screening, one_way, mean, selection, cut))
        one_way -= locating
        width, by_label = problem.columns, " by the label" if problem.is_labelled else ""
        return cls(
            whole,
            config.sample_rate(rows, len(table.columns)),
            screened,
            located,
            means,
            _picks_by_fit(free, sizes.most_fits)
            + _picks_by_fit(ancestor_picks, sizes.ancestor_fits),
            ancestor_picks,
            PlannedStep(
                "a first look at where numbers lie", locating, locating / max(len(located), 1)
            ),
            PlannedStep(f"choice of {screened} columns to count by the label", screening),
            PlannedStep(f"counts of each column{by_label}", one_way, one_way / width),
            PlannedStep(
                f"counts of each column by {' and by '.join(names) or 'its place in the order'}",
                anchored,
                anchored / (width * max(len(anchors), 1)),
            ),
            PlannedStep("a closer look at uncertain means", mean, mean / max(means, 1)),
            PlannedStep(f"choice of {picks} tables of related columns", selection),
            PlannedStep(
                "counts of those tables",
                left,
                left / (free + ancestor_picks * sizes.ancestor_share),
            ),
            PlannedStep("counts of the cut", cut, cut),
        )

    @property
    def picks(self) -> int:
        """How many marginals are chosen in all rounds."""
        return sum(self.picks_by_fit)

    @property
    def steps(self) -> list[PlannedStep]:
        return [step for step in vars(self).values() if isinstance(step, PlannedStep) and step.cost]


def _columns_to_screen(problem: _Problem, sizes: SizeConfig) -> int:
    """With many columns and a small minority, a thin share each would show no link at all."""
    dilution = problem.columns**0.5 if problem.is_gaussian else problem.columns
    if problem.minority >= sizes.thin_minority * dilution:
        return 0
    return min(
        sizes.most_screened,
        (problem.columns - 1) // sizes.columns_per_screened,
        round(problem.minority / sizes.minority_per_screened),
    )


def _marginals_to_choose(problem: _Problem, is_screened: bool, sizes: SizeConfig) -> int:
    columns = problem.columns
    picks = (sizes.gaussian_picks if problem.is_gaussian else sizes.laplace_picks)(problem.strength)
    by_label = sizes.label_picks_factor if problem.is_labelled else 1
    picks *= (columns / sizes.usual_columns) ** sizes.columns_exponent * by_label
    if is_screened:
        afforded = problem.capacity / sizes.screened_capacity / columns
        picks *= min(1, afforded) ** sizes.screened_exponent
    possible = sizes.most_picks_per_pair * math.comb(columns, 2) + columns
    return _clip(picks, 1, min(max(sizes.most_picks, columns), possible))


def _picks_by_fit(picks: int, most_fits: int) -> list[int]:
    fits = min(math.isqrt(picks), most_fits)
    return [(picks + k) // fits for k in reversed(range(fits))]


def _anchored_share(table: Table, anchors: Sequence[int], config: AnchorConfig) -> float:
    context = table.domain.context
    shares = (
        {context.size: config.size_share, context.before: config.place_share} if context else {}
    )
    if counts := table.domain.child_count_places:
        shares |= dict.fromkeys(counts, config.children_share / len(counts) ** 0.5)
    steps = config.step_share if context and context.steps else 0
    return min(sum(shares.get(i, config.weight_share) for i in anchors) + steps, config.most_share)


def _one_way_share(problem: _Problem, shares: BudgetConfig) -> float:
    share = shares.one_way_share(problem.capacity / problem.columns)
    return shares.one_way_share.clipped(
        share * (shares.one_way_label_factor if problem.is_labelled else 1)
    )


def whole_parts(share: float) -> Fraction:
    """A share of a budget, as a short exact fraction."""
    return Fraction(round(share * BUDGET_PARTS), BUDGET_PARTS)


def _clip(value: float, low: int, high: int) -> int:
    return int(max(min(value, high), low))
