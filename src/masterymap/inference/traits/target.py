"""The prior of higher-order IRT, and the change of variables that both of its likelihood kernels share."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from masterymap.inference.traits.coordinates import MAX_COORDINATE, MAX_GUESS_COORDINATE, TraitCoordinates
from masterymap.models.hoirt import (
    LOADING_DEVIATION_SD,
    LOADING_LEVEL_SD,
    PAIRED_LOADING_DEVIATION_SD,
    SLOPE_DEVIATION_SD,
    SLOPE_LEVEL_SD,
)
from masterymap.models.parameters import compute_log_prior, logistic, normal_cdf, normal_pdf
from masterymap.numerics.arrays import Floats
from masterymap.numerics.jit import njit_inline, njit_internal

SLOPE, INTERCEPT, GUESS = range(3)
MEAN, GENERAL, SPECIFIC = range(3)


class TraitTarget(NamedTuple):
    """One thread's parameters and gradients. A likelihood kernel reads the first and fills the second."""

    coordinates: TraitCoordinates
    skill_values: Floats
    """The loadings, then any means and SDs."""
    skill_derivatives: Floats
    """Of each of those in its coordinate."""
    items: Floats
    """Rows SLOPE, INTERCEPT and GUESS, with a column for each step."""
    skills: Floats
    """A trait is `MEAN + GENERAL × f + SPECIFIC × e`. These rows have a column for each skill."""
    item_gradient: Floats
    skill_gradient: Floats


def allocate_target(coordinates: TraitCoordinates, skill_count: int) -> TraitTarget:
    """Working memory for a posterior in `coordinates`, with `skill_count` skills."""
    size, item_shape, skill_shape = (
        len(coordinates.skill_priors.sd),
        (3, len(coordinates.pivots)),
        (3, skill_count),
    )
    shapes = [size, size, item_shape, skill_shape, item_shape, skill_shape]
    return TraitTarget(coordinates, *(np.zeros(shape) for shape in shapes))


@njit_inline
def compute_trait_log_density(
    compute_log_likelihood: Callable[..., float],
    data: Any,
    target: TraitTarget,
    point: Floats,
    prior_weight: float,
    gradient: Floats,
) -> tuple[float, float]:
    """The log posterior and the log-likelihood at `point`. Fills in the `gradient` of the first."""
    first = target.coordinates.anchor_mean.size
    log_prior = _set_items(target, point) + _set_skills(target, point[first:], gradient[first:])
    log_likelihood = compute_log_likelihood(data, target)
    _fill_item_gradient(target, point, prior_weight, gradient)
    _add_skill_gradient(target, prior_weight, gradient[first:])
    return log_likelihood + prior_weight * log_prior, log_likelihood


@njit_internal
def _read_step(coordinates: TraitCoordinates, point: Floats, step: int) -> tuple[float, float, float, float]:
    """A step's steepness, height and guess coordinates, and the ratio c / P that the last gives."""
    step_count = len(coordinates.pivots)
    steepness = min(max(point[step], -MAX_COORDINATE), MAX_COORDINATE)
    height = min(max(point[step_count + step], -MAX_COORDINATE), MAX_COORDINATE)
    if len(coordinates.anchor_mean) <= GUESS:
        return steepness, height, 0.0, 0.0
    probit = min(max(point[2 * step_count + step], -MAX_GUESS_COORDINATE), MAX_GUESS_COORDINATE)
    return steepness, height, probit, normal_cdf(probit)


@njit_internal
def _set_items(target: TraitTarget, point: Floats) -> float:
    """Fill in the items. Returns their log prior, with the Jacobian of the coordinates."""
    coordinates, priors, log_prior = target.coordinates, target.coordinates.priors, 0.0
    step_count, family_count = len(coordinates.pivots), len(coordinates.anchor_mean)
    for step in range(step_count):
        steepness, height, _, ratio = _read_step(coordinates, point, step)
        passing = 1.0 if coordinates.separates_guess else logistic(height)
        guess, log_complement = ratio * passing, math.log(1 - ratio)
        log_miss = math.log(1 - guess)
        log_slope = steepness + log_miss - log_complement
        slope = math.exp(log_slope)
        intercept = height - slope * coordinates.pivots[step]
        intercept += 0.0 if coordinates.separates_guess else log_complement
        target.items[SLOPE, step], target.items[INTERCEPT, step], target.items[GUESS, step] = (
            slope,
            intercept,
            guess,
        )
        if coordinates.anchor_precision[0, step]:
            for family in range(family_count):
                distance = point[family * step_count + step] - coordinates.anchor_mean[family, step]
                log_prior -= 0.5 * distance**2 * coordinates.anchor_precision[family, step]
            continue
        log_prior -= 0.5 * (log_slope / SLOPE_DEVIATION_SD) ** 2
        log_prior -= 0.5 * ((intercept - priors.mean[step_count + step]) / priors.sd[step_count + step]) ** 2
        if family_count > GUESS:
            index = 2 * step_count + step
            log_prior += (priors.alpha[index] - 1) * math.log(guess) + priors.beta[index] * log_miss
            log_prior += math.log(passing) - 0.5 * point[index] ** 2 - log_complement
    target.item_gradient.fill(0.0)
    total, level = _estimate_slope_level(target)
    return log_prior + 0.5 * total * level / SLOPE_DEVIATION_SD**2


@njit_internal
def _estimate_slope_level(target: TraitTarget) -> tuple[float, float]:
    """The sum of the log slopes but the anchors', and the posterior mean of the level that they share."""
    total, count = 0.0, 0
    for step in range(target.items.shape[1]):
        if not target.coordinates.anchor_precision[0, step]:
            total += math.log(target.items[SLOPE, step])
            count += 1
    return total, total / (count + (SLOPE_DEVIATION_SD / SLOPE_LEVEL_SD) ** 2)


@njit_internal
def _fill_item_gradient(target: TraitTarget, point: Floats, prior_weight: float, gradient: Floats) -> None:
    coordinates, priors, items = target.coordinates, target.coordinates.priors, target.items
    step_count, family_count = len(coordinates.pivots), len(coordinates.anchor_mean)
    level = _estimate_slope_level(target)[1]
    for step in range(step_count):
        _, height, probit, ratio = _read_step(coordinates, point, step)
        slope, guess = items[SLOPE, step], items[GUESS, step]
        passing = 1.0 if coordinates.separates_guess else logistic(height)
        weight, index = 0.0 if coordinates.anchor_precision[0, step] else prior_weight, step_count + step
        by_intercept = target.item_gradient[INTERCEPT, step]
        by_intercept -= weight * (items[INTERCEPT, step] - priors.mean[index]) / priors.sd[index] ** 2
        by_log_slope = slope * (target.item_gradient[SLOPE, step] - by_intercept * coordinates.pivots[step])
        by_log_slope -= weight * (math.log(slope) - level) / SLOPE_DEVIATION_SD**2
        gradient[step], gradient[index] = by_log_slope, by_intercept
        if family_count > GUESS:
            last = 2 * step_count + step
            by_guess = target.item_gradient[GUESS, step] + weight * (priors.alpha[last] - 1) / guess
            by_guess -= (by_log_slope + weight * priors.beta[last]) / (1 - guess)
            by_complement = (0.0 if coordinates.separates_guess else by_intercept) - by_log_slope - weight
            by_ratio = by_guess * passing - by_complement / (1 - ratio)
            gradient[index] += (by_guess * guess + weight) * (1 - passing)
            gradient[last] = by_ratio * normal_pdf(probit) - weight * point[last]
        for family in range(family_count):
            distance = point[family * step_count + step] - coordinates.anchor_mean[family, step]
            gradient[family * step_count + step] -= (
                prior_weight * distance * coordinates.anchor_precision[family, step]
            )


@njit_internal
def _get_skill_parameters(target: TraitTarget, k: int) -> tuple[float, float, float]:
    """The loading, mean and SD of skill `k`. A single skill is the common factor itself."""
    skill_count, values = target.skills.shape[1], target.skill_values
    loading = values[k] if skill_count > 1 else 1.0
    if len(values) > skill_count:
        return loading, values[skill_count + k], values[2 * skill_count + k]
    return loading, 0.0, 1.0


@njit_internal
def _set_skills(target: TraitTarget, point: Floats, gradient: Floats) -> float:
    """Fill in the skills from their part of the point. Returns their log prior, with its `gradient`."""
    priors, skill_count = target.coordinates.skill_priors, target.skills.shape[1]
    log_prior = compute_log_prior(priors, point, target.skill_values, target.skill_derivatives, gradient)
    target.skill_gradient.fill(0.0)
    total = 0.0
    for k in range(skill_count):
        loading, mean, sd = _get_skill_parameters(target, k)
        target.skills[MEAN, k], target.skills[GENERAL, k] = mean, sd * loading
        target.skills[SPECIFIC, k] = sd * math.sqrt(1 - loading * loading)
        total += point[k] - priors.mean[k]
    # Replace the loadings' independent priors by their joint normal, in which they share a level.
    deviation_sd = PAIRED_LOADING_DEVIATION_SD if skill_count == 2 else LOADING_DEVIATION_SD
    deviation_variance, level_variance = deviation_sd**2, LOADING_LEVEL_SD**2
    level = total * level_variance / (deviation_variance + skill_count * level_variance)
    for k in range(skill_count):
        distance = point[k] - priors.mean[k]
        correction = (distance - level) / deviation_variance - distance / priors.sd[k] ** 2
        log_prior -= 0.5 * distance * correction
        gradient[k] -= correction
    return log_prior


@njit_internal
def _add_skill_gradient(target: TraitTarget, prior_weight: float, gradient: Floats) -> None:
    skill_count, skill_gradient = target.skills.shape[1], target.skill_gradient
    for index in range(len(gradient)):
        gradient[index] *= prior_weight
    for k in range(skill_count):
        loading, _, sd = _get_skill_parameters(target, k)
        specific = math.sqrt(1 - loading * loading)
        if skill_count > 1:
            by_loading = skill_gradient[GENERAL, k] - skill_gradient[SPECIFIC, k] * loading / specific
            gradient[k] += sd * by_loading * target.skill_derivatives[k]
        if len(gradient) > skill_count:
            gradient[skill_count + k] += skill_gradient[MEAN, k]
            by_sd = skill_gradient[GENERAL, k] * loading + skill_gradient[SPECIFIC, k] * specific
            gradient[2 * skill_count + k] += by_sd * sd
