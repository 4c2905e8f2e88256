"""How a fit's parameters become effects: log odds for each cell of earlier columns, and block."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, combinations, pairwise
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from diffgen.arrays import Floats, Singles
from diffgen.model.evidence import Evidence
from diffgen.model.loglinear.features import Features
from diffgen.model.membership import quiet_products
from diffgen.schema.axes import Axes, Axis, cells
from diffgen.schema.domain import Domain

# Spreads, in log odds: of two columns' link, of what three do only together, and what more do.
PAIR, TRIPLE, WIDER = 0.5, 0.15, 0.1
# Past this many parameters, a term has only the features that its own tables can tell apart.
PARAMETERS = 20_000
# A matrix of up to this many numbers is quicker dense.
DENSE = 150_000


@dataclass(frozen=True, eq=False)
class _Term:
    """`theirs` is (cell of `given`, feature), or None if each cell is a feature.

    `own` is (block, feature). There is a parameter for each feature of the one with each of the
    other.
    """

    given: Axes
    theirs: Any
    own: Any
    spread: float

    @property
    def shape(self) -> tuple[int, int]:
        return cells(self.given) if self.theirs is None else self.theirs.shape[1], self.own.shape[1]


class Terms:
    """One for each earlier column that is linked with this one, and for those linked together."""

    def __init__(
        self, domain: Domain, counts: Sequence[Floats], evidence: Sequence[Evidence], own: Features
    ) -> None:
        found, whole = list(_linked(domain, counts, evidence)), _compact(own.matrix)
        terms = [_Term(given, theirs, whole, spread) for given, theirs, spread, _ in found]
        if sum(np.prod(term.shape) for term in terms) > PARAMETERS:
            terms = [
                replace(term, own=_compact(own.within(axes)))
                for term, (*_, axes) in zip(terms, found, strict=True)
            ]
        sizes = [int(np.prod(term.shape)) for term in terms]
        self.given = tuple(term.given for term in terms)
        self.spreads = np.repeat([term.spread for term in terms], sizes).astype(np.float32)
        self._terms = list(zip(terms, _runs(sizes), _runs(map(cells, self.given)), strict=True))

    @quiet_products
    def spread_out(self, x: Singles, effects: Singles) -> None:
        """Fill in the effects of these parameters."""
        for term, parameters, lines in self._terms:
            links = x[parameters].reshape(-1, term.own.shape[1])
            effects[lines] = (links if term.theirs is None else term.theirs @ links) @ term.own.T

    @quiet_products
    def gathered(self, on_effects: Singles, *, squared: bool = False) -> Singles:
        """A slope on the effects as one on the parameters. A curvature takes `squared` weights."""
        found = np.empty_like(self.spreads)
        for term, parameters, lines in self._terms:
            links = on_effects[lines] @ (term.own**2 if squared else term.own)
            if term.theirs is not None:
                links = (term.theirs**2 if squared else term.theirs).T @ links
            found[parameters] = links.ravel()
        return found


def _linked(
    domain: Domain, counts: Sequence[Floats], evidence: Sequence[Evidence]
) -> Iterator[tuple[Axes, Any, float, list[Axis]]]:
    """Each term's table, features and spread, and this column's axes in the tables behind it."""
    parents: dict[int, list[tuple[Axis, Axis]]] = {}
    wider: dict[Axes, list[Axis]] = {}
    for e in evidence:
        for axis in e.parents:
            parents.setdefault(axis.column, []).append((axis, e.axis))
        if len(e.parents) > 2:
            wider.setdefault(e.parents, []).append(e.axis)
        for pair in combinations(e.parents, 2) if len(e.parents) <= 4 else ():
            wider.setdefault(pair, []).append(e.axis)
    for i, pairs in parents.items():
        features = Features.of(domain.columns[i], [theirs for theirs, _ in pairs], counts[i])
        matrix = features.matrix
        if isinstance(matrix, np.ndarray):
            matrix = (
                matrix - np.bincount(features.levels.lookup, counts[i]) @ matrix / counts[i].sum()
            )
        yield (features.levels,), _compact(matrix), PAIR, [own for _, own in pairs]
    for table, axes in wider.items():
        yield table, None, TRIPLE if len(table) == 2 else WIDER, axes


def _compact(matrix: Any) -> Any:
    if isinstance(matrix, np.ndarray):
        return matrix.astype(np.float32)
    single = csr_array(matrix, dtype=np.float32)
    return single.toarray() if np.prod(single.shape) <= DENSE else single


def _runs(sizes: Iterable[int]) -> list[slice]:
    return [slice(*ends) for ends in pairwise(accumulate(sizes, initial=0))]
