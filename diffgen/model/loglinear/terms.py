"""The terms of one column's regression: how its parameters become effects.

An effect is the log odds that one cell of earlier columns adds to one block of this column:

    effect(cell, block) = parent features(cell) · Θ · own features(block)ᵀ

Each linked earlier column has such a term. So have the parents of a wider marginal together, with
an indicator for each of their cells.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, combinations, pairwise
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from diffgen.arrays import Floats, Singles
from diffgen.model.config import LinkConfig
from diffgen.model.evidence import Evidence
from diffgen.model.loglinear.features import Features
from diffgen.model.loglinear.persistence import Persistence
from diffgen.model.membership import quiet_products
from diffgen.model.rows_per_person import OCTAVES
from diffgen.schema.axes import Axes, Axis, cells
from diffgen.schema.domain import Domain

# A matrix of up to this many numbers is quicker dense.
MOST_DENSE_NUMBERS = 150_000


@dataclass(frozen=True, eq=False)
class _Term:
    """One term, with a parameter for each feature of `theirs` with each feature of `own`.

    `theirs` is (cell of `given`, feature), or None if each cell is a feature. `own` is (block,
    feature).
    """

    given: Axes
    theirs: Any
    own: Any
    spread: float

    @property
    def shape(self) -> tuple[int, int]:
        return cells(self.given) if self.theirs is None else self.theirs.shape[1], self.own.shape[1]


class Terms:
    """All the terms of one column, as a linear map from its parameters to its effects."""

    def __init__(
        self,
        domain: Domain,
        counts: Sequence[Floats],
        evidence: Sequence[Evidence],
        own: Features,
        config: LinkConfig,
        persistence: Persistence | None = None,
    ) -> None:
        found, whole = list(_linked(domain, counts, evidence, config)), _compact(own.matrix)
        terms = [_Term(given, theirs, whole, spread) for given, theirs, spread, _ in found]
        if sum(np.prod(term.shape) for term in terms) > config.most_parameters:
            terms = [
                replace(term, own=_compact(own.within(axes)))
                for term, (*_, axes) in zip(terms, found, strict=True)
            ]
        sizes = [int(np.prod(term.shape)) for term in terms]
        self.given = tuple(term.given for term in terms)
        self.spreads = np.repeat([term.spread for term in terms], sizes).astype(np.float32)
        self._terms = list(zip(terms, _slices(sizes), _slices(map(cells, self.given)), strict=True))
        # Its parameters and its lines of effects come last.
        self._patterns = persistence.patterns if persistence else None
        if persistence:
            self.given += (persistence.given,)
            spreads = np.full(len(persistence.patterns), config.persistence_spread, np.float32)
            self.spreads = np.append(self.spreads, spreads)

    @quiet_products
    def forward(self, x: Singles, effects: Singles) -> None:
        """Fill in the effects of these parameters."""
        for term, parameters, lines in self._terms:
            coefficients = x[parameters].reshape(-1, term.own.shape[1])
            by_cell = coefficients if term.theirs is None else term.theirs @ coefficients
            effects[lines] = by_cell @ term.own.T
        if (patterns := self._patterns) is not None:
            effects[-patterns.shape[1] :] = np.tensordot(x[-len(patterns) :], patterns, 1)

    @quiet_products
    def backward(self, on_effects: Singles, *, squared: bool = False) -> Singles:
        """A gradient on the effects, as one on the parameters. A curvature is taken `squared`."""
        found = np.empty_like(self.spreads)
        for term, parameters, lines in self._terms:
            coefficients = on_effects[lines] @ (term.own**2 if squared else term.own)
            if term.theirs is not None:
                coefficients = (term.theirs**2 if squared else term.theirs).T @ coefficients
            found[parameters] = coefficients.ravel()
        if (patterns := self._patterns) is not None:
            own = on_effects[-patterns.shape[1] :]
            found[-len(patterns) :] = np.tensordot(patterns**2 if squared else patterns, own, 2)
        return found


def _linked(
    domain: Domain, counts: Sequence[Floats], evidence: Sequence[Evidence], config: LinkConfig
) -> Iterator[tuple[Axes, Any, float, list[Axis]]]:
    """Each term's axes, features and spread, and this column's axes in the marginals behind it."""
    parents: dict[int, list[tuple[Axis, Axis]]] = {}
    wider: dict[Axes, list[Axis]] = {}
    for e in evidence:
        for axis in e.parents:
            parents.setdefault(axis.column, []).append((axis, e.axis))
        if len(e.parents) > 2:
            wider.setdefault(e.parents, []).append(e.axis)
        for pair in (
            combinations(e.parents, 2) if len(e.parents) <= config.most_interacting_parents else ()
        ):
            wider.setdefault(pair, []).append(e.axis)
    for i, pairs in parents.items():
        seen = [theirs for theirs, _ in pairs]
        if domain.context and i == domain.context.size:
            # The heaviest people are too few for a class of their own, so a trend runs on to them.
            seen.append(
                Axis.of(i, np.minimum(OCTAVES, OCTAVES[counts[i] > 0.5].max(initial=0)).tolist())
            )
        features = Features.of(domain.columns[i], seen, counts[i], config)
        matrix = features.matrix
        if isinstance(matrix, np.ndarray):
            matrix = (
                matrix - np.bincount(features.levels.lookup, counts[i]) @ matrix / counts[i].sum()
            )
        yield (features.levels,), _compact(matrix), config.pair_spread, [own for _, own in pairs]
    for given, axes in wider.items():
        yield given, None, config.triple_spread if len(given) == 2 else config.wider_spread, axes


def _compact(matrix: Any) -> Any:
    if isinstance(matrix, np.ndarray):
        return matrix.astype(np.float32)
    single = csr_array(matrix, dtype=np.float32)
    return single.toarray() if np.prod(single.shape) <= MOST_DENSE_NUMBERS else single


def _slices(sizes: Iterable[int]) -> list[slice]:
    return [slice(*ends) for ends in pairwise(accumulate(sizes, initial=0))]
