"""Points earned and possible, which need no model."""

from typing import NamedTuple

import numpy as np

from masterymap.models.design import AssessmentDesign
from masterymap.numerics.arrays import Booleans, Floats, Integers, Points

_DECIMALS = 6
_BATCH_SIZE = 16_384


class ItemCredit(NamedTuple):
    """The exact scores of an assessment on which a model's step is not always one point."""

    max_scores: Floats
    """For each item of the design."""
    items: Integers
    """The indexes of the items whose score is not their number of passed steps."""
    scores: Floats
    """Students × `items`, NaN where not presented."""


class RawScores(NamedTuple):
    """Students × item groups, such as skills. The points are int64, or float64 with an `ItemCredit`."""

    points: np.ndarray
    possible: np.ndarray
    presented_count: Integers

    @property
    def tested(self) -> Booleans:
        return self.presented_count > 0


def compute_raw_scores(
    design: AssessmentDesign, steps: Points, membership: Booleans, credit: ItemCredit | None = None
) -> RawScores:
    """Sums over groups of items.

    Args:
        design: The assessment.
        steps: Students × steps of responses.
        membership: Items × groups.
        credit: The exact scores, where they differ from the steps.
    """
    weights = membership.astype(float)
    step_weights = weights[design.step_item]
    max_scores = design.points if credit is None else credit.max_scores
    if credit is not None:
        step_weights[np.isin(design.step_item, credit.items)] = 0
    dtype = np.int64 if credit is None else np.float64
    points, possible = np.empty((2, len(steps), weights.shape[1]), dtype)
    presented_count = np.empty(points.shape, np.int64)
    for start in range(0, len(steps), _BATCH_SIZE):
        rows = slice(start, start + _BATCH_SIZE)
        presented, earned = (
            design.find_presented(steps[rows]).astype(float),
            (steps[rows] == 1) @ step_weights,
        )
        if credit is not None:
            earned += np.nan_to_num(credit.scores[rows]) @ weights[credit.items]
        points[rows] = earned.round(_DECIMALS)
        possible[rows] = (presented @ (max_scores[:, None] * weights)).round(_DECIMALS)
        presented_count[rows] = presented @ weights
    return RawScores(points, possible, presented_count)
