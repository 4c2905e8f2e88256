"""How far the released rows lie from the source, by one paid figure. It sizes the replicates."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from diffgen.arrays import Ints
from diffgen.schema.axes import Axes, cells
from diffgen.schema.domain import Domain
from diffgen.synthesis.config import REPLICATES, VERDICTS
from diffgen.synthesis.links import full_axes


@dataclass(frozen=True)
class Distance:
    """The noisy mean L1 distance of the `compared_tables` from the source's, as a share of rows.

    It has noise of deviation `sd`, and is of the rows that `cap` reads of each person. It holds
    only for rows of the estimator's `revision`. With no two columns to compare, it is zero.
    """

    revision: str
    share: float = 0
    sd: float = 0
    cap: int = 1

    @property
    def likely(self) -> float:
        """With an allowance for its noise. Two tables lie at most 2 apart."""
        return min(float(np.hypot(max(self.share, 0), REPLICATES.distance_deviations * self.sd)), 2)


def compared_tables(domain: Domain, codes: Ints) -> list[Axes]:
    """Some two-way tables, which follow from these synthetic rows alone."""
    pairs = combinations(full_axes(domain, codes), 2)
    small: list[Axes] = [axes for axes in pairs if cells(axes) <= VERDICTS.most_cells]
    order = np.random.default_rng(0).permutation(len(small))
    return [small[k] for k in order[: REPLICATES.compared_tables]]
