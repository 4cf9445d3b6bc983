"""Person fit: answer patterns that neither overall ability nor the skill model explains.

A flag depends on that student's answers and the calibration alone.
"""

import numpy as np
import pandas as pd
from scipy.special import logsumexp, ndtr, softmax

from masterymap.evidence.components import PROBABILITY_EPSILON, compute_log_likelihoods
from masterymap.models.ability import AbilityScale
from masterymap.models.base import MixtureComponents
from masterymap.numerics.arrays import Floats, Integers, Points
from masterymap.numerics.jit import map_in_threads

GUESSING_BAYES_FACTOR = 20.0
"""The Bayes factor for random answering above which a student is flagged."""
ERRATIC_LZ = -3.0
_ERRATIC_TAIL_PROBABILITY = 0.01
_GUESSING_RATES = np.array([0.2, 0.25, 1 / 3, 0.5])
"""The probability of a correct guess among five, four, three or two options."""
_STUDENTS_PER_BATCH = 10_000
_MAX_BATCH_ENTRIES = 1 << 21


def compute_person_fit(
    steps: Points, ability: AbilityScale, components: MixtureComponents, threads: int
) -> pd.DataFrame:
    """For each row of `steps`: `lz`, `guessing`, `erratic`, and `unusual`, which is either of the last two.

    `ability` is the unidimensional model, and `components` the skill model.
    """
    batches = np.split(steps, range(_STUDENTS_PER_BATCH, len(steps), _STUDENTS_PER_BATCH))
    frames = map_in_threads(lambda batch: _flag_students(batch, ability, components), batches, threads)
    return pd.concat(frames, ignore_index=True)


def _flag_students(steps: Points, ability: AbilityScale, components: MixtureComponents) -> pd.DataFrame:
    theta, weights = ability.build_nodes()
    by_node = compute_log_likelihoods(steps, _clip_probabilities(ability.compute_probabilities(theta)))
    lz = compute_corrected_lz(steps, ability, (by_node + np.log(weights)).argmax(axis=1))
    rates = np.tile(_GUESSING_RATES, (steps.shape[1], 1))
    by_guessing = logsumexp(compute_log_likelihoods(steps, rates), axis=1) - np.log(len(_GUESSING_RATES))
    # The prior over ability is uniform here, so that a low score is not in itself unusual.
    by_ability = logsumexp(by_node, axis=1) - np.log(len(theta))
    guessing, erratic = by_guessing - by_ability > np.log(GUESSING_BAYES_FACTOR), lz < ERRATIC_LZ
    # The skill model can only remove a flag, so it is evaluated for flagged students alone.
    flagged = np.flatnonzero(guessing | erratic)
    batch_size = max(_MAX_BATCH_ENTRIES // len(components.prior), 1)
    for start in range(0, len(flagged), batch_size):
        rows = flagged[start : start + batch_size]
        by_skills, tail_probability = _evaluate_skill_model(steps[rows], components)
        guessing[rows] &= by_guessing[rows] - by_skills > np.log(GUESSING_BAYES_FACTOR)
        erratic[rows] &= tail_probability < _ERRATIC_TAIL_PROBABILITY
    return pd.DataFrame({"unusual": guessing | erratic, "guessing": guessing, "erratic": erratic, "lz": lz})


def compute_corrected_lz(steps: Points, ability: AbilityScale, node_index: Integers) -> Floats:
    """Snijders' lz* of `steps`, at each student's `node_index` of `ability`. NaN with too few answers."""
    passing = _clip_probabilities(ability.compute_probabilities(ability.build_nodes()[0])).T
    step_variance, logit = passing * (1 - passing), np.log(passing / (1 - passing))
    score = ability.a * (passing - ability.c) / (passing * (1 - ability.c))
    presented, passed = (steps >= 0).astype(float), (steps == 1).astype(float)

    def sum_steps(mask: Floats, table: Floats) -> Floats:
        return np.einsum("ij,ij->i", mask, table[node_index])

    def sum_residuals(weights: Floats) -> Floats:
        return sum_steps(passed, weights) - sum_steps(presented, passing * weights)

    covariance = sum_steps(presented, step_variance * score * logit)
    with np.errstate(divide="ignore", invalid="ignore"):
        slope = covariance / sum_steps(presented, step_variance * score**2)
        variance = sum_steps(presented, step_variance * logit**2) - slope * covariance
        lz = (sum_residuals(logit) - slope * sum_residuals(score)) / np.sqrt(variance)
    return np.where(variance > 1e-6, lz, np.nan)


def _evaluate_skill_model(steps: Points, components: MixtureComponents) -> tuple[Floats, Floats]:
    """The marginal log-likelihood, and the posterior predictive probability of answers as unlikely."""
    passing, presented = _clip_probabilities(components.probabilities), (steps >= 0).astype(float)
    observed = compute_log_likelihoods(steps, passing)
    expected = presented @ (passing * np.log(passing) + (1 - passing) * np.log1p(-passing))
    variance = presented @ (passing * (1 - passing) * np.log(passing / (1 - passing)) ** 2)
    log_joint = observed + np.log(np.maximum(components.prior, 1e-300))
    tails = softmax(log_joint, axis=1) * ndtr((observed - expected) / np.sqrt(variance + 1e-9))
    return logsumexp(log_joint, axis=1), tails.sum(axis=1)


def _clip_probabilities(probabilities: Floats) -> Floats:
    return probabilities.clip(PROBABILITY_EPSILON, 1 - PROBABILITY_EPSILON)
