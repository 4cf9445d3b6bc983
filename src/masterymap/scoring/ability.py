"""Each student's overall ability on the IRT scale, and what it predicts."""

from typing import NamedTuple

import numpy as np

from masterymap.inference.mixture.packing import pack_responses
from masterymap.inference.mixture.posterior import SCORING_BLOCK, compute_posterior_means
from masterymap.models.ability import AbilityScale
from masterymap.models.base import MixtureComponents
from masterymap.models.design import AssessmentDesign
from masterymap.models.mixture import MIN_PROBABILITY
from masterymap.numerics.arrays import Floats, Points
from masterymap.scoring.estimates import INTERVAL_Z

ASSUMED_SKILL_CORRELATION = 0.87
"""Between two skills, where only a unidimensional model is at hand. It is typical of achievement tests."""
_FINE_GRID = np.linspace(-6, 6, 1201)
_TIE_TOLERANCE = 1e-4
"""Abilities this close are equal, since stored quantiles are rounded."""


class AbilityColumns(NamedTuple):
    """The columns of `scores/students.parquet` that describe overall ability."""

    theta: Floats
    theta_se: Floats
    points_low: Floats
    points_high: Floats
    percentile: Floats
    percentile_low: Floats
    percentile_high: Floats


def estimate_ability(ability: AbilityScale, steps: Points) -> tuple[Floats, Floats]:
    """The posterior mean and SD of ability for each row of `steps`.

    A wrong answer can only lower the mean.
    """
    theta = ability.build_nodes()[0]
    mean, square = _compute_means(ability, steps, np.column_stack([theta, theta**2])).T
    return mean, np.sqrt(np.maximum(square - mean**2, 0))


def estimate_unidimensional_shares(
    design: AssessmentDesign, ability: AbilityScale, steps: Points
) -> tuple[Floats, Floats, Floats]:
    """Students × skills: the expected share that overall `ability` predicts from `steps`, and its interval.

    The interval allows for a skill's own deviation from ability, which a unidimensional model cannot
    estimate.
    """
    nodes, grid = ability.build_nodes()[0], ability.mean + ability.sd * _FINE_GRID
    share = _compute_means(ability, steps, design.compute_shares(ability.compute_probabilities(nodes).T))
    theta, standard_error = estimate_ability(ability, steps)
    margin = INTERVAL_Z * np.sqrt(standard_error**2 + (1 - ASSUMED_SKILL_CORRELATION) * ability.sd**2)
    curves = design.compute_shares(ability.compute_probabilities(grid).T)
    low, high = (curves[np.searchsorted(grid[:-1], end)] for end in (theta - margin, theta + margin))
    return share, np.minimum(low, share), np.maximum(high, share)


def compute_expected_points(
    design: AssessmentDesign, ability: AbilityScale, steps: Points, theta: Floats, max_scores: np.ndarray
) -> Floats:
    """The points expected at each student's `theta` on the items presented in `steps`, worth `max_scores`."""
    probabilities = ability.compute_probabilities(ability.mean + ability.sd * _FINE_GRID)
    node = np.searchsorted(_FINE_GRID[:-1], (theta - ability.mean) / ability.sd)
    points = np.zeros(len(steps))
    for item, step_value in enumerate(max_scores / design.points):
        item_steps = np.flatnonzero(design.step_item == item)
        expected = step_value * probabilities[item_steps].cumprod(axis=0).sum(axis=0)
        points += expected[node] * (steps[:, item_steps[0]] >= 0)
    return points


def compute_percentiles(quantiles: Floats, theta: Floats) -> Floats:
    """The percent of a group whose ability is below each `theta`, from its equally spaced `quantiles`."""
    upper = np.searchsorted(quantiles, theta - _TIE_TOLERANCE).clip(1, len(quantiles) - 1)
    width = np.maximum(quantiles[upper] - quantiles[upper - 1], 1e-12)
    fraction = ((theta - _TIE_TOLERANCE - quantiles[upper - 1]) / width).clip(0, 1)
    return 100 * (upper - 1 + fraction) / (len(quantiles) - 1)


def _compute_means(ability: AbilityScale, steps: Points, values: Floats) -> Floats:
    """Each student's posterior mean of `values`, which has a row for each of the ability's nodes."""
    theta, prior = ability.build_nodes()
    probabilities = np.clip(ability.compute_probabilities(theta), MIN_PROBABILITY, 1 - MIN_PROBABILITY)
    components = MixtureComponents(probabilities, prior, np.zeros(len(theta), np.uint32), theta)
    return compute_posterior_means(pack_responses(steps, SCORING_BLOCK), components, values)[0]
