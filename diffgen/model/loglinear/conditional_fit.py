"""Fit one column's conditional to every noisy table that links it with earlier columns.

The form is log-linear. Each earlier column adds products of its features and this column's, and
each cell of a wider table adds a little of its own. The fit is the likeliest one, given the noise
and a prior that effects are small. Rows drawn from the model so far stand for the real ones.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from diffgen.arrays import Floats, Ints, Singles
from diffgen.model.conditional import Conditional, softmax
from diffgen.model.evidence import Evidence, Likelihood, student
from diffgen.model.loglinear.features import Features
from diffgen.model.loglinear.lbfgs import descend
from diffgen.model.loglinear.terms import Terms
from diffgen.model.membership import Bundles, Places, places_of
from diffgen.model.restriction import AT_ONCE, Restriction
from diffgen.model.rows import Rows
from diffgen.schema.axes import cells
from diffgen.schema.domain import Domain
from diffgen.schema.rules.guard import Guard

# The rows that the fit is made on differ from the real ones by this multiple of chance's variance.
# With less, a column is bent to make up for its parents' scatter, even where one of them fixes it.
SCATTER = 1.2
# A fit holds this many chances for each of its rows. A column of many blocks so uses fewer rows.
BLOCKS_A_ROW, LEAST_ROWS = 16, 8_000
ALONE_STEPS = 12


def fit_conditional(
    domain: Domain,
    counts: Sequence[Floats],
    evidence: Sequence[Evidence],
    rows: Rows,
    guard: Guard | None,
    steps: int,
    kept: float,
) -> Conditional:
    """`counts` has every column's rows in each leaf. `kept` is their variance under `keep`."""
    fit = _Fit(domain, counts, evidence, rows, guard, kept)
    x = np.zeros(len(fit.start) + len(fit.terms.spreads), dtype=np.float32)
    # At first a count is doubted by as much as the start overfills it. Near-exact zeros would
    # otherwise push so hard that a full cell is emptied with them, too far to be pulled back.
    overfilled = np.maximum(fit.sums @ fit.summed(x).ravel() - fit.likelihood.seen, 0)
    eased = replace(fit.likelihood, variance=fit.likelihood.variance + overfilled)
    for likelihood, share in ((eased, 0.25), (fit.likelihood, 0.75)):
        x = _search(fit, likelihood, x, round(share * steps))
    return Conditional(fit.counts, fit.blocks, fit.given, fit.calibrated(x), guard)


def fit_alone(position: int, counts: Floats, rows: Rows, guard: Guard | None) -> Conditional:
    """With no links. A block that the rules deny to some rows is made likelier in the others."""
    alone = Conditional.alone(position, counts, guard)
    if alone.restriction is None:
        return alone
    allowed, kinds = _allowed(alone.restriction, rows)
    weights = (np.bincount(kinds) / len(kinds)).astype(np.float32)
    effects, margin = alone.effects.copy(), alone.restriction.margin
    for _ in range(ALONE_STEPS):
        drawn = weights @ softmax(np.repeat(effects, len(allowed), axis=0), allowed)
        effects += np.clip(np.log(margin / margin.sum() / (drawn + 1e-30)), -1, 1)
    return replace(alone, effects=effects)


def _allowed(restriction: Restriction, rows: Rows) -> tuple[Singles, Ints]:
    """The shares by kind, of as many of the first rows as memory allows."""
    size = min(len(rows), max(AT_ONCE // restriction.blocks.size, 200))
    return restriction.shares_by_kind(rows.ticks_at(slice(size)), size)


def _search(fit: "_Fit", likelihood: Likelihood, start: Singles, steps: int) -> Singles:
    unit = fit.units(start, likelihood)

    def loss(moved: Singles) -> tuple[float, Singles]:
        cost, slope = fit.loss(start + moved * unit, likelihood)
        return cost, slope * unit

    return start + descend(loss, len(start), steps) * unit


class _Fit:
    """The parameters are a shift for each block, and then those of the terms."""

    def __init__(
        self,
        domain: Domain,
        counts: Sequence[Floats],
        evidence: Sequence[Evidence],
        drawn: Rows,
        guard: Guard | None,
        kept: float,
    ) -> None:
        position = evidence[0].axis.column
        self.counts, total = counts[position], counts[position].sum()
        axes = [e.axis for e in evidence] + ([guard.book.axis(position)] if guard else [])
        own = Features.of(domain.columns[position], axes, self.counts)
        self.blocks = blocks = own.levels
        self.terms = Terms(domain, counts, evidence, own)
        self.given = ((), *self.terms.given)

        # Rows that lie in the same cells, and that the rules leave the same, are one context.
        most = BLOCKS_A_ROW * max(len(drawn), LEAST_ROWS) // blocks.size
        allowed = None
        if guard:
            shares, kinds = _allowed(Restriction(guard, blocks, self.counts), drawn)
            allowed = shares[kinds]
        places = places_of(drawn.codes, self.given)
        marks = (
            places
            if allowed is None
            else np.hstack([places[: len(allowed)], allowed.view(np.int32)])
        )
        first, rows = _contexts(marks, max(most, 200))
        self.allowed = None if allowed is None else allowed[first]
        self.rows = (rows * (total / rows.sum())).astype(np.float32)[:, None]
        self.contexts = Bundles.of(drawn.codes[first], self.given, len(first))
        each = max(0.3, total / rows.sum())

        # The blocks' own counts are known already. They are evidence too, and firm where small, so
        # that noise in a wider table cannot fill a tail again.
        margin = np.bincount(blocks.lookup, self.counts)
        self.start = np.log(margin / total)
        firm = np.minimum(3 * min(e.variance for e in evidence), (0.15 * margin) ** 2)
        firm = np.minimum(firm, kept * np.bincount(blocks.lookup) / 4)
        self.bounds = np.maximum(margin - 2 * firm**0.5, margin / 2), margin + 2 * firm**0.5
        linked = Likelihood.of(evidence, SCATTER * each)
        self.likelihood = Likelihood(
            np.append(margin, linked.seen),
            np.append(firm + 0.1 * each * margin + 0.01, linked.variance),
            np.append(np.zeros(blocks.size), linked.tail),
        )
        self.sums = self._sums(evidence, each)
        self.sums_back = self.sums.T

    def _sums(self, evidence: Sequence[Evidence], each: float) -> Any:
        """How counts by (cell, block) add up to the blocks' own, and then to each table's.

        The rows drawn so far, which stand for `each`, only roughly fill a table's parent cells. So
        each cell is scaled towards what the table itself says, as far as its noise allows.
        """
        in_cells, first = self.contexts.by_cell(self.rows)[:, 0], self.blocks.first_leaves
        starts = dict(zip(self.given, np.cumsum([0, *map(cells, self.given)]), strict=False))
        levels = {table[0].column: table[0] for table in self.given if len(table) == 1}
        own = np.arange(len(first))
        to, source, scales, done = [own], [own], [np.ones(len(own))], len(own)
        for e in evidence:
            given, cell = e.parents, np.arange(len(e.counts))
            if len(given) == 1:
                given = (levels[given[0].column],)
                cell = e.parents[0].lookup[given[0].first_leaves]
            lines = starts[given] + np.arange(len(cell))
            drawn = np.bincount(cell, in_cells[lines])
            doubt = each * (drawn + each) + (0.03 * drawn) ** 2
            trust = doubt / (doubt + e.axis.size * e.variance)
            wanted = np.maximum(drawn + trust * (e.counts.sum(axis=1) - drawn), 0)
            to.append((done + cell[:, None] * e.axis.size + e.axis.lookup[first]).ravel())
            source.append((lines[:, None] * len(own) + own).ravel())
            scales.append(np.repeat((wanted / np.where(drawn, drawn, np.inf))[cell], len(own)))
            done += e.counts.size
        places = tuple(np.concatenate(own, dtype=np.int32) for own in (to, source))
        entries = np.concatenate(scales, dtype=np.float32), places
        return csr_array(entries, shape=(done, len(in_cells) * len(own)))

    def effects(self, x: Singles) -> Singles:
        blocks = len(self.start)
        effects = np.empty((self.contexts.parts.shape[1], blocks), dtype=np.float32)
        effects[0] = self.start + x[:blocks]
        self.terms.spread_out(x[blocks:], effects[1:])
        return effects

    def calibrated(self, x: Singles) -> Singles:
        """The effects, shifted until each block's count is as near its own as the noise demands.

        In sparse tables the empty cells weigh the most, which would move rows to the full blocks.
        """
        effects = self.effects(x)
        for _ in range(8):
            counts = (
                self.rows[:, 0] @ softmax(self.contexts.by_row(effects), self.allowed).astype(float)
                + 1e-30
            )
            shift = np.log(np.clip(counts, *self.bounds) / counts)
            if abs(shift) @ counts < 1e-4 * counts.sum():
                break
            effects[0] += np.clip(shift, -3, 3)
        return effects

    def summed(self, x: Singles) -> Singles:
        """The rows that these parameters expect, by (cell, block)."""
        return self.contexts.by_cell(self.rows * self.chances(x))

    def chances(self, x: Singles) -> Singles:
        return softmax(self.contexts.by_row(self.effects(x)), self.allowed)

    def units(self, x: Singles, likelihood: Likelihood) -> Singles:
        """Each parameter's rough standard error, which is the unit that the search moves in."""
        summed = self.summed(x)
        expected = (self.sums @ summed.ravel()).astype(float)
        level = np.maximum((expected + likelihood.seen) / 2, expected)
        pull = level**2 / (expected + 1e-3 * level + 1e-9) * likelihood.cost(level)[1]
        rest = 1.02 - summed / (summed.sum(axis=1, keepdims=True) + 1e-9)
        firmness = (self.sums_back @ pull.astype(np.float32)).reshape(summed.shape) * summed * rest
        links = self.terms.gathered(firmness[1:], squared=True)
        links += student(x[len(self.start) :], self.terms.spreads)[1]
        return np.asarray(np.append(firmness.sum(axis=0) + 1, links) ** -0.5)

    def loss(self, x: Singles, likelihood: Likelihood) -> tuple[float, Singles]:
        # Forwards: the counts that these parameters expect.
        links = x[len(self.start) :]
        chances = self.chances(x)
        counts = self.rows * chances
        expected = (self.sums @ self.contexts.by_cell(counts).ravel()).astype(float)
        cost, weights = likelihood.cost(expected)
        prior, firmness = student(links, self.terms.spreads)

        # Backwards: the slope, through the softmax.
        pull = self.sums_back @ (weights * (expected - likelihood.seen)).astype(np.float32)
        on_counts = self.contexts.by_row(pull.reshape(-1, len(self.start)))
        on_counts -= np.einsum("ij,ij->i", on_counts, chances)[:, None]
        on_counts *= counts
        on_effects = self.contexts.by_cell(on_counts)
        on_links = self.terms.gathered(on_effects[1:])
        return cost + prior, np.append(on_effects[0], on_links + firmness * links)


def _contexts(places: Places, most: int) -> tuple[Ints, Ints]:
    """Where each distinct row first is and how often it occurs, among as many as give `most`."""
    keys = places @ np.random.default_rng(0).integers(1, 2**62, places.shape[1])
    _, first, rows = np.unique(keys, return_index=True, return_counts=True)
    if len(first) > most:
        return _contexts(places[: np.sort(first)[most]], most)
    return first, rows
