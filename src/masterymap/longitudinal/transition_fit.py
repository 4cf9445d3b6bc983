"""The posterior mode of a `Transition`, from the students who took both assessments."""

import numpy as np
from scipy.linalg import block_diag
from scipy.special import expit, logit

from masterymap.inference.chain import select_evenly_spaced
from masterymap.longitudinal.bhhh import maximize_posterior
from masterymap.longitudinal.transition import (
    NormalStates,
    Transition,
    build_loading_matrix,
    compute_population_sd,
    update_traits,
)
from masterymap.models.hoirt import TraitParameters
from masterymap.numerics.arrays import Booleans, Floats, Points

MAX_FITTED_STUDENTS = 4000
MIN_JUMP_PROBABILITY = 0.01
# Normal priors. Each has the mean for the common factor and for the skills, the factor's SD, and the SDs of
# the level that the skills share and of each skill's deviation from it.
_PERSISTENCE_PRIOR = (0.85, 0.75, 0.25, 0.35, 0.15)
_DRIFT_PRIOR = (0.0, 0.0, 1.5, 0.0, 0.4)
_LOG_NOISE_PRIOR = (np.log(0.45), np.log(0.25), 0.6, 0.6, 0.25)
_JUMP_LOGIT_PRIOR = (logit(0.02), 1.0)


def fit_transition(
    earlier: NormalStates, matched: Booleans, parameters: TraitParameters, steps: Points, threads: int
) -> Transition:
    """The transition that best predicts the later responses from the earlier states.

    Args:
        earlier: The students' earlier states, in the later assessment's coordinates.
        matched: For each coordinate, whether the earlier assessment has it. Elsewhere `earlier` is 0.
        parameters: The later assessment's calibration.
        steps: The students' later responses.
        threads: The number of threads.
    """
    rows = select_evenly_spaced(np.arange(len(steps)), MAX_FITTED_STUDENTS)
    earlier, steps, loadings = earlier.select(rows), steps[rows], build_loading_matrix(parameters)
    skill_count, size = loadings.shape

    def unpack(vector: Floats) -> Transition:
        persistence, drift, log_noise = vector[:-1].reshape(3, size)
        jump_probability = MIN_JUMP_PROBABILITY + (1 - MIN_JUMP_PROBABILITY) * expit(vector[-1])
        no_error = np.zeros((skill_count, skill_count))
        return Transition(persistence, drift, np.exp(log_noise), jump_probability, no_error)

    def evaluate(vector: Floats) -> tuple[float, Floats]:
        transition = unpack(vector)
        updates, log_likelihood = update_traits(transition, earlier, parameters, steps, threads)
        gradients = np.zeros((len(steps), len(vector)))
        for update in updates:
            by_mean = update.score @ loadings
            # Twice the gradient in the predicted state's covariance.
            by_covariance = (
                by_mean[:, :, None] * by_mean[:, None] - loadings.T @ update.information @ loadings
            )
            by_persistence = (
                by_mean * earlier.mean + (by_covariance * earlier.covariance) @ transition.persistence
            )
            by_log_noise = np.einsum("ijj->ij", by_covariance) * transition.noise_sd**2
            gradients[:, :-1] += update.weight[:, None] * np.hstack([by_persistence, by_mean, by_log_noise])
        probability = transition.jump_probability
        gradients[:, -1] = (
            (updates[1].weight - probability)
            * (1 - MIN_JUMP_PROBABILITY / probability)
            / (1 - MIN_JUMP_PROBABILITY)
        )
        return float(log_likelihood.sum()), gradients

    mode, covariance = maximize_posterior(evaluate, *_build_prior(matched, compute_population_sd(parameters)))
    # The error of persistence · x + drift, averaged over the students.
    regressors = np.hstack([earlier.mean, np.ones_like(earlier.mean)])
    products = regressors.T @ regressors / len(steps) * covariance[: 2 * size, : 2 * size]
    state_error = products.reshape(2, size, 2, size).sum(axis=(0, 2))
    return unpack(mode)._replace(trait_error=loadings @ state_error @ loadings.T)


def _build_prior(matched: Booleans, population_sd: Floats) -> tuple[Floats, Floats]:
    """The mean and covariance of (persistence, drift, log noise SD, jump logit)."""
    skill_count, means, blocks = len(matched) - 1, [], []
    for factor_mean, skill_mean, factor_sd, level_sd, deviation_sd in (
        _PERSISTENCE_PRIOR,
        _DRIFT_PRIOR,
        _LOG_NOISE_PRIOR,
    ):
        means.append(np.append(factor_mean, np.full(skill_count, skill_mean)))
        blocks.append(block_diag(factor_sd**2, level_sd**2 + deviation_sd**2 * np.eye(skill_count)))
    # What is not carried over varies as it does in the population.
    means[2] = np.where(matched, means[2], np.log(population_sd))
    return np.concatenate([*means, _JUMP_LOGIT_PRIOR[:1]]), block_diag(*blocks, _JUMP_LOGIT_PRIOR[1] ** 2)
