"""What a way to make replicates must give, and the factor that turns their scatter into margins."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Protocol

import numpy as np
from scipy.special import stdtrit

from diffgen.synthesis.chunks import CopiedChunk, Copies
from diffgen.synthesis.config import REPLICATES
from diffgen.synthesis.families import Families
from diffgen.synthesis.noisy_total import LEAST_DEVIATIONS, NOISE_ROWS, NoisyTotal
from diffgen.synthesis.replicates.heaping import heaped_rows


class Replicator(Protocol):
    """Says how often each replicate shows each of a release's stored units, and its `spare` ones.

    A replicate moves only the share `reach` of the way that the source may lie from the rows.
    """

    reach: float
    spare: Families
    first_copies: Copies
    spare_copies: Copies

    def copies(self, families: Families, weight: int, rng: np.random.Generator) -> Copies:
        """For a chunk after the first, whose units the release shows `weight` times each."""


def with_copies(
    replicator: Replicator, chunks: Iterator[tuple[Families, int]], seed: int
) -> Iterator[list[CopiedChunk]]:
    """The chunks, which come with their weights, and then the spare units. Each has every table.

    Each is weighed on another thread while the next is drawn.
    """

    def copied(number: int, families: Families, weight: int) -> list[CopiedChunk]:
        rng = np.random.default_rng([seed, number, 1])
        copies = replicator.copies(families, weight, rng) if number else replicator.first_copies
        factor = margin_factor(copies.shape[1], replicator.reach)
        return [
            own._replace(heaped=heaped_rows(families, position, factor, rng))
            for position, own in enumerate(by_table(families, weight, copies))
        ]

    with ThreadPoolExecutor(1) as thread:
        waiting = thread.submit(copied, 0, *next(chunks))
        for number, own in enumerate(chunks, 1):
            done, waiting = waiting, thread.submit(copied, number, *own)
            yield done.result()
        yield waiting.result()
    if replicator.spare.unit_count:
        yield by_table(replicator.spare, 0, replicator.spare_copies)


def by_table(families: Families, weight: int, copies: Copies) -> list[CopiedChunk]:
    """Each table's chunk, in which a row has the `copies` of its unit."""
    tables = zip(families.chunks, families.units, strict=True)
    return [CopiedChunk(chunk, weight, copies[units]) for chunk, units in tables]


def bounded_reach(reach: float, total: NoisyTotal) -> float:
    """A release that is all noise has few rows. Its replicates must not have vastly more."""
    far = total.estimate + LEAST_DEVIATIONS * total.sd
    return min(reach, NOISE_ROWS / far) if total.is_noise else reach


def margin_factor(replicates: int, reach: float) -> float:
    """Student's t for so many, over their reach, as in Fay's method (Judkins, 1990)."""
    return round(float(stdtrit(replicates, 0.975)) * REPLICATES.tail_allowance / reach, 2)
