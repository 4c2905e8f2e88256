"""Fit one column's conditional to every noisy table that holds the column.

The form is log-linear: a logit for each atom, a class effect, and interactions with the earlier
columns of each table. The fit is least squares on the noisy counts, weighted by their noise, under
the priors in priors.py.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array

from diffgen.domain.axes import Axis, Floats, Ints, Table, cell_of, cells, shape
from diffgen.domain.columns import Column
from diffgen.results.allotment import leaf_widths
from diffgen.results.model import priors
from diffgen.results.model.conditional import Conditional, contexts, sum_by, within_blocks

# Beside its noise, a count's variance gets this share of the count. In a table with other columns
# it stands for the scatter of the rows that the fit is made on.
PLAIN_SLACK, JOINT_SLACK = 0.03, 0.5


@dataclass(frozen=True, eq=False)
class Evidence:
    """A noisy table summed down to (class if it has one, parents' cell) by this column's group."""

    label: Table
    parents: Table
    axis: Axis
    counts: Floats
    variance: float
    is_cut: bool = False


def fit_conditional(
    column: Column, label: Axis, evidence: Sequence[Evidence], codes: Ints, total: float, steps: int
) -> Conditional:
    """`codes` are rows drawn from the model so far, which stand for `total` real ones."""
    fit = _Fit(column, label, evidence, codes, total)
    start, options = np.zeros(len(fit.step)), {"maxiter": steps, "ftol": 1e-6}
    return fit.solution(minimize(fit.loss, start, jac=True, method="L-BFGS-B", options=options).x)


class _Fit:
    def __init__(
        self, column: Column, label: Axis, evidence: Sequence[Evidence], codes: Ints, total: float
    ) -> None:
        joint = [e for e in evidence if e.parents]
        plain = [e for e in evidence if not e.parents]
        self.classes, self.given = label.size, [e.label + e.parents for e in joint]
        position = evidence[0].axis.column
        self.atoms = Axis.of(position, zip(*(e.axis.groups for e in evidence), strict=True))
        leaf = np.unique(self.atoms.lookup, return_index=True)[1]
        self.blocks = Axis.of(
            position, (tuple(e.axis.groups[i] for e in joint) for i in leaf)
        ).lookup
        block_leaf = leaf[np.unique(self.blocks, return_index=True)[1]]

        # Rows with the same class and parents share one context. `member` says which class, and
        # which cell of each table's other axes, a context lies in.
        tables = [(label,), *self.given]
        first, context = contexts(codes, tables)
        self.rows = np.bincount(context) * (total / len(codes))
        self.offsets = np.cumsum([0, *map(cells, tables)])
        places = np.column_stack([cell_of(codes[first], t) for t in tables]) + self.offsets[:-1]
        self.member = _ones(
            np.arange(places.size) // len(tables), places.ravel(), (len(first), self.offsets[-1])
        )
        self.member_back = self.member.T

        # All noisy counts lie in one vector, `seen`. These say where each fitted count adds to it.
        starts = np.cumsum([0, *(e.counts.size for e in (*joint, *plain))])
        self.seen = np.concatenate([e.counts.ravel() for e in (*joint, *plain)])
        joint_places = [
            at + np.arange(len(e.counts))[:, None] * e.axis.size + e.axis.lookup[block_leaf]
            for at, e in zip(starts, joint, strict=False)
        ]
        self.joint_places = np.vstack([np.zeros((0, len(block_leaf)), dtype=int), *joint_places])
        self.plain_places = np.array(
            [
                at
                + np.arange(label.size)[:, None] * len(e.label) * e.axis.size
                + e.axis.lookup[leaf]
                for at, e in zip(starts[len(joint) :], plain, strict=False)
            ]
        )
        variance = np.repeat([e.variance for e in (*joint, *plain)], np.diff(starts))
        is_joint = np.arange(len(self.seen)) < starts[len(joint)]
        slack = np.where(is_joint, JOINT_SLACK * max(1, total / len(codes)), PLAIN_SLACK)
        self.weight = 1 / (variance + slack * np.maximum(self.seen, 0))
        self.design, self.spreads = _interactions(joint, len(self.seen))
        self.design_back = self.design.T

        self.prior = _prior(column, self.atoms)
        self.start = _first_guess(plain, leaf, np.exp(self.prior.log_widths))
        # The search moves in units of each parameter's rough standard error.
        shares = np.exp(self.start)
        expected = (self.member_back @ self.rows)[: label.size, None] * shares
        firmness = expected**2 * (1 - shares) * self.weight[self.plain_places].sum(axis=0)
        links = self.design_back @ (np.maximum(self.seen, 0) ** 2 * self.weight) + self.spreads**-2
        self.step = np.concatenate([firmness.sum(axis=0) + 1, firmness.ravel() + 4, links]) ** -0.5

    def _parameters(self, x: Floats) -> tuple[Floats, Floats, Floats]:
        size = self.atoms.size
        base, effect, links = np.split(x * self.step, [size, size * (1 + self.classes)])
        return self.start + base, effect.reshape(-1, size), links

    def solution(self, x: Floats) -> Conditional:
        base, effect, links = self._parameters(x)
        effects = np.split(
            (self.design @ links)[self.joint_places], self.offsets[2:] - self.classes
        )
        return Conditional(
            self.atoms, self.blocks, base + effect, tuple(zip(self.given, effects, strict=False))
        )

    def loss(self, x: Floats) -> tuple[float, Floats]:
        base, effect, links = self._parameters(x)
        classes, blocks = self.classes, self.blocks

        # Forwards: the counts that these parameters expect.
        within, logits = within_blocks(base + effect, blocks)
        logits = self.member @ np.vstack([logits, (self.design @ links)[self.joint_places]])
        shares, ones = np.exp(np.clip(logits, -200, 200)), np.ones(logits.shape[1])
        shares /= (shares @ ones)[:, None]
        in_blocks = self.rows[:, None] * shares
        summed = self.member_back @ in_blocks
        in_atoms = summed[:classes, blocks] * within
        gap = self._gather(self.joint_places, summed[classes:]) - self.seen
        gap += self._gather(self.plain_places, np.broadcast_to(in_atoms, self.plain_places.shape))
        pull = gap * self.weight

        # Backwards: the slope, through both softmaxes.
        on_atoms = pull[self.plain_places].sum(axis=0)
        mean = sum_by(within * on_atoms, blocks)
        on_blocks = self.member @ np.vstack([mean, pull[self.joint_places]])
        on_blocks -= ((shares * on_blocks) @ ones)[:, None]
        on_logits = self.member_back @ (in_blocks * on_blocks)
        on_effect = within * on_logits[:classes, blocks] + in_atoms * (on_atoms - mean[:, blocks])
        on_links = self.design_back @ self._gather(self.joint_places, on_logits[classes:])

        own_cost, base_slope, effect_slope = self.prior.cost(base, effect)
        link_cost, link_slope = priors.heavy_tailed(links, self.spreads)
        slopes = (
            on_effect.sum(axis=0) + base_slope,
            (on_effect + effect_slope).ravel(),
            on_links + link_slope,
        )
        return 0.5 * float(gap @ pull) + own_cost + link_cost, np.concatenate(slopes) * self.step

    def _gather(self, places: Ints, values: Floats) -> Floats:
        return np.bincount(places.ravel(), values.ravel(), len(self.seen)).astype(float)


def _ones(rows: Ints, columns: Ints, size: tuple[int, int]) -> Any:
    return csr_array((np.ones(len(rows)), (rows, columns)), shape=size)


def _interactions(joint: Sequence[Evidence], counts: int) -> tuple[Any, Floats]:
    """Which parameters add up to each cell's effect, and each parameter's prior spread."""
    rows, columns = [np.zeros(0, dtype=np.int64)], [np.zeros(0, dtype=np.int64)]
    spreads: list[float] = []
    at = 0
    for e in joint:
        sizes = (cells(e.label), *shape(e.parents), e.axis.size)
        index, own = np.indices(sizes).reshape(len(sizes), -1), len(sizes) - 1
        terms = [([parent, own], priors.PAIR) for parent in range(1, own)]
        terms += [([0, parent, own], priors.PAIR_BY_CLASS) for parent in range(1, own)]
        terms += [(list(range(own + 1)), priors.JOINT_CUT if e.is_cut else priors.JOINT)] * (
            own > 2
        )
        for axes, spread in terms:
            part = [sizes[axis] for axis in axes]
            rows.append(at + np.arange(e.counts.size))
            columns.append(len(spreads) + np.ravel_multi_index(tuple(index[axes]), part))
            spreads += [spread] * prod(part)
        at += e.counts.size
    design = _ones(np.concatenate(rows), np.concatenate(columns), (counts, len(spreads)))
    return design, np.array(spreads, dtype=float)


def _prior(column: Column, atoms: Axis) -> priors.ColumnPrior:
    widths = np.bincount(atoms.lookup, leaf_widths(column)).astype(float)
    ordered = atoms.groups[len(column.values) - 1] + 1 if column.scale else 0
    if column.kind == "real":
        # A single point, such as zero, has no width, and may well hold rows.
        widths[widths == 1] = np.median(widths[:ordered]) / 10
    logs = np.log(widths)
    if ordered:
        logs[ordered:] = logs[:ordered].mean()
    return priors.ColumnPrior(ordered, logs)


def _first_guess(plain: Sequence[Evidence], leaf: Ints, widths: Floats) -> Floats:
    """Log shares that roughly fit each table in turn, with what lies within the noise damped."""
    mass = widths / widths.sum()
    for e in sorted(plain, key=lambda e: e.axis.size):
        groups, sd = e.axis.lookup[leaf], (e.variance * len(e.counts)) ** 0.5
        seen = e.counts.sum(axis=0)
        seen = np.where(seen > 2 * sd, seen, np.maximum(seen, 0) / 3) + sd / 10
        mass = mass * (seen / np.bincount(groups, mass))[groups]
    logs: Floats = np.log(mass / mass.sum())
    return logs
