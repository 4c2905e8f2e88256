"""Maximum disclosure, for (c,k)-safety: Martin, Kifer, Machanavajjhala, Gehrke, Halpern, ICDE 2007.

The worst k basic implications all read "if A_i then A", where an atom says that one person has one
value. Then Pr(A | knowledge) = 1 / (1 + Pr(not A, and no A_i) / Pr(A)), and the task is to place
the k + 1 atoms so that this ratio is least. Groups are independent, so it factors over them.
"""

from collections.abc import Iterator

import numpy as np

from diffgen.arrays import Floats, Ints

# The most implications that can be asked for. The work grows with the partitions of this number.
IMPLICATIONS = 10


def max_disclosure(sizes: Ints, commonest: Ints, k: int) -> float:
    """The surest that k implications can make anyone of a person's sensitive value.

    `commonest` has a row for each group: its k + 1 or more largest counts, descending, with zeros
    where it has fewer values.
    """
    covered = commonest[:, : k + 1].cumsum(axis=1)
    if (covered[:, -1] >= sizes).any():
        return 1.0
    misses = np.column_stack([_least_miss(sizes, covered, atoms) for atoms in range(k + 2)])
    ratios = misses[:, 1:] * (sizes / commonest[:, 0])[:, np.newaxis]

    # At most k + 1 groups get an atom, so only the k + 1 best for each part can matter.
    best = np.unique(np.argsort(np.hstack([misses[:, 1:-1], ratios]), axis=0)[: k + 1])
    without_a, with_a = np.ones(k + 1), np.full(k + 1, np.inf)
    for miss, ratio in zip(misses[best], ratios[best], strict=True):
        with_a = np.minimum(_shared(with_a, miss), _shared(without_a, ratio))
        without_a = _shared(without_a, miss)
    return float(1 / (1 + with_a[k]))


def _least_miss(sizes: Ints, covered: Ints, atoms: int) -> Floats:
    """The least chance that this many atoms about a group are all false.

    Each person named is given the group's commonest values, and the first gets the most.
    """
    least = np.ones(len(sizes))
    for parts in _partitions(atoms, atoms):
        chance = np.ones(len(sizes))
        for earlier, values in enumerate(parts):
            left = np.maximum(sizes - earlier, 1)
            chance *= np.maximum(left - covered[:, values - 1], 0) / left
        least = np.minimum(least, chance)
    return least


def _partitions(total: int, largest: int) -> Iterator[tuple[int, ...]]:
    if not total:
        yield ()
    for first in range(1, min(total, largest) + 1):
        for rest in _partitions(total - first, first):
            yield first, *rest


def _shared(before: Floats, own: Floats) -> Floats:
    """For each number of atoms, the least product over ways to share them between the two."""
    return np.array([(before[: n + 1] * own[n::-1]).min() for n in range(len(before))])
