"""The posterior of overall ability on a quadrature grid, and the items' information about it."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from masterymap.cat.outcomes import compute_fisher_information, compute_step_offsets, tabulate_outcomes
from masterymap.models.ability import AbilityScale
from masterymap.models.design import AssessmentDesign
from masterymap.numerics.arrays import Floats, Integers, allocate_aligned
from masterymap.numerics.jit import njit_internal

ABILITY_GRID_SIZE = 1001
"""Information is tabulated at this many abilities, a hundredth of a standard deviation apart."""
MEAN, TOTAL = range(2)
"""Indexes in `AbilityBuffers.moments`."""


class AbilityTables(NamedTuple):
    """Computed once for a bank, and shared by all students and strategies."""

    step_offsets: Integers
    nodes: Floats
    prior: Floats
    outcomes: Floats
    """Outcomes × nodes: the probability of each."""
    grid_start: float
    grid_spacing: float
    information: Floats
    """Grid points × items: Fisher information."""
    ranking: NDArray[np.int16]
    """Grid points × items: the items in descending order of information."""


class AbilityBuffers(NamedTuple):
    weights: Floats
    """The unnormalized posterior at the nodes."""
    moments: Floats
    """The posterior mean, and the sum of `weights`."""


def build_ability_tables(design: AssessmentDesign, ability: AbilityScale) -> AbilityTables:
    """The tables for the items of `design`, whose IRT parameters are `ability`."""
    nodes, prior = ability.build_nodes()
    grid = build_ability_grid(ability)
    information = np.ascontiguousarray(compute_ability_information(design, ability, grid).T)
    return AbilityTables(
        step_offsets=compute_step_offsets(design),
        nodes=nodes,
        prior=prior,
        outcomes=tabulate_outcomes(design, ability.compute_probabilities(nodes)),
        grid_start=float(grid[0]),
        grid_spacing=float(grid[1] - grid[0]),
        information=information,
        ranking=np.argsort(-information, axis=1, kind="stable").astype(np.int16),
    )


def build_ability_grid(ability: AbilityScale) -> Floats:
    """ABILITY_GRID_SIZE abilities that span the quadrature nodes of `ability`."""
    nodes, _ = ability.build_nodes()
    return np.linspace(nodes[0], nodes[-1], ABILITY_GRID_SIZE)


def compute_ability_information(design: AssessmentDesign, ability: AbilityScale, theta: Floats) -> Floats:
    """Items × abilities: the Fisher information of the items of `design` at each of `theta`."""
    curve = expit(ability.a[:, None] * (theta - ability.b[:, None]))
    return compute_fisher_information(design, ability.a, ability.c, curve)


def allocate_ability_buffers(tables: AbilityTables) -> AbilityBuffers:
    """Buffers for one student at a time, over the nodes of `tables`."""
    return AbilityBuffers(allocate_aligned(tables.nodes.shape), np.zeros(2))


@njit_internal
def reset_ability(tables: AbilityTables, buffers: AbilityBuffers) -> None:
    """Set `buffers` to the prior."""
    buffers.weights.fill(1.0)
    buffers.moments[TOTAL] = 1.0
    _multiply_weights(tables.nodes, buffers, tables.prior)


@njit_internal
def update_ability(tables: AbilityTables, buffers: AbilityBuffers, item: int, points: int) -> None:
    """Condition `buffers` on a score of `points` on `item`."""
    _multiply_weights(tables.nodes, buffers, tables.outcomes[tables.step_offsets[item] + item + points])


@njit_internal
def _multiply_weights(nodes: Floats, buffers: AbilityBuffers, likelihood: Floats) -> None:
    weights, scale, total, moment = buffers.weights, 1.0 / buffers.moments[TOTAL], 0.0, 0.0
    for node in range(len(weights)):
        weight = weights[node] * scale * likelihood[node]
        weights[node] = weight
        total += weight
        moment += weight * nodes[node]
    buffers.moments[MEAN] = moment / total
    buffers.moments[TOTAL] = total


@njit_internal
def compute_standard_error(nodes: Floats, buffers: AbilityBuffers) -> float:
    """The posterior standard deviation of ability."""
    total = 0.0
    for node in range(len(nodes)):
        distance = nodes[node] - buffers.moments[MEAN]
        total += buffers.weights[node] * distance * distance
    return math.sqrt(total / buffers.moments[TOTAL])


@njit_internal
def find_grid_index(tables: AbilityTables, theta: float) -> int:
    """The grid point nearest to `theta`. An estimate is a mean over the nodes, so it lies within the grid."""
    return int((theta - tables.grid_start) / tables.grid_spacing + 0.5)
