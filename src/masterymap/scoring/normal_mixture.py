"""Means and equal-tailed intervals of many small mixtures of normal distributions."""

import math
from typing import NamedTuple

import numpy as np

from masterymap.numerics.arrays import Floats
from masterymap.numerics.jit import njit_internal, njit_without_refcounts
from masterymap.numerics.special import normal_cdf, normal_pdf
from masterymap.scoring.estimates import COVERAGE

_MIN_SD = 1e-4
_TOLERANCE = 1e-4
"""In probability."""
_MAX_ITERATIONS = 40


class NormalMixture(NamedTuple):
    """Three arrays of one shape, whose last axis runs over a mixture's components."""

    weight: Floats
    mean: Floats
    variance: Floats

    def compute_mean(self) -> Floats:
        return (self.weight * self.mean).sum(axis=-1)

    def compute_interval(self) -> tuple[Floats, Floats]:
        """The ends of the 90% interval, extended where necessary to contain the mean."""
        sd = np.sqrt(np.maximum(self.variance, _MIN_SD**2))
        flat = [np.ascontiguousarray(part.reshape(-1, sd.shape[-1])) for part in (self.weight, self.mean, sd)]
        mean = self.compute_mean()
        low, high = np.empty(mean.shape), np.empty(mean.shape)
        _fill_quantiles(flat[0], flat[1], flat[2], (1 - COVERAGE) / 2, low.reshape(-1))
        _fill_quantiles(flat[0], flat[1], flat[2], (1 + COVERAGE) / 2, high.reshape(-1))
        return np.minimum(low, mean), np.maximum(high, mean)


@njit_without_refcounts
def _fill_quantiles(weight: Floats, mean: Floats, sd: Floats, probability: float, quantiles: Floats) -> None:
    """Newton's method, which falls back on bisection when a step leaves the bracket."""
    for row in range(len(quantiles)):
        low, high = math.inf, -math.inf
        for part in range(weight.shape[1]):
            low = min(low, mean[row, part] - 6 * sd[row, part])
            high = max(high, mean[row, part] + 6 * sd[row, part])
        value = _estimate_quantile(weight[row], mean[row], sd[row], probability)
        for _ in range(_MAX_ITERATIONS):
            excess, density = -probability, 1e-300
            for part in range(weight.shape[1]):
                z = (value - mean[row, part]) / sd[row, part]
                excess += weight[row, part] * normal_cdf(z)
                density += weight[row, part] * normal_pdf(z) / sd[row, part]
            if abs(excess) < _TOLERANCE:
                break
            if excess > 0:
                high = value
            else:
                low = value
            value -= excess / density
            if not low < value < high:
                value = (low + high) / 2
        quantiles[row] = value


@njit_internal
def _estimate_quantile(weight: Floats, mean: Floats, sd: Floats, probability: float) -> float:
    """A starting value: the quantile if the components did not overlap, by a logistic approximation."""
    for part in range(len(weight)):
        below = 0.0
        for other in range(len(weight)):
            if mean[other] < mean[part] or (mean[other] == mean[part] and other < part):
                below += weight[other]
        if below < probability < below + weight[part]:
            odds = (probability - below) / (below + weight[part] - probability)
            return mean[part] + sd[part] * min(max(math.log(odds) / 1.79, -5.0), 5.0)
    return mean[0]
