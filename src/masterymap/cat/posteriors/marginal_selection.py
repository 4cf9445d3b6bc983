"""Item selection where the skill patterns cannot be enumerated.

An item's gain is a weighted sum over skills of the fraction of the skill's posterior variance that the item
is expected to remove. The criterion decides the weight, from the skill's probability of mastery.
"""

import math
from typing import Any

import numpy as np

from masterymap.cat.strategies import DUAL, GDI, KL, PWKL
from masterymap.numerics.arrays import Floats, Integers
from masterymap.numerics.jit import njit_internal

_MIN_ERROR_PROBABILITY = 1e-12


@njit_internal
def fill_skill_weights(criterion: int, p_mastery: Floats, weights: Floats) -> float:
    """Write into `weights` the uncertainty of each of `p_mastery` under `criterion`, and return their sum."""
    total = 0.0
    for skill in range(len(p_mastery)):
        error = max(min(p_mastery[skill], 1 - p_mastery[skill]), _MIN_ERROR_PROBABILITY)
        if criterion == KL:
            weights[skill] = 1.0
        elif criterion == PWKL:
            weights[skill] = error
        elif criterion == GDI:
            weights[skill] = error * (1 - error)
        else:
            weights[skill] = -error * math.log(error) - (1 - error) * math.log1p(-error)
        total += weights[skill]
    return total


@njit_internal
def select_highest_gain(
    criterion: int, gains: Floats, total_weight: float, information: Floats, candidates: Integers
) -> int:
    """The index of the best of `candidates`. `gains` is by candidate, and `information` by item."""
    best, best_score = 0, -np.inf
    for index in range(len(candidates)):
        score = gains[index]
        if criterion == DUAL:
            score = information[candidates[index]] / max(total_weight - score, 1e-3 * total_weight)
        if score > best_score or (score == best_score and candidates[index] < candidates[best]):
            best, best_score = index, score
    return best


@njit_internal
def multiply_modal_marginals(tracker: Any) -> float:
    """The probability of the most probable pattern of `tracker`, taking its skills to be independent."""
    product = 1.0
    for probability in tracker.p_mastery:
        product *= max(probability, 1 - probability)
    return product
