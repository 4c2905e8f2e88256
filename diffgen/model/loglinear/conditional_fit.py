"""Fit one column's conditional to every noisy marginal that links it with earlier columns.

It is a multinomial logistic regression, whose data are counts and not rows:

    P(block | row) = softmax(shift(block) + Σ effect(the row's cell in a term, block))
    μ(cell, group) = Σ P(group | row), over the synthetic rows in that cell of the parents

The fit maximizes the posterior. The loss of `likelihood.py` compares μ with the noisy counts,
and a heavy-tailed prior, whose scale `strengths.py` estimates, keeps the effects small. The
synthetic rows, drawn from the model so far, stand for the real ones.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from diffgen.arrays import Floats, Ints, Singles
from diffgen.model.conditional import Conditional
from diffgen.model.config import ModelConfig
from diffgen.model.evidence import Evidence
from diffgen.model.loglinear.features import Features
from diffgen.model.loglinear.lbfgs import minimize
from diffgen.model.loglinear.likelihood import Likelihood, student_prior
from diffgen.model.loglinear.persistence import Persistence, persistent_axis
from diffgen.model.loglinear.strengths import LinkStrengths
from diffgen.model.loglinear.terms import Terms
from diffgen.model.membership import (
    IMPOSSIBLE,
    Membership,
    Places,
    line_width,
    quiet_products,
    through_softmax,
)
from diffgen.model.restriction import MOST_NUMBERS, Restriction
from diffgen.model.rows import Rows
from diffgen.schema.axes import cells
from diffgen.schema.domain import Domain
from diffgen.schema.rules.guard import Guard

# Iterative scaling brings the blocks to their one-way counts. It takes at most so many steps, each
# of at most these log odds, and stops when so small a share of the rows would move.
SCALING_STEPS, LONGEST_SCALING_STEP, SCALED_SHARE = 12, 1.5, 1e-4
# A block keeps at least this share of its one-way count, however noisy that is, and its variance is
# at least this, so that a block of next to no rows cannot rule the search.
LEAST_BLOCK_SHARE, LEAST_BLOCK_VARIANCE = 0.5, 0.01


@quiet_products
def fit_conditional(
    domain: Domain,
    counts: Sequence[Floats],
    strengths: LinkStrengths,
    evidence: Sequence[Evidence],
    rows: Rows,
    guard: Guard | None,
    steps: tuple[int, int],
    kept_variance: float,
    config: ModelConfig,
) -> Conditional:
    """Fit the column that the `evidence` is of, in a number of `steps` within this range.

    `counts` has every column's rows in each leaf. `kept_variance` is that of this column's counts
    in a marginal of `keep`, or infinite.
    """
    fit = _ConditionalFit(domain, counts, strengths, evidence, rows, guard, kept_variance, config)
    x = np.zeros(len(fit.start) + len(fit.terms.spreads), dtype=np.float32)
    enough = config.search.misfit * len(fit.likelihood.observed)
    x = minimize(fit.loss, fit.variances, x, steps, enough, config.search)
    # In sparse marginals the empty cells weigh the most, which would move rows to the full blocks.
    effects = _scaled(fit.effects(x), fit.contexts, fit.allowed, fit.bounds)
    return Conditional(fit.counts, fit.blocks, fit.given, effects, guard, config.sampling)


@quiet_products
def fit_unlinked(
    position: int, counts: Floats, rows: Rows, guard: Guard | None, config: ModelConfig
) -> Conditional:
    """For a column with no links. A block that rules deny to some rows is likelier in the rest."""
    alone = Conditional.unlinked(position, counts, guard, config.sampling)
    if alone.restriction is None:
        return alone
    allowed, kinds = _allowed(alone.restriction, rows, config.effort.least_contexts)
    wanted = alone.restriction.block_counts.astype(float)
    weights = (np.bincount(kinds) * (wanted.sum() / len(kinds))).astype(np.float32)
    contexts = Membership(np.zeros((len(weights), 1), dtype=np.int32), 1, weights)
    return replace(alone, effects=_scaled(alone.effects, contexts, allowed, (wanted, wanted)))


def _scaled(
    effects: Singles, contexts: Membership, allowed: Singles | None, bounds: tuple[Floats, Floats]
) -> Singles:
    """The effects, shifted until each block's count lies within its bounds."""
    effects, blocks = effects.copy(), len(bounds[0])
    for _ in range(SCALING_STEPS):
        chances = contexts.chances(effects, allowed)
        counts = (contexts.weights @ chances)[:blocks].astype(float) + 1e-30
        shift = np.log(np.clip(counts, *bounds) / counts)
        if abs(shift) @ (counts + bounds[0]) < SCALED_SHARE * counts.sum():
            break
        effects[0, :blocks] += np.clip(shift, -LONGEST_SCALING_STEP, LONGEST_SCALING_STEP)
    return effects


def _allowed(restriction: Restriction, rows: Rows, least: int) -> tuple[Singles, Ints]:
    """`Restriction.offsets_by_kind`, for as many of the first rows as memory allows."""
    size = min(len(rows), max(MOST_NUMBERS // restriction.blocks.size, least))
    return restriction.offsets_by_kind(rows.ticks_at(slice(size)), size)


class _ConditionalFit:
    """The posterior of one conditional: a shift for each block, and then the terms' parameters."""

    def __init__(
        self,
        domain: Domain,
        counts: Sequence[Floats],
        strengths: LinkStrengths,
        evidence: Sequence[Evidence],
        drawn: Rows,
        guard: Guard | None,
        kept_variance: float,
        config: ModelConfig,
    ) -> None:
        effort, links = config.effort, config.links
        position = evidence[0].axis.column
        self.counts, total = counts[position], counts[position].sum()
        axes = [e.axis for e in evidence] + ([guard.book.axis(position)] if guard else [])
        persistent = persistent_axis(domain, evidence, self.counts, links)
        axes += filter(None, [persistent])
        own = Features.of(domain.columns[position], axes, self.counts, links)
        self.blocks = blocks = own.levels
        staying = Persistence.of(domain, evidence, blocks, self.counts) if persistent else None
        self.terms = Terms(domain, counts, evidence, own, links, strengths, staying)
        self.given = ((), *self.terms.given)

        # Rows that lie in the same cells, and that the rules leave the same, are one context.
        most = effort.blocks_per_row * effort.rows // blocks.size
        allowed = None
        if guard:
            restriction = Restriction(guard, blocks, self.counts, config.sampling)
            offsets, kinds = _allowed(restriction, drawn, effort.least_contexts)
            allowed, drawn = offsets[kinds], drawn.take(slice(len(kinds)))
        cells_of = Membership.of(drawn.codes, self.given)
        places = cells_of.places
        marks = places if allowed is None else np.hstack([places, allowed.view(np.int32)])
        first, rows = _contexts(marks, max(most, effort.least_contexts))
        self.allowed = None if allowed is None else allowed[first]
        # The synthetic rows differ from the real ones by chance, which adds to every variance.
        row_weight = total / rows.sum()
        weights = (rows * row_weight).astype(np.float32)
        self.contexts = Membership(places[first], cells_of.cells, weights)
        self.width = line_width(blocks.size)

        # The blocks' own counts are known already. They are evidence too, and firm where small, so
        # that noise in a wider marginal cannot fill a tail again.
        block_counts = np.bincount(blocks.lookup, self.counts)
        self.start = np.log(block_counts / total)
        variance = np.minimum(
            links.one_way_variance * min(e.variance for e in evidence),
            (links.one_way_error * block_counts) ** 2,
        )
        # The rows must follow a marginal of `keep` to half of its deviation.
        variance = np.minimum(variance, kept_variance * np.bincount(blocks.lookup) / 4)
        slack = links.one_way_deviations * variance**0.5
        self.bounds = (
            np.maximum(block_counts - slack, block_counts * LEAST_BLOCK_SHARE),
            block_counts + slack,
        )
        slack = links.scatter_share * row_weight
        linked = Likelihood.of(evidence, slack)
        self.likelihood = Likelihood(
            np.append(block_counts, linked.observed),
            np.append(variance + slack * block_counts + LEAST_BLOCK_VARIANCE, linked.variance),
            np.append(np.zeros(blocks.size), linked.tail),
        )
        self.sums = self._sums(evidence, row_weight)
        self.sums_back = self.sums.T

    def _sums(self, evidence: Sequence[Evidence], row_weight: float) -> Any:
        """How counts by (cell, block) add up to the blocks' own, and then to each marginal's.

        The rows drawn so far, which each stand for `row_weight`, only roughly fill a marginal's
        parent cells. So each is scaled towards what the marginal says, as far as its noise allows.
        """
        contexts, first = self.contexts, self.blocks.first_leaves
        weights = np.repeat(contexts.weights, len(self.given))
        in_cells = np.bincount(contexts.places.ravel(), weights, contexts.cells)
        starts = dict(zip(self.given, np.cumsum([0, *map(cells, self.given)]), strict=False))
        levels = {axes[0].column: axes[0] for axes in self.given if len(axes) == 1}
        own = np.arange(len(first))
        to, source, scales, done = [own], [own], [np.ones(len(own))], len(own)
        for e in evidence:
            given, cell = e.parents, np.arange(len(e.counts))
            if len(given) == 1:
                given = (levels[given[0].column],)
                cell = e.parents[0].lookup[given[0].first_leaves]
            lines = starts[given] + np.arange(len(cell))
            drawn = np.bincount(cell, in_cells[lines])
            drawn_variance = row_weight * (drawn + row_weight)
            trust = drawn_variance / (drawn_variance + e.axis.size * e.variance)
            wanted = np.maximum(drawn + trust * (e.counts.sum(axis=1) - drawn), 0)
            to.append((done + cell[:, None] * e.axis.size + e.axis.lookup[first]).ravel())
            source.append((lines[:, None] * self.width + own).ravel())
            scales.append(np.repeat((wanted / np.where(drawn, drawn, np.inf))[cell], len(own)))
            done += e.counts.size
        places = tuple(np.concatenate(own, dtype=np.int32) for own in (to, source))
        entries = np.concatenate(scales, dtype=np.float32), places
        return csr_array(entries, shape=(done, len(in_cells) * self.width))

    def effects(self, x: Singles) -> Singles:
        blocks = len(self.start)
        effects = np.empty((self.contexts.cells, self.width), dtype=np.float32)
        effects[0, :blocks], effects[0, blocks:] = self.start + x[:blocks], IMPOSSIBLE
        self.terms.forward(x[blocks:], effects[1:])
        return effects

    def summed(self, x: Singles) -> Singles:
        """The rows that these parameters expect, by (cell, block)."""
        return self.contexts.by_cell(self.chances(x))

    def chances(self, x: Singles) -> Singles:
        return self.contexts.chances(self.effects(x), self.allowed)

    def variances(self, x: Singles) -> Singles:
        """Each parameter's rough variance, which scales the search's steps."""
        summed = self.summed(x)
        expected = (self.sums @ summed.ravel()).astype(float)
        on_expected = expected * self.likelihood.cost(expected)[2]
        # 1 − p, and a little more, so that a block which holds all the rows has a curvature too.
        rest = 1.02 - summed / (summed.sum(axis=1, keepdims=True) + 1e-9)
        curvature = (
            (self.sums_back @ on_expected.astype(np.float32)).reshape(summed.shape) * summed * rest
        )
        links = self.terms.backward(curvature[1:], squared=True)
        links += student_prior(x[len(self.start) :], self.terms.spreads)[1]
        return np.reciprocal(np.append(curvature.sum(axis=0)[: len(self.start)] + 1, links))

    def loss(self, x: Singles) -> tuple[float, Singles]:
        # Forwards: the counts that these parameters expect.
        links = x[len(self.start) :]
        chances = self.chances(x)
        expected = (self.sums @ self.contexts.by_cell(chances).ravel()).astype(float)
        cost, slopes, _ = self.likelihood.cost(expected)
        prior, curvature = student_prior(links, self.terms.spreads)

        # Backwards: the gradient, through the softmax.
        on_expected = self.sums_back @ slopes.astype(np.float32)
        on_chances = self.contexts.by_row(on_expected.reshape(-1, self.width))
        on_effects = self.contexts.by_cell(through_softmax(on_chances, chances))
        on_links = self.terms.backward(on_effects[1:])
        return cost + prior, np.concatenate(
            [on_effects[0, : len(self.start)], on_links + curvature * links]
        )


def _contexts(places: Places, most: int) -> tuple[Ints, Ints]:
    """Where each distinct row first is and how often it occurs, among as many as give `most`."""
    keys = places @ np.random.default_rng(0).integers(1, 2**62, places.shape[1])
    _, first, rows = np.unique(keys, return_index=True, return_counts=True)
    if len(first) > most:
        return _contexts(places[: np.sort(first)[most]], most)
    return first, rows
