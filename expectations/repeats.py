"""Tell rows that were copied from rows that are alike by right.

Rows of a few categories, or of numbers that heap, repeat in any honest table. But inside a leaf,
away from its ends, a number is drawn evenly. Rows that share all their leaves can so be equal only
by a chance that follows from the spec, whatever the data and the noise were.
"""

from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from diffgen.arrays import Floats, Ints
from diffgen.model.exact_values import EXTRA_DIGITS
from diffgen.schema.domain import Domain
from diffgen.schema.rules.guard import guards

# Repeats are put down to chance up to this many times those expected, plus a share of the rows and
# a few more. Honest rows exceed that less often than e^-FEW, by Chernoff's bound.
TIMES, SHARE, FEW = 8, 0.02, 30
# Only so many rows are looked at.
MOST_ROWS = 50_000


def copied_rows(domain: Domain, ticks: Mapping[int, Ints]) -> int:
    """How many rows repeat an earlier one, beyond all that chance explains."""
    ticks = {i: own[:MOST_ROWS] for i, own in ticks.items()}
    repeats = pd.DataFrame(ticks).duplicated().to_numpy()
    allowed = SHARE * len(repeats) + FEW
    if repeats.sum() <= allowed:
        return 0
    groups = domain.rulebook.tied_groups
    alone = [{i} for i in ticks if not any(i in group for group in groups)]
    choices = np.ones(len(repeats))
    for group in (*groups, *alone):
        choices *= _choices(domain, group, ticks)
        choices = np.minimum(choices, 1e30)
    leaves = [domain.columns[i].leaves_of(own) for i, own in ticks.items()]
    earlier = pd.Series(~repeats).groupby(leaves).cumsum().to_numpy() - ~repeats
    # Each distinct earlier row in the same leaves is one chance of a match.
    chances = earlier / choices
    telling = (choices > 1) & (chances < 1 / (2 * TIMES))
    return max(0, int(repeats[telling].sum() - TIMES * chances[telling].sum() - allowed))


def _choices(domain: Domain, group: Collection[int], ticks: Mapping[int, Ints]) -> Floats:
    """For each row, at least how many equally likely values these tied columns could have had."""
    numbers = [i for i in sorted(group) if domain.columns[i].scale]
    rows = len(ticks[min(group)])
    # A total moves values to those of other rows, and the numbers that are tied to them follow.
    if not numbers or not set(numbers).isdisjoint(domain.summed):
        return np.ones(rows)
    choices = np.min([_within_leaf(domain, i, ticks[i]) for i in numbers], axis=0)
    if len(group) > 1 and (own := np.flatnonzero(choices > 1)).size:
        # Equations can leave less room than the leaves do.
        order = [*(i for i in domain.rulebook.ruled if i not in numbers), *numbers]
        guard = guards(domain.rulebook, order)[numbers[0]]
        for some in np.array_split(own, 1 + len(own) // 1000):
            known = {i: ticks[i][some] for i in order[: -len(numbers)]}
            cuts = guard.pieces(known, len(some))[0]
            piece = (cuts[:, 1:] <= ticks[numbers[0]][some, None]).sum(axis=1)
            choices[some] = np.minimum(choices[some], np.diff(cuts)[np.arange(len(some)), piece])
    return np.asarray(choices)


def _within_leaf(domain: Domain, place: int, ticks: Ints) -> Floats:
    """One at either end of a leaf, where values heap. A rule's constant ends a leaf too."""
    column = domain.columns[place]
    assert column.scale
    edges = column.tick_edges
    if place in domain.rulebook.classes:
        edges = np.union1d(edges, domain.rulebook.classes[place].starts)
    leaf = np.searchsorted(edges[1:-1], ticks, side="right")
    low, after = edges[leaf], edges[leaf + 1]
    choices = (after - low).astype(float)
    if column.sql_type == "FLOAT":
        choices /= np.maximum(np.abs(ticks) * np.finfo(np.float32).eps, 1)
    if column.kind == "real" and not column.scale.rounds:
        choices = np.minimum(choices, 10**EXTRA_DIGITS)
    # A value that is a missing marker moves to the next one.
    choices /= 1 + len(column.marker_numbers)
    return np.where((low < ticks) & (ticks < after - 1), np.maximum(choices, 1), 1)
