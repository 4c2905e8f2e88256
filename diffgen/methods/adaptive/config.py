"""The adaptive method's tuning values, each with what it trades.

None of them bears on privacy: the meter prices whatever they ask for. They are the same for all
data. benchmarks/sql.py and benchmarks/utility.py measure what a change does. Three ratios recur:

- *Strength* is the rows, in thousands, over the noise of one marginal that had the whole budget.
- *Capacity* is how many marginals could each have noise of a thousandth of the rows.
- *SNR*, here, is the rows over the mean error of one cell of the marginals that come next.
"""

import math
from dataclasses import dataclass
from fractions import Fraction


@dataclass(frozen=True)
class PowerLaw:
    """The rule y = `factor` · x ^ `exponent`, held between `least` and `most`."""

    factor: float
    exponent: float
    least: float = 0
    most: float = math.inf

    def __call__(self, x: float) -> float:
        return self.clipped(self.factor * x**self.exponent)

    def clipped(self, y: float) -> float:
        return float(min(max(y, self.least), self.most))


@dataclass(frozen=True)
class BudgetConfig:
    """How the budget is divided. What a step takes is lost to the marginals of related columns."""

    # The first count, of all rows or of the label's classes. Every later size follows from it.
    total_share: Fraction = Fraction(1, 200)
    classes_share: Fraction = Fraction(1, 50)
    # The one-way marginals, by capacity for each column. Where noise is wide, they matter most.
    one_way_share: PowerLaw = PowerLaw(0.21, -0.42, 0.1, 0.6)
    # With a label they are two-way, and take this many times as much.
    one_way_label_factor: float = 2.1
    # A long number spends this much of its one-way share on a first look, which places its bins.
    locating_share: float = 0.3
    # The most that uncertain means take. They get all of it if one may be off by its own size.
    mean_share: float = 0.12
    # Choosing which columns to measure by the label, where ε is too thin for all.
    screening_share: float = 0.2
    # Choosing marginals, by capacity. Choices come cheap where noise is narrow.
    selection_share: PowerLaw = PowerLaw(0.33, -0.3, 0.02, 0.12)
    # The generalized table. It adds little to the model, but is published.
    cut_share: float = 0.02
    labelled_cut_share: float = 0.05
    # Gaussian noise is used only if its deviation is under this share of Laplace's. At one
    # deviation Laplace noise is the more often small, so a near tie goes to it.
    gaussian_advantage: float = 0.9


@dataclass(frozen=True)
class SizeConfig:
    """How many marginals are measured. More keep more links, each with wider noise."""

    # Under zCDP noise grows with the root of that number, so capacity is (this · strength)².
    gaussian_capacity: float = 1.3
    # The marginals to choose, by strength, for a table of `usual_columns`.
    laplace_picks: PowerLaw = PowerLaw(8, 0.4)
    gaussian_picks: PowerLaw = PowerLaw(16, 0.57)
    # That grows with the number of columns, by this exponent.
    usual_columns: int = 20
    columns_exponent: float = 0.4
    # With a label there are fewer, as each also holds the label.
    label_picks_factor: float = 0.55
    # After screening there are fewer again, unless capacity reaches this much for each column.
    screened_capacity: float = 0.5
    screened_exponent: float = 0.6
    # At most so many, or one for each column, and so many for each pair of columns.
    most_picks: int = 120
    most_picks_per_pair: int = 3
    # A child table has last rounds for links with its ancestors alone, which its own would crowd
    # out. They have so many picks for each column, and at most this multiple of the others.
    ancestor_picks: float = 1.4
    most_ancestor_multiple: float = 1.2
    ancestor_fits: int = 2
    # Those marginals are coarse, so each gets only this share of what another does.
    ancestor_share: Fraction = Fraction(9, 20)
    # The model is fitted again for each √picks, up to so often. More choose better, and are slower.
    most_fits: int = 4
    # Columns are screened when the rows outside the largest class, in scales of noise, are fewer
    # than this for each column. One column is chosen for each `minority_per_screened` of those.
    thin_minority: float = 16
    minority_per_screened: float = 80
    # At most so many are chosen, and at most one in so many columns.
    most_screened: int = 6
    columns_per_screened: int = 3
    # A number with more leaves than this gets a first look. With a label, that takes this much
    # capacity for each column: below it, the look would cost a classifier more than it gains.
    long_number: int = 24
    locating_capacity: float = 0.4
    # Up to so many uncertain means are measured again.
    most_means: int = 2
    # `diffgen plan` knows no counts. It takes a label to have at most so many classes, all alike.
    planned_classes: int = 5


@dataclass(frozen=True)
class BinConfig:
    """The bins of single columns. Finer bins show more shape, and gather more noise."""

    # A number's bins, by SNR for each class of the label.
    count: PowerLaw = PowerLaw(5, 1 / 3, 4, 200)
    # A column's marginal by the label has at most this many cells, or is measured without it.
    most_cells_by_label: int = 4_000
    # A label that is a number is first counted in this many bins, and then merged into a few.
    label_bins: int = 16
    merged_label_bins: int = 4
    # A label keeps one class for each so much SNR for each column, and at least the second number.
    snr_per_class: float = 120
    least_classes: int = 5
    # Once a number is located, its bins follow the rows, and this much weight follows their power
    # `tail_exponent`. More gives the tails finer bins, and the body coarser ones.
    tail_weight: float = 0.7
    tail_exponent: float = 0.3
    # A number is measured again if rows that noise could hide at its end would move its mean by
    # this share. Less would spend on more numbers.
    uncertain_mean: float = 0.15
    # It is binned as if SNR were so many times lower, as its bins hold few rows.
    tail_snr_divisor: float = 3
    # This share of the range, at its top, is then counted alone, as capped values lie there.
    top_share: float = 0.03


@dataclass(frozen=True)
class GroupingConfig:
    """How a column's leaves are grouped in marginals of several columns."""

    # A column has at most one group for each so much SNR, plus two, and at most these.
    snr_per_group: float = 4
    most_groups: int = 512
    most_bins: int = 100
    # A group holds at least this many times a cell's noise. Smaller ones would be mostly noise.
    least_group_in_noise: float = 3
    # Groups that predict the label: how many, by SNR for each class.
    predictive_groups: PowerLaw = PowerLaw(0.9, 0.28, 2, 8)
    # A value's class shares are shrunk by this many rows of the overall mix, or noise would decide.
    prior_rows: float = 5
    # No such group holds less than one in so many of the rows.
    smallest_predictive_part: float = 100


@dataclass(frozen=True)
class CandidateConfig:
    """Which marginals are offered to each choice. More candidates take longer to score."""

    # The finest keep this many times the noise in an average cell.
    rows_per_noise: float = 1.7
    # They have at most so many cells, by the table's columns. A fit could not resolve more.
    most_cells: PowerLaw = PowerLaw(15_000, -1, 500, 4096)
    # Each pair is offered at several sizes, each so many times smaller than the last.
    coarsening: int = 3
    # Past this many columns only the middle size is offered, and no pair of categories in full.
    many_columns: int = 80
    # Two categories are offered in full at up to this many times the finest size. Where one fixes
    # the other, most cells are empty and the rest stand clear of the noise.
    full_pair_factor: float = 3
    # A date's weekdays are offered with each other column, in a share of the finest size.
    weekday_divisor: float = 20
    # Past this many triples, so many are drawn at random for each fit.
    most_triples: int = 400
    # Merging a number's neighbours loses less than merging categories does, by about this factor.
    number_coarseness: float = 2.5
    # With a label, a marginal without it has this weight, and a pair with it weighs by the product
    # of its columns' links with it. The first serves SQL, and the second a classifier.
    unlabelled_weight: float = 0.5
    labelled_weight: PowerLaw = PowerLaw(2, 0.65, most=1)
    # Only so many columns, those most linked with the label, are offered with it in such pairs.
    most_predictors: int = 24
    # The error that measuring would leave: this share of the noise in each cell, and a share of the
    # synthetic rows' own scatter. More favours small marginals.
    residual_noise: float = 0.25
    residual_scatter: float = 0.4
    # A chosen marginal gets the label too, if an average cell keeps this many times the noise.
    labelled_rows_per_noise: float = 3.5
    # In a child table's last rounds a number has up to so many bins, and a category so many groups.
    # More would show a link's shape better, and find fewer links.
    coarse_bins: int = 5
    coarse_groups: int = 16
    # There a column's weight is multiplied by this for each ancestor's column that it has been
    # measured with. Less spreads those rounds over more of the columns.
    linked_weight: float = 0.7


@dataclass(frozen=True)
class CutConfig:
    """The generalized table. A finer one says more, with fewer rows in each cell."""

    most_cells: int = 2048
    # It keeps this many times the noise in an average cell, and may always have a few cells.
    rows_per_noise: float = 12
    least_cells: int = 4
    specializations: int = 12
    # A node of a taxonomy is split off only if it has this share of the rows. A number has at most
    # one split point in each such share.
    least_share: float = 0.005
    # With no label, it separates the groups of one column at this level of its hierarchy.
    target_level: int = 2


@dataclass(frozen=True)
class AnchorConfig:
    """What a row stands for: the cap on a person's rows, and the marginals of `anchors.py`."""

    # The cap weighs the noise of a marginal of so many cells, among so many for each column,
    # against this share of the rows that it leaves unread, which the model is taken to misplace.
    usual_cells: float = 30
    marginals_per_column: float = 3
    misplaced_share: float = 0.1
    # The shares of the budget for the marginals by a person's rows, by a survey weight, by a row's
    # place and of its steps, and for all together. More undoes more bias, and keeps fewer links.
    size_share: float = 0.38
    weight_share: float = 0.28
    place_share: float = 0.19
    step_share: float = 0.1
    most_share: float = 0.45
    # In a tree, the share for the marginals by a parent's number of children.
    children_share: float = 0.15
    # This part of it measures again the share of the columns that an anchor shifts the most.
    again_share: Fraction = Fraction(1, 4)
    again_columns: float = 0.2
    # People's numbers of rows are no anchor if their logarithm varies less than this.
    least_log_spread: float = 0.1
    # An anchor has at most so many classes, each with this many times a cell's noise in rows.
    classes: int = 4
    least_class_in_noise: float = 6
    # Beside it a column has one group for each so many times the noise in the smallest class.
    rows_per_noise: float = 3
    least_groups: int = 6
    most_groups: int = 64
    # A step and its ends have so many groups, in the marginals that are measured for it.
    step_groups: int = 8


@dataclass(frozen=True)
class RakingConfig:
    """How an interim model's rows are brought to agree with the marginals so far."""

    # None leaves the rows as the model drew them.
    passes: int = 0
    # A cell that is off by so many deviations of its noise moves half the way.
    noise_deviations: float = 1.5
    # One marginal changes a row's weight by at most this factor. More would leave few rows.
    most_factor: float = 3


@dataclass(frozen=True)
class AdaptiveConfig:
    """All the tuning values of the adaptive method."""

    budget: BudgetConfig = BudgetConfig()
    sizes: SizeConfig = SizeConfig()
    bins: BinConfig = BinConfig()
    grouping: GroupingConfig = GroupingConfig()
    candidates: CandidateConfig = CandidateConfig()
    cut: CutConfig = CutConfig()
    anchors: AnchorConfig = AnchorConfig()
    raking: RakingConfig = RakingConfig()
    # Choices are scored on a sample of about this many rows, or values in a wide table. A larger
    # one would choose a little better in a huge table, and take more memory.
    sample_rows: int = 200_000
    sample_values: int = 10_000_000
    # An interim model is judged on so many synthetic rows, by SNR, and within so many values. More
    # would scatter less, and take longer.
    synthetic_rows: PowerLaw = PowerLaw(20, 1, 6_000, 24_000)
    synthetic_values: int = 1_500_000
    # A cell's mean error is this share of the noise's deviation, which lies between Laplace's share
    # and the Gaussian's. It counts as at least `least_error`, as finer marginals then gain nothing.
    mean_error_share: float = 0.75
    least_error: float = 0.5

    def sample_rate(self, rows: float, columns: int) -> float:
        return min(1.0, min(self.sample_rows, self.sample_values // columns) / rows)


DEFAULT_ADAPTIVE = AdaptiveConfig()
# A child table has its ancestors' links to find too, so it spends less on single columns and on
# anchors, and nothing on a generalized table. benchmarks/related.py measures what a change does.
CHILD_ADAPTIVE = AdaptiveConfig(
    budget=BudgetConfig(
        one_way_share=PowerLaw(0.15, -0.42, 0.1, 0.4), mean_share=0.03, cut_share=0
    ),
    raking=RakingConfig(passes=1),
    sizes=SizeConfig(laplace_picks=PowerLaw(7, 0.4)),
    anchors=AnchorConfig(size_share=0.12, place_share=0.06, step_share=0.06),
)
