"""A linear Gaussian model of how a student's traits change from one assessment to the next.

A state is x = (f, s): the common factor and each skill's own part, so that the traits are z = mean + L x with
L = [sd · loading | I]. Then x' = persistence · x + drift + noise, coordinate by coordinate. A skill that the
earlier assessment lacks has no persistence. With a small probability the noise is far wider, so that a
student who really jumps is not held back by the past.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from masterymap.inference.traits.propagation import approximate_trait_posterior
from masterymap.models.hoirt import TraitParameters
from masterymap.numerics.arrays import Floats, Points

JUMP_FACTOR_SD, JUMP_SKILL_SD = 1.5, 0.6
"""The noise that a jump adds, to the common factor and to each skill."""
_MIN_SPECIFIC_SD = 0.02


class NormalStates(NamedTuple):
    """A normal distribution for each student."""

    mean: Floats
    covariance: Floats

    def select(self, rows: np.ndarray) -> NormalStates:
        return NormalStates(self.mean[rows], self.covariance[rows])

    def transform(self, matrix: Floats, offset: Floats) -> NormalStates:
        """The distribution of `matrix @ x + offset`."""
        return NormalStates(self.mean @ matrix.T + offset, matrix @ self.covariance @ matrix.T)


class Transition(NamedTuple):
    """Each vector has an entry for each coordinate of the state."""

    persistence: Floats
    drift: Floats
    noise_sd: Floats
    jump_probability: float
    trait_error: Floats
    """Skills × skills: the covariance that the estimates' error adds to the predicted traits."""


class TraitUpdate(NamedTuple):
    """What the later responses say of the traits, under one of the two widths of noise."""

    noise: Floats
    """The noise's covariance."""
    score: Floats
    """Students × skills: the gradient of the log-likelihood in the traits' prior mean."""
    information: Floats
    """Students × skills × skills: minus its Hessian."""
    weight: Floats
    """For each student: the posterior probability of this width."""


def build_loading_matrix(parameters: TraitParameters) -> Floats:
    """L, which is skills × (1 + skills)."""
    return np.column_stack([parameters.sd * parameters.loading, np.eye(len(parameters.sd))])


def compute_population_sd(parameters: TraitParameters) -> Floats:
    """The SD of each coordinate of the state in the calibration's population."""
    return np.append(1.0, np.maximum(parameters.sd * np.sqrt(1 - parameters.loading**2), _MIN_SPECIFIC_SD))


def create_initial_transition(parameters: TraitParameters) -> Transition:
    """The transition that ignores the earlier state, and predicts the population of `parameters`."""
    sd = compute_population_sd(parameters)
    return Transition(np.zeros_like(sd), np.zeros_like(sd), sd, 0.0, np.zeros((len(sd) - 1, len(sd) - 1)))


def create_empty_states(student_count: int, skill_count: int) -> NormalStates:
    """Zeros: the earlier state of `student_count` students who have none."""
    size = skill_count + 1
    return NormalStates(np.zeros((student_count, size)), np.zeros((student_count, size, size)))


def update_traits(
    transition: Transition, earlier: NormalStates, parameters: TraitParameters, steps: Points, threads: int
) -> tuple[list[TraitUpdate], Floats]:
    """The update under ordinary noise and, if it can occur, under a jump; and each student's log-likelihood.

    Args:
        transition: From the earlier assessment to the later.
        earlier: The students' earlier states, in the later assessment's coordinates.
        parameters: The later assessment's calibration.
        steps: The students' later responses.
        threads: The number of threads.
    """
    loadings, noise = build_loading_matrix(parameters), np.diag(transition.noise_sd**2)
    noise[1:, 1:] += transition.trait_error
    noises = [noise]
    if transition.jump_probability:
        noises.append(noise + np.diag(np.append(JUMP_FACTOR_SD, np.full(len(loadings), JUMP_SKILL_SD)) ** 2))
    predicted = earlier.transform(
        loadings * transition.persistence, parameters.mean + loadings @ transition.drift
    )
    updates, log_joints = [], []
    for noise, share in zip(
        noises, (1 - transition.jump_probability, transition.jump_probability), strict=False
    ):
        covariance = predicted.covariance + loadings @ noise @ loadings.T
        posterior = approximate_trait_posterior(parameters, steps, (predicted.mean, covariance), threads)
        precision = np.linalg.inv(covariance)
        score = np.einsum("ikl,il->ik", precision, posterior.mean - predicted.mean)
        information = precision - precision @ posterior.covariance @ precision
        updates.append(TraitUpdate(noise, score, information, np.ones(len(steps))))
        log_joints.append(posterior.log_likelihood + np.log(share))
    if len(updates) == 2:
        jump = expit(log_joints[1] - log_joints[0])
        updates = [updates[0]._replace(weight=1 - jump), updates[1]._replace(weight=jump)]
    return updates, np.logaddexp.reduce(log_joints, axis=0)


def condition_states(
    transition: Transition,
    earlier: NormalStates,
    parameters: TraitParameters,
    steps: Points,
    threads: int,
    joint: bool = False,
) -> NormalStates:
    """The posterior of the later state or, if `joint`, of the earlier and the later one, concatenated.

    The other arguments are those of `update_traits`. The mixture over jumps is reduced to its two moments.
    """
    loadings, size = build_loading_matrix(parameters), len(transition.drift)
    from_earlier, from_noise = np.diag(transition.persistence), np.eye(size)
    if joint:
        from_earlier = np.vstack([np.eye(size), from_earlier])
        from_noise = np.vstack([np.zeros((size, size)), from_noise])
    prior = earlier.transform(from_earlier, from_noise @ transition.drift)
    mean, square = np.zeros_like(prior.mean), np.zeros_like(prior.covariance)
    for update in update_traits(transition, earlier, parameters, steps, threads)[0]:
        covariance = prior.covariance + from_noise @ update.noise @ from_noise.T
        with_traits = covariance[:, :, -size:] @ loadings.T
        shift = np.einsum("ijk,ik->ij", with_traits, update.score)
        covariance += shift[:, :, None] * shift[:, None] - with_traits @ update.information @ with_traits.mT
        mean += update.weight[:, None] * shift
        square += update.weight[:, None, None] * covariance
    return NormalStates(prior.mean + mean, square - mean[:, :, None] * mean[:, None])
