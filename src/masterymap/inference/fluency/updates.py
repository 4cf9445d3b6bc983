"""Draws of the items' time parameters and the speeds' covariance, given their sufficient statistics."""

import math

from numpy.random import Generator

from masterymap.inference.fluency.students import TAU0, TAU00, TAU01, TAU1, TAU11, TIMED
from masterymap.numerics.arrays import Floats
from masterymap.numerics.jit import njit_internal

# Priors. Times are in log seconds.
GAMMA_MEAN, GAMMA_PRECISION = 3.0, 1 / 2.0**2
VARIANCE_SHAPE, VARIANCE_SCALE = 1.0, 0.1
"""Inverse gamma, for sigma² and each 1 / a²."""
WISHART_DEGREES, WISHART_SCALE = 4.0, 0.1


@njit_internal
def draw_time_parameters(statistics: Floats, a: Floats, gamma: Floats, rng: Generator) -> None:
    for item in range(len(a)):
        count, total, squares = statistics[item, 0], statistics[item, 1], statistics[item, 2]
        precision = rng.standard_gamma(VARIANCE_SHAPE + 0.5 * count) / (VARIANCE_SCALE + 0.5 * squares)
        variance = 1 / (count * precision + GAMMA_PRECISION)
        weighted_sum = total * precision + (GAMMA_MEAN - gamma[item]) * GAMMA_PRECISION
        a[item] = math.sqrt(precision)
        gamma[item] += weighted_sum * variance + math.sqrt(variance) * rng.standard_normal()


@njit_internal
def draw_location_shift(speed: Floats, covariance: Floats, gamma: Floats, rng: Generator) -> None:
    """Add one amount to every gamma and tau0. No time changes, so the priors alone decide it."""
    scale = 1 / (covariance[0] * covariance[2] - covariance[1] * covariance[1])
    weighted_sum = (covariance[1] * speed[TAU1] - covariance[2] * speed[TAU0]) * scale
    for item in range(len(gamma)):
        weighted_sum += (GAMMA_MEAN - gamma[item]) * GAMMA_PRECISION
    variance = 1 / (speed[TIMED] * covariance[2] * scale + len(gamma) * GAMMA_PRECISION)
    shift = weighted_sum * variance + math.sqrt(variance) * rng.standard_normal()
    for item in range(len(gamma)):
        gamma[item] += shift
    speed[TAU00] += shift * (2 * speed[TAU0] + speed[TIMED] * shift)
    speed[TAU01] += shift * speed[TAU1]


@njit_internal
def draw_speed_covariance(two_speeds: bool, speed: Floats, covariance: Floats, rng: Generator) -> None:
    if not two_speeds:
        shape = VARIANCE_SHAPE + 0.5 * speed[TIMED]
        covariance[0] = (VARIANCE_SCALE + 0.5 * speed[TAU00]) / rng.standard_gamma(shape)
        return
    # An inverse Wishart, as the variance of tau0 and the regression of tau1 on it.
    degrees, first = WISHART_DEGREES + speed[TIMED], WISHART_SCALE + speed[TAU00]
    residual_squares = WISHART_SCALE + speed[TAU11] - speed[TAU01] ** 2 / first
    covariance[0] = 0.5 * first / rng.standard_gamma(0.5 * (degrees - 1))
    residual = 0.5 * residual_squares / rng.standard_gamma(0.5 * degrees)
    slope = speed[TAU01] / first + math.sqrt(residual / first) * rng.standard_normal()
    covariance[1] = slope * covariance[0]
    covariance[2] = residual + slope * slope * covariance[0]
