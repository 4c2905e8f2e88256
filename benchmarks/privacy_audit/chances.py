"""The logarithm of the chance of each draw, worked out apart from the code that draws."""

import math
from functools import cache

import numpy as np
from scipy.special import logsumexp, roots_legendre


def of_noise(noise, scale, gaussian):
    """Of these whole numbers, under the discrete Gaussian or Laplace distribution."""
    if not gaussian:
        return noise.size * math.log(math.tanh(0.5 / scale)) - np.abs(noise).sum() / scale
    # From a scale of 2 the sum over all whole numbers equals the integral, to thirty digits.
    total = scale * math.sqrt(2 * math.pi)
    if scale < 2:
        total = np.exp(-((np.arange(-25, 26) / scale) ** 2) / 2).sum()
    return -noise.size * math.log(total) - ((noise / scale) ** 2).sum() / 2


def of_pick(scores, pick, scale, exponential):
    """Under the exponential mechanism, or permute-and-flip."""
    logs = (scores - scores.max()) / scale
    if exponential:
        return logs[pick] - logsumexp(logs)
    # Each option comes up at a uniform time t. The pick's coin lands, and no earlier one has.
    times, weights = _quadrature(len(scores) // 2 + 1)
    none_before = np.log1p(-np.outer(times, np.exp(np.delete(logs, pick)))).sum(axis=1)
    return logs[pick] + logsumexp(none_before, b=weights)


@cache
def _quadrature(points):
    """From 0 to 1, and exact for a polynomial whose degree is under twice the points."""
    roots, weights = roots_legendre(points)
    return (roots + 1) / 2, weights / 2
