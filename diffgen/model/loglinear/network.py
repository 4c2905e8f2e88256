"""The fitted model: a Bayesian network of conditionals, from which rows are drawn in turn."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController

from diffgen.arrays import Floats
from diffgen.measurements.records import Measurements
from diffgen.model.conditional import Conditional
from diffgen.model.config import ModelConfig
from diffgen.model.loglinear.features import even_bins
from diffgen.model.rows import Rows
from diffgen.schema.axes import Axes, Axis
from diffgen.schema.domain import Domain

# The marginals that one conditional was fitted to, each as its parents' axes and then its own.
Scope = tuple[Axes, ...]
_thread_pools = cache(ThreadpoolController)


def one_thread() -> AbstractContextManager[object]:
    """The matrices are small, and the threads of BLAS would only wait for each other."""
    limit: AbstractContextManager[object] = _thread_pools().limit(limits=1)
    return limit


@dataclass(frozen=True, eq=False)
class LogLinearModel:
    """A distribution over `total` rows, with `conditionals` in the order of drawing.

    `measurements` and `scopes` say what it was fitted to, so that it can be a warm start.
    """

    domain: Domain
    total: float
    conditionals: tuple[Conditional, ...]
    measurements: Measurements
    scopes: Mapping[int, Scope]
    config: ModelConfig

    @property
    def leaf_counts(self) -> dict[int, Floats]:
        """Each column's rows in each of its leaves, in the order of drawing."""
        return {own.blocks.column: own.counts for own in self.conditionals}

    def unchanged_by(self, measurements: Measurements) -> dict[int, Conditional]:
        """The conditionals of the columns that no rule names, and no other measurement splits."""
        others = set(measurements) ^ set(self.measurements)
        changed = {axis.column for found in others for axis in found.axes if axis.size > 1}
        changed.update(self.domain.rulebook.ruled)
        by_column = {own.blocks.column: own for own in self.conditionals}
        return {i: own for i, own in by_column.items() if i not in changed}

    def sample(self, size: int, rng: np.random.Generator, *, quick: bool = False) -> Rows:
        """Unless it is `quick`, unlinked columns too are kept from seeming related by chance."""
        rows, earlier = Rows.blank(size, len(self.domain.columns)), list[Axes]()
        config = self.config.sampling
        with one_thread():
            for conditional in self.conditionals if size else ():
                i = conditional.blocks.column
                parents = {axis.column for axes in conditional.given for axis in axes}
                unlinked = [] if quick else [own for own in earlier if own[0].column not in parents]
                column = self.domain.columns[i]
                in_runs = bool(column.scale) and (quick or size > config.many_rows)
                conditional.draw(rows, unlinked[: config.balanced_columns], rng, in_runs=in_runs)
                if column.size <= config.balanced_groups:
                    earlier.append((Axis.leaves(i, column),))
                elif column.scale:
                    bins = self.config.links.smooth_bins
                    earlier.append((even_bins(i, column, conditional.counts, bins),))
        return rows
