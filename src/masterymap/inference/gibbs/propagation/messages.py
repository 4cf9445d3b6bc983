"""Belief propagation (Pearl 1988) for one student, over the nodes that hold the student's posterior.

It is exact where the coupled cliques form no cycle. A node's likelihood is the Bethe approximation (Yedidia,
Freeman & Weiss 2005), which is exact in the same case.
"""

from typing import Any

import numpy as np

from masterymap.inference.gibbs.layout import NODES
from masterymap.inference.gibbs.propagation.graph import (
    DRAW_LANES,
    MAX_CLIQUE_STATES,
    MAX_CLIQUE_WIDTH,
    DrawTables,
    FactorGraph,
    PropagationWorkspace,
    fill_ones,
    load_row,
    store_row,
)
from masterymap.numerics.arrays import Points
from masterymap.numerics.jit import njit_inline, njit_internal
from masterymap.numerics.lanes import clear_lanes, sum_lanes

_PAIR_WIDTH: Any = np.int64(2)
_FIRST_ROW: Any = np.int64(0)
"""These are not plain integers, for which Numba would compile each callee once more."""
_MAX_ITERATIONS = 30
_TOLERANCE = 0.01
"""Iteration stops once the beliefs move less than this, in Euclidean norm, in the most probable node."""
_MIN_FACTOR_WEIGHT, _MIN_RESIDUAL_WEIGHT = 3e-4, 1e-4
"""The search along each axis ends at a node with less than this fraction of the greatest weight."""


@njit_internal
def _list_coupled_cliques(graph: FactorGraph, responses: Points, workspace: PropagationWorkspace) -> None:
    count = 0
    workspace.is_coupled.fill(False)
    for step in range(len(responses)):
        clique = graph.step_clique[step]
        if responses[step] == 0 and graph.width[clique] > 1 and not workspace.is_coupled[clique]:
            workspace.is_coupled[clique], workspace.coupled[count] = True, clique
            count += 1
    workspace.coupled[count] = -1


@njit_internal
def _fill_likelihood_tables(
    graph: FactorGraph, tables: DrawTables, responses: Points, residual: int, workspace: PropagationWorkspace
) -> None:
    """The rows of `scale`, `unmastered`, `evidence` and `potentials` for the node `residual`."""
    unmastered, evidence, potentials = workspace.unmastered, workspace.evidence, workspace.potentials
    skill_count = len(workspace.odds)
    first_skill, first_state = residual * skill_count, residual * graph.first_state[-1]
    fill_ones(unmastered, first_skill, skill_count)
    fill_ones(evidence, first_skill, skill_count)
    for clique in workspace.coupled:
        if clique < 0:
            break
        fill_ones(potentials, first_state + graph.first_state[clique], 1 << graph.width[clique])
    scale = clear_lanes(load_row(workspace.scale, residual)) + 1.0
    for step in range(len(responses)):
        if responses[step] < 0:
            continue
        clique, success = graph.step_clique[step], load_row(tables.success, residual * len(responses) + step)
        width, first_penalty = graph.width[clique], step * MAX_CLIQUE_STATES
        if responses[step] > 0:
            scale *= success
            for member in range(width):
                row = first_skill + graph.members[clique, member]
                penalty = load_row(tables.penalty, first_penalty + MAX_CLIQUE_STATES - 1 - (1 << member))
                store_row(unmastered, row, load_row(unmastered, row) * penalty)
        elif width == 0:
            scale *= 1.0 - success
        elif width == 1:
            row = first_skill + graph.members[clique, 0]
            failure = 1.0 - success * load_row(tables.penalty, first_penalty)
            store_row(unmastered, row, load_row(unmastered, row) * failure)
            store_row(evidence, row, load_row(evidence, row) * (1.0 - success))
        else:
            for state in range(1 << width):
                row = first_state + graph.first_state[clique] + state
                failure = 1.0 - success * load_row(tables.penalty, first_penalty + state)
                store_row(potentials, row, load_row(potentials, row) * failure)
    for row in range(first_skill, first_skill + skill_count):
        store_row(evidence, row, load_row(evidence, row) / load_row(unmastered, row))
    store_row(workspace.scale, residual, scale)


@njit_internal
def fill_state_weights(
    graph: FactorGraph, clique: int, width: int, residual: int, workspace: PropagationWorkspace
) -> Any:
    """Set `cavity` and `state_weights` for `clique`, which has `width` skills. Returns the weights' sum."""
    first_state = residual * graph.first_state[-1] + graph.first_state[clique]
    for member in range(width):
        inverse = load_row(workspace.inverse_messages, clique * MAX_CLIQUE_WIDTH + member)
        store_row(workspace.cavity, member, load_row(workspace.odds, graph.members[clique, member]) * inverse)
    total = clear_lanes(load_row(workspace.cavity, 0))
    for state in range(1 << width):
        weight = load_row(workspace.potentials, first_state + state)
        for member in range(width):
            if state >> member & 1:
                weight *= load_row(workspace.cavity, member)
        store_row(workspace.state_weights, state, weight)
        total += weight
    return total


@njit_internal
def _update_messages(
    graph: FactorGraph, clique: int, width: int, residual: int, workspace: PropagationWorkspace
) -> None:
    zero = clear_lanes(fill_state_weights(graph, clique, width, residual, workspace))
    for member in range(width):
        mastered = unmastered = zero
        for state in range(1 << width):
            if state >> member & 1:
                mastered += load_row(workspace.state_weights, state)
            else:
                unmastered += load_row(workspace.state_weights, state)
        odds = mastered / unmastered
        store_row(workspace.odds, graph.members[clique, member], odds)
        inverse = load_row(workspace.cavity, member) / odds
        store_row(workspace.inverse_messages, clique * MAX_CLIQUE_WIDTH + member, inverse)


@njit_internal
def _store_beliefs(workspace: PropagationWorkspace) -> float:
    """Set the current node's `beliefs` from `odds`. Returns their squared change, averaged over the draws."""
    first = workspace.node_count[0] * len(workspace.odds)
    change = clear_lanes(load_row(workspace.odds, 0))
    for skill in range(len(workspace.odds)):
        belief = 1.0 / (1.0 + load_row(workspace.odds, skill))
        difference = belief - load_row(workspace.beliefs, first + skill)
        change += difference * difference
        store_row(workspace.beliefs, first + skill, belief)
    return sum_lanes(change) / DRAW_LANES


@njit_internal
def propagate_at_node(
    graph: FactorGraph,
    tables: DrawTables,
    residual: int,
    factor: int,
    tolerance: float,
    workspace: PropagationWorkspace,
) -> float:
    """Iterate from the previous node's messages, and append the node to the visited ones.

    Returns its weight summed over the draws, or NaN if the beliefs still move by more than `tolerance`.
    """
    odds, skill_count, index = workspace.odds, len(workspace.odds), workspace.node_count[0]
    for skill in range(skill_count):
        own = load_row(workspace.evidence, residual * skill_count + skill)
        own *= load_row(tables.prior_odds, factor * skill_count + skill)
        store_row(odds, skill, own * load_row(workspace.incoming, skill))
    _store_beliefs(workspace)
    is_converged = workspace.coupled[0] < 0
    for _ in range(0 if is_converged else _MAX_ITERATIONS):
        for clique in workspace.coupled:
            if clique < 0:
                break
            # With a constant width, the compiler unrolls the usual case.
            if graph.width[clique] == 2:
                _update_messages(graph, clique, _PAIR_WIDTH, residual, workspace)
            else:
                _update_messages(graph, clique, graph.width[clique], residual, workspace)
        is_converged = _store_beliefs(workspace) < tolerance * tolerance
        if is_converged:
            break
    weight = _compute_node_weight(graph, tables, residual, factor, workspace)
    store_row(workspace.node_weights, index, weight)
    workspace.nodes[index, 0], workspace.nodes[index, 1], workspace.node_count[0] = (
        residual,
        factor,
        index + 1,
    )
    return sum_lanes(weight) if is_converged else np.nan


@njit_inline
def _compute_node_weight(
    graph: FactorGraph, tables: DrawTables, residual: int, factor: int, workspace: PropagationWorkspace
) -> Any:
    """Prior times Bethe likelihood at the current node. Also sets `incoming` for the next node."""
    skill_count = len(workspace.odds)
    weight = load_row(tables.node_prior, residual * NODES + factor)
    for skill in range(skill_count):
        row, odds = residual * skill_count + skill, load_row(workspace.odds, skill)
        own = load_row(workspace.evidence, row) * load_row(tables.prior_odds, factor * skill_count + skill)
        store_row(workspace.incoming, skill, odds / own)
        weight *= load_row(workspace.unmastered, row) * (1.0 + odds)
    for clique in workspace.coupled:
        if clique < 0:
            break
        if graph.width[clique] == 2:
            term = fill_state_weights(graph, clique, _PAIR_WIDTH, residual, workspace)
        else:
            term = fill_state_weights(graph, clique, graph.width[clique], residual, workspace)
        for member in range(graph.width[clique]):
            term *= load_row(
                workspace.beliefs, workspace.node_count[0] * skill_count + graph.members[clique, member]
            )
        weight *= term
    return weight * load_row(workspace.scale, residual)


@njit_internal
def visit_nodes(
    graph: FactorGraph, tables: DrawTables, responses: Points, workspace: PropagationWorkspace
) -> int:
    """Propagate at every node of non-negligible weight, outward from the middle of each axis.

    Returns the index of the visited node of greatest weight, or -1 if propagation failed at any node.
    """
    _list_coupled_cliques(graph, responses, workspace)
    fill_ones(workspace.inverse_messages, _FIRST_ROW, len(workspace.inverse_messages))
    fill_ones(workspace.incoming, _FIRST_ROW, len(workspace.incoming))
    workspace.node_count[0] = 0
    residual_count, best_index, best_weight = len(workspace.scale), -1, 0.0
    start = middle_start = NODES // 2
    for residual_step in (1, -1):
        residual = residual_count // 2 - (residual_step < 0)
        start = middle_start
        while 0 <= residual < residual_count:
            _fill_likelihood_tables(graph, tables, responses, residual, workspace)
            row_weight, row_best, first_weight = 0.0, start, 0.0
            for factor_step in (1, -1):
                factor, previous, tolerance = start - (factor_step < 0), first_weight, _TOLERANCE
                while 0 <= factor < NODES:
                    weight = propagate_at_node(graph, tables, residual, factor, tolerance, workspace)
                    if not 0 < weight < np.inf:
                        return -1
                    first_weight = first_weight or weight
                    if weight > row_weight:
                        row_weight, row_best = weight, factor
                    if weight > best_weight:
                        best_weight, best_index = weight, workspace.node_count[0] - 1
                    if weight < previous and weight < _MIN_FACTOR_WEIGHT * best_weight:
                        break
                    factor, previous = factor + factor_step, weight
                    tolerance = _TOLERANCE * np.sqrt(best_weight / weight)
            start = row_best
            middle_start = row_best if residual == residual_count // 2 else middle_start
            if row_weight < _MIN_RESIDUAL_WEIGHT * best_weight:
                break
            residual += residual_step
    return best_index
