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
from diffgen.model.evidence import LEAST_VARIANCE, Evidence
from diffgen.model.loglinear.features import rank_waves
from diffgen.schema.axes import Axes, Axis
from diffgen.schema.domain import Domain

Link = tuple[int, ...]
# A link is judged by at most so many of the fullest groups of each axis. More would take longer.
MOST_GROUPS = 48
# The spreads that are told apart, as logarithms of their share of the largest.
LOG_SHARES = np.linspace(-5, 0, 21)
# The columns' levels settle within so many passes.
PASSES = 20


class LinkStrengths:
    """The spread of the prior on each link, of two columns or more, that the `links` measure.

    `counts` has every column's rows in each leaf, and a fit is made on so many synthetic `rows`.
    """

    def __init__(
        self,
        domain: Domain,
        links: Sequence[Measurement],
        counts: Sequence[Floats],
        rows: int,
        config: LinkConfig,
    ) -> None:
        self.domain, self.counts, self.rows, self.config = domain, counts, rows, config
        self._total, self._grid = counts[0].sum(), np.log(config.largest_spread) + LOG_SHARES
        self._links = [({a.column: a for a in own.axes if a.size > 1}, own) for own in links]
        self._directions, self._log_spreads = cache(self._contrasts), dict[Link, float]()
        if pairs := sorted({two for own, _ in self._links for two in combinations(sorted(own), 2)}):
            self._log_spreads.update(zip(pairs, self._pooled(pairs), strict=True))

    def spread(self, columns: Iterable[int]) -> float:
        """A fit doubts a count for its own rows' scatter too, which must shrink nothing."""
        link, config = tuple(sorted(columns)), self.config
        noise = min(own.counts.size * own.noise.sd**2 for own, _ in self._measured(link))
        scatter = self._total**2 / self.rows / (noise + LEAST_VARIANCE)
        spread = np.exp(self._log_spread(link)) * (1 + scatter) ** 0.5
        most = config.largest_spread * (1 if len(link) == 2 else config.wider_share)
        return float(config.spread_allowance * min(spread, most))

    def _measured(self, link: Link) -> list[tuple[Measurement, Axes]]:
        having = (entry for entry in self._links if all(i in entry[0] for i in link))
        return [(own, tuple(split[i] for i in link)) for split, own in having]

    def _log_spread(self, link: Link) -> float:
        """What columns do only together is expected to be a share of what fewer of them do."""
        if link not in self._log_spreads:
            parts = [self._log_spread(part) for part in combinations(link, len(link) - 1)]
            centre = np.mean(parts) + np.log(self.config.wider_share)
            self._log_spreads[link] = float(self._estimate(self._log_likelihood(link), centre))
        return self._log_spreads[link]

    def _pooled(self, pairs: Sequence[Link]) -> Floats:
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

    def _log_likelihood(self, link: Link) -> Floats:
        """Of each spread, by all the marginals that have these columns."""
        found = np.zeros(len(self._grid))
        for measurement, axes in self._measured(link):
            seen = Evidence.of(measurement, axes)
            scores, signal = seen.counts, self._total**2
            for axis in axes:
                directions, variances = self._directions(axis)
                scores = scores.reshape(axis.size, -1).T @ directions
                signal = np.outer(signal, variances).ravel()
            variances = np.outer(np.exp(2 * self._grid), signal) + seen.variance
            found -= (scores.ravel() ** 2 / variances + np.log(variances)).sum(axis=1) / 2
        return found

    def _contrasts(self, axis: Axis) -> tuple[Floats, Floats]:
        """Contrasts of an axis that independence leaves at zero, and a link's variance in each."""
        column, counts = self.domain.columns[axis.column], self.counts[axis.column]
        shares, config = np.bincount(axis.lookup, counts) / counts.sum(), self.config
        fullest = np.argsort(-shares)[:MOST_GROUPS]
        features, own = np.eye(len(fullest)), shares[fullest]
        if column.scale and len(column.values) > 2:
            present = axis.first_leaves < len(column.values)
            features *= np.where(present, config.bin_weight, config.missing_weight)[fullest]
            features = np.hstack([features, rank_waves(shares, present, config)[fullest]])
        changes = own[:, None] * (features - own @ features)
        changes -= np.outer(own, own @ changes / (own @ own))
        # The shares themselves are no contrast. They get the one negative eigenvalue, and go.
        variances, vectors = np.linalg.eigh(changes @ changes.T - np.outer(own, own))
        directions = np.zeros((axis.size, len(own) - 1))
        directions[fullest] = vectors[:, 1:]
        return directions, np.maximum(variances[1:], 0)
