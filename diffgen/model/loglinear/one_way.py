"""Estimate one column's distribution over its leaves, from every marginal that splits it.

    log count(leaf) = curve(leaf) + Σ θ(group), over each marginal's group that holds the leaf

The fit maximizes the posterior, by Gauss-Newton steps. The loss is that of `likelihood.py`, and
each θ has a heavy-tailed prior that keeps it small. Only a number has a curve, which bends
downwards where no marginal says otherwise. So a long, empty tail gets little, whatever
noise fell there. This is penalized likelihood density estimation (Good and Gaskins, 1971).
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.linalg.lapack import dposv
from scipy.sparse import csr_array, diags_array
from scipy.sparse.linalg import LinearOperator, cg

from diffgen.arrays import Flags, Floats
from diffgen.model.allotment import leaf_widths
from diffgen.model.config import ModelConfig
from diffgen.model.evidence import Evidence
from diffgen.model.loglinear.density_curve import Curve
from diffgen.model.loglinear.features import beside, distinct_groups
from diffgen.model.loglinear.likelihood import Likelihood, student_prior
from diffgen.schema.axes import Axis
from diffgen.schema.columns import Column

# A long column's step is solved by so many conjugate gradients.
CONJUGATE_GRADIENT_STEPS = 60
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
        counts = fit.counts(fit.solved())
    return np.asarray(counts * (total / counts.sum()))


class _OneWayFit:
    """The posterior of one column's parameters. The first of the `evidence` is the total."""

    def __init__(
        self, column: Column, evidence: Sequence[Evidence], live: Flags, model: ModelConfig
    ) -> None:
        self.config = config = model.one_way
        self.likelihood = Likelihood.of(evidence, 0)
        groups, feature_of = distinct_groups([e.axis.lookup for e in evidence])
        sizes = groups.sum(axis=0)
        spreads = np.where(sizes > 1, config.group_spread, config.category_spread)
        curve = Curve(np.zeros(column.size), np.zeros((column.size, 0)), *np.zeros((2, 0)))
        if column.scale and len(column.values) > 2:
            curve = Curve.of(column, column.scale, evidence, model.curve)
            spreads[:] = config.bin_spread
            last = len(column.values) - 1
            ends = [own[e.axis.groups[last]] for e, own in zip(evidence, feature_of, strict=True)]
            spreads[min(ends, key=lambda group: sizes[group])] = config.last_bin_spread
            for e, own in zip(evidence, feature_of, strict=True):
                # Groups that come round again and again, as weekdays do, are categories.
                if np.count_nonzero(np.diff(e.axis.lookup)) > 2 * e.axis.size:
                    spreads[own] = config.category_spread
        spreads[0] = config.total_spread
        self.spreads = np.append(spreads, curve.spreads)
        self.upwards = np.append(spreads, curve.upwards)
        start = curve.start + LEAST_LOG_COUNT * ~live
        self.start, self.live = (
            start - np.logaddexp.reduce(start) + np.log(evidence[0].counts[0]),
            live,
        )
        # Many marginals may count one group, which is then summed once for all of them.
        self.groups, self.group_of = csr_array(groups.T), np.concatenate(feature_of)
        self.features = beside(groups, curve.features)

    def counts(self, x: Floats) -> Floats:
        logs = np.clip(self.start + self.features @ x, LEAST_LOG_COUNT, -LEAST_LOG_COUNT)
        return np.asarray(np.exp(np.where(self.live, logs, LEAST_LOG_COUNT)))

    def _posterior(self, x: Floats) -> tuple[float, Floats, Floats, Floats]:
        """The cost, its gradient and curvature in each group's count, and the prior's curvature."""
        cost, *slopes = self.likelihood.cost(self._expected(x))
        prior, firmness = student_prior(x, np.where(x > 0, self.upwards, self.spreads))
        gradient, curvature = (np.bincount(self.group_of, own).astype(float) for own in slopes)
        return cost + prior, gradient, curvature, firmness

    def solved(self) -> Floats:
        """The best parameters found, from none and then from each spike that those miss.

        Where the fit has next to no rows, a count's gradient vanishes, so no step finds a spike
        there. One is tried only if it explains far more than the luckiest noisy count would.
        """
        x, cost = self._descended(np.zeros(len(self.spreads)))
        observed, config = self.likelihood.observed, self.config
        deviations = observed / np.sqrt(self.likelihood.variance)
        is_tried, bar = deviations < config.spike_deviations, np.log(len(observed))
        for _ in range(config.most_spikes):
            is_missed = ~is_tried & (observed > config.spike_ratio * self._expected(x))
            if not is_missed.any():
                break
            group = self.group_of[spike := np.argmax(deviations * is_missed)]
            is_tried |= self.group_of == group
            start = self._raised(x, group, observed[spike])
            if self._misfit(x) - self._misfit(start) > bar + config.spike_nats:
                x, cost = min((x, cost), self._descended(start), key=lambda found: found[1])
        return x

    def _raised(self, x: Floats, group: int, count: float) -> Floats:
        """With the group's own parameter moved until it has this many rows."""
        logs, raised = (self.start + self.features @ x)[self.groups[[group]].indices], x.copy()
        raised[group] += np.log(count) - np.logaddexp.reduce(logs)
        return raised

    def _expected(self, x: Floats) -> Floats:
        return np.asarray((self.groups @ self.counts(x))[self.group_of])

    def _misfit(self, x: Floats) -> float:
        """The cost of the noisy counts alone, as if the total were met."""
        expected = np.append(self.likelihood.observed[0], self._expected(x)[1:])
        return self.likelihood.cost(expected)[0]

    def _descended(self, x: Floats) -> tuple[Floats, float]:
        """Where Gauss-Newton steps lead, each halved until it helps, and the cost there."""
        cost, *slopes = self._posterior(x)
        for _ in range(self.config.most_steps):
            step = self._step(x, *slopes)
            step *= min(1, self.config.longest_step / (np.abs(self.features @ step).max() + 1e-9))
            while (after := self._posterior(x - step))[0] > cost and abs(
                step
            ).max() > SHORTEST_STEP:
                step /= 2
            x, before, (cost, *slopes) = x - step, cost, after
            if before - cost < self.config.least_gain:
                break
        return x, cost

    def _step(self, x: Floats, on_groups: Floats, weights: Floats, firmness: Floats) -> Floats:
        jacobian: Any = self.groups @ (self.features * self.counts(x)[:, None])
        gradient = on_groups @ jacobian + firmness * x
        rooted = jacobian * np.sqrt(weights)[:, None]
        if isinstance(rooted, np.ndarray):
            hessian = rooted.T @ rooted
            hessian.flat[:: len(x) + 1] = (hessian.diagonal() + firmness) * (1 + 1e-10)
            return np.asarray(dposv(hessian, gradient)[1])
        rooted, back = rooted.tocsr(), rooted.T.tocsr()
        product = LinearOperator((len(x),) * 2, lambda v: back @ (rooted @ v) + firmness * v)
        inverse = diags_array(1 / ((rooted[1:] ** 2).sum(axis=0) + firmness))
        return np.asarray(cg(product, gradient, M=inverse, maxiter=CONJUGATE_GRADIENT_STEPS)[0])
