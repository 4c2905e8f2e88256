"""The names of groups that a reader meets in published tables."""

from diffgen.schema.axes import Axis
from diffgen.schema.group_names import labels
from tests.ruled import spec_of


def test_groups_of_weekdays_are_named_and_other_days_are_ranges():
    (days,) = spec_of({"day": {"type": "date", "min": "2024-01-03", "max": "2024-01-31"}}).columns
    weekdays = Axis.of(0, ("abbbbcc"[(leaf + 2) % 7] for leaf in range(days.size)))
    assert labels(days, weekdays) == [
        "Tuesday or Wednesday or Thursday or Friday",
        "Saturday or Sunday",
        "Monday",
    ]
    halves = Axis.of(0, (leaf < 2 for leaf in range(days.size)))
    assert labels(days, halves) == ["[2024-01-03, 2024-01-05)", "[2024-01-05, 2024-01-31]"]
