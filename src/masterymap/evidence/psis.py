"""Leave-one-out likelihoods by Pareto smoothed importance sampling (Vehtari and others, 2024).

All students are smoothed at once. The tests hold the results to ArviZ's, which loops over them.
"""

import numpy as np
from scipy.special import logsumexp, softmax

from masterymap.numerics.arrays import Floats

_PRIOR_SHAPE, _PRIOR_WEIGHT = 0.5, 10


def compute_psis_loo(log_likelihoods: Floats) -> tuple[Floats, Floats]:
    """Each student's LOO log-likelihood and Pareto k, from students × draws `log_likelihoods`.

    There must be at least 25 draws. k is NaN where the largest weights are equal, and need no smoothing.
    """
    draw_count = log_likelihoods.shape[1]
    tail_count = int(min(draw_count / 5, 3 * draw_count**0.5))
    by_weight = np.sort(log_likelihoods, axis=1)[:, ::-1]
    weights = np.exp(by_weight[:, -1:] - by_weight)
    tail, cutoff = weights[:, -tail_count:], weights[:, [-tail_count - 1]]
    with np.errstate(all="ignore"):
        shape, scale = _fit_generalized_pareto(tail - cutoff)
        log_survival = np.log1p(-(np.arange(tail_count) + 0.5) / tail_count)
        smoothed = np.minimum(cutoff + scale * np.expm1(-shape * log_survival) / shape, 1)
    np.copyto(tail, smoothed, where=np.isfinite(smoothed))
    return logsumexp(by_weight, axis=1, b=weights / weights.sum(axis=1, keepdims=True)), shape[:, 0]


def _fit_generalized_pareto(exceedances: Floats) -> tuple[Floats, Floats]:
    """Columns of the shape and scale of each sorted row, by the method of Zhang and Stephens (2009)."""
    count = exceedances.shape[1]
    grid_size = 30 + int(count**0.5)
    quartile = exceedances[:, [int(count / 4 + 0.5) - 1]]
    spacing = 1 - np.sqrt(grid_size / (np.arange(grid_size) + 0.5))
    rates = 1 / exceedances[:, -1:] + spacing / (3 * quartile)
    shapes = np.log1p(-rates[:, :, None] * exceedances[:, None]).mean(axis=2)
    profile = count * (np.log(-rates / shapes) - shapes - 1)
    rate = (softmax(profile, axis=1) * rates).sum(axis=1, keepdims=True)
    shape = np.log1p(-rate * exceedances).mean(axis=1, keepdims=True)
    return (count * shape + _PRIOR_WEIGHT * _PRIOR_SHAPE) / (count + _PRIOR_WEIGHT), -shape / rate
