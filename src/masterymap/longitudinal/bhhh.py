"""A posterior mode by the method of Berndt, Hall, Hall and Hausman, which needs few evaluations."""

from collections.abc import Callable

import numpy as np

from masterymap.numerics.arrays import Floats

_MAX_ITERATIONS, _MAX_HALVINGS = 20, 4
_TOLERANCE = 0.3
"""The squared distance from the mode, in standard errors, at which the search stops."""
_MAX_STEP = 1.0


def maximize_posterior(
    evaluate: Callable[[Floats], tuple[float, Floats]], prior_mean: Floats, prior_covariance: Floats
) -> tuple[Floats, Floats]:
    """The mode, and the covariance of the normal approximation there.

    Args:
        evaluate: Maps parameters to the log-likelihood and to students × parameters of its gradient.
        prior_mean: The mean of the normal prior, where the search starts.
        prior_covariance: Its covariance.
    """
    prior_precision = np.linalg.inv(prior_covariance)

    def compute_log_posterior(point: Floats) -> tuple[float, Floats]:
        log_likelihood, gradients = evaluate(point)
        deviation = point - prior_mean
        return float(log_likelihood - deviation @ prior_precision @ deviation / 2), gradients

    point = prior_mean
    log_posterior, gradients = compute_log_posterior(point)
    for _ in range(_MAX_ITERATIONS):
        gradient = gradients.sum(axis=0) - prior_precision @ (point - prior_mean)
        centered = gradients - gradients.mean(axis=0)
        covariance = np.linalg.inv(centered.T @ centered + prior_precision)
        step = covariance @ gradient
        if step @ gradient < _TOLERANCE:
            break
        step /= max(1, np.abs(step).max() / _MAX_STEP)
        for halvings in range(_MAX_HALVINGS):
            candidate = point + step / 2**halvings
            candidate_log_posterior, gradients = compute_log_posterior(candidate)
            if candidate_log_posterior > log_posterior:
                point, log_posterior = candidate, candidate_log_posterior
                break
        else:
            break
    return point, covariance
