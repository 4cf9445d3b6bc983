"""Each student's posterior over traits by expectation propagation (Minka 2001), for any Q-matrix.

Steps with the same Q-matrix row form a group, whose likelihood depends on one projection of the traits. Each
group is replaced by the Gaussian site that matches the moments of that projection, found by quadrature.
"""

import math
from typing import NamedTuple

import numpy as np

from masterymap.models.hoirt import TraitParameters
from masterymap.numerics.arrays import Floats, Integers, Points, Singles
from masterymap.numerics.jit import map_in_threads, njit_internal, njit_kernel
from masterymap.numerics.single_precision import HALF, ZERO, approximate_negative_exp, find_minimum

NODE_COUNT = 96
_NODE_RANGE = 6.0
"""The nodes span this many population SDs on each side of the population mean."""
_MIN_CAVITY_WIDTH = 0.65
"""In node spacings. The quadrature cannot resolve a narrower cavity distribution, so it is widened."""
_MAX_SWEEPS, _UNDAMPED_SWEEPS, _TOLERANCE = 30, 5, 2e-3
_BATCH_SIZE = 4096


class TraitGaussian(NamedTuple):
    """A normal approximation to each student's posterior."""

    mean: Floats
    """Students × skills."""
    covariance: Floats
    """Students × skills × skills."""
    log_likelihood: Floats
    """For each student: the log marginal likelihood of the responses, under the prior that was given."""


class GroupTables(NamedTuple):
    """The steps' likelihoods, tabulated on each group's quadrature nodes."""

    group: Integers
    """The group of each step."""
    projection: Floats
    """Groups × dimensions: a group's likelihood depends on `projection @ latent + offset`."""
    offset: Floats
    nodes: Singles
    """Groups × nodes, equally spaced."""
    probabilities: Floats
    """Steps × nodes: the probability of passing."""
    surprisal: Singles
    """Row 2 × step + passed: minus the log probability of that outcome at each node."""


class _Sites(NamedTuple):
    """One student's site of each group, exp(shift x - precision x² / 2), and working memory."""

    precision: Floats
    shift: Floats
    log_correction: Floats
    """The log of the group's true normalizer over its site's."""
    response_count: Integers
    surprisal: Singles
    direction: Floats


def build_group_tables(parameters: TraitParameters) -> GroupTables:
    """The tables for one draw, `parameters`, with the traits as the latent dimensions."""
    projection, group = np.unique(parameters.weights, axis=0, return_inverse=True)
    sd = np.sqrt(np.einsum("gk,kl,gl->g", projection, parameters.covariance, projection))
    center = (projection * parameters.mean).sum(axis=1)
    nodes = center[:, None] + sd[:, None] * np.linspace(-_NODE_RANGE, _NODE_RANGE, NODE_COUNT)
    logits = np.clip(parameters.slope[:, None] * nodes[group] + parameters.intercept[:, None], -16, 16)
    failing = (1 - parameters.guess[:, None]) / (1 + np.exp(logits))
    surprisal = -np.stack([np.log(failing), np.log1p(-failing)], axis=1).reshape(-1, NODE_COUNT)
    offset = np.zeros(len(projection))
    return GroupTables(
        group.astype(np.int64),
        projection,
        offset,
        nodes.astype(np.float32),
        1 - failing,
        surprisal.astype(np.float32),
    )


def approximate_trait_posterior(
    parameters: TraitParameters, steps: Points, prior: tuple[Floats, Floats] | None = None, threads: int = 1
) -> TraitGaussian:
    """Each student's posterior over traits. A row depends on that student's responses and prior alone.

    With guessing the likelihood is not log-concave, so the posterior precision minus the prior precision can
    have small negative eigenvalues.

    Args:
        parameters: One draw of the model.
        steps: Students × steps of 1, 0 and NOT_PRESENTED.
        prior: The traits' mean and covariance, each shared or with a first axis over students. By default,
            those of the population.
        threads: The number of threads.
    """
    mean, covariance = prior or (parameters.mean, parameters.covariance)
    return propagate_in_batches(build_group_tables(parameters), steps, mean, covariance, threads)


def propagate_in_batches(
    tables: GroupTables, steps: Points, mean: Floats, covariance: Floats, threads: int
) -> TraitGaussian:
    """As `approximate_trait_posterior`, over the latent dimensions of `tables`."""
    steps = np.require(steps, np.int8, ["C", "W"])
    posterior = initialize_posterior(len(steps), mean, covariance)

    def propagate_batch(start: int) -> None:
        rows = slice(start, start + _BATCH_SIZE)
        marginals = np.empty((0, *tables.nodes.shape), np.float32)
        propagate(tables, steps[rows], TraitGaussian(*(part[rows] for part in posterior)), marginals)

    map_in_threads(propagate_batch, range(0, len(steps), _BATCH_SIZE), threads)
    return posterior


def initialize_posterior(student_count: int, mean: Floats, covariance: Floats) -> TraitGaussian:
    """The prior `mean` and `covariance`, copied for each of `student_count` students."""
    size = mean.shape[-1]
    posterior = TraitGaussian(
        np.empty((student_count, size)), np.empty((student_count, size, size)), np.zeros(student_count)
    )
    posterior.mean[:], posterior.covariance[:] = mean, covariance
    return posterior


@njit_kernel
def propagate(tables: GroupTables, steps: Points, posterior: TraitGaussian, marginals: Singles) -> None:
    """Update `posterior` in place, from each student's prior.

    Unless `marginals` has no rows, it receives students × groups × nodes: the posterior of each group's
    projection, as its exact likelihood times the cavity distribution.
    """
    group_count, size = tables.projection.shape
    sites = _Sites(
        np.zeros(group_count),
        np.zeros(group_count),
        np.zeros(group_count),
        np.zeros(group_count, np.int64),
        np.zeros((group_count, NODE_COUNT), np.float32),
        np.zeros(size),
    )
    weights = np.zeros(NODE_COUNT, np.float32)
    for i in range(len(steps)):
        posterior.log_likelihood[i] = _propagate_student(
            tables, steps[i], posterior.mean[i], posterior.covariance[i], sites, weights
        )
        for g in range(group_count if len(marginals) else 0):
            mean, variance = _project(tables, g, posterior.mean[i], posterior.covariance[i], sites.direction)
            _tilt_cavity(tables, sites, g, mean, variance, marginals[i, g])


@njit_internal
def _propagate_student(
    tables: GroupTables, steps: Points, mean: Floats, covariance: Floats, sites: _Sites, weights: Singles
) -> float:
    """Returns the log marginal likelihood."""
    for g in range(len(sites.shift)):
        sites.precision[g] = sites.shift[g] = sites.log_correction[g] = 0.0
        sites.response_count[g] = 0
        for node in range(NODE_COUNT):
            sites.surprisal[g, node] = ZERO
    for step in range(len(steps)):
        if steps[step] >= 0:
            total, term = sites.surprisal[tables.group[step]], tables.surprisal[2 * step + steps[step]]
            sites.response_count[tables.group[step]] += 1
            for node in range(len(total)):
                total[node] += term[node]
    log_likelihood, direction = 0.0, sites.direction
    for sweep in range(_MAX_SWEEPS):
        largest_change, damping = 0.0, 1.0 if sweep < _UNDAMPED_SWEEPS else 0.5
        for g in range(len(sites.shift)):
            if not sites.response_count[g]:
                continue
            center, variance = _project(tables, g, mean, covariance, direction)
            precision, shift, sites.log_correction[g] = _tilt_cavity(
                tables, sites, g, center, variance, weights
            )
            precision_change = damping * (precision - sites.precision[g])
            shift_change = damping * (shift - sites.shift[g])
            # One update at most doubles the variance, which keeps the covariance positive definite.
            if precision_change * variance < -0.5:
                limit = -0.5 / (precision_change * variance)
                precision_change, shift_change = limit * precision_change, limit * shift_change
            sites.precision[g] += precision_change
            sites.shift[g] += shift_change
            log_likelihood += _integrate_site(center, variance, precision_change, shift_change)
            shrinkage = 1 / (1 + precision_change * variance)
            step_size = (shift_change - precision_change * center) * shrinkage
            for k in range(len(mean)):
                mean[k] += step_size * direction[k]
                factor, row = precision_change * shrinkage * direction[k], covariance[k]
                for other in range(len(row)):
                    row[other] -= factor * direction[other]
            largest_change = max(largest_change, abs(step_size) * math.sqrt(variance), abs(1 - shrinkage))
        if largest_change < _TOLERANCE:
            break
    for g in range(len(sites.shift)):
        log_likelihood += sites.log_correction[g]
    return log_likelihood


@njit_internal
def _project(
    tables: GroupTables, g: int, mean: Floats, covariance: Floats, direction: Floats
) -> tuple[float, float]:
    """The mean and variance of group `g`'s projection. `direction` receives its covariances."""
    center, variance = tables.offset[g], 0.0
    for k in range(len(direction)):
        direction[k] = 0.0
    for k in range(len(direction)):
        weight, row = tables.projection[g, k], covariance[k]
        if weight != 0:
            center += weight * mean[k]
            for other in range(len(row)):
                direction[other] += weight * row[other]
    for k in range(len(direction)):
        variance += tables.projection[g, k] * direction[k]
    return center, max(variance, 1e-12)


@njit_internal
def _integrate_site(mean: float, variance: float, precision: float, shift: float) -> float:
    """log E[exp(shift x - precision x² / 2)] for a normal x."""
    ratio = 1 + precision * variance
    return 0.5 * (
        (2 * shift * mean + shift * shift * variance - precision * mean * mean) / ratio - math.log(ratio)
    )


@njit_internal
def _tilt_cavity(
    tables: GroupTables, sites: _Sites, g: int, center: float, variance: float, weights: Singles
) -> tuple[float, float, float]:
    """Fill `weights` with group `g`'s tilted distribution. Returns the matching site's three parameters."""
    nodes, surprisal = tables.nodes[g], sites.surprisal[g]
    spacing: float = (np.float64(nodes[NODE_COUNT - 1]) - nodes[0]) / (NODE_COUNT - 1)
    # Other groups' negative precisions can leave a cavity that is improper.
    cavity_precision = max(1 / variance - sites.precision[g], 0.02 / variance)
    cavity_precision = min(cavity_precision, (_MIN_CAVITY_WIDTH * spacing) ** -2)
    cavity_mean = center - (sites.shift[g] - sites.precision[g] * center) / cavity_precision
    origin, curvature = np.float32(cavity_mean), HALF * np.float32(cavity_precision)
    for node in range(len(weights)):
        weights[node] = surprisal[node] + curvature * (nodes[node] - origin) * (nodes[node] - origin)
    least, origin = find_minimum(weights), np.float32(center)
    mass = first = second = ZERO
    for node in range(len(weights)):
        weight, distance = approximate_negative_exp(weights[node] - least), nodes[node] - origin
        weights[node] = weight
        mass += weight
        first += weight * distance
        second += weight * distance * distance
    scale = np.float32(1 / mass)
    for node in range(len(weights)):
        weights[node] *= scale
    displacement = np.float64(first) / mass
    tilted_precision = 1 / max(np.float64(second) / mass - displacement**2, (0.4 * spacing) ** 2)
    precision = tilted_precision - cavity_precision
    shift = tilted_precision * (origin + displacement) - cavity_precision * cavity_mean
    log_normalizer = math.log(mass * spacing * math.sqrt(cavity_precision / (2 * math.pi))) - float(least)
    return (
        precision,
        shift,
        log_normalizer - _integrate_site(cavity_mean, 1 / cavity_precision, precision, shift),
    )
