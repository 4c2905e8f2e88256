"""One column's rows in each leaf, from every table that holds it.

The logarithm of a leaf's count is a sum of features. Each group of each table has one, under a
prior that keeps it small. A number also has a smooth curve, which bends downwards where no table
says otherwise. So a long, empty tail gets next to nothing, whatever noise fell there.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.sparse import csr_array, diags_array, hstack
from scipy.sparse.linalg import LinearOperator, cg

from diffgen.arrays import Flags, Floats
from diffgen.model.allotment import leaf_widths
from diffgen.model.evidence import Evidence, Likelihood, student
from diffgen.model.loglinear.density_curve import Curve
from diffgen.model.loglinear.features import distinct_groups
from diffgen.schema.axes import Axis
from diffgen.schema.columns import Column

# Spreads of log counts: of a category, a group of them, a bin about the curve, the last bin, where
# capped values lie, and the whole column.
CATEGORY, GROUP, BIN, LAST_BIN, WHOLE = 1.5, 0.5, 0.2, 1.4, 10.0
# Noise can hide rows in a tail, but cannot take them away, so the likeliest fit spreads too far.
# A mean square e times as large therefore costs this many nats.
RESTRAINT = 0.8
# A count this many deviations above the fit is tried as a spike, up to so many in a table.
SPIKE, SPIKES = 2.0, 200
# Up to this many parameters, a step is solved exactly.
DENSE = 600
# The log count of a leaf that the rules forbid, and the least of any.
DEAD = -40


def fit_shares(column: Column, evidence: Sequence[Evidence], total: float, live: Flags) -> Floats:
    """Counts that add up to `total`. None is zero, but next to none are in a leaf not `live`."""
    if not evidence:
        counts = leaf_widths(column) * np.exp(DEAD * ~live)
    else:
        whole = Axis.whole(evidence[0].axis.column, column)
        known = Evidence((), whole, np.array([[total]]), 1e-6 * total**2 + 1, 0)
        fit = _Fit(column, [known, *evidence], live)
        x = fit.improved(np.zeros(len(fit.spreads)))
        for _ in range(2):
            if (spiked := fit.with_spikes(x)) is x:
                break
            x = fit.improved(spiked)
        counts = fit.counts(x)
    return np.asarray(counts * (total / counts.sum()))


class _Fit:
    """The first evidence is the total."""

    def __init__(self, column: Column, evidence: Sequence[Evidence], live: Flags) -> None:
        self.evidence, self.likelihood = evidence, Likelihood.of(evidence, 0.01)
        groups, self.feature_of = distinct_groups([e.axis for e in evidence])
        sizes = np.bincount(groups.indices)
        spreads, curve = np.where(sizes > 1, GROUP, CATEGORY), Curve.flat(column)
        if column.scale and len(column.values) > 2:
            curve = Curve.of(column, column.scale, evidence)
            spreads[:] = BIN
            last = len(column.values) - 1
            ends = [
                own[e.axis.groups[last]] for e, own in zip(evidence, self.feature_of, strict=True)
            ]
            spreads[min(ends, key=lambda group: sizes[group])] = LAST_BIN
            for e, own in zip(evidence, self.feature_of, strict=True):
                # Groups that come round again and again, as weekdays do, are categories.
                if np.count_nonzero(np.diff(e.axis.lookup)) > 2 * e.axis.size:
                    spreads[own] = CATEGORY
        spreads[0] = WHOLE
        self.spreads, self.squares = np.append(spreads, curve.spreads), curve.distances**2
        self.upwards = np.append(spreads, curve.upwards)
        start = curve.start + DEAD * ~live
        self.start, self.live = (
            start - np.logaddexp.reduce(start) + np.log(evidence[0].counts[0]),
            live,
        )
        # Many tables may count one group, which is then summed once for all of them.
        self.groups, self.group_of = csr_array(groups.T), np.concatenate(self.feature_of)
        self.features: Any
        if max(len(self.spreads), column.size) <= DENSE:
            self.features = np.hstack([groups.toarray(), curve.features])
        else:
            self.features = hstack([groups, csr_array(curve.features)], format="csr")

    def expected(self, counts: Floats) -> Floats:
        return np.asarray((self.groups @ counts)[self.group_of])

    def counts(self, x: Floats) -> Floats:
        logs = np.clip(self.start + self.features @ x, DEAD, -DEAD)
        return np.asarray(np.exp(np.where(self.live, logs, DEAD)))

    def _prior(self, x: Floats) -> tuple[float, Floats]:
        return student(x, np.where(x > 0, self.upwards, self.spreads))

    def cost(self, x: Floats) -> float:
        counts = self.counts(x)
        spread = RESTRAINT * float(np.log(counts @ self.squares))
        return self.likelihood.cost(self.expected(counts))[0] + self._prior(x)[0] + spread

    def with_spikes(self, x: Floats) -> Floats:
        """No slope leads to a spike far above the curve. So each is tried, and kept if likelier."""
        cost = self.cost(x)
        for e, features in zip(self.evidence, self.feature_of, strict=True):
            seen, expected = e.counts[0], np.bincount(e.axis.lookup, self.counts(x))
            excess = np.where(seen > 2 * expected, (seen - expected) / e.variance**0.5, 0)
            for group in np.argsort(-excess)[: min((excess > SPIKE).sum(), SPIKES)]:
                tried = x.copy()
                tried[features[group]] += np.log(seen[group] / expected[group])
                if (after := self.cost(tried)) < cost:
                    x, cost = tried, after
        return x

    def improved(self, x: Floats) -> Floats:
        """Gauss-Newton steps, each halved until it helps."""
        cost = self.cost(x)
        for _ in range(30):
            step = self._step(x)
            step *= min(1, 3 / (np.abs(self.features @ step).max() + 1e-9))
            while (after := self.cost(x - step)) > cost and np.abs(step).max() > 1e-4:
                step /= 2
            x, gain, cost = x - step, cost - after, after
            if gain < 0.02:
                break
        return x

    def _step(self, x: Floats) -> Floats:
        counts = self.counts(x)
        expected, far = self.expected(counts), counts * self.squares
        weights, firmness = self.likelihood.cost(expected)[1], self._prior(x)[1]
        pulls = np.bincount(self.group_of, weights * (expected - self.likelihood.seen))
        weights, own = np.bincount(self.group_of, weights).astype(float), self.groups
        slopes = csr_array((counts[own.indices], own.indices, own.indptr)) @ self.features
        slope = pulls @ slopes + firmness * x
        slope += RESTRAINT * far @ self.features / far.sum()
        if len(x) <= DENSE:
            rooted = slopes * np.sqrt(weights)[:, None]
            curvature = rooted.T @ rooted + np.diag(firmness)
            curvature[np.diag_indices(len(x))] *= 1 + 1e-10
            return np.asarray(np.linalg.solve(curvature, slope))
        weighted = slopes.T * weights
        product = LinearOperator((len(x),) * 2, lambda v: weighted @ (slopes @ v) + firmness * v)
        diagonal = (slopes[1:] ** 2).T @ weights[1:] + firmness
        return np.asarray(cg(product, slope, M=diags_array(1 / diagonal), maxiter=60)[0])
