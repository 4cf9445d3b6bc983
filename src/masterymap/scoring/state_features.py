"""Each student's posterior means of the features of a latent state, from which discrete scores are built.

The kernels loop over states innermost and in single precision, so that they vectorize.
"""

from typing import NamedTuple

import numpy as np

from masterymap.numerics.arrays import Booleans, Floats, Integers, PatternCodes, Singles
from masterymap.numerics.jit import njit_internal, njit_kernel
from masterymap.scoring.state_points import PackedRowTables

# A skill's features: the moments 0, 1 and 2 of its share without and with the skill, and then these.
STRENGTH, WEAKNESS, FEATURE_COUNT = 6, 7, 8
_NEGLIGIBLE_WEIGHT = np.float32(1e-7)
"""A state of less weight is skipped. The two extreme patterns get this much, so that no level is empty."""
_ZERO, _ONE = np.float32(0), np.float32(1)


class WeightedStates(NamedTuple):
    """`patterns` and `nodes` are students × M, or 1 × M where all students share them."""

    patterns: PatternCodes
    nodes: np.ndarray
    weights: Singles


class _Workspace(NamedTuple):
    """The last axis of each array runs over states."""

    mastered: Integers
    """Skills × states, of 0 and 1."""
    share: Singles
    variance: Singles
    """Of the share, over parameter draws."""
    entry: Integers
    row_values: Singles
    """The points of one Q-matrix row, and their variance."""
    totals: Singles
    """Over the compared skills: the number mastered, and the sum of the shares."""
    features: Singles
    """(Skills · features) × states."""


@njit_kernel
def average_features(
    tables: PackedRowTables, states: WeightedStates, compared: Booleans, middle_node: int, means: Floats
) -> None:
    """Fill in `means`, students × (skills · features). Only `compared` skills can stand out."""
    patterns, nodes, weights = states
    skill_count, state_count = len(compared), weights.shape[1]
    extremes, workspace = _allocate_workspace(skill_count, 2), _allocate_workspace(skill_count, state_count)
    extreme_patterns = np.zeros(2, np.uint32)
    extreme_patterns[1] = (1 << skill_count) - 1
    _fill_features(tables, extreme_patterns, np.full(2, middle_node, np.int8), compared, extremes)
    features, weight = workspace.features, np.empty(state_count, np.float32)
    for student in range(len(weights)):
        if student < len(patterns):
            _fill_features(tables, patterns[student], nodes[student], compared, workspace)
        for state in range(state_count):
            weight[state] = (
                weights[student, state] if weights[student, state] >= _NEGLIGIBLE_WEIGHT else _ZERO
            )
        for feature in range(len(features)):
            total = _ZERO
            for state in range(state_count):
                total += weight[state] * features[feature, state]
            extreme_sum = extremes.features[feature, 0] + extremes.features[feature, 1]
            means[student, feature] = total + _NEGLIGIBLE_WEIGHT * extreme_sum


@njit_kernel
def _allocate_workspace(skill_count: int, state_count: int) -> _Workspace:
    return _Workspace(
        np.empty((skill_count, state_count), np.uint32),
        np.empty((skill_count, state_count), np.float32),
        np.empty((skill_count, state_count), np.float32),
        np.empty(state_count, np.uint32),
        np.empty((2, state_count), np.float32),
        np.empty((2, state_count), np.float32),
        np.empty((skill_count * FEATURE_COUNT, state_count), np.float32),
    )


@njit_internal
def _fill_features(
    tables: PackedRowTables,
    patterns: PatternCodes,
    nodes: np.ndarray,
    compared: Booleans,
    workspace: _Workspace,
) -> None:
    """A skill stands out where at least half of the others are at the other level and the shares agree."""
    mastered, share, variance, _, _, totals, features = workspace
    _fill_shares(tables, patterns, nodes, workspace)
    count = _ZERO
    for state in range(len(patterns)):
        totals[0, state] = totals[1, state] = _ZERO
    for skill in range(len(compared)):
        if compared[skill]:
            count += _ONE
            for state in range(len(patterns)):
                totals[0, state] += _ONE if mastered[skill, state] else _ZERO
                totals[1, state] += share[skill, state]
    for skill in range(len(compared)):
        first = skill * FEATURE_COUNT
        for level in range(2):
            row = first + 3 * level
            for state in range(len(patterns)):
                features[row, state] = _ONE if mastered[skill, state] == level else _ZERO
            for state in range(len(patterns)):
                features[row + 1, state] = features[row, state] * share[skill, state]
            for state in range(len(patterns)):
                square = share[skill, state] * share[skill, state] + variance[skill, state]
                features[row + 2, state] = features[row, state] * square
        min_opposite = max(count - _ONE, _ONE) / np.float32(2) if compared[skill] else np.float32(np.inf)
        for state in range(len(patterns)):
            is_above = share[skill, state] * count > totals[1, state]
            is_strength = is_above & (count - totals[0, state] >= min_opposite)
            features[first + STRENGTH, state] = features[first + 3, state] if is_strength else _ZERO
        for state in range(len(patterns)):
            is_above = share[skill, state] * count > totals[1, state]
            is_weakness = (not is_above) & (totals[0, state] >= min_opposite)
            features[first + WEAKNESS, state] = features[first, state] if is_weakness else _ZERO


@njit_internal
def _fill_shares(
    tables: PackedRowTables, patterns: PatternCodes, nodes: np.ndarray, workspace: _Workspace
) -> None:
    """Fill in `mastered`, `share` and `variance` of `workspace`."""
    mastered, share, variance, entry, row_values, _, _ = workspace
    for skill in range(len(share)):
        mask = np.uint32(1 << skill)
        for state in range(len(patterns)):
            mastered[skill, state] = np.uint32(1) if patterns[state] & mask else np.uint32(0)
        for state in range(len(patterns)):
            share[skill, state] = variance[skill, state] = _ZERO
    for row in range(len(tables.first_entry) - 1):
        first, last = tables.first_skill[row], tables.first_skill[row + 1]
        for state in range(len(patterns)):
            entry[state] = nodes[state]
        for index in range(last - 1, first - 1, -1):
            skill = tables.skills[index]
            for state in range(len(patterns)):
                entry[state] += entry[state] + mastered[skill, state]
        values = tables.values[tables.first_entry[row] :]
        for state in range(len(patterns)):
            row_values[0, state], row_values[1, state] = values[entry[state], 0], values[entry[state], 1]
        for index in range(first, last):
            skill = tables.skills[index]
            point_share = tables.point_share[skill]
            for state in range(len(patterns)):
                share[skill, state] += row_values[0, state] * point_share
            for state in range(len(patterns)):
                variance[skill, state] += row_values[1, state] * (point_share * point_share)
