"""What a way to make replicates must give, and the factor that turns their scatter into margins."""

from typing import Protocol

import numpy as np
from scipy.special import stdtrit

from diffgen.synthesis.chunks import Chunk, Copies
from diffgen.synthesis.config import REPLICATES


class Replicator(Protocol):
    """Says how often each replicate shows each of a release's stored rows, and its `spare` ones.

    A replicate moves only the share `reach` of the way that the source may lie from the rows.
    """

    reach: float
    spare: Chunk
    first_copies: Copies
    spare_copies: Copies

    def copies(self, chunk: Chunk, weight: int, rng: np.random.Generator) -> Copies:
        """For a chunk after the first, whose rows the release shows `weight` times each."""


def margin_factor(replicates: int, reach: float) -> float:
    """Student's t for so many, over their reach, as in Fay's method (Judkins, 1990)."""
    return round(float(stdtrit(replicates, 0.975)) * REPLICATES.tail_allowance / reach, 2)
