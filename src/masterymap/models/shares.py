"""Kernels for the share of students in each component, and for gradients through those shares.

Components run over ability nodes, and within a node over patterns. Shares need not sum to exactly 1.
"""

import math
from typing import NamedTuple

import numpy as np

from masterymap.numerics.arrays import Floats, Integers
from masterymap.numerics.jit import njit_without_refcounts
from masterymap.numerics.special import normal_cdf, normal_pdf

# The common factor is integrated on this grid. At the top loading a skill turns on over about one step.
FACTOR_NODES = np.linspace(-5.0, 5.0, 48)
_NODE_COUNT = len(FACTOR_NODES)


class StructureArrays(NamedTuple):
    """What is fixed about a structure."""

    saturated: bool
    skills: int
    pattern_index: Integers
    """Threshold: for each pattern of traits above their thresholds, the index of the pattern that results."""
    skill_share: Floats
    """Each pattern's share of the skills, from -1 to 1."""
    theta: Floats
    theta_weight: Floats


class StructureWorkspace(NamedTuple):
    """What the gradient reuses from the shares."""

    tree: Floats
    """Row 2^k + p: at each factor node, the probability of pattern p on the first k traits."""
    adjoint_tree: Floats
    exceedance: Floats
    """Skills × factor nodes: the probability that the trait passes its threshold."""
    joint: Floats
    """Ability nodes × factor nodes, or × patterns when saturated."""


def allocate_structure_workspace(population: StructureArrays) -> StructureWorkspace:
    rows = 2 if population.saturated else 2 << population.skills
    return StructureWorkspace(
        tree=np.ones((rows, _NODE_COUNT)),
        adjoint_tree=np.zeros((rows, _NODE_COUNT)),
        exceedance=np.zeros((population.skills, _NODE_COUNT)),
        joint=np.zeros((len(population.theta), max(_NODE_COUNT, len(population.skill_share)))),
    )


@njit_without_refcounts
def fill_threshold_shares(
    population: StructureArrays, point: Floats, values: Floats, workspace: StructureWorkspace, shares: Floats
) -> None:
    """Parameters: K shares above the threshold (whose `point` is minus the threshold), K loadings,
    residual's.
    """
    skills, patterns = population.skills, len(population.skill_share)
    tree, exceedance, joint = workspace.tree, workspace.exceedance, workspace.joint
    for k in range(skills):
        loading = values[skills + k]
        inverse_sd = 1 / math.sqrt(1 - loading * loading)
        for n in range(_NODE_COUNT):
            exceedance[k, n] = normal_cdf((loading * FACTOR_NODES[n] + point[k]) * inverse_sd)
        size = 1 << k
        for p in range(size):
            for n in range(_NODE_COUNT):
                tree[2 * size + p, n] = tree[size + p, n] * (1 - exceedance[k, n])
            for n in range(_NODE_COUNT):
                tree[3 * size + p, n] = tree[size + p, n] * exceedance[k, n]
    rho = values[2 * skills] if len(values) > 2 * skills else 0.0
    inverse_sd = 1 / math.sqrt(1 - rho * rho)
    for component in range(len(shares)):
        shares[component] = 0.0
    for g in range(len(population.theta)):
        weight = population.theta_weight[g] * inverse_sd * (FACTOR_NODES[1] - FACTOR_NODES[0])
        for n in range(_NODE_COUNT):
            joint[g, n] = weight * normal_pdf((FACTOR_NODES[n] - rho * population.theta[g]) * inverse_sd)
        for p in range(1 << skills):
            total = 0.0
            for n in range(_NODE_COUNT):
                total += joint[g, n] * tree[(1 << skills) + p, n]
            shares[g * patterns + population.pattern_index[p]] += total


@njit_without_refcounts
def fill_threshold_gradient(
    population: StructureArrays,
    point: Floats,
    values: Floats,
    workspace: StructureWorkspace,
    adjoint: Floats,
    gradient: Floats,
) -> None:
    """The gradient of `pull · shares` in the values, straight after `fill_threshold_shares`."""
    skills, patterns = population.skills, len(population.skill_share)
    tree, adjoint_tree, exceedance, joint = workspace
    leaves = 1 << skills
    rho = values[2 * skills] if len(values) > 2 * skills else 0.0
    variance = 1 - rho * rho
    for p in range(leaves):
        for n in range(_NODE_COUNT):
            adjoint_tree[leaves + p, n] = 0.0
    by_rho = 0.0
    for g in range(len(population.theta)):
        theta = population.theta[g]
        for n in range(_NODE_COUNT):
            gap = (FACTOR_NODES[n] - rho * theta) / variance
            adjoint_tree[0, n] = joint[g, n] * (rho / variance + gap * theta - rho * gap * gap)
        for p in range(leaves):
            term = adjoint[g * patterns + population.pattern_index[p]]
            for n in range(_NODE_COUNT):
                adjoint_tree[leaves + p, n] += term * joint[g, n]
            for n in range(_NODE_COUNT):
                by_rho += term * adjoint_tree[0, n] * tree[leaves + p, n]
    if len(values) > 2 * skills:
        gradient[2 * skills] = by_rho
    for k in range(skills - 1, -1, -1):
        size = 1 << k
        for n in range(_NODE_COUNT):
            adjoint_tree[0, n] = 0.0
        for p in range(size):
            for n in range(_NODE_COUNT):
                gain = adjoint_tree[3 * size + p, n] - adjoint_tree[2 * size + p, n]
                adjoint_tree[0, n] += gain * tree[size + p, n]
                adjoint_tree[size + p, n] = adjoint_tree[2 * size + p, n] + gain * exceedance[k, n]
        loading = values[skills + k]
        inverse_sd = 1 / math.sqrt(1 - loading * loading)
        by_threshold = by_loading = 0.0
        for n in range(_NODE_COUNT):
            term = adjoint_tree[0, n] * normal_pdf((loading * FACTOR_NODES[n] + point[k]) * inverse_sd)
            by_threshold += term
            by_loading += term * (FACTOR_NODES[n] + loading * point[k])
        gradient[k] = by_threshold * inverse_sd / normal_pdf(point[k])
        gradient[skills + k] = by_loading * inverse_sd**3


@njit_without_refcounts
def fill_saturated_shares(
    population: StructureArrays, values: Floats, workspace: StructureWorkspace, shares: Floats
) -> None:
    """Parameters: the fraction of what is left that each pattern but the last takes, then the residual's."""
    patterns, nodes = len(population.skill_share), len(population.theta)
    remainder = 1.0
    for p in range(patterns):
        share = remainder * values[p] if p < patterns - 1 else remainder
        remainder -= share
        total = 0.0
        for g in range(nodes):
            weight = 1.0
            if len(values) == patterns:
                weight = math.exp(values[-1] * population.skill_share[p] * population.theta[g])
            workspace.joint[g, p] = population.theta_weight[g] * weight
            total += workspace.joint[g, p]
        for g in range(nodes):
            workspace.joint[g, p] /= total
            shares[g * patterns + p] = share * workspace.joint[g, p]


@njit_without_refcounts
def fill_saturated_gradient(
    population: StructureArrays,
    values: Floats,
    workspace: StructureWorkspace,
    occupancy: Floats,
    gradient: Floats,
) -> None:
    """The gradient of `occupancy · log(shares)` in the values, straight after `fill_saturated_shares`."""
    patterns = len(population.skill_share)
    later = by_shift = 0.0
    for p in range(patterns - 1, -1, -1):
        students = expected = observed = 0.0
        for g in range(len(population.theta)):
            students += occupancy[g * patterns + p]
            observed += occupancy[g * patterns + p] * population.theta[g]
            expected += workspace.joint[g, p] * population.theta[g]
        by_shift += population.skill_share[p] * (observed - students * expected)
        if p < patterns - 1:
            gradient[p] = students / values[p] - later / (1 - values[p])
        later += students
    if len(values) == patterns:
        gradient[-1] = by_shift
