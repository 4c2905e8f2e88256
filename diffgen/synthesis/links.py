"""Verdicts: which two-way tables of the synthetic rows can be trusted, and in which groups.

A table is *near* if its total variation distance from the real one is at most a tenth. A noisy
marginal y vouches for the rows' table s by the triangle inequality:

    ‖s − true‖₁ ≤ ‖s − y‖₁ + ‖noise‖₁

The last term is taken as its mean and an allowance. Groups are merged until the bound is near
enough, with no correction for the groupings tried. benchmarks/trust.py measures how often it holds.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations
from typing import Literal

import numpy as np
import pandas as pd

from diffgen.arrays import Floats, Ints
from diffgen.measurements.records import Measurement
from diffgen.model.evidence import Evidence
from diffgen.schema.axes import Axes, Axis, cells, joined
from diffgen.schema.binning import binned
from diffgen.schema.columns import Column
from diffgen.schema.domain import Domain
from diffgen.schema.group_names import labels
from diffgen.schema.tabulation import CrossTabulator
from diffgen.synthesis.config import VERDICTS

EACH_VALUE = "each value"
Pair = tuple[int, int]


@dataclass(frozen=True)
class Link:
    """A verdict that the rows' table over these two axes is near the real one.

    It is `kept` if those are the columns' full axes, and `coarse` if they have fewer groups.
    """

    axes: Axes
    verdict: Literal["kept", "coarse"]

    @property
    def pair(self) -> Pair:
        return self.axes[0].column, self.axes[1].column


def full_axes(domain: Domain, codes: Ints) -> list[Axis]:
    """Each category by its values, and each number in bins that these rows fill evenly."""
    axes = []
    for i, column in enumerate(domain.columns):
        if column.scale is None or len(column.values) <= VERDICTS.full_bins:
            axes.append(Axis.leaves(i, column))
        else:
            mass = np.bincount(codes[:, i], minlength=column.size)[: len(column.values)]
            axes.append(
                _without_empty(
                    column, binned(i, column, mass.astype(float) + 1e-6, VERDICTS.full_bins), mass
                )
            )
    return axes


def _without_empty(column: Column, axis: Axis, mass: Ints) -> Axis:
    """An empty bin joins the one before it."""
    filled = np.bincount(axis.lookup[: len(mass)], mass) > 0
    keys = np.maximum(np.cumsum(filled), 1)[axis.lookup[: len(mass)]].tolist()
    return Axis.of(axis.column, keys + [0] * (column.size - len(mass)))


def find_links(
    domain: Domain,
    codes: Ints,
    total: int,
    measurements: Sequence[Measurement],
    checked: Collection[Pair],
) -> list[Link]:
    """`checked` pairs were found near by the paid check. Noisy marginals can vouch for others."""
    if not len(codes):
        return []
    full, rows = full_axes(domain, codes), CrossTabulator(codes)
    crowded = {i for i, column in enumerate(domain.columns) if _is_crowded(column, codes[:, i])}

    def in_full(a: int, b: int) -> Link:
        return Link((full[a], full[b]), "coarse" if crowded & {a, b} else "kept")

    found = {pair: in_full(*pair) for pair in checked}
    for measured in measurements:
        own = sorted(
            (a for a in measured.axes if a.column in domain.own_places), key=lambda a: a.column
        )
        for axes in combinations((axis for axis in own if axis.size > 1), 2):
            before = found.get(pair := (axes[0].column, axes[1].column))
            if before == in_full(*pair):
                continue
            near = _vouched_for(domain, Evidence.of(measured, axes), rows, total)
            if near and all(joined([a, full[a.column]]).size == a.size for a in near):
                found[pair] = in_full(*pair)
            elif near and (before is None or cells(near) > cells(before.axes)):
                found[pair] = Link(near, "coarse")
    return [found[pair] for pair in sorted(found)]


def _is_crowded(column: Column, leaves: Ints) -> bool:
    shares = np.bincount(leaves, minlength=column.size) / len(leaves)
    return bool((shares[np.diff(column.tick_edges) > 1] ** 2).sum() > VERDICTS.crowded_share)


def _vouched_for(domain: Domain, seen: Evidence, rows: CrossTabulator, total: int) -> Axes | None:
    """The finest groups in which the noisy marginal shows the rows to be near, if any."""
    axes = seen.parents[0], seen.axis
    ours = rows.counts(axes).astype(float) * (total / len(rows.codes))
    for first, second in _coarser(domain, axes, ours):
        shape, places = (first.max() + 1, second.max() + 1), (first[:, None], second)
        gaps, variances = np.zeros(shape), np.zeros(shape)
        np.add.at(gaps, places, ours - seen.counts)
        np.add.at(variances, places, seen.variance)
        noise = (
            VERDICTS.mean_noise_share * np.sqrt(variances).sum()
            + VERDICTS.noise_deviations * variances.sum() ** 0.5
        )
        if np.abs(gaps).sum() + noise <= 2 * VERDICTS.near_share * total:
            merged = zip(axes, (first, second), strict=True)
            return tuple(Axis.of(a.column, keys[a.lookup].tolist()) for a, keys in merged)
    return None


def _coarser(domain: Domain, axes: Axes, counts: Floats) -> Iterator[tuple[Ints, Ints]]:
    """Each axis's groups merged into ever fewer, a third at a time, down to two."""
    sizes, masses = [axis.size for axis in axes], (counts.sum(axis=1), counts.sum(axis=0))
    while True:
        first, second = (
            fewer_groups(domain.columns[axis.column], axis, mass, size)
            for axis, mass, size in zip(axes, masses, sizes, strict=True)
        )
        if first.any() and second.any():
            yield first, second
        if max(sizes) == 2:
            return
        sizes[int(sizes[1] > sizes[0])] = max(2, max(sizes) * 2 // 3)


def fewer_groups(column: Column, axis: Axis, mass: Floats, most: int) -> Ints:
    """A new group for each of an axis's: ranges of even weight, or the commonest and the rest."""
    keys = np.arange(axis.size)
    if axis.size > most and column.scale is None:
        keys[np.argsort(-mass, kind="stable")[most - 1 :]] = -1
    elif axis.size > most:
        apart = axis.first_leaves[-1] == column.missing_code
        own = mass[: axis.size - apart] + 1e-9
        keys[: len(own)] = (np.cumsum(own) - own / 2) / own.sum() * (most - apart)
    return np.unique(keys, return_inverse=True)[1]


def links_frame(domain: Domain, links: Sequence[Link]) -> pd.DataFrame:
    @cache
    def groups(axis: Axis) -> str:
        column = domain.columns[axis.column]
        if axis.size == column.size and column.scale is None:
            return EACH_VALUE
        return " | ".join(name or "missing" for name in labels(column, axis, column.size))

    known, names = {link.pair: link for link in links}, domain.names
    rows = [
        (names[a], names[b], link.verdict, *map(groups, link.axes))
        if (link := known.get((a, b)))
        else (names[a], names[b], "unknown", None, None)
        for a, b in combinations(domain.own_places, 2)
    ]
    columns = ["column_a", "column_b", "verdict", "groups_a", "groups_b"]
    return pd.DataFrame(rows, columns=columns, dtype="str")
