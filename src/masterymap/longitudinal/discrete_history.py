"""History under discrete skills: a latent regression of the pattern on the student's earlier expected shares.

A student's prior over patterns is the calibration's times exp(effect · pattern). Each skill's effect is
linear in the student's earlier mean share and earlier share of that skill.
"""

import numpy as np
from scipy.linalg import block_diag

from masterymap.fitting.calibration import Calibration
from masterymap.fitting.estimation import compute_model_posterior, find_compared_skills
from masterymap.inference.posterior import PatternPosterior
from masterymap.longitudinal.bhhh import maximize_posterior
from masterymap.models.design import ResponseMatrix
from masterymap.models.registry import get_capabilities
from masterymap.numerics.arrays import Floats, Points
from masterymap.scoring.discrete import DiscreteScorer, tilt_weights
from masterymap.scoring.estimates import SkillEstimates

MAX_SKILLS = 8
_SHARE_CENTER, _SHARE_SCALE = 0.6, 0.2
_LEVEL_SD, _DEVIATION_SD = 1.5, 0.5
"""The prior SDs of a coefficient: of the level that the skills share, and of each skill's deviation."""


def supports_discrete_history(calibration: Calibration) -> bool:
    """Whether the scores of `calibration` come from responses alone, by a posterior over every pattern."""
    capabilities = get_capabilities(calibration.specification.name)
    is_enumerated = calibration.engine == "mixture" and len(calibration.design.skills) <= MAX_SKILLS
    return is_enumerated and not capabilities.classifies_by_rule_space


class DiscreteHistoryModel:
    def __init__(self, calibration: Calibration, predictors: Floats, steps: Points, threads: int) -> None:
        """Fit to students' `predictors` (see `build_predictors`) and their `steps` under `calibration`."""
        self._calibration, self._threads = calibration, threads
        posterior, components = self._compute_posterior(steps), calibration.mean_components
        bits = calibration.design.decode_patterns(posterior.patterns[0]).astype(float)
        shares = np.bincount(np.searchsorted(posterior.patterns[0], components.pattern), components.prior)

        def evaluate(coefficients: Floats) -> tuple[float, Floats]:
            factors = np.exp(_compute_effects(predictors, coefficients) @ bits.T)
            own, population = posterior.weights * factors, shares * factors
            own_total = own.sum(axis=1, keepdims=True)
            population_total = population.sum(axis=1, keepdims=True)
            by_effect = (own / own_total - population / population_total) @ bits
            gradients = (predictors * by_effect[:, None]).reshape(len(steps), -1)
            return float(np.log(own_total / population_total).sum()), gradients

        covariance = _LEVEL_SD**2 + _DEVIATION_SD**2 * np.eye(bits.shape[1])
        prior_covariance = block_diag(*[covariance] * predictors.shape[1])
        self._coefficients = maximize_posterior(evaluate, np.zeros(len(prior_covariance)), prior_covariance)[
            0
        ]

    def estimate_skills(self, predictors: Floats, steps: Points) -> SkillEstimates:
        """The estimates of students with these `predictors` and `steps`."""
        calibration, posterior = self._calibration, self._compute_posterior(steps)
        effects = _compute_effects(predictors, self._coefficients)
        weights = tilt_weights(
            posterior.weights, calibration.design.decode_patterns(posterior.patterns[0]), effects
        )
        p_mastery = (weights.astype(float) @ calibration.design.decode_patterns(posterior.patterns[0])).clip(
            0, 1
        )
        tilted = PatternPosterior(p_mastery, posterior.patterns, weights)
        scorer = DiscreteScorer(calibration.model, calibration.draws, tilted, steps, effects)
        return scorer.estimate_skills(find_compared_skills(calibration), self._threads)

    def _compute_posterior(self, steps: Points) -> PatternPosterior:
        posterior = compute_model_posterior(self._calibration, ResponseMatrix(steps), self._threads)
        assert isinstance(posterior, PatternPosterior)
        return posterior


def build_predictors(shares: Floats, earlier_skills: tuple[str, ...], skills: tuple[str, ...]) -> Floats:
    """Students × 3 × `skills`: 1, the mean earlier share, and the skill's earlier share above that mean.

    `shares` is students × `earlier_skills`.
    """
    scaled = (shares - _SHARE_CENTER) / _SHARE_SCALE
    mean = scaled.mean(axis=1, keepdims=True)
    excess = (scaled - mean) @ np.equal.outer(earlier_skills, skills)
    return np.stack(np.broadcast_arrays(1.0, mean, excess), axis=1)


def _compute_effects(predictors: Floats, coefficients: Floats) -> Floats:
    return (predictors * coefficients.reshape(predictors.shape[1:])).sum(axis=1)
