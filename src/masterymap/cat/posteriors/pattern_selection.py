"""The best item for enumerated skill patterns, under each criterion."""

import math

import numpy as np

from masterymap.cat.posteriors.pattern_criteria import SelectionCriterion
from masterymap.cat.posteriors.pattern_means import (
    compute_all_shifts,
    compute_candidate_shifts,
    list_alternative_patterns,
)
from masterymap.cat.strategies import DUAL, GDI, MPWKL, PWKL, SHANNON
from masterymap.numerics.arrays import Floats, Integers
from masterymap.numerics.jit import njit_internal


@njit_internal
def find_modal_pattern(weights: Floats) -> int:
    """The index of the greatest of `weights`."""
    mode, mode_weight = 0, weights[0]
    for pattern in range(1, len(weights)):
        if weights[pattern] > mode_weight:
            mode, mode_weight = pattern, weights[pattern]
    return mode


@njit_internal
def select_by_pattern_criterion(
    criterion: SelectionCriterion, weights: Floats, information: Floats, candidates: Integers
) -> int:
    """The index of the best of `candidates` under the posterior `weights`. Ties go to the earlier item."""
    mode = find_modal_pattern(weights)
    alternative_count, tail_mass = list_alternative_patterns(criterion, weights, mode)
    # Scoring every item reads memory in order, which is faster than gathering, unless the candidates are few.
    score_all = 8 * len(candidates) > len(criterion.score)
    if score_all:
        compute_all_shifts(criterion, mode, alternative_count)
    else:
        compute_candidate_shifts(criterion, mode, alternative_count, candidates)
    _compute_scores(criterion, tail_mass, len(criterion.score) if score_all else len(candidates))
    if score_all and criterion.code < SHANNON:
        return _find_highest_score(criterion.score, candidates)
    entropy = _compute_entropy(weights, mode, tail_mass) if criterion.code == DUAL else 0.0
    best, best_score = 0, -np.inf
    for index in range(len(candidates)):
        item = candidates[index]
        column = np.uintp(item if score_all else index)
        score = criterion.score[column]
        # So far the score is an upper bound, which spares most items the logarithms.
        if score < best_score and criterion.code != DUAL:
            continue
        if criterion.code >= SHANNON:
            score -= _compute_kl_divergence(criterion, tail_mass, column)
        if criterion.code == DUAL:
            score = information[item] / max(entropy - score, 1e-290)
        if score > best_score or (score == best_score and item < candidates[best]):
            best, best_score = index, score
    return best


@njit_internal
def _find_highest_score(score: Floats, candidates: Integers) -> int:
    best, best_score = 0, -np.inf
    for index in range(len(candidates)):
        value = score[np.uintp(candidates[index])]
        if value >= best_score and (value > best_score or candidates[index] < candidates[best]):
            best, best_score = index, value
    return best


@njit_internal
def _compute_scores(criterion: SelectionCriterion, tail_mass: float, count: int) -> None:
    """Each criterion, as the mean of its specific term less what the other planes' means account for."""
    code, max_points, score, zero, zero_shift = (
        criterion.code,
        criterion.max_points,
        criterion.score,
        criterion.zero_outcome[0],
        criterion.zero_outcome[1],
    )
    specific = -tail_mass if code <= PWKL else tail_mass
    for offset in range(count):
        score[offset] = specific * criterion.shift[0, offset]
        zero[offset] = 1.0
        zero_shift[offset] = 0.0
    for points in range(1, max_points + 1):
        probability, log_odds, probability_shift = (
            criterion.center[points],
            criterion.center[max_points + points],
            criterion.shift[points],
        )
        log_odds_shift = criterion.shift[max_points + points if code <= MPWKL else points]
        for offset in range(count):
            change = tail_mass * probability_shift[offset]
            zero[offset] -= probability[offset]
            zero_shift[offset] -= change
            if code <= PWKL:  # KL(mode ‖ pattern), summed over patterns or averaged over the posterior
                score[offset] -= probability[offset] * tail_mass * log_odds_shift[offset]
            elif code == MPWKL:  # Cov(P, logit P)
                score[offset] -= (probability[offset] + change) * tail_mass * log_odds_shift[
                    offset
                ] + change * log_odds[offset]
            elif code == GDI:  # Var(P): half the variance of each outcome's probability
                score[offset] -= change * (probability[offset] + 0.5 * change)
            else:  # Mutual information, but for a KL divergence that is computed only for candidates
                score[offset] -= change * log_odds[offset]
    if code == GDI:
        for offset in range(count):
            score[offset] -= zero_shift[offset] * (zero[offset] + 0.5 * zero_shift[offset])


@njit_internal
def _compute_kl_divergence(criterion: SelectionCriterion, tail_mass: float, offset: np.uintp) -> float:
    """KL(the predictive distribution of the score ‖ its distribution at the modal pattern)."""
    total = 0.0
    for points in range(criterion.max_points + 1):
        probability = criterion.center[points, offset] if points else criterion.zero_outcome[0, offset]
        change = tail_mass * criterion.shift[points, offset] if points else criterion.zero_outcome[1, offset]
        if probability > 0 and probability + change > 0:
            total += (probability + change) * math.log1p(change / probability)
    return total


@njit_internal
def _compute_entropy(weights: Floats, mode: int, tail_mass: float) -> float:
    total = -weights[mode] * math.log1p(-tail_mass)
    for pattern in range(len(weights)):
        if pattern != mode and weights[pattern] > 0:
            total -= weights[pattern] * math.log(weights[pattern])
    return total
