"""The terms of one column's regression: how its parameters become effects.

An effect is the log odds that one cell of earlier columns adds to one block of this column:

    effect(cell, block) = parent features(cell) · Θ · own features(block)ᵀ

Each linked earlier column has such a term. So have the parents of a wider marginal together, with
an indicator for each of their cells.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from diffgen.arrays import Floats, Singles
from diffgen.model.config import LinkConfig
from diffgen.model.evidence import Evidence
from diffgen.model.loglinear.features import MOST_DENSE_NUMBERS, Features
from diffgen.model.loglinear.persistence import Persistence
from diffgen.model.loglinear.strengths import LinkStrengths
from diffgen.model.membership import line_width
from diffgen.model.rows_per_person import OCTAVES
from diffgen.schema.axes import Axes, Axis, cells
from diffgen.schema.domain import Domain


@dataclass(frozen=True, eq=False)
class _Term:
    """One term, with a parameter for each feature of `theirs` with each feature of `own`.

    `theirs` is (cell, feature), or None if each cell is a feature. `own` is (feature, block). The
    term has these `parameters` among all, and these `lines` of the effects.
    """

    theirs: Any
    own: Any
    parameters: slice
    lines: slice


class Terms:
    """All the terms of one column, as a linear map from its parameters to its effects."""

    def __init__(
        self,
        domain: Domain,
        counts: Sequence[Floats],
        evidence: Sequence[Evidence],
        own: Features,
        config: LinkConfig,
        strengths: LinkStrengths,
        persistence: Persistence | None = None,
    ) -> None:
        self.given, self._terms = list[Axes](), list[_Term]()
        spreads, lines, width = list[float](), 0, line_width(own.levels.size)
        for given, theirs, axes in _linked(domain, counts, evidence, config):
            matrix = _compact(own.within(axes).T, width)
            size = (cells(given) if theirs is None else theirs.shape[1]) * matrix.shape[0]
            parameters = slice(len(spreads), len(spreads) + size)
            self._terms.append(
                _Term(theirs, matrix, parameters, slice(lines, lines := lines + cells(given)))
            )
            self.given.append(given)
            spreads += [strengths.spread(axis.column for axis in (*given, own.levels))] * size
        # Its parameters and its lines of effects come last.
        self._patterns = persistence.patterns if persistence else None
        if persistence:
            self.given.append(persistence.given)
            spreads += [config.persistence_spread] * len(persistence.patterns)
        self.spreads = np.array(spreads, dtype=np.float32)

    def forward(self, x: Singles, effects: Singles) -> None:
        """Fill in the effects of these parameters."""
        for term in self._terms:
            coefficients = x[term.parameters].reshape(-1, term.own.shape[0])
            by_cell = coefficients if term.theirs is None else term.theirs @ coefficients
            effects[term.lines] = by_cell @ term.own
        if (patterns := self._patterns) is not None:
            effects[-patterns.shape[1] :] = np.tensordot(x[-len(patterns) :], patterns, 1)

    def backward(self, on_effects: Singles, *, squared: bool = False) -> Singles:
        """A gradient on the effects, as one on the parameters. A curvature is taken `squared`."""
        found = np.empty_like(self.spreads)
        for term in self._terms:
            coefficients = on_effects[term.lines] @ (term.own**2 if squared else term.own).T
            if term.theirs is not None:
                coefficients = (term.theirs**2 if squared else term.theirs).T @ coefficients
            found[term.parameters] = coefficients.ravel()
        if (patterns := self._patterns) is not None:
            own = on_effects[-patterns.shape[1] :]
            found[-len(patterns) :] = np.tensordot(patterns**2 if squared else patterns, own, 2)
        return found


def _linked(
    domain: Domain, counts: Sequence[Floats], evidence: Sequence[Evidence], config: LinkConfig
) -> Iterator[tuple[Axes, Any, list[Axis]]]:
    """Each term's axes and features, and this column's axes in the marginals behind it."""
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
        yield (features.levels,), _compact(matrix, matrix.shape[1]), [own for _, own in pairs]
    for given, axes in wider.items():
        yield given, None, axes


def _compact(matrix: Any, width: int) -> Any:
    """In single precision, and padded with zeros to this width."""
    if isinstance(matrix, np.ndarray) or np.prod(matrix.shape) <= MOST_DENSE_NUMBERS:
        dense = np.zeros((matrix.shape[0], width), dtype=np.float32)
        dense[:, : matrix.shape[1]] = matrix if isinstance(matrix, np.ndarray) else matrix.toarray()
        return dense
    single = csr_array(matrix, dtype=np.float32)
    single.resize((matrix.shape[0], width))
    return single
