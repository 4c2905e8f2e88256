"""Estimate one column's distribution over its leaves, from every marginal that splits it.

    log count(leaf) = curve(leaf) + Σ θ(group), over each marginal's group that holds the leaf

The fit maximizes the posterior, by Gauss-Newton steps. The likelihood is that of `evidence.py`, and
each θ has a heavy-tailed prior that keeps it small. Only a number has a curve, which bends
downwards where no marginal says otherwise. So a long, empty tail gets next to nothing, whatever
noise fell there. This is penalized likelihood density estimation (Good and Gaskins, 1971).
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.sparse import csr_array, diags_array, hstack
from scipy.sparse.linalg import LinearOperator, cg

from diffgen.arrays import Flags, Floats
from diffgen.model.allotment import leaf_widths
from diffgen.model.config import ModelConfig
from diffgen.model.evidence import Evidence, Likelihood, student_prior
from diffgen.model.loglinear.density_curve import Curve
from diffgen.model.loglinear.features import distinct_groups
from diffgen.schema.axes import Axis
from diffgen.schema.columns import Column

# Up to this many parameters a step is solved exactly. Past it, conjugate gradients are quicker.
MOST_DENSE_PARAMETERS, CONJUGATE_GRADIENT_STEPS = 600, 60
# The log count of a leaf that the rules forbid, and the least of any.
LEAST_LOG_COUNT = -40
# The total is known already, so its variance is only this share of its square.
TOTAL_VARIANCE = 1e-6
# A step that does not help is halved, down to this length.
SHORTEST_STEP = 1e-4


def fit_one_way(
    column: Column, evidence: Sequence[Evidence], total: float, live: Flags, config: ModelConfig
) -> Floats:
    """Counts that add up to `total`. None is zero, but next to none are in a leaf not `live`."""
    if not evidence:
        counts = leaf_widths(column) * np.exp(LEAST_LOG_COUNT * ~live)
    else:
        whole = Axis.whole(evidence[0].axis.column, column)
        known = Evidence((), whole, np.array([[total]]), TOTAL_VARIANCE * total**2 + 1, 0)
        fit = _OneWayFit(column, [known, *evidence], live, config)
        x = fit.improved(np.zeros(len(fit.spreads)))
        for _ in range(config.one_way.spike_passes):
            if (spiked := fit.with_spikes(x)) is x:
                break
            x = fit.improved(spiked)
        counts = fit.counts(x)
    return np.asarray(counts * (total / counts.sum()))


class _OneWayFit:
    """The posterior of one column's parameters. The first of the `evidence` is the total."""

    def __init__(
        self, column: Column, evidence: Sequence[Evidence], live: Flags, model: ModelConfig
    ) -> None:
        self.config = config = model.one_way
        self.evidence, self.likelihood = evidence, Likelihood.of(evidence, config.misfit_variance)
        groups, self.feature_of = distinct_groups([e.axis for e in evidence])
        sizes = np.bincount(groups.indices)
        spreads, curve = (
            np.where(sizes > 1, config.group_spread, config.category_spread),
            Curve.flat(column),
        )
        if column.scale and len(column.values) > 2:
            curve = Curve.of(column, column.scale, evidence, model.curve)
            spreads[:] = config.bin_spread
            last = len(column.values) - 1
            ends = [
                own[e.axis.groups[last]] for e, own in zip(evidence, self.feature_of, strict=True)
            ]
            spreads[min(ends, key=lambda group: sizes[group])] = config.last_bin_spread
            for e, own in zip(evidence, self.feature_of, strict=True):
                # Groups that come round again and again, as weekdays do, are categories.
                if np.count_nonzero(np.diff(e.axis.lookup)) > 2 * e.axis.size:
                    spreads[own] = config.category_spread
        spreads[0] = config.total_spread
        self.spreads, self.squares = np.append(spreads, curve.spreads), curve.distances**2
        self.upwards = np.append(spreads, curve.upwards)
        start = curve.start + LEAST_LOG_COUNT * ~live
        self.start, self.live = (
            start - np.logaddexp.reduce(start) + np.log(evidence[0].counts[0]),
            live,
        )
        # Many marginals may count one group, which is then summed once for all of them.
        self.groups, self.group_of = csr_array(groups.T), np.concatenate(self.feature_of)
        self.features: Any
        if max(len(self.spreads), column.size) <= MOST_DENSE_PARAMETERS:
            self.features = np.hstack([groups.toarray(), curve.features])
        else:
            self.features = hstack([groups, csr_array(curve.features)], format="csr")

    def expected(self, counts: Floats) -> Floats:
        return np.asarray((self.groups @ counts)[self.group_of])

    def counts(self, x: Floats) -> Floats:
        logs = np.clip(self.start + self.features @ x, LEAST_LOG_COUNT, -LEAST_LOG_COUNT)
        return np.asarray(np.exp(np.where(self.live, logs, LEAST_LOG_COUNT)))

    def _prior(self, x: Floats) -> tuple[float, Floats]:
        return student_prior(x, np.where(x > 0, self.upwards, self.spreads))

    def cost(self, x: Floats) -> float:
        counts = self.counts(x)
        penalty = self.config.tail_penalty * float(np.log(counts @ self.squares))
        return self.likelihood.cost(self.expected(counts))[0] + self._prior(x)[0] + penalty

    def with_spikes(self, x: Floats) -> Floats:
        """No gradient leads to a spike far above the curve. Each is tried, and kept if likelier."""
        cost = self.cost(x)
        for e, features in zip(self.evidence, self.feature_of, strict=True):
            observed, expected = e.counts[0], np.bincount(e.axis.lookup, self.counts(x))
            excess = np.where(
                observed > self.config.spike_ratio * expected,
                (observed - expected) / e.variance**0.5,
                0,
            )
            for group in np.argsort(-excess)[
                : min((excess > self.config.spike_deviations).sum(), self.config.most_spikes)
            ]:
                tried = x.copy()
                tried[features[group]] += np.log(observed[group] / expected[group])
                if (after := self.cost(tried)) < cost:
                    x, cost = tried, after
        return x

    def improved(self, x: Floats) -> Floats:
        """Gauss-Newton steps, each halved until it helps."""
        cost = self.cost(x)
        for _ in range(self.config.most_steps):
            step = self._step(x)
            step *= min(1, self.config.longest_step / (np.abs(self.features @ step).max() + 1e-9))
            while (after := self.cost(x - step)) > cost and np.abs(step).max() > SHORTEST_STEP:
                step /= 2
            x, gain, cost = x - step, cost - after, after
            if gain < self.config.least_gain:
                break
        return x

    def _step(self, x: Floats) -> Floats:
        counts = self.counts(x)
        expected, far = self.expected(counts), counts * self.squares
        (_, slopes, weights), prior_weights = self.likelihood.cost(expected), self._prior(x)[1]
        residuals = np.bincount(self.group_of, slopes)
        weights, own = np.bincount(self.group_of, weights).astype(float), self.groups
        jacobian = csr_array((counts[own.indices], own.indices, own.indptr)) @ self.features
        gradient = residuals @ jacobian + prior_weights * x
        gradient += self.config.tail_penalty * far @ self.features / far.sum()
        if len(x) <= MOST_DENSE_PARAMETERS:
            rooted = jacobian * np.sqrt(weights)[:, None]
            hessian = rooted.T @ rooted + np.diag(prior_weights)
            hessian[np.diag_indices(len(x))] *= 1 + 1e-10
            return np.asarray(np.linalg.solve(hessian, gradient))
        weighted = jacobian.T * weights
        product = LinearOperator(
            (len(x),) * 2, lambda v: weighted @ (jacobian @ v) + prior_weights * v
        )
        diagonal = (jacobian[1:] ** 2).T @ weights[1:] + prior_weights
        return np.asarray(
            cg(product, gradient, M=diags_array(1 / diagonal), maxiter=CONJUGATE_GRADIENT_STEPS)[0]
        )
