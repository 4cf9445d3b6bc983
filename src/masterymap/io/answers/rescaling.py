"""Recovers whole points from scores that an export has rescaled to a total and rounded to two decimals."""

import numpy as np

from masterymap.io.answers.item_scoring import ItemScoring
from masterymap.io.limits import MAX_ITEM_SCORE
from masterymap.numerics.arrays import Floats

ROUNDING_ERROR = 0.0051
_MAX_LOWEST_WEIGHT = 5
_DENOMINATORS = (1, 2, 3, 4, 5, 6, 8, 10)


def undo_rescaling(scorings: list[ItemScoring], is_rounded: bool) -> bool:
    """Convert `scorings` in place, so that 0.42 of 0.83 is 0.5 of 1. Return whether they were converted.

    Unless the export's format `is_rounded`, worths that are all multiples of 0.05 are taken as exact.
    """
    max_scores = np.array([scoring.max_score for scoring in scorings])
    multiples = max_scores if is_rounded else max_scores * 20
    if np.allclose(multiples, multiples.round()) or (weights := _find_integer_weights(max_scores)) is None:
        return False
    for scoring, weight in zip(scorings, weights.tolist(), strict=True):
        scoring.scores = _snap_fractions(scoring.scores, scoring.max_score) * weight
        scoring.max_score = weight
    return True


def _find_integer_weights(max_scores: Floats) -> Floats | None:
    for lowest in range(1, _MAX_LOWEST_WEIGHT + 1):
        weights = (max_scores / max_scores.min() * lowest).round()
        # Some common factor must round to every worth.
        fits = ((max_scores - ROUNDING_ERROR) / weights).max() <= (
            (max_scores + ROUNDING_ERROR) / weights
        ).min()
        if fits and weights.max() <= MAX_ITEM_SCORE:
            return weights
    return None


def _snap_fractions(scores: Floats, max_score: float) -> Floats:
    """Return `scores / max_score`, each as the simplest fraction that it may have been rounded from."""
    exact = scores / max_score
    fractions = exact.copy()
    for denominator in reversed(_DENOMINATORS):
        nearest = (exact * denominator).round() / denominator
        fits = np.abs(nearest - exact) * max_score <= ROUNDING_ERROR * (1 + np.abs(nearest))
        fractions[fits] = nearest[fits]
    return fractions
