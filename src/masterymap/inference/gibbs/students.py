"""Draws of one tile's traits and common factor. Each uses `workspace.uniform`."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from masterymap.inference.gibbs.arithmetic import ONE, ZERO
from masterymap.inference.gibbs.layout import (
    LANES,
    NODES,
    SKILLS_PER_PASS,
    GibbsLatents,
    GibbsLayout,
    TileWorkspace,
)
from masterymap.models.shares import FACTOR_NODES
from masterymap.numerics.arrays import Booleans, Floats, Singles
from masterymap.numerics.jit import njit_without_refcounts
from masterymap.numerics.special import normal_cdf

FIRST_NODE, NODE_SPACING = np.float32(FACTOR_NODES[0]), np.float32(FACTOR_NODES[1] - FACTOR_NODES[0])
# Weights start high and have a floor, so that a product over twenty skills stays a normal single.
WEIGHT_SCALE = 1e30
_MIN_WEIGHT = np.float32(1e-12)


class StructureTables(NamedTuple):
    """The threshold structure under one draw."""

    coefficients: Singles
    """Skills × 2: a trait is ready with probability Phi(intercept + slope · factor)."""
    joint: Floats
    """Residual nodes × factor nodes: the share of students at each."""


def build_structure_tables(layout: GibbsLayout, free: Floats) -> StructureTables:
    skills = len(layout.touches)
    share, loading, residual = np.split(free[layout.structure :], [skills, 2 * skills])
    coefficients = np.column_stack([ndtri(share), loading]) / np.sqrt(1 - loading[:, None] ** 2)
    structure = StructureTables(coefficients.astype(np.float32), np.empty((len(layout.theta), NODES)))
    fill_joint_prior(layout.theta, residual.sum(), structure.joint)
    return structure


@njit_without_refcounts
def set_probit_coefficients(coefficients: Singles, skill: int, probit: float, loading: float) -> None:
    steepness = 1 / math.sqrt(1 - loading * loading)
    coefficients[skill, 0], coefficients[skill, 1] = probit * steepness, loading * steepness


@njit_without_refcounts
def fill_joint_prior(theta: Floats, loading: float, joint: Floats) -> None:
    total = 0.0
    for g in range(len(theta)):
        for n in range(NODES):
            joint[g, n] = math.exp(
                -0.5 * (theta[g] ** 2 + (FACTOR_NODES[n] - loading * theta[g]) ** 2 / (1 - loading**2))
            )
            total += joint[g, n]
    for g in range(len(theta)):
        for n in range(NODES):
            joint[g, n] /= total


@njit_without_refcounts
def draw_trait(
    coefficients: Singles, skill: int, students: GibbsLatents, tile: int, workspace: TileWorkspace
) -> None:
    """Draw one trait from its evidence and the factor. Its probability is left in `workspace.odds`."""
    ready, factor, evidence = students.ready[tile], students.factor[tile], students.evidence[tile, skill]
    uniform, probability = workspace.uniform, workspace.odds
    intercept, slope, bit = coefficients[skill, 0], coefficients[skill, 1], np.uint32(1 << skill)
    for lane in range(LANES):
        prior = normal_cdf(intercept + slope * factor[lane])
        with_skill = prior * evidence[lane]
        probability[lane] = with_skill / (with_skill + (ONE - prior) * (ONE - evidence[lane]))
        ready[lane] = ready[lane] | bit if uniform[lane] < probability[lane] else ready[lane] & ~bit


@njit_without_refcounts
def compute_factor_weights(
    structure: StructureTables,
    marginalized: Booleans,
    students: GibbsLatents,
    tile: int,
    workspace: TileWorkspace,
) -> None:
    """The factor's weights, summing over the traits in `marginalized` and conditioning on the rest."""
    ready, theta, evidence = students.ready[tile], students.theta[tile], students.evidence[tile]
    coefficients, joint = structure
    for skill in range(len(marginalized)):
        if not marginalized[skill]:
            bit = np.uint32(1 << skill)
            for lane in range(LANES):
                evidence[skill, lane] = ONE if np.uint32(ready[lane] & bit) else ZERO
    table, weights = workspace.table, workspace.weights
    for skill in range(len(marginalized)):
        for node in range(NODES):
            table[skill, node] = normal_cdf(
                -coefficients[skill, 0] - coefficients[skill, 1] * np.float32(FACTOR_NODES[node])
            )
    # A row of `joint` over its middle row is a geometric series, so no lane need look it up at each node.
    middle, running, ratio = joint[len(joint) // 2], workspace.running, workspace.ratio
    center = NODES // 2  # Products of the corners would underflow.
    for lane in range(LANES if len(joint) > 1 else 0):
        row = np.uint32(theta[lane])
        running[lane] = joint[row, 0] * (1 / middle[0])
        ratio[lane] = joint[row, center + 1] * middle[center] / (joint[row, center] * middle[center + 1])
    for node in range(NODES):
        scaled = middle[node] * WEIGHT_SCALE
        prior = np.float32(scaled)
        for lane in range(LANES if len(joint) > 1 else 0):
            weights[node, lane] = max(running[lane] * scaled, _MIN_WEIGHT)
            running[lane] *= ratio[lane]
        for k in range(0, len(evidence), SKILLS_PER_PASS):
            no0, no1, no2, no3 = table[k, node], table[k + 1, node], table[k + 2, node], table[k + 3, node]
            gain0, gain1, gain2, gain3 = ONE - no0 - no0, ONE - no1 - no1, ONE - no2 - no2, ONE - no3 - no3
            fresh = k == 0 and len(joint) == 1
            for lane in range(LANES):
                product = (no0 + gain0 * evidence[k, lane]) * (no1 + gain1 * evidence[k + 1, lane])
                product *= (no2 + gain2 * evidence[k + 2, lane]) * (no3 + gain3 * evidence[k + 3, lane])
                weights[node, lane] = max((prior if fresh else weights[node, lane]) * product, _MIN_WEIGHT)


@njit_without_refcounts
def accumulate_weights(weights: Singles, running: Singles) -> None:
    for node in range(NODES):
        for lane in range(LANES):
            running[lane] = weights[node, lane] = weights[node, lane] + (running[lane] if node else ZERO)


@njit_without_refcounts
def draw_factor(cumulative: Singles, uniform: Singles, factor: Singles) -> None:
    for lane in range(LANES):
        uniform[lane] *= cumulative[NODES - 1, lane]
        factor[lane] = FIRST_NODE
    for node in range(NODES - 1):
        above = np.float32(FACTOR_NODES[node + 1])
        for lane in range(LANES):
            factor[lane] = above if cumulative[node, lane] < uniform[lane] else factor[lane]
