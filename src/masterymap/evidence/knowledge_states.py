"""Rule space for the whole group: its most frequent knowledge states, and its students' coordinates."""

import numpy as np

from masterymap.inference.posterior import ComponentPosterior
from masterymap.models.ability import AbilityScale
from masterymap.numerics.arrays import Floats, Points
from masterymap.schemas.evidence import KnowledgeState, RuleSpaceDensity, RuleSpaceSummary
from masterymap.scoring.rule_space import compute_bug_distribution, compute_coordinates

_MAX_STATES = 16
_THETA_STEP, _ZETA_STEP = 0.25, 0.5


def summarize_rule_space(
    ability: AbilityScale, points: Points, posterior: ComponentPosterior
) -> RuleSpaceSummary:
    """The states of the students of `points` and `posterior`, located on the scale of `ability`.

    A state is identified by the fewest skills that give its ideal answers, so profiles are never enumerated.
    """
    design, components = posterior.design, posterior.components
    required = design.encode_patterns(design.step_q @ design.prerequisite_closure)
    minimal = np.zeros_like(components.pattern)
    for code in np.unique(required):
        minimal |= np.where(components.pattern & code == code, code, np.uint32(0))
    codes, state_index = np.unique(minimal, return_inverse=True)
    component_sizes = np.asarray(posterior.weights.sum(axis=0), dtype=float)
    sizes = np.bincount(state_index, component_sizes)
    frequent = np.argsort(-sizes, kind="stable")[: min(_MAX_STATES, np.count_nonzero(sizes))]
    ideal = codes[frequent, None] & required == required
    centroids = compute_coordinates(ability, design.to_steps(design.to_points(ideal)))
    states = []
    for rank, state in enumerate(frequent):
        members = state_index == state
        passing = components.probabilities[:, members] @ component_sizes[members] / sizes[state]
        slip_cdf = np.cumsum(compute_bug_distribution(np.abs(ideal[rank] - passing)))
        states.append(
            KnowledgeState(
                skills=np.array(design.skills)[design.decode_patterns(codes[state])],
                students=sizes[state],
                share=sizes[state] / len(points),
                theta=centroids.theta[rank],
                zeta=centroids.zeta[rank],
                slips=np.searchsorted(slip_cdf, [0.05, 0.95]),
            )
        )
    students = compute_coordinates(ability, design.to_steps(points))
    return RuleSpaceSummary(
        states=states, students=len(points), density=_count_on_grid(students.theta, students.zeta)
    )


def _count_on_grid(theta: Floats, zeta: Floats) -> RuleSpaceDensity:
    """Only counts are stored, so that no point is one student's."""
    grid_points = np.column_stack([np.round(theta / _THETA_STEP), np.round(zeta / _ZETA_STEP)]) + 0.0
    grid_points, counts = np.unique(grid_points, axis=0, return_counts=True)
    return RuleSpaceDensity(
        step=(_THETA_STEP, _ZETA_STEP),
        theta=grid_points[:, 0] * _THETA_STEP,
        zeta=grid_points[:, 1] * _ZETA_STEP,
        students=counts,
    )
