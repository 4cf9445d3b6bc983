"""Free parameters: each one's range and prior, and the unbounded scale on which it is sampled."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from masterymap.numerics.arrays import Floats
from masterymap.numerics.jit import njit_inline, njit_internal
from masterymap.numerics.special import normal_cdf, normal_pdf

BOUNDED, POSITIVE, REAL = 0, 1, 2
# Nearer to a bound than this many standard units, a value would round to the bound itself.
_MAX_UNCONSTRAINED = 7.5


class Parameter(NamedTuple):
    """A value is `top * Phi(u)`, `exp(u)` or `u`. The prior on `u` is normal, times a beta where bounded.

    A standard normal `u` makes a bounded value uniform, with lighter tails than a logit would have.
    """

    name: str
    typical_range: tuple[float, float]
    """The range on a well-made test, from which starts and simulated values are drawn."""
    kind: int = BOUNDED
    top: float = 1.0
    alpha: float = 1.0
    beta: float = 1.0
    mean: float = 0.0
    sd: float = 1.0


def build_slope_parameter(name: str) -> Parameter:
    """An IRT discrimination called `name`, with a lognormal prior."""
    return Parameter(name, (0.8, 1.8), POSITIVE, sd=0.75)


def build_intercept_parameter(name: str) -> Parameter:
    """An IRT intercept called `name`, with a normal prior."""
    return Parameter(name, (-1.2, 1.5), REAL, sd=3)


def build_guessing_parameter(name: str) -> Parameter:
    """An IRT lower asymptote called `name`, with a beta prior."""
    return Parameter(name, (0.1, 0.25), alpha=2, beta=10)


class PriorArrays(NamedTuple):
    """The fields of a list of parameters, as arrays."""

    kind: Floats
    top: Floats
    alpha: Floats
    beta: Floats
    mean: Floats
    sd: Floats


def build_priors(parameters: list[Parameter]) -> PriorArrays:
    return PriorArrays(
        *(np.array([getattr(each, field) for each in parameters], float) for field in PriorArrays._fields)
    )


def unconstrain_parameters(priors: PriorArrays, values: Floats) -> Floats:
    """The sampled scale of one draw or of many."""
    with np.errstate(invalid="ignore", divide="ignore"):
        bounded = np.clip(ndtri(values / priors.top), -_MAX_UNCONSTRAINED, _MAX_UNCONSTRAINED)
        return np.select([priors.kind == BOUNDED, priors.kind == POSITIVE], [bounded, np.log(values)], values)


def constrain_parameters(priors: PriorArrays, points: Floats) -> Floats:
    """The inverse of `unconstrain`."""
    bounded = priors.top * ndtr(np.clip(points, -_MAX_UNCONSTRAINED, _MAX_UNCONSTRAINED))
    positive = np.exp(np.where(priors.kind == POSITIVE, points, 0))
    return np.select([priors.kind == BOUNDED, priors.kind == POSITIVE], [bounded, positive], points)


@njit_inline
def logistic(z: float) -> float:
    return 1.0 / (1.0 + math.exp(-z))


@njit_internal
def compute_log_prior(
    priors: PriorArrays, point: Floats, values: Floats, derivatives: Floats, gradient: Floats
) -> float:
    """The log prior at `point`. Fills in its gradient, the values, and each value's derivative."""
    total = 0.0
    for i in range(len(point)):
        u = point[i]
        z = (u - priors.mean[i]) / priors.sd[i]
        total -= 0.5 * z * z
        gradient[i] = -z / priors.sd[i]
        if priors.kind[i] == REAL:
            values[i], derivatives[i] = u, 1.0
        elif priors.kind[i] == POSITIVE:
            values[i] = derivatives[i] = math.exp(min(u, _MAX_UNCONSTRAINED))
        else:
            u = min(max(u, -_MAX_UNCONSTRAINED), _MAX_UNCONSTRAINED)
            share, density = normal_cdf(u), normal_pdf(u)
            values[i], derivatives[i] = priors.top[i] * share, priors.top[i] * density
            if priors.alpha[i] != 1:
                total += (priors.alpha[i] - 1) * math.log(share)
                gradient[i] += (priors.alpha[i] - 1) * density / share
            if priors.beta[i] != 1:
                total += (priors.beta[i] - 1) * math.log(1 - share)
                gradient[i] -= (priors.beta[i] - 1) * density / (1 - share)
    return total
