"""Group one column's leaves from the top down, by what the model so far says of it.

A number is cut where that explains the most variance of its rank, as a regression tree
is (Breiman and others, 1984). A category splits off the node of its taxonomy that most raises
Σ √(rows in a group), which favours groups of even size.
"""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from diffgen.arrays import Floats, Ints
from diffgen.methods.adaptive.config import GroupingConfig
from diffgen.schema.axes import Axis
from diffgen.schema.columns import Column

# The numbers of groups that a hierarchy has: each about a quarter more than the last.
SIZES = {round(1.25**power) for power in range(3, 30)}


def hierarchy(column: Column, atoms: Axis, counts: Floats, least: float, most: int) -> list[Axis]:
    """Ever finer axes, each nested in the last, up to `most` groups of at least `least` rows.

    `counts` is the rows in each leaf. No axis cuts through a group of `atoms`.
    """
    mass = np.bincount(atoms.lookup, counts).astype(float)
    if column.scale:
        steps = split_line(mass, _ranks(column, atoms, mass), least)
    else:
        steps = _split_taxonomy(column, atoms, mass, least)
    found = list(islice(steps, most - 1))
    return [
        Axis.of(atoms.column, keys[atoms.lookup].tolist())
        for size, keys in enumerate(found, 2)
        if size in SIZES or keys is found[-1]
    ]


def finest_within(levels: Sequence[Axis], most: float) -> Axis | None:
    """The last axis of a hierarchy that has at most so many groups, if any has."""
    return next((axis for axis in reversed(levels) if axis.size <= most), None)


def _ranks(column: Column, atoms: Axis, mass: Floats) -> Floats:
    """Each atom's rank among the values, from 0 to 1, and whether it is missing."""
    present = atoms.first_leaves < len(column.values)
    ranks = (np.cumsum(mass) - mass / 2) / (mass @ present)
    return np.column_stack([np.where(present, ranks, 0.5), ~present])


def split_line(mass: Floats, points: Floats, least: float) -> Iterator[Ints]:
    """Cut a line of points again and again, where that explains most. Yields each one's group."""
    weight = np.append(0, np.cumsum(mass))
    moment = np.vstack([np.zeros(points.shape[1]), np.cumsum(points * mass[:, None], axis=0)])

    def explained(start: Ints, stop: Ints) -> Floats:
        squares = ((moment[stop] - moment[start]) ** 2).sum(axis=-1)
        return np.asarray(squares / (weight[stop] - weight[start] + 1e-9))

    cuts, at = np.array([0, len(mass)]), np.arange(1, len(mass))
    while len(at):
        after = np.searchsorted(cuts, at)
        start, stop = cuts[after - 1], cuts[after]
        gains = explained(start, at) + explained(at, stop) - explained(start, stop)
        gains[np.minimum(weight[at] - weight[start], weight[stop] - weight[at]) < least] = -np.inf
        if gains.max() == -np.inf:
            return
        cuts, at = np.sort(np.append(cuts, at[gains.argmax()])), np.delete(at, gains.argmax())
        yield np.searchsorted(cuts, np.arange(len(mass)), side="right") - 1


def _split_taxonomy(column: Column, atoms: Axis, mass: Floats, least: float) -> Iterator[Ints]:
    """Take a node of the taxonomy out of its group again and again, where that divides best."""
    assert column.taxonomy
    # Spans must nest. So they are single atoms, and the nodes that hold a run of whole atoms.
    nodes = [atoms.lookup[n.start : n.stop] for n in column.taxonomy.root.walk() if n.children]
    sizes = np.append(0, np.cumsum(np.bincount(atoms.lookup)))
    spans = {(atom, atom) for atom in range(atoms.size)}
    for own in nodes:
        if sizes[own.max() + 1] - sizes[own.min()] == len(own):
            spans.add((own.min(), own.max()))
    first, last = np.array(sorted(spans)).T
    keys, left = np.zeros(len(mass), dtype=np.int64), np.append(0, np.cumsum(mass))
    # Each node's rows that are still in the same group as the node itself, and that group.
    held, group = left[last + 1] - left[first], np.zeros(len(first), dtype=np.int64)
    while True:
        rest = np.maximum(np.bincount(keys, mass)[group] - held, 0)
        gains = np.sqrt(held) + np.sqrt(rest) - np.sqrt(held + rest)
        gains[np.minimum(held, rest) < least + 1e-6] = 0
        if not gains[best := gains.argmax()]:
            return
        old, new, run = group[best], keys.max() + 1, keys[first[best] : last[best] + 1]
        run[run == old] = new
        inside = (group == old) & (first >= first[best]) & (last <= last[best])
        around = (group == old) & (first <= first[best]) & (last >= last[best]) & ~inside
        held[around] = np.maximum(held[around] - held[best], 0)
        group[inside] = new
        yield keys.copy()


def predictive_groups(
    column: Column, atoms: Axis, counts: Floats, groups: int, config: GroupingConfig
) -> Axis:
    """A few sizeable groups that differ in their classes. `counts` is (atom, class).

    Atoms are put in a line, numbers in their own order and categories by their class mix.
    """
    mass = counts.sum(axis=1) + 1e-9
    mix = counts.sum(axis=0) / mass.sum() + 1e-9
    rates = (counts + config.prior_rows * mix) / (mass[:, None] + config.prior_rows) / np.sqrt(mix)
    order = np.arange(len(mass))
    if column.scale is None:
        centred = rates - mass @ rates / mass.sum()
        direction = np.linalg.svd(centred * np.sqrt(mass)[:, None], full_matrices=False)[2][0]
        order = np.argsort(centred @ direction, kind="stable")
    keys = np.zeros(len(mass), dtype=np.int64)
    least = mass.sum() / config.smallest_predictive_part
    for found in islice(split_line(mass[order], rates[order], least), groups - 1):
        keys[order] = found
    return Axis.of(atoms.column, keys[atoms.lookup].tolist())
