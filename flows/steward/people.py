"""Compare released people with real ones, by their number of rows. The figures are private."""

from typing import Any

import numpy as np

from warehouse.sources.excerpt import Excerpt

# The most rows of a person in each class but the last.
CLASS_ENDS = (1, 2, 4, 8, 16)
CLASS_NAMES = ("1", "2", "3 to 4", "5 to 8", "9 to 16", "over 16")


def compare_people(
    released: Excerpt, real: Excerpt, released_rows: int, real_rows: int
) -> dict[str, Any] | None:
    """None if the rows have no id for people. Each sample stands for its number of rows."""
    if released.people is None or real.people is None:
        return None
    found = {}
    for side, people, rows in (
        ("real", real.people, real_rows),
        ("released", released.people, released_rows),
    ):
        sizes = np.unique_counts(people).counts
        classes = np.bincount(np.searchsorted(CLASS_ENDS, sizes), minlength=len(CLASS_NAMES))
        found[side] = {
            "people": round(len(sizes) * rows / max(len(people), 1)),
            "rows_each": len(people) / max(len(sizes), 1),
            "shares": dict(zip(CLASS_NAMES, (classes / max(len(sizes), 1)).tolist(), strict=True)),
        }
    return found
