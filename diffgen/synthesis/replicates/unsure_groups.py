"""A child table's groups of an unsure size, whose rows may be quite unlike the real ones.

Noise that is as large as a group's count also hides what the group's rows are like. The model then
gives them the values of all other rows, while a rare group's own may lie far off. So a row has the
random effect

    size · Σ over the ordered pairs of its table's drawn columns of d · z · s

Here d is the doubt of the row's group in the first column, from 0 to 1, z is that group's own
standard normal, and s is the row's standard score in the second column. A replicate thereby shifts
each of the group's means by a multiple of d deviations. Random links do not, as a unit has the mean
of its rows' links, in which one rare row counts for little.

A group of an ancestor's column holds whole parents, which random links move without this effect.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from diffgen.arrays import Floats, Ints, Singles
from diffgen.synthesis.config import UNSURE_GROUPS
from diffgen.synthesis.links import fewer_groups
from diffgen.synthesis.replicates.levels import Levels, membership_of
from diffgen.synthesis.replicates.pool import Pool

# The keys of this module's lasting generators. Those of `random_effects.py` are smaller.
_NORMALS_KEY, _SCORES_KEY = 8, 9


@dataclass(frozen=True, eq=False)
class UnsureGroups:
    """For each level of the `columns` in turn: its group's d, a line of d · z, and a line of s."""

    columns: Sequence[Levels]
    doubts: Floats
    multipliers: Singles
    scores: Singles

    @classmethod
    def of(cls, columns: Sequence[Levels], width: int, rng: np.random.Generator) -> "UnsureGroups":
        doubts, normals = list[Floats](), list[Floats]()
        for levels in columns:
            groups, by_group = _doubted_groups(levels)
            lasting = levels.by_leaf(width, levels.lasting(_NORMALS_KEY))
            by_leaf = (lasting + levels.by_leaf(width, rng)) / 2**0.5
            first_leaves = np.unique_all(groups).indices
            doubts.append(by_group[groups[levels.leaves]])
            normals.append(by_leaf[first_leaves[groups[levels.leaves]]])
        doubt = np.concatenate(doubts)
        multipliers = (doubt[:, None] * np.vstack(normals)).astype(np.float32)
        scores = np.vstack([_standard_scores(own, width) for own in columns], dtype=np.float32)
        return cls(columns, doubt, multipliers, scores)

    def by_unit(self, pool: Pool) -> Singles:
        """A line for each unit: the sum of its rows' effects, scaled down if many are doubted."""
        rows = membership_of(self.columns, pool)
        effects = rows.by_row(self.multipliers) * rows.by_row(self.scores)
        effects -= rows.by_row(self.multipliers * self.scores)
        sizes, variances = pool.sizes[:, None], (self.doubts**2)[rows.places].sum(1, keepdims=True)
        spreads = np.sqrt(np.maximum(sizes * pool.by_person(variances), 1))
        scales = UNSURE_GROUPS.size * sizes / spreads
        return np.asarray(scales * pool.by_person(effects), dtype=np.float32)


def _doubted_groups(levels: Levels) -> tuple[Ints, Floats]:
    """Each leaf's group, of about the size that questions ask about, and each group's doubt."""
    measured = np.bincount(levels.groups, levels.shares, levels.finest.size).astype(float)
    merged = fewer_groups(levels.column, levels.finest, measured, UNSURE_GROUPS.groups)
    # A cell that the model left empty has added no noise to its group.
    noise = levels.noise * np.sqrt(np.maximum(np.bincount(merged, measured > 0), 1))
    unsure = UNSURE_GROUPS.deviations * noise / (np.bincount(merged, measured) + 1e-12)
    return merged[levels.finest.lookup], np.minimum(unsure, 1) ** UNSURE_GROUPS.power


def _standard_scores(levels: Levels, width: int) -> Floats:
    """By level: a number's distance from its mean, in deviations, and any other value's at random.

    A number's sign is drawn for each replicate, so that two columns do not move in step.
    """
    found = levels.by_leaf(width, levels.lasting(_SCORES_KEY))[levels.leaves]
    if levels.is_ordered:
        present = levels.leaves < len(levels.column.values)
        shares = levels.shares[present] / (levels.shares[present].sum() or 1)
        ticks = levels.edges[present] - shares @ levels.edges[present]
        ticks /= np.sqrt(shares @ ticks**2) or 1
        furthest = UNSURE_GROUPS.furthest_score
        found[present] = np.outer(ticks.clip(-furthest, furthest), np.sign(found[0]))
    return np.asarray(found - levels.shares @ found)
