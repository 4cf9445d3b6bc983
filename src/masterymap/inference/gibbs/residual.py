"""Residual ability: each student's, and the loading that ties it to the common factor."""

import math

import numpy as np

from masterymap.inference.gibbs.arithmetic import fill_uniform
from masterymap.inference.gibbs.layout import LANES, NODES, GibbsLatents, GibbsLayout, TileWorkspace
from masterymap.inference.gibbs.students import FIRST_NODE, NODE_SPACING, fill_joint_prior
from masterymap.models.structures import MAX_LOADING
from masterymap.numerics.arrays import Floats, Singles
from masterymap.numerics.elementary import accept_metropolis, approximate_log
from masterymap.numerics.jit import njit_internal, njit_without_refcounts

_MAX_PROPOSAL_WIDTH = 0.25
_PROPOSAL_COUNT = 3


@njit_without_refcounts
def accumulate_theta(
    joint: Floats, likelihood: np.ndarray, factor: Singles, workspace: TileWorkspace
) -> None:
    """Set `workspace.likelihood` to the running sums of `likelihood` times `joint`, at each lane's factor."""
    # A column of `joint` over its middle column is a geometric series.
    sums, running, ratio, middle = workspace.likelihood, workspace.running, workspace.ratio, NODES // 2
    center, above = joint[len(joint) // 2], joint[len(joint) // 2 + 1]  # The corners would underflow.
    for lane in range(LANES):
        node = np.uint32((factor[lane] - FIRST_NODE) * (1 / NODE_SPACING) + np.float32(0.5))
        running[lane] = joint[0, node] * (1 / joint[0, middle])
        ratio[lane] = above[node] * center[middle] / (center[node] * above[middle])
    for g in range(len(joint)):
        share, total = joint[g, middle], workspace.total
        for lane in range(LANES):
            total[lane] = likelihood[g, lane] * (share * running[lane]) + (total[lane] if g else 0.0)
            running[lane] *= ratio[lane]
        for lane in range(LANES):
            sums[g, lane] = total[lane]


@njit_without_refcounts
def draw_theta(layout: GibbsLayout, students: GibbsLatents, tile: int, workspace: TileWorkspace) -> None:
    """Draw residual ability, straight after `accumulate_theta`."""
    theta, ease, sums = students.theta[tile], students.ease[tile], workspace.likelihood
    for lane in range(LANES):
        workspace.total[lane] *= workspace.uniform[lane]
        theta[lane] = 0
    for g in range(len(sums) - 1):
        for lane in range(LANES):
            theta[lane] += sums[g, lane] < workspace.total[lane]
    for lane in range(LANES):
        ease[lane] = layout.ease[np.uint32(theta[lane])]


@njit_internal
def store_normalized_likelihood(workspace: TileWorkspace, stored: Singles) -> None:
    """`workspace.likelihood` in single precision, as shares of each lane's sum."""
    likelihood, total = workspace.likelihood, workspace.total
    for g in range(len(stored)):
        for lane in range(LANES):
            total[lane] = likelihood[g, lane] + (total[lane] if g else 1e-300)
    for lane in range(LANES):
        total[lane] = 1 / total[lane]
    for g in range(len(stored)):
        for lane in range(LANES):
            stored[g, lane] = max(likelihood[g, lane] * total[lane], 1e-30)


@njit_internal
def _compute_log_density(
    layout: GibbsLayout,
    loading: float,
    joint: Floats,
    stored: Singles,
    factor: Singles,
    workspace: TileWorkspace,
) -> float:
    fill_joint_prior(layout.theta, loading, joint)
    density = math.log(loading * (MAX_LOADING - loading))
    for tile in range(len(stored)):
        accumulate_theta(joint, stored[tile], factor[tile], workspace)
        for lane in range(LANES):
            density += approximate_log(workspace.total[lane])
    return density


@njit_without_refcounts
def update_residual_loading(
    layout: GibbsLayout,
    loading: float,
    joint: Floats,
    stored: Singles,
    students: GibbsLatents,
    workspace: TileWorkspace,
    rng: np.random.Generator,
) -> float:
    """Metropolis steps of the loading with residual ability marginalized, and then a draw of that.

    `stored` is each tile's `store_normalized_likelihood`. Returns the loading, and sets `joint` to match.
    """
    width = min(3 / math.sqrt(len(stored) * LANES), _MAX_PROPOSAL_WIDTH)
    log_density = _compute_log_density(layout, loading, joint, stored, students.factor, workspace)
    for _ in range(_PROPOSAL_COUNT):
        proposed = loading + math.copysign(width * (0.3 + rng.random()), rng.random() - 0.5)
        if 0 < proposed < MAX_LOADING:
            new_density = _compute_log_density(layout, proposed, joint, stored, students.factor, workspace)
            if accept_metropolis(new_density - log_density, rng):
                loading, log_density = proposed, new_density
    fill_joint_prior(layout.theta, loading, joint)
    for tile in range(len(stored)):
        accumulate_theta(joint, stored[tile], students.factor[tile], workspace)
        fill_uniform(rng.random(), workspace.uniform)
        draw_theta(layout, students, tile, workspace)
    return loading
