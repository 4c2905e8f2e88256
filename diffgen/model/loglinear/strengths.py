"""Estimate how strong each link may be, so that one within its noise is shrunk to about none.

Near independence, a noisy marginal y of n rows is linear in its link's parameters:

    y ≈ n · (p ⊗ q) · (1 + F Θ Gᵀ) + noise,    Θ ~ Normal(0, spread²)

where p and q are the axes' shares, and F and G their features. The covariance is a Kronecker
product, so the likelihood of each spread follows from one small eigendecomposition for each axis.
A spread's prior is centred on those of the same columns' other links. So the links of a column
that shows none are all shrunk hard. This is empirical Bayes (Efron and Morris, 1973).
"""

from collections.abc import Iterable, Sequence
from functools import cache
from itertools import combinations

import numpy as np
from scipy.special import softmax

from diffgen.arrays import Floats
from diffgen.measurements.records import Measurement
from diffgen.model.config import LinkConfig
from diffgen.model.evidence import Evidence
from diffgen.model.loglinear.features import rank_waves
from diffgen.schema.axes import Axis
from diffgen.schema.domain import Domain

# A link is judged by at most so many of the fullest groups of each axis.
MOST_GROUPS = 48
# The spreads that are told apart, as logarithms of their share of the largest.
LOG_SHARES = np.linspace(-5, 0, 21)
# The columns' usual spreads settle within so many passes.
PASSES = 20


class LinkStrengths:
    """The spread of the prior on each link, of two columns or more, that the `links` measure."""

    def __init__(
        self, domain: Domain, links: Sequence[Measurement], counts: Sequence[Floats], config: LinkConfig
    ) -> None:
        self.domain, self.counts, self.config = domain, counts, config
        self._grid = np.log(config.largest_spread) + LOG_SHARES
        self._directions = cache(self._find_directions)
        self._links = [({a.column: a for a in own.axes if a.size > 1}, own) for own in links]
        pairs = sorted({pair for split, _ in self._links for pair in combinations(sorted(split), 2)})
        self._log_spreads = dict(zip(pairs, self._pooled(pairs) if pairs else (), strict=True))

    def spread(self, columns: Iterable[int]) -> float:
        return float(np.exp(self._log_spread(tuple(sorted(columns))))) * self.config.eb_gain

    def _log_spread(self, columns: tuple[int, ...]) -> float:
        """What columns do only together is expected to be a share of what fewer of them do."""
        if columns not in self._log_spreads:
            parts = [self._log_spread(part) for part in combinations(columns, len(columns) - 1)]
            wider = np.log(self.config.wider_share)
            found = self._estimate(self._log_likelihood(columns), np.mean(parts) + wider)
            self._log_spreads[columns] = min(float(found), self._grid[-1] + wider)
        return self._log_spreads[columns]

    def _pooled(self, pairs: Sequence[tuple[int, ...]]) -> Floats:
        """Each pair's log spread. Its prior is centred on the sum of a level for each column."""
        likelihoods, ends = np.array([self._log_likelihood(own) for own in pairs]), np.array(pairs)
        levels, doubt = np.zeros(len(self.counts)), self.config.prior_links
        links = np.bincount(ends.ravel(), minlength=len(levels))
        for _ in range(PASSES):
            centres = np.log(self.config.usual_spread) + levels[ends].sum(axis=1)
            found = self._estimate(likelihoods, centres[:, None])
            missed = np.bincount(ends.ravel(), np.repeat(found - centres, 2), len(levels))
            # Both of a pair's columns move at once, so each goes half of the way.
            levels += (missed - doubt * levels) / (links + doubt) / 2
        return found

    def _estimate(self, likelihoods: Floats, centres: Floats | float) -> Floats:
        """The posterior mean of each log spread, under a Laplace prior about its centre."""
        logs = likelihoods - np.abs(self._grid - centres) / self.config.spread_doubt
        return np.asarray(softmax(logs, axis=-1) @ self._grid)

    def _log_likelihood(self, columns: tuple[int, ...]) -> Floats:
        """Of each spread, by all the marginals that have these columns."""
        found = np.zeros(len(self._grid))
        for split, measurement in self._links:
            if all(i in split for i in columns):
                axes = tuple(split[i] for i in columns)
                seen = Evidence.of(measurement, axes)
                scores, signal = seen.counts, self.counts[0].sum() ** 2
                for axis in axes:
                    directions, variances = self._directions(axis)
                    scores = scores.reshape(axis.size, -1).T @ directions
                    signal = np.outer(signal, variances).ravel()
                variances = np.outer(np.exp(2 * self._grid), signal) + seen.variance * self.config.eb_doubt
                found -= (scores.ravel() ** 2 / variances + np.log(variances)).sum(axis=1) / 2
        return found

    def _find_directions(self, axis: Axis) -> tuple[Floats, Floats]:
        """Contrasts of an axis that independence leaves at zero, and a link's variance in each."""
        column, counts, config = self.domain.columns[axis.column], self.counts[axis.column], self.config
        shares = np.bincount(axis.lookup, counts) / counts.sum()
        fullest = np.argsort(-shares)[:MOST_GROUPS]
        features, own = np.eye(len(fullest)), shares[fullest]
        if column.scale and len(column.values) > 2:
            present = axis.first_leaves < len(column.values)
            features *= np.where(present, config.bin_weight, config.missing_weight)[fullest]
            features = np.hstack([features, rank_waves(shares, present, config)[fullest]])
        changes = own[:, None] * (features - own @ features)
        changes -= np.outer(own, own @ changes / (own @ own))
        variances, vectors = np.linalg.eigh(changes @ changes.T - np.outer(own, own))
        directions = np.zeros((axis.size, len(own) - 1))
        directions[fullest] = vectors[:, 1:]
        return directions, np.maximum(variances[1:], 0)
