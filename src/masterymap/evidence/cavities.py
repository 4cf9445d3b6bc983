"""Continuous skills: each student's posterior given all items but one, the cavity of expectation propagation.

An item depends on the traits through one composite, the mean of its skills' traits. So the cavity differs
from the Gaussian posterior along that composite alone, and every integral over it has one dimension.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from masterymap.evidence.components import PROBABILITY_EPSILON, compute_point_probabilities
from masterymap.inference.traits.propagation import TraitGaussian
from masterymap.models.design import AssessmentDesign
from masterymap.models.hoirt import TraitParameters
from masterymap.numerics.arrays import Floats, Integers, Points

_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(13)
_WEIGHTS /= _WEIGHTS.sum()
_ITERATIONS = 3


class ItemResponseFunction(NamedTuple):
    """The parameters of one item's steps, each of shape steps × 1 × 1."""

    slope: Floats
    intercept: Floats
    guess: Floats

    def compute_step_probabilities(self, composite: Floats) -> Floats:
        """Steps × students × nodes, from `composite`, students × nodes."""
        passing = self.guess + (1 - self.guess) * expit(self.slope * composite + self.intercept)
        return passing.clip(PROBABILITY_EPSILON, 1 - PROBABILITY_EPSILON)


class CompositeIntegral(NamedTuple):
    """One item's likelihood, integrated over a normal composite for each student."""

    likelihood: Floats
    composite: Floats
    """Students × nodes."""
    weights: Floats
    """Students × nodes: the posterior over `composite`."""
    derivatives: Floats
    """Steps × students × nodes: the derivative of the log-likelihood by each step's logit."""


def integrate_item(
    response: ItemResponseFunction, steps: Points, mean: Floats, variance: Floats
) -> CompositeIntegral:
    """`steps` is students × the item's steps. `mean` and `variance` describe each student's composite."""
    composite = mean[:, None] + np.sqrt(variance)[:, None] * _NODES
    passing = response.compute_step_probabilities(composite)
    passed, failed = (steps.T == 1)[..., None], (steps.T == 0)[..., None]
    joint = np.where(passed, passing, np.where(failed, 1 - passing, 1)).prod(axis=0) * _WEIGHTS
    likelihood = joint.sum(axis=1)
    logistic = (passing - response.guess) / (1 - response.guess)
    derivatives = logistic * (passed * (1 - passing) / passing - failed)
    return CompositeIntegral(likelihood, composite, joint / likelihood[:, None], derivatives)


class ItemCavity:
    """The traits of the students who saw item number `item`, given their other answers.

    `posterior` is given all of `steps`, under `parameters`.
    """

    def __init__(
        self,
        design: AssessmentDesign,
        parameters: TraitParameters,
        posterior: TraitGaussian,
        steps: Points,
        item: int,
    ) -> None:
        own = np.flatnonzero(design.step_item == item)
        self.rows = np.flatnonzero(steps[:, own[0]] >= 0)
        self.steps = steps[np.ix_(self.rows, own)]
        self.skill_weights = parameters.weights[own[0]]
        self.response = ItemResponseFunction(
            *(
                values[own, None, None]
                for values in (parameters.slope, parameters.intercept, parameters.guess)
            )
        )
        self._posterior = posterior
        skills = np.flatnonzero(self.skill_weights)
        covariance = (posterior.covariance[:, skills] * self.skill_weights[skills, None]).sum(axis=1)[
            self.rows
        ]
        self._posterior_mean = posterior.mean[self.rows] @ self.skill_weights
        self._posterior_variance = covariance @ self.skill_weights
        self.regression = covariance / self._posterior_variance[:, None]
        """Students × skills: the slope of each trait on the composite."""
        prior_variance = self.skill_weights @ parameters.covariance @ self.skill_weights
        self.mean, self.variance = self._remove_site(2 * prior_variance)

    @property
    def trait_means(self) -> Floats:
        """Students × skills."""
        shift = self.mean - self._posterior_mean
        return self._posterior.mean[self.rows] + self.regression * shift[:, None]

    def predict_points(self) -> Floats:
        """Students × the item's possible points, from 0: the probability of each."""
        composite = self.mean[:, None] + np.sqrt(self.variance)[:, None] * _NODES
        passing = self.response.compute_step_probabilities(composite)
        probabilities = compute_point_probabilities(passing.reshape(len(passing), -1))
        return (probabilities.reshape(-1, *composite.shape) @ _WEIGHTS).T

    def compute_composite(self, skills: Integers) -> tuple[Floats, Floats]:
        """Each student's mean and variance of the mean of the traits of `skills`."""
        variance = self._posterior.covariance[np.ix_(self.rows, skills, skills)].mean(axis=(1, 2))
        variance += self.regression[:, skills].mean(axis=1) ** 2 * (self.variance - self._posterior_variance)
        return self.trait_means[:, skills].mean(axis=1), variance

    def _remove_site(self, max_variance: float) -> tuple[Floats, Floats]:
        """The normal composite that, times the item's likelihood, has the posterior's mean and variance."""
        mean, variance = self._posterior_mean, self._posterior_variance
        for _ in range(_ITERATIONS):
            tilted = integrate_item(self.response, self.steps, mean, variance)
            tilted_mean = (tilted.weights * tilted.composite).sum(axis=1)
            tilted_variance = (tilted.weights * (tilted.composite - tilted_mean[:, None]) ** 2).sum(axis=1)
            site_precision = 1 / tilted_variance - 1 / variance
            gradient = (tilted_mean - mean) / variance + site_precision * (tilted_mean - self._posterior_mean)
            variance = 1 / np.maximum(1 / self._posterior_variance - site_precision, 1 / max_variance)
            mean = self._posterior_mean - variance * gradient
        return mean, variance
