"""The tuning values of synthesis, each with what it trades. None of them bears on privacy."""

from dataclasses import dataclass


@dataclass(frozen=True)
class CalibrationConfig:
    """How rows are moved to agree with totals. See `calibration.py`."""

    # Values move in so many passes. Zeros often mean "none", so they move only in the last few.
    passes: int = 30
    passes_with_zeros: int = 4
    # The model's own sum of a group is taken to be off by about this share. More would follow the
    # noisy sums more closely, with their noise.
    model_error: float = 0.3
    # A value near zero can bear as much of a change as one of this share of the mean size.
    least_size_share: float = 0.01
    # The rows' sum always ends within this share of the margin of the noisy sum.
    near_share: float = 0.8
    # Moving stops within this share of the margin. Less would move more rows for little.
    close_share: float = 0.05
    # One move changes a value by a share of up to `stretch_factor` times the share that its group
    # lacks, within this range. Longer moves move fewer rows, and bend their links more.
    stretch_factor: float = 4
    stretch_range: tuple[float, float] = (0.2, 1.0)
    # No move is longer than this many times what its group lacks.
    overshoot: float = 1.5
    # In a sample, a group of this many rows is half left to chance. A smaller one gives no mean.
    few_rows: int = 10
    # A mean past this share of the rows' largest value would pile its group up there. So many new
    # values, in this range of multiples of the mean, are then added to those that rows can move to.
    near_the_end: float = 0.9
    new_values: int = 200
    new_value_range: tuple[float, float] = (0.5, 3)
    # So would a mean so low that less than this share of the values is within twice it, as where
    # wide bounds put the rows far too high. The new values then lie evenly up to twice the mean.
    few_below: float = 0.05


@dataclass(frozen=True)
class VerdictConfig:
    """When two columns of the rows are vouched for. See `links.py`."""

    # A two-way table is near if at most this share of its rows would have to change cells.
    near_share: float = 0.1
    # In full, a number stands in about this many bins of equal weight. More would be near less
    # often.
    full_bins: int = 12
    # Where within a cell of its grid a number lies is a guess. If two rows share such a cell more
    # often than this, a table with other cut points may be far off, and its links are only coarse.
    crowded_share: float = 0.04
    # The L1 norm of noise with deviations σ is taken to be at most `mean_noise_share` · Σσ +
    # `noise_deviations` · √Σσ². More would be surer, and vouch for less.
    mean_noise_share: float = 0.8
    noise_deviations: float = 1.5


@dataclass(frozen=True)
class ReleaseVerdictConfig:
    """What a release is said to be good for. See `verdict.py`."""

    # A count is of use if its margin is within this share of it, and a share if its margin is
    # within this. Tighter tolerances would name larger groups.
    count_tolerance: float = 0.2
    share_tolerance: float = 0.1
    # A release that serves only groups past this share of its rows is said to serve none.
    large_group: float = 0.25
    # A column is split into at most so many groups. More would reach smaller sizes.
    groups: int = 12
    # A share is asked for only if at least this much of all rows lies on each of its sides.
    least_share: float = 0.1
    # A size is judged by the groups of up to so many times that size, and by no fewer than these.
    # More of either is steadier, and more hopeful.
    size_range: float = 2
    least_questions: int = 7
    # Triples of columns are tried until so many rows have been visited, within this range, and in
    # at most so many replicates. More is steadier, and slower.
    row_visits: int = 4_000_000
    triples: tuple[int, int] = (15, 120)
    replicates: int = 20


@dataclass(frozen=True)
class AdviceConfig:
    """When the steward is warned of noise. Lower values warn sooner, and more often needlessly."""

    # A table is drowned when its noise, summed over cells, is past this share of the rows.
    drowned_share: float = 0.5
    # Past so many standard deviations, a link with the label is not put down to noise.
    clear_deviations: float = 4.0
    # Only so many drowned tables are named.
    most_named: int = 3


@dataclass(frozen=True)
class RetimingConfig:
    """When people's dates are moved. See `retiming.py`. A move blurs steps, such as weeks."""

    # A group has at least so many people. In a smaller one, one person's burst would be spread out.
    least_people: int = 100
    # It is moved if this share of its rows lies on the wrong side of some day, and more than this
    # over the root of its people, which chance seldom passes.
    least_distance: float = 0.04
    chance_distance: float = 1.6
    # Time is stretched evenly between these quantiles. More would follow chance, and blur steps.
    quantiles: tuple[float, ...] = (
        0,
        0.02,
        0.15,
        0.3,
        0.45,
        0.6,
        0.75,
        0.85,
        0.92,
        0.96,
        0.98,
        0.99,
        1,
    )


CALIBRATION, VERDICTS, ADVICE = CalibrationConfig(), VerdictConfig(), AdviceConfig()
RETIMING, RELEASE_VERDICT = RetimingConfig(), ReleaseVerdictConfig()
