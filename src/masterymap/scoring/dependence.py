"""Skills whose apparent distinctness comes from local item dependence, such as a shared passage.

Items that share a passage or a stem covary beyond ability. Where they also share a skill, a student's luck
with the passage looks like a personal strength. A real skill shows in its other item pairs too.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from masterymap.models.ability import AbilityScale
from masterymap.models.base import Model
from masterymap.models.design import AssessmentDesign
from masterymap.numerics.arrays import Booleans, Floats, Points, sample_rows

MIN_INDEPENDENT_SHARE = 0.8
"""Of a skill's excess correlation, the share that must remain without its dependent pairs."""
MAX_PASSAGE_ITEMS = 10
"""The run of consecutive items that one passage is assumed to cover, where passages are not given."""
_MIN_RESIDUAL, _MIN_RESIDUAL_Z = 0.04, 3.0
"""A pair is dependent where its correlation exceeds the model's by this much, and by this many errors."""
_MIN_PAIR_STUDENTS = 50
_MAX_STUDENTS = 20_000
_MAX_SIMULATED_RESPONSES = 2_000_000


def pair_by_passage(passages: Sequence[str | None]) -> Booleans:
    """Items × items: which have one of `passages` in common. An item that stands alone has "" or None."""
    passage = pd.factorize(pd.Series(list(passages), dtype="string").replace("", None))[0]
    return (passage[:, None] == passage) & (passage >= 0)


def pair_by_position(item_count: int) -> Booleans:
    """Items × items: which of `item_count` items, in test order, are near enough to share a passage."""
    position = np.arange(item_count)
    return np.abs(position[:, None] - position) < MAX_PASSAGE_ITEMS


def find_dependent_skills(
    model: Model,
    draws: Floats,
    ability: AbilityScale,
    steps: Points,
    shares_passage: Booleans | None = None,
) -> tuple[str, ...]:
    """The skills on which no relative strength or weakness can be trusted.

    Args:
        model: The fitted skill model.
        draws: Its draws × parameters.
        ability: The unidimensional model of the same responses.
        steps: The calibration group's responses, students × steps.
        shares_passage: Items × items, from `pair_by_passage` or `pair_by_position`.
    """
    design, rng = model.design, np.random.default_rng(0)
    points = design.compute_points_earned(steps[sample_rows(len(steps), _MAX_STUDENTS, rng)])
    observed, student_count = _correlate_items(points)
    simulated_count = min(_MAX_SIMULATED_RESPONSES // len(design.steps), 2 * _MAX_STUDENTS)
    simulated = model.simulate(np.median(draws, axis=0), rng.standard_normal(simulated_count), rng)
    residual = observed - _correlate_items(design.compute_points_earned(simulated.answers.steps))[0]
    usable = np.triu(np.isfinite(residual) & (student_count >= _MIN_PAIR_STUDENTS), 1)
    standard_error = np.sqrt(1 / np.maximum(student_count, 1) + 1 / simulated_count)
    dependent = residual > np.maximum(_MIN_RESIDUAL, _MIN_RESIDUAL_Z * standard_error)
    if shares_passage is not None:
        dependent |= shares_passage

    excess = observed - _compute_unidimensional_correlations(design, ability)
    required: Booleans = design.q != 0
    unrelated = usable & ~dependent & ~(required @ required.T)
    excess -= excess[unrelated].mean() if unrelated.any() else 0.0
    skills = []
    for skill, items in zip(design.skills, required.T, strict=True):
        pairs = usable & np.outer(items, items)
        independent = pairs & ~dependent
        if (pairs & dependent).any() and (
            not independent.any() or excess[independent].mean() < MIN_INDEPENDENT_SHARE * excess[pairs].mean()
        ):
            skills.append(skill)
    return tuple(skills)


def _correlate_items(points: Points) -> tuple[Floats, Floats]:
    """Items × items: the correlation among the students who saw both items, and their number."""
    presented, scores = (points >= 0).astype(np.float32), np.maximum(points, 0).astype(np.float32)
    count = (presented.T @ presented).astype(float)
    with np.errstate(divide="ignore", invalid="ignore"):
        mean = scores.T @ presented / count
        variance = (scores**2).T @ presented / count - mean**2
        return (scores.T @ scores / count - mean * mean.T) / np.sqrt(variance * variance.T), count


def _compute_unidimensional_correlations(design: AssessmentDesign, ability: AbilityScale) -> Floats:
    """Items × items, off the diagonal."""
    theta, prior = ability.build_nodes()
    earned = design.compute_step_points(ability.compute_probabilities(theta).T)
    step_in_item = design.step_item[:, None] == np.arange(len(design.items))
    expected = earned @ step_in_item
    mean, square = prior @ expected, prior @ (earned * (2 * design.step_number - 1)) @ step_in_item
    standardized = (expected - mean) / np.sqrt(np.maximum(square - mean**2, 1e-12))
    return standardized.T * prior @ standardized
