"""Chooses the items that each simulated student is given: booklets, or an adaptive test."""

import numpy as np
from scipy.special import expit, logit

from masterymap.models.design import AssessmentDesign
from masterymap.numerics.arrays import NOT_PRESENTED, Booleans
from masterymap.simulation.administration import SimulatedOutcome

_BATCH_SIZE = 10_000
_SELECTION_NOISE = 0.5
"""The scale of the Gumbel noise on an item's distance from the student, which spreads the bank's use."""


def assign_booklets(outcome: SimulatedOutcome, missing: float, rng: np.random.Generator) -> None:
    """Withhold the fraction `missing` of the items in place, leaving a run that may wrap around the end."""
    student_count, item_count = outcome.points.shape
    first, length = rng.integers(0, item_count, student_count), max(1, round(item_count * (1 - missing)))
    for item in range(item_count):
        _withhold(outcome, (slice(None), item), (item - first) % item_count >= length)


def assign_adaptive_tests(
    outcome: SimulatedOutcome, design: AssessmentDesign, length: int, rng: np.random.Generator
) -> None:
    """Withhold all but `length` items of each student in place.

    The skills of `design` take turns. Each item is one whose difficulty is near a running estimate of the
    student's ability, so the choice depends only on the answers given so far.
    """
    difficulties = -logit(np.clip(outcome.points.mean(axis=0) / design.points, 0.02, 0.98))
    for start in range(0, len(outcome.points), _BATCH_SIZE):
        batch = slice(start, start + _BATCH_SIZE)
        credit = outcome.points[batch] / design.points
        rows, abilities = np.arange(len(credit)), np.zeros(len(credit))
        presented = np.zeros(credit.shape, dtype=bool)
        for position in range(length):
            pool = np.flatnonzero(design.q[:, position % len(design.skills)])
            if presented[:, pool].all(axis=1).any():
                pool = np.arange(len(design.items))
            costs = np.abs(abilities[:, None] - difficulties[pool])
            costs -= rng.gumbel(0, _SELECTION_NOISE, costs.shape)
            items = pool[np.where(presented[:, pool], np.inf, costs).argmin(axis=1)]
            presented[rows, items] = True
            abilities += (credit[rows, items] - expit(abilities - difficulties[items])) / (1 + position / 4)
        _withhold(outcome, (batch, slice(None)), ~presented)


def _withhold(outcome: SimulatedOutcome, region: tuple[slice, int | slice], mask: Booleans) -> None:
    outcome.points[region][mask] = NOT_PRESENTED
    if outcome.seconds is not None:
        outcome.seconds[region][mask] = np.nan
