"""The move that lets two skills exchange labels, for pairs that share most of their items.

Such a pair gives the posterior two modes, between which a chain of small steps never passes.
"""

import math
from typing import NamedTuple

import numpy as np

from masterymap.inference.gibbs.arithmetic import fill_uniform, sum_logs
from masterymap.inference.gibbs.layout import (
    LANES,
    MAX_UNSCALED_STEPS,
    GibbsLatents,
    GibbsLayout,
    ResponseTiles,
    TileWorkspace,
)
from masterymap.inference.gibbs.likelihood import compute_likelihoods
from masterymap.models.confounding import find_confounded_pairs
from masterymap.models.design import AssessmentDesign
from masterymap.numerics.arrays import Booleans, Floats, Integers, Singles
from masterymap.numerics.jit import njit_without_refcounts
from masterymap.numerics.special import normal_cdf


class SwapWorkspace(NamedTuple):
    steps: Booleans
    cumulative: Floats
    """As they are and as exchanged × tiles × the pair's four states × lanes."""


def allocate_swap_workspace(layout: GibbsLayout, tiles: int) -> SwapWorkspace:
    return SwapWorkspace(np.empty(len(layout.width), dtype=bool), np.empty((2, tiles, 4, LANES)))


def build_swap_proposals(design: AssessmentDesign) -> Integers:
    """The confounded pairs, repeated by the square of their shared items, which separate the modes."""
    pairs = find_confounded_pairs(design)
    pairs = pairs[
        (design.step_q @ design.prerequisite_closure)[:, pairs].any(axis=2).sum(axis=0) <= MAX_UNSCALED_STEPS
    ]
    return np.repeat(pairs, (design.q != 0)[:, pairs].all(axis=2).sum(axis=0) ** 2, axis=0)


@njit_without_refcounts
def _swap_parameters(
    layout: GibbsLayout, one: int, other: int, values: Floats, probits: Floats, coefficients: Singles
) -> None:
    for column in range(2):
        probits[one, column], probits[other, column] = probits[other, column], probits[one, column]
        coefficients[one, column], coefficients[other, column] = (
            coefficients[other, column],
            coefficients[one, column],
        )
    for step in range(len(layout.width)):
        here, there = layout.sole_penalty[one, step], layout.sole_penalty[other, step]
        if here >= 0 and there >= 0:
            values[here], values[there] = values[there], values[here]


@njit_without_refcounts
def _compute_pair_weights(
    layout: GibbsLayout,
    values: Floats,
    coefficients: Singles,
    tiles: ResponseTiles,
    pair: Integers,
    steps: Booleans,
    students: GibbsLatents,
    workspace: TileWorkspace,
    cumulative: Floats,
) -> None:
    """Add up each student's likelihood over the pair's four states, into tiles × states × lanes."""
    one, other = pair[0], pair[1]
    codes, likelihood, clear = workspace.codes, workspace.likelihood, np.uint32(~(1 << one | 1 << other))
    for tile in range(len(tiles.seen)):
        ready, factor, theta = students.ready[tile], students.factor[tile], students.theta[tile]
        for state in range(4):
            on = np.uint32((state & 1) << one | (state >> 1) << other)
            for lane in range(LANES):
                codes[lane] = ready[lane] & clear | on
            compute_likelihoods(layout, values, tiles, tile, steps, codes, workspace)
            for lane in range(LANES if len(layout.theta) > 1 else 0):
                likelihood[0, lane] = likelihood[theta[lane], lane]
            sign0, sign1 = np.float32(1 if state & 1 else -1), np.float32(1 if state & 2 else -1)
            a0, b0, a1, b1 = (
                sign0 * coefficients[one, 0],
                sign0 * coefficients[one, 1],
                sign1 * coefficients[other, 0],
                sign1 * coefficients[other, 1],
            )
            here, below = cumulative[tile, state], cumulative[tile, max(state - 1, 0)]
            for lane in range(LANES):
                here[lane] = (
                    likelihood[0, lane]
                    * normal_cdf(a0 + b0 * factor[lane])
                    * normal_cdf(a1 + b1 * factor[lane])
                )
            for lane in range(LANES if state else 0):
                here[lane] += below[lane]


@njit_without_refcounts
def propose_label_swap(
    layout: GibbsLayout,
    values: Floats,
    probits: Floats,
    coefficients: Singles,
    tiles: ResponseTiles,
    pair: Integers,
    students: GibbsLatents,
    workspace: TileWorkspace,
    buffers: SwapWorkspace,
    rng: np.random.Generator,
) -> None:
    """Propose that the two swap thresholds, loadings and shared `r_star`, then draw both traits afresh."""
    one, other = pair[0], pair[1]
    steps, cumulative = buffers
    for step in range(len(steps)):
        steps[step] = layout.touches[one, step] or layout.touches[other, step]
    for side in range(2):
        _compute_pair_weights(
            layout, values, coefficients, tiles, pair, steps, students, workspace, cumulative[side]
        )
        _swap_parameters(layout, one, other, values, probits, coefficients)
    log_ratio = 0.0
    for tile in range(len(tiles.seen)):
        for lane in range(LANES):
            workspace.odds[lane] = min(
                max(cumulative[1, tile, 3, lane] / cumulative[0, tile, 3, lane], 1e-30), 1e30
            )
        log_ratio += sum_logs(workspace.odds)
    accepted = math.log(1 - rng.random()) < log_ratio
    if accepted:
        _swap_parameters(layout, one, other, values, probits, coefficients)
    chosen = cumulative[1 if accepted else 0]
    for tile in range(len(tiles.seen)):
        fill_uniform(rng.random(), workspace.uniform)
        for lane in range(LANES):
            point, state = workspace.uniform[lane] * chosen[tile, 3, lane], 0
            for below in range(3):
                state += chosen[tile, below, lane] < point
            others = students.ready[tile, lane] & ~(1 << one | 1 << other)
            students.ready[tile, lane] = others | (state & 1) << one | (state >> 1) << other
