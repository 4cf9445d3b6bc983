"""Importance sampling of each student's traits, from the normal approximation of their posterior."""

import math
from typing import NamedTuple

import numpy as np

from masterymap.inference.traits.propagation import TraitGaussian, approximate_trait_posterior
from masterymap.models.hoirt import TraitParameters
from masterymap.numerics.arrays import Floats, Integers, Points, Singles
from masterymap.numerics.jit import map_in_threads, njit_internal, njit_kernel
from masterymap.numerics.quasirandom import generate_normal_points
from masterymap.numerics.single_precision import (
    ONE,
    ZERO,
    add_scaled,
    approximate_negative_exp,
    approximate_odds_against,
    find_maximum,
    find_minimum,
)

INTERVAL_TAIL = 0.05
"""The posterior probability on each side of a reported interval."""
SHARE_POINT_COUNT = 1024
_BIN_COUNT = 128
_BATCH_SIZE = 1024
_TINY = np.float32(1e-30)


class ImportanceProblem(NamedTuple):
    """One draw of the model and the standard normal points that all students share."""

    parameters: TraitParameters
    precision: Floats
    """The inverse of the population's covariance."""
    points: Singles
    """Skills × points."""


class _Workspace(NamedTuple):
    """Every float32 row has a column for each point."""

    cholesky: Floats
    traits: Singles
    weights: Singles
    probabilities: Singles
    """Steps × points."""
    likelihood: Singles
    row: Singles


def build_importance_problem(parameters: TraitParameters, points: Floats) -> ImportanceProblem:
    """The problem for the draw `parameters`, with `points` as points × skills."""
    precision = np.linalg.inv(parameters.covariance + 1e-9 * np.eye(len(parameters.mean)))
    return ImportanceProblem(parameters, precision, np.array(points.T, np.float32, order="C"))


def sample_traits(
    parameters: TraitParameters, steps: Points, count: int, seed: int, threads: int = 1
) -> tuple[Singles, Singles]:
    """An importance sample of each student's traits.

    Args:
        parameters: One draw of the model.
        steps: Students × steps of 1, 0 and NOT_PRESENTED.
        count: The number of points for each student.
        seed: Seeds the points, which are antithetic pairs.
        threads: The number of threads.

    Returns:
        Students × `count` × skills of traits, and students × `count` of weights whose rows sum to 1.
    """
    steps, skill_count = np.require(steps, np.int8, ["C", "W"]), len(parameters.mean)
    traits = np.empty((len(steps), count, skill_count), np.float32)
    weights = np.empty((len(steps), count), np.float32)
    problem = build_importance_problem(parameters, np.zeros((count, skill_count)))

    def sample_batch(start: int) -> None:
        rows = slice(start, start + _BATCH_SIZE)
        posterior = approximate_trait_posterior(parameters, steps[rows])
        shape = (len(posterior.mean), skill_count, -(-count // 2))
        half = np.random.default_rng([seed, start]).standard_normal(shape, np.float32)
        points = np.ascontiguousarray(np.concatenate([half, -half], axis=2)[:, :, :count])
        _sample_students(problem, points, steps[rows], posterior, traits[rows], weights[rows])

    map_in_threads(sample_batch, range(0, len(steps), _BATCH_SIZE), threads)
    return traits, weights


def build_share_problem(parameters: TraitParameters) -> ImportanceProblem:
    """The problem for `summarize_sampled_shares`, with fixed points so that no result needs a seed."""
    return build_importance_problem(
        parameters, generate_normal_points(SHARE_POINT_COUNT, len(parameters.mean))
    )


@njit_kernel
def _allocate_workspace(problem: ImportanceProblem) -> _Workspace:
    skill_count, count = problem.points.shape
    return _Workspace(
        np.zeros((skill_count, skill_count)),
        np.zeros((skill_count, count), np.float32),
        np.zeros(count, np.float32),
        np.zeros((len(problem.parameters.slope), count), np.float32),
        np.zeros(count, np.float32),
        np.zeros(count, np.float32),
    )


@njit_internal
def fill_cholesky(covariance: Floats, cholesky: Floats) -> None:
    """Write the lower Cholesky factor of `covariance`, which may be singular, to `cholesky`."""
    for k in range(len(covariance)):
        for other in range(k + 1):
            value = covariance[k, other]
            for inner in range(other):
                value -= cholesky[k, inner] * cholesky[other, inner]
            cholesky[k, other] = value / cholesky[other, other] if other < k else math.sqrt(max(value, 1e-10))


@njit_internal
def _weight_points(
    problem: ImportanceProblem,
    points: Singles,
    steps: Points,
    mean: Floats,
    covariance: Floats,
    workspace: _Workspace,
) -> None:
    """Fill the workspace's traits, probabilities and normalized weights for one student."""
    parameters = problem.parameters
    cholesky, traits, weights, probabilities, likelihood, row = workspace
    fill_cholesky(covariance, cholesky)
    # Until the end, `weights` holds minus the log of the prior's density over the proposal's.
    weights.fill(ZERO)
    for k in range(len(traits)):
        traits[k].fill(np.float32(mean[k] - parameters.mean[k]))
        for other in range(k + 1):
            add_scaled(traits[k], points[other], cholesky[k, other])
        row.fill(ZERO)
        for other in range(k + 1):
            add_scaled(row, traits[other], problem.precision[k, other] * (0.5 if other == k else 1.0))
        trait, normal = traits[k], points[k]
        for point in range(len(weights)):
            weights[point] += row[point] * trait[point] - np.float32(0.5) * normal[point] * normal[point]
    least = weights[0]
    for point in range(len(weights)):
        least = min(least, weights[point])
    for point in range(len(weights)):
        likelihood[point] = approximate_negative_exp(weights[point] - least)
    for k in range(len(traits)):
        center = np.float32(parameters.mean[k])
        for point in range(len(weights)):
            traits[k, point] += center
    response_count = 0
    for step in range(len(steps)):
        row.fill(np.float32(parameters.intercept[step]))
        for k in range(len(traits)):
            if parameters.weights[step, k] != 0:
                add_scaled(row, traits[k], parameters.slope[step] * parameters.weights[step, k])
        guess, passing = np.float32(parameters.guess[step]), probabilities[step]
        for point in range(len(weights)):
            passing[point] = guess + (ONE - guess) / (ONE + approximate_odds_against(row[point]))
        if steps[step] >= 0:
            base, sign = (ZERO, ONE) if steps[step] else (ONE, -ONE)
            for point in range(len(weights)):
                likelihood[point] = likelihood[point] * (base + sign * passing[point]) + _TINY
            response_count += 1
            if response_count % 4 == 0:
                scale = ONE / find_maximum(likelihood)
                for point in range(len(weights)):
                    likelihood[point] *= scale
    total = ZERO
    for point in range(len(weights)):
        total += likelihood[point]
    for point in range(len(weights)):
        weights[point] = likelihood[point] / total


@njit_kernel
def _sample_students(
    problem: ImportanceProblem,
    points: Singles,
    steps: Points,
    posterior: TraitGaussian,
    traits: Singles,
    weights: Singles,
) -> None:
    workspace = _allocate_workspace(problem)
    for i in range(len(steps)):
        _weight_points(problem, points[i], steps[i], posterior.mean[i], posterior.covariance[i], workspace)
        for point in range(weights.shape[1]):
            weights[i, point] = workspace.weights[point]
            for k in range(traits.shape[2]):
                traits[i, point, k] = workspace.traits[k, point]


@njit_kernel
def summarize_sampled_shares(
    problem: ImportanceProblem,
    steps: Points,
    posterior: TraitGaussian,
    step_number: Integers,
    share_weights: Floats,
    cut: Floats,
    summary: Floats,
) -> None:
    """Fill `summary`, students × skills × 3, with P(share ≥ `cut`) and the ends of the share's interval."""
    workspace = _allocate_workspace(problem)
    weights, earned, share = workspace.weights, workspace.probabilities, workspace.row
    histogram = np.zeros(_BIN_COUNT + 1)
    for i in range(len(steps)):
        _weight_points(
            problem, problem.points, steps[i], posterior.mean[i], posterior.covariance[i], workspace
        )
        for step in range(len(earned)):
            for point in range(len(weights) if step_number[step] > 1 else 0):
                earned[step, point] *= earned[step - 1, point]
        for k in range(len(cut)):
            share.fill(ZERO)
            for step in range(len(earned)):
                if share_weights[step, k] != 0:
                    add_scaled(share, earned[step], share_weights[step, k])
            threshold, mastery = np.float32(cut[k]), ZERO
            for point in range(len(weights)):
                mastery += weights[point] if share[point] >= threshold else ZERO
            summary[i, k, 0] = min(mastery, ONE)
            summary[i, k, 1], summary[i, k, 2] = _find_weighted_interval(share, weights, histogram)


@njit_internal
def _find_weighted_interval(values: Singles, weights: Singles, histogram: Floats) -> tuple[float, float]:
    least = find_minimum(values)
    width = max(np.float64(find_maximum(values) - least), 1e-6) / _BIN_COUNT
    histogram.fill(0.0)
    scale = np.float32(1 / width)
    for point in range(len(values)):
        histogram[min(int((values[point] - least) * scale), _BIN_COUNT)] += weights[point]
    low = high = cumulative = 0.0
    for index in range(len(histogram)):
        mass = max(histogram[index], 1e-300)
        low += min(max((INTERVAL_TAIL - cumulative) / mass, 0.0), 1.0)
        high += min(max((1 - INTERVAL_TAIL - cumulative) / mass, 0.0), 1.0)
        cumulative += histogram[index]
    return float(least + width * low), min(float(least + width * high), 1.0)
