"""A discovery's tuning values, each with what it trades. benchmarks/discovery.py measures them.

None of them bears on privacy: each either divides the budget, or reads noisy counts.
"""

from dataclasses import dataclass
from fractions import Fraction


@dataclass(frozen=True)
class DiscoveryBudgetConfig:
    """How the budget is divided. Each share is of what is left, and is lost to the later steps."""

    # Choosing columns, which also takes this share of the thresholds' δ. More finds emptier ones.
    columns_share: Fraction = Fraction(1, 10)
    # The kinds of cell in all columns. It is more with no δ, as Laplace noise grows faster with the
    # number of steps, and no list of values is to be paid for.
    kinds_share: Fraction = Fraction(1, 8)
    pure_kinds_share: Fraction = Fraction(3, 8)
    # In multiples of a number's first count: all of a number's counts, a second count of one that
    # was faint, and a list of values. Half a list is always allowed for, as a number may prove one.
    number_weight: Fraction = Fraction(5, 4)
    faint_weight: int = 5
    list_weight: int = 6
    least_lists: Fraction = Fraction(1, 2)
    # The second counts together take at most one part in so many, or in more if lists are to come.
    faint_parts: int = 2
    faint_parts_before_lists: int = 4
    # Bounds are narrowed up to so many times, each for at most one part in so many.
    refinements: int = 3
    refinement_parts: int = 3
    # Lists divide what is left by their numbers of common values, held to this range. A longer list
    # has more values near the threshold.
    list_weight_range: tuple[int, int] = (3, 16)
    # Choosing the length of a list's stems, out of that list's share.
    depth_share: Fraction = Fraction(1, 10)


@dataclass(frozen=True)
class BoundsConfig:
    """How noisy bins become bounds. Bolder values follow thin tails, and noise too."""

    # The chance that an empty bin passes for a full one: anywhere, in one place, or beside one.
    chance_anywhere: float = 1e-6
    chance_in_place: float = 1e-4
    chance_beside: float = 0.01
    # However small the noise is, so few units never move a bound.
    fewest_units: int = 5
    # An outermost bin with this many times the least count that shows is taken for the true end.
    sharp_end: float = 4
    # So many neighbouring negative bins, this many deviations above zero together, are counted
    # again.
    hint_bins: int = 5
    hint_deviations: float = 3
    # Dates are first counted by decade, between these years.
    first_year: int = 1500
    last_year: int = 2200
    # Bounds that may be far wider than the values are counted again, in about so many even bins.
    fine_bins: int = 20
    # That is so for dates within so many years, and for numbers within this ratio of each other,
    # unless they are integers in a short or a low range, which get a cell each anyway.
    refined_years: int = 40
    refined_ratio: int = 25
    short_range: int = 60
    low_range: int = 200
    # They are then narrowed, unless more than one unit in so many, and this many deviations of
    # noise, lie outside.
    units_per_outlier: int = 100
    outlier_deviations: float = 2


@dataclass(frozen=True)
class KindsConfig:
    """How noisy counts of cells tell what a column holds. The steward can overrule them."""

    # A column is of numbers or dates if it has this many times as many of them as of text.
    figures_per_text: int = 4
    # Past this share of different values, a list of codes is one of identifiers, and has no stems.
    longest_list_share: float = 0.05
    # Whole numbers may be codes if there are at most so many, and they lie as far apart.
    few_codes: int = 40
    # They number the rows if this share of them differ, and they lie within so many times their
    # count, or are larger than any amount is likely to be.
    distinct_share: float = 0.98
    id_spacing: int = 50
    least_long_id: int = 10**8


@dataclass(frozen=True)
class ListsConfig:
    """Which values a discovered list names."""

    most_values: int = 2_000
    # A column is left out unless its named values cover this much of it.
    least_named_share: float = 1 / 3
    # The share of a column that whole values must cover, or else stems. More cuts codes shorter.
    whole_values_share: float = 0.9
    stems_share: float = 0.6
    # A list replaces bounds only if it leaves out fewer than one in so many of the numbers.
    numbers_per_unnamed: int = 20


DISCOVERY_BUDGET = DiscoveryBudgetConfig()
BOUNDS, KINDS, LISTS = BoundsConfig(), KindsConfig(), ListsConfig()
