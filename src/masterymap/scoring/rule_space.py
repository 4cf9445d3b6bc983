"""Rule space (Tatsuoka 1983, 1995): students classified by ability and by how unusual their answers are.

A knowledge state is an ideal answer pattern. Independent slips from it are the DINA model, which is what is
fitted: it gives each step's slips and each state's share.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from masterymap.inference.mixture.posterior import compute_weighted_means
from masterymap.inference.posterior import PatternPosterior
from masterymap.models.ability import AbilityScale
from masterymap.models.base import MixtureComponents
from masterymap.models.design import AssessmentDesign
from masterymap.numerics.arrays import NOT_PRESENTED, Floats, PatternCodes, find_forms
from masterymap.scoring.ability import estimate_ability

_MAX_BATCH_ENTRIES = 1 << 21


class KnowledgeStates(NamedTuple):
    """Skill patterns with the same ideal answers are one state."""

    ideal: np.ndarray
    """States × steps: whether the step is passed with no slip."""
    pattern_state: np.ndarray
    """The state of each of the design's patterns."""
    skills: PatternCodes
    """The skills that every pattern of the state has."""


class RuleSpaceCoordinates(NamedTuple):
    """Points in the rule space."""

    theta: Floats
    zeta: Floats
    information: Floats


def list_knowledge_states(design: AssessmentDesign) -> KnowledgeStates:
    """The distinct ideal response patterns of `design`."""
    required = design.encode_patterns(design.step_q)
    ideal, pattern_state = np.unique(
        design.patterns[:, None] & required == required, axis=0, return_inverse=True
    )
    skills = np.full(len(ideal), design.patterns[-1])
    np.bitwise_and.at(skills, pattern_state, design.patterns)
    return KnowledgeStates(ideal, pattern_state, skills)


def compute_coordinates(ability: AbilityScale, steps: np.ndarray) -> RuleSpaceCoordinates:
    """For each row of `steps`: its `ability` estimate, its atypicality `zeta`, and the precision."""
    theta, se = estimate_ability(ability, steps)
    presented, probabilities = steps >= 0, np.ascontiguousarray(ability.compute_probabilities(theta).T)
    mean_probability = (probabilities * presented).sum(axis=1, keepdims=True) / np.maximum(
        presented.sum(axis=1, keepdims=True), 1
    )
    contrast = (probabilities - mean_probability) * presented
    sd = np.sqrt((probabilities * (1 - probabilities) * contrast**2).sum(axis=1))
    return RuleSpaceCoordinates(
        theta, ((probabilities - steps) * contrast).sum(axis=1) / np.maximum(sd, 1e-9), se**-2.0
    )


def compute_state_centroids(
    design: AssessmentDesign, ability: AbilityScale, states: KnowledgeStates, presented_items: np.ndarray
) -> RuleSpaceCoordinates:
    """The coordinates of the ideal responses of `states` to the `presented_items` of `design`."""
    points = np.where(presented_items, design.to_points(states.ideal), NOT_PRESENTED).astype(np.int8)
    return compute_coordinates(ability, design.to_steps(points))


def compute_bug_distribution(slips: Floats) -> Floats:
    """The probability of 0, 1, 2, ... slips, where `slips` has each step's independent probability."""
    probabilities = np.ones(1)
    for slip in slips:
        probabilities = np.convolve(probabilities, [1 - slip, slip])
    return probabilities


def classify_students(
    design: AssessmentDesign, ability: AbilityScale, components: MixtureComponents, steps: np.ndarray
) -> PatternPosterior:
    """Bayes' rule on the Mahalanobis distance to each state, over the items that the student saw.

    Args:
        design: The assessment.
        ability: Its unidimensional model.
        components: The fitted DINA model, which gives each pattern's prior.
        steps: Students × steps of responses.
    """
    states = list_knowledge_states(design)
    forms, form = find_forms(design.find_presented(steps))
    weights = np.empty((len(steps), len(components.prior)), np.float32)
    by_form = np.split(np.argsort(form, kind="stable"), np.cumsum(np.bincount(form))[:-1])
    for presented_items, students in zip(forms, by_form, strict=False):
        centroid = compute_state_centroids(design, ability, states, presented_items)
        for rows in np.array_split(students, 1 + len(students) * len(components.prior) // _MAX_BATCH_ENTRIES):
            coordinates = compute_coordinates(ability, steps[rows])
            distance = (coordinates.theta[:, None] - centroid.theta) ** 2 * centroid.information
            distance += (coordinates.zeta[:, None] - centroid.zeta) ** 2
            density = 0.5 * (np.log(centroid.information) - distance)
            weights[rows] = softmax(density[:, states.pattern_state] + np.log(components.prior), axis=1)
    return PatternPosterior(
        compute_weighted_means(weights, design.decode_patterns(components.pattern)),
        components.pattern[None],
        weights,
    )
