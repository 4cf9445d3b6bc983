"""Each student's probabilities, sample of patterns and error estimate, from the nodes that were visited."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from masterymap.inference.gibbs.arithmetic import convert_to_uniform, hash_uint32
from masterymap.inference.gibbs.propagation.graph import (
    DRAW_LANES,
    DrawTables,
    FactorGraph,
    PropagationWorkspace,
    load_row,
    store_row,
)
from masterymap.inference.gibbs.propagation.messages import fill_state_weights, propagate_at_node, visit_nodes
from masterymap.numerics.arrays import Floats, PatternCodes, Points
from masterymap.numerics.jit import njit_internal, njit_without_refcounts
from masterymap.numerics.lanes import clear_lanes, sum_lanes

_CYCLE_TOLERANCE = 0.002


class PropagationResults(NamedTuple):
    """The first axis of each array runs over students."""

    p_mastery: Floats
    """Students × skills × DRAW_LANES."""
    cycle_error: Floats
    """See `_estimate_cycle_error`. It is infinite where propagation failed."""
    patterns: PatternCodes
    """Students × samples. Sample i is under the draw i % DRAW_LANES."""
    theta: NDArray[np.int8]
    """The node of residual ability that goes with each pattern."""


@njit_without_refcounts
def propagate_students(
    graph: FactorGraph,
    tables: DrawTables,
    steps: Points,
    seed: int,
    workspace: PropagationWorkspace,
    matrices: Floats,
    results: PropagationResults,
) -> None:
    """Fill in `results` for each row of `steps`. `matrices` is working memory, 2 × skills × skills.

    The patterns' random numbers come from `seed` and the student's responses.
    """
    for student in range(len(steps)):
        responses, salt = steps[student], np.uint32(seed)
        best_index = visit_nodes(graph, tables, responses, workspace)
        if best_index < 0:
            results.cycle_error[student] = np.inf
            continue
        for response in responses:
            salt = hash_uint32(np.uint32(salt + response + 2))
        _average_beliefs(workspace, results.p_mastery[student])
        _sample_patterns(graph, tables, salt, workspace, results.patterns[student], results.theta[student])
        residual, factor = workspace.nodes[best_index, 0], workspace.nodes[best_index, 1]
        weight = propagate_at_node(graph, tables, residual, factor, _CYCLE_TOLERANCE, workspace)
        results.cycle_error[student] = (
            _estimate_cycle_error(graph, residual, workspace, matrices) if weight > 0 else np.inf
        )


@njit_internal
def _average_beliefs(workspace: PropagationWorkspace, p_mastery: Floats) -> None:
    """Fill in `p_mastery`, and normalize `node_weights` under each draw."""
    weights, node_count, skill_count = workspace.node_weights, workspace.node_count[0], len(p_mastery)
    total = zero = clear_lanes(load_row(weights, 0))
    for index in range(node_count):
        total += load_row(weights, index)
    for index in range(node_count):
        store_row(weights, index, load_row(weights, index) / total)
    for skill in range(skill_count):
        unmastered = zero
        for index in range(node_count):
            unmastered += load_row(weights, index) * load_row(workspace.beliefs, index * skill_count + skill)
        store_row(p_mastery, skill, 1.0 - unmastered)


@njit_internal
def _draw_uniform(salt: np.uint32, counter: np.int64) -> np.float32:
    return convert_to_uniform(hash_uint32(np.uint32(salt + counter * 0x9E3779B9)))


@njit_internal
def _sample_patterns(
    graph: FactorGraph,
    tables: DrawTables,
    salt: np.uint32,
    workspace: PropagationWorkspace,
    patterns: PatternCodes,
    theta: NDArray[np.int8],
) -> None:
    """Nodes by systematic sampling, skills from their beliefs, then a Gibbs sweep to correlate the skills."""
    skill_count, samples_per_draw, counter = len(workspace.odds), len(patterns) // DRAW_LANES, np.int64(0)
    for lane in range(DRAW_LANES):
        counter += 1
        index, cumulative, offset = 0, workspace.node_weights[0, lane], _draw_uniform(salt, counter)
        for sample in range(samples_per_draw):
            while cumulative * samples_per_draw < sample + offset and index < workspace.node_count[0] - 1:
                index += 1
                cumulative += workspace.node_weights[index, lane]
            residual, factor, pattern = workspace.nodes[index, 0], workspace.nodes[index, 1], np.int64(0)
            for skill in range(skill_count):
                counter += 1
                belief = workspace.beliefs[index * skill_count + skill, lane]
                pattern |= np.int64(_draw_uniform(salt, counter) > belief) << skill
            for skill in range(skill_count if workspace.coupled[0] >= 0 else 0):
                mastered = workspace.evidence[residual * skill_count + skill, lane]
                mastered *= tables.prior_odds[factor * skill_count + skill, lane]
                unmastered, without, with_skill = 1.0, pattern & ~(1 << skill), pattern | 1 << skill
                for clique in graph.skill_cliques[skill]:
                    if clique >= 0 and workspace.is_coupled[clique]:
                        low = high = residual * graph.first_state[-1] + graph.first_state[clique]
                        for member in range(graph.width[clique]):
                            low += (without >> graph.members[clique, member] & 1) << member
                            high += (with_skill >> graph.members[clique, member] & 1) << member
                        unmastered *= workspace.potentials[low, lane]
                        mastered *= workspace.potentials[high, lane]
                counter += 1
                is_mastered = _draw_uniform(salt, counter) * (mastered + unmastered) < mastered
                pattern = without | np.int64(is_mastered) << skill
            patterns[sample * DRAW_LANES + lane], theta[sample * DRAW_LANES + lane] = pattern, residual


@njit_internal
def _estimate_cycle_error(
    graph: FactorGraph, residual: int, workspace: PropagationWorkspace, matrices: Floats
) -> float:
    """The greatest error that the graph's cycles cause in a probability at the current node, to first order.

    A cycle changes a probability by at most the product of the correlations along it. Linear response gives
    the skills' inverse correlation matrix as I + the sum over cliques of (inverse correlation - I). The
    diagonal of its inverse exceeds 1 by the sum of those products over the cycles through each skill, once in
    each direction.
    """
    precision, block, weights = matrices[0], matrices[1], workspace.state_weights
    for skill in range(len(precision)):
        for other in range(len(precision)):
            precision[skill, other] = skill == other
    for clique in workspace.coupled:
        if clique < 0:
            break
        width = graph.width[clique]
        total = fill_state_weights(graph, clique, width, residual, workspace)
        # First the draws' mean covariance, and then the correlation.
        for row in range(width):
            for column in range(row + 1):
                first = second = both = clear_lanes(total)
                for state in range(1 << width):
                    share = load_row(weights, state) / total
                    first += share * (state >> row & 1)
                    second += share * (state >> column & 1)
                    both += share * (state >> row & state >> column & 1)
                block[row, column] = sum_lanes(both - first * second)
        for row in range(width):
            for column in range(row):
                scale = math.sqrt((block[row, row] + 1e-9) * (block[column, column] + 1e-9))
                block[row, column] = block[column, row] = block[row, column] / scale
        for row in range(width):
            block[row, row] = 1.0
        _invert_in_place(block, width)
        for row in range(width):
            for column in range(width):
                members = graph.members[clique]
                precision[members[row], members[column]] += block[row, column] - (row == column)
    if not _invert_in_place(precision, len(precision)):
        return np.inf
    error = 0.0
    for skill in range(len(precision)):
        error = max(error, abs(precision[skill, skill] - 1) / 2)
    return error


@njit_internal
def _invert_in_place(matrix: Floats, size: int) -> bool:
    """Invert the leading block of `size` rows, by Gauss-Jordan. Returns whether it is positive definite."""
    for pivot in range(size):
        if not matrix[pivot, pivot] > 0:
            return False
        inverse, matrix[pivot, pivot] = 1 / matrix[pivot, pivot], 1.0
        for column in range(size):
            matrix[pivot, column] *= inverse
        for row in range(size):
            multiple = matrix[row, pivot]
            if row != pivot and multiple != 0:
                matrix[row, pivot] = 0.0
                for column in range(size):
                    matrix[row, column] -= multiple * matrix[pivot, column]
    return True
