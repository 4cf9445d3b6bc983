"""Draws of the gain in speed that fluency brings, given the patterns and with the speeds integrated out."""

import math

from numpy.random import Generator

from masterymap.inference.fluency.students import FluencyLatents
from masterymap.numerics.arrays import Floats
from masterymap.numerics.elementary import accept_metropolis
from masterymap.numerics.jit import njit_internal, njit_without_refcounts
from masterymap.numerics.special import compute_mills_factor, normal_cdf

GAIN_MEAN, GAIN_SD = 0.5, 0.5
"""The prior, normal above 0, of a shared phi or of the location of the students' own."""
LOG_SCALE_MEAN, LOG_SCALE_SD = -1.4, 0.7

_COLLAPSED_STEPS = 4
_CENTERED_STEPS = 12
_FACTORS_PER_LOG = 32
"""This many factors are multiplied before a logarithm is taken, too few to underflow."""


@njit_without_refcounts
def draw_positive_normal(mean: float, deviation: float, rng: Generator) -> float:
    """A normal draw above 0. Far in the tail it uses Robert's (1995) exponential proposal."""
    bound = -mean / deviation
    while bound < 0.3:
        z = rng.standard_normal()
        if z > bound:
            return (z - bound) * deviation
    rate = 0.5 * (bound + math.sqrt(bound * bound + 4))
    while True:
        excess = rng.standard_exponential() / rate
        if not 2 * rng.standard_exponential() < (bound + excess - rate) ** 2:
            return excess * deviation


@njit_internal
def draw_shared_gain(latents: FluencyLatents, gain: Floats, rng: Generator) -> None:
    variance = 1 / (latents.curvature.sum() + 1 / GAIN_SD**2)
    mean = (latents.slope.sum() + GAIN_MEAN / GAIN_SD**2) * variance
    gain[0] = draw_positive_normal(mean, math.sqrt(variance), rng)
    latents.phi.fill(gain[0])


@njit_internal
def draw_own_gains(latents: FluencyLatents, gain: Floats, rng: Generator) -> None:
    """A student whose times do not bear on phi is left out, as if it were integrated out."""
    slopes, curvatures, phi = latents.slope, latents.curvature, latents.phi
    _update_scale_collapsed(slopes, curvatures, gain, rng)
    prior = 1 / (gain[1] * gain[1])
    count = total = squares = slope = curvature = 0.0
    for i in range(len(phi)):
        phi[i] = 0.0
        if curvatures[i] > 0:
            variance = 1 / (curvatures[i] + prior)
            phi[i] = draw_positive_normal((slopes[i] + gain[0] * prior) * variance, math.sqrt(variance), rng)
            count, total, squares = count + 1, total + phi[i], squares + phi[i] * phi[i]
            slope, curvature = slope + phi[i] * slopes[i], curvature + phi[i] * phi[i] * curvatures[i]
    update_gain_distribution(count, total, squares, gain, rng)
    if count == 0:
        return
    # Small gains are weakly identified one by one, and then pin their own distribution. Rescaling both
    # together frees it. The proposal is the likelihood, so the acceptance ratio is that of the prior.
    factor = slope / curvature + rng.standard_normal() / math.sqrt(curvature)
    if accept_metropolis(
        _compute_log_prior(factor * gain[0], factor * gain[1]) - _compute_log_prior(gain[0], gain[1]), rng
    ):
        gain[0], gain[1] = factor * gain[0], factor * gain[1]
        for i in range(len(phi)):
            phi[i] *= factor


@njit_internal
def _compute_log_prior(location: float, scale: float) -> float:
    """The log density of the location and the log of the scale."""
    if location <= 0:
        return -math.inf
    z, w = (location - GAIN_MEAN) / GAIN_SD, (math.log(scale) - LOG_SCALE_MEAN) / LOG_SCALE_SD
    return -0.5 * (z * z + w * w)


@njit_internal
def _compute_collapsed_density(slopes: Floats, curvatures: Floats, location: float, scale: float) -> float:
    prior, ratio = 1 / (scale * scale), location / scale
    density = _compute_log_prior(location, scale) - len(slopes) * (
        0.5 * ratio * ratio + math.log(normal_cdf(ratio))
    )
    for first in range(0, len(slopes), _FACTORS_PER_LOG):
        chunk_slopes, chunk_curvatures, product = slopes[first:], curvatures[first:], 1.0
        for i in range(_FACTORS_PER_LOG):
            deviation = 1 / math.sqrt(chunk_curvatures[i] + prior)
            z = (chunk_slopes[i] + location * prior) * deviation
            density += 0.5 * z * max(z, 0.0)
            product *= deviation / scale * compute_mills_factor(z)
        density += math.log(product)
    return density


@njit_internal
def _update_scale_collapsed(slopes: Floats, curvatures: Floats, gain: Floats, rng: Generator) -> None:
    """With every phi integrated out. How well the scale is known varies, so the steps' widths do too."""
    density = _compute_collapsed_density(slopes, curvatures, gain[0], gain[1])
    for step in range(_COLLAPSED_STEPS):
        scale = gain[1] * math.exp(3 * 1.7**step / math.sqrt(len(slopes)) * rng.standard_normal())
        proposed = _compute_collapsed_density(slopes, curvatures, gain[0], scale)
        if accept_metropolis(proposed - density, rng):
            gain[1], density = scale, proposed


@njit_internal
def _compute_centered_density(
    count: float, total: float, squares: float, location: float, scale: float
) -> float:
    if location <= 0:
        return -math.inf
    squared_distance = (squares - 2 * location * total + count * location * location) / (scale * scale)
    return (
        _compute_log_prior(location, scale)
        - 0.5 * squared_distance
        - count * math.log(scale * normal_cdf(location / scale))
    )


@njit_internal
def update_gain_distribution(
    count: float, total: float, squares: float, gain: Floats, rng: Generator
) -> None:
    width = 1.7 / math.sqrt(count + 4)
    density = _compute_centered_density(count, total, squares, gain[0], gain[1])
    for _ in range(_CENTERED_STEPS):
        scale = gain[1] * math.exp(width * rng.standard_normal())
        location = gain[0] + 1.5 * width * math.sqrt(scale * gain[1]) * rng.standard_normal()
        proposed = _compute_centered_density(count, total, squares, location, scale)
        if accept_metropolis(proposed - density, rng):
            gain[0], gain[1], density = location, scale, proposed
