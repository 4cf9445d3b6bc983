"""The unified model's item parameters given the students, by Metropolis steps on the counts.

The data fix a step's *levels*: the mean probability of its masters, and that of the students who lack only
one of its skills. They say little about `c`, `d` and `b`. A move of those three solves for the `pi_star` and
`r_star` that keep the levels, so it follows the posterior's curved ridge.
"""

import math
from typing import NamedTuple

import numpy as np

from masterymap.inference.gibbs.counts import CountWorkspace, ResponseBitsets, count_step, pack_students
from masterymap.inference.gibbs.items import BOUND_MARGIN, compute_log_prior
from masterymap.inference.gibbs.layout import GibbsLatents, GibbsLayout, ResponseTiles
from masterymap.models.fusion import MAX_COMPLETENESS, SCALING
from masterymap.numerics.arrays import Floats, Integers
from masterymap.numerics.elementary import accept_metropolis, approximate_log
from masterymap.numerics.jit import njit_internal, njit_without_refcounts

_C, _D, _B, _PI_STAR = range(4)
"""A step's parameters, in the order of a point. Its `r_star` follow."""
_RIDGE_MOVES, _LEVEL_MOVES = 16, 2
_RIDGE_SCALES = (0.7, 0.08, 1.2)
"""The longest proposals' standard deviations for `c`, `d` and `b`."""
_INCORRECT, _CORRECT, _EASE, _PENALTY = range(4)


class UnifiedWorkspace(NamedTuple):
    indexes: Integers
    """Of the step's parameters among the free ones."""
    points: Floats
    """The current parameters and the proposed ones."""
    levels: Floats
    """The masters', then one for each slot."""
    node_weights: Floats
    """Levels × residual nodes: the distribution of each level's students."""
    curves: Floats
    """2 × residual nodes: the logistic functions of `c` and of `b`."""
    groups: Integers
    """For each pair of a group and a node that has responses: the slots that the group lacks."""
    entries: Floats
    """For each such pair, rows of its incorrect and correct responses, its ease and its penalty."""


def allocate_unified_workspace(layout: GibbsLayout) -> UnifiedWorkspace:
    width, node_count = int(layout.width.max()), len(layout.theta)
    size = _PI_STAR + 1 + width
    return UnifiedWorkspace(
        indexes=np.zeros(size, np.int64),
        points=np.zeros((2, size)),
        levels=np.zeros(1 + width),
        node_weights=np.zeros((1 + width, node_count)),
        curves=np.zeros((2, node_count)),
        groups=np.zeros(node_count << width, np.int64),
        entries=np.zeros((4, node_count << width)),
    )


@njit_internal
def _list_entries(layout: GibbsLayout, width: int, counts: Integers, workspace: UnifiedWorkspace) -> int:
    """Fill in `groups`, `entries` and `node_weights` from `counts`. Returns the number of entries."""
    entries, weights, entry_count = workspace.entries, workspace.node_weights, 0
    for group in range(1 << width):
        for node in range(len(layout.theta)):
            if counts[group, node, 1] + counts[group, node, 2]:
                workspace.groups[entry_count], entries[_EASE, entry_count] = group, layout.ease[node]
                entries[_INCORRECT, entry_count] = counts[group, node, 1]
                entries[_CORRECT, entry_count] = counts[group, node, 2]
                entry_count += 1
    for level in range(1 + width):
        group, total = (1 << level) >> 1, 0.0
        for node in range(len(layout.theta)):
            weights[level, node] = counts[group, node, 1] + counts[group, node, 2] + 0.01
            total += weights[level, node]
        for node in range(len(layout.theta)):
            weights[level, node] /= total
    return entry_count


@njit_internal
def _convert_levels(
    layout: GibbsLayout, width: int, point: Floats, is_solving: np.bool_, workspace: UnifiedWorkspace
) -> float:
    """Set `levels` from `point` or, if `is_solving`, the `pi_star` and `r_star` of `point` from `levels`.

    Returns the determinant of the levels' Jacobian in those parameters.
    """
    curves, levels, determinant = workspace.curves, workspace.levels, 1.0
    difficulty, other_difficulty = math.exp(-SCALING * point[_C]), math.exp(SCALING * point[_B])
    for node in range(len(layout.theta)):
        curves[0, node] = point[_D] / (1 + difficulty * layout.ease[node])
        curves[1, node] = (1 - point[_D]) / (1 + other_difficulty * layout.ease[node])
    for level in range(1 + width):
        slope = intercept = 0.0
        for node in range(len(layout.theta)):
            slope += workspace.node_weights[level, node] * curves[0, node]
            intercept += workspace.node_weights[level, node] * curves[1, node]
        slope *= point[_PI_STAR] if level else 1.0
        determinant *= slope
        if is_solving:
            point[_PI_STAR + level] = (levels[level] - intercept) / slope
        else:
            levels[level] = intercept + slope * point[_PI_STAR + level]
    return determinant


@njit_internal
def _compute_log_density(
    layout: GibbsLayout,
    width: int,
    entry_count: int,
    point: Floats,
    power: float,
    workspace: UnifiedWorkspace,
) -> float:
    """The log prior of `point`, plus `power` times its log-likelihood."""
    log_prior = 0.0
    for slot in range(_PI_STAR + 1 + width):
        prior, share = (
            layout.prior[workspace.indexes[slot]],
            point[slot] / (MAX_COMPLETENESS if slot == _C else 1),
        )
        if slot == _B:
            log_prior -= 0.5 * ((share - prior[0]) / prior[1]) ** 2
            continue
        if not BOUND_MARGIN < share < 1 - BOUND_MARGIN:
            return -np.inf
        log_prior += compute_log_prior(prior, share)
        if slot == _D:
            log_prior += (prior[2] - 1) * math.log(share) + (prior[3] - 1) * math.log(1 - share)
    entries, penalty, log_likelihood = workspace.entries, workspace.entries[_PENALTY], 0.0
    top, other_share = point[_D] * point[_PI_STAR], 1 - point[_D]
    for entry in range(entry_count):
        penalty[entry] = top
    for slot in range(width):
        r_star = point[_PI_STAR + 1 + slot]
        for entry in range(entry_count):
            penalty[entry] *= r_star if workspace.groups[entry] >> slot & 1 else 1.0
    difficulty, other_difficulty = math.exp(-SCALING * point[_C]), math.exp(SCALING * point[_B])
    for entry in range(entry_count):
        ease = entries[_EASE, entry]
        success = penalty[entry] / (1 + difficulty * ease) + other_share / (1 + other_difficulty * ease)
        log_likelihood += entries[_CORRECT, entry] * approximate_log(success)
        log_likelihood += entries[_INCORRECT, entry] * approximate_log(1 - success)
    return log_prior + power * log_likelihood


@njit_internal
def _update_step(
    layout: GibbsLayout,
    step: int,
    values: Floats,
    counts: Integers,
    power: float,
    workspace: UnifiedWorkspace,
    rng: np.random.Generator,
) -> None:
    width, indexes = layout.width[step], workspace.indexes
    size, current, proposed = _PI_STAR + 1 + width, workspace.points[0], workspace.points[1]
    indexes[_C], indexes[_D], indexes[_B] = layout.c[step], layout.d[step], layout.b[step]
    for slot in range(_PI_STAR, size):
        indexes[slot] = layout.pi_star[step] if slot == _PI_STAR else layout.r_star[step, slot - _PI_STAR - 1]
    for slot in range(size):
        current[slot] = values[indexes[slot]]
    entry_count, response_count = _list_entries(layout, width, counts, workspace), 4.0
    for entry in range(entry_count):
        response_count += power * (workspace.entries[_INCORRECT, entry] + workspace.entries[_CORRECT, entry])
    level_moves, log_density, determinant = _LEVEL_MOVES * (1 + width), -np.inf, 1.0
    # Move -1 only evaluates the current point.
    for move in range(-1, level_moves + _RIDGE_MOVES):
        for slot in range(size):
            proposed[slot] = current[slot]
        if move == level_moves:
            determinant = _convert_levels(layout, width, current, np.bool_(False), workspace)
        new_determinant = determinant
        if move >= level_moves:
            scale = 0.1 + 0.9 * rng.random() ** 2
            for slot in range(_PI_STAR):
                proposed[slot] += scale * _RIDGE_SCALES[slot] * rng.standard_normal()
            new_determinant = _convert_levels(layout, width, proposed, np.bool_(True), workspace)
        elif move >= 0:
            distance = (1 + 4 * rng.random() ** 2) / math.sqrt(response_count)
            proposed[_PI_STAR + move % (1 + width)] += math.copysign(distance, rng.random() - 0.5)
        new_density = _compute_log_density(layout, width, entry_count, proposed, power, workspace)
        if move < 0 or (
            new_density > -np.inf
            and accept_metropolis(new_density - log_density + math.log(determinant / new_determinant), rng)
        ):
            current, proposed, log_density, determinant = proposed, current, new_density, new_determinant
    for slot in range(size):
        values[indexes[slot]] = current[slot]


@njit_without_refcounts
def draw_unified_parameters(
    layout: GibbsLayout,
    values: Floats,
    tiles: ResponseTiles,
    bits: ResponseBitsets,
    students: GibbsLatents,
    count_workspace: CountWorkspace,
    workspace: UnifiedWorkspace,
    power: float,
    rng: np.random.Generator,
) -> None:
    """Move every step's parameters in `values`, with the likelihood raised to `power`."""
    pack_students(students, count_workspace)
    for step in range(len(layout.width)):
        count_step(layout, step, tiles, bits, students, count_workspace)
        _update_step(layout, step, values, count_workspace.counts, power, workspace, rng)
