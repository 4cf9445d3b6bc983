"""The sweep over the parameters and the students."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from masterymap.inference.gibbs.arithmetic import fill_uniform
from masterymap.inference.gibbs.collapsed_items import (
    CollapsedWorkspace,
    allocate_collapsed_workspace,
    list_collapsed_steps,
    update_collapsed_step,
)
from masterymap.inference.gibbs.counts import (
    CountWorkspace,
    ResponseBitsets,
    allocate_count_workspace,
    build_response_bitsets,
)
from masterymap.inference.gibbs.items import draw_item_parameters
from masterymap.inference.gibbs.label_swap import (
    SwapWorkspace,
    allocate_swap_workspace,
    build_swap_proposals,
    propose_label_swap,
)
from masterymap.inference.gibbs.layout import (
    LANES,
    GibbsLatents,
    GibbsLayout,
    ResponseTiles,
    TileWorkspace,
    allocate_latents,
    allocate_tile_workspace,
    build_independent_sets,
    build_layout,
    build_tiles,
    sort_by_booklet,
)
from masterymap.inference.gibbs.likelihood import compute_attribute_conditional, compute_likelihoods
from masterymap.inference.gibbs.residual import store_normalized_likelihood, update_residual_loading
from masterymap.inference.gibbs.students import (
    StructureTables,
    accumulate_weights,
    build_structure_tables,
    compute_factor_weights,
    draw_factor,
    draw_trait,
    set_probit_coefficients,
)
from masterymap.inference.gibbs.thresholds import MAXIMIZE, SAMPLE, update_threshold
from masterymap.inference.gibbs.unified_items import allocate_unified_workspace, draw_unified_parameters
from masterymap.models.mixture import MixtureModel
from masterymap.models.structures import MAX_LOADING
from masterymap.numerics.arrays import Booleans, Floats, Integers, Points, Singles, allocate_aligned
from masterymap.numerics.jit import njit_without_refcounts
from masterymap.numerics.special import normal_cdf

SWEEPS_PER_STEP = 4
"""Neighbouring sweeps are much alike, and the gate's diagnostics cost more than a sweep for each draw."""
_SWEEPS_PER_COLLAPSED_UPDATE = 2
MAXIMIZATION_POWER = 25.0


class GibbsProblem(NamedTuple):
    layout: GibbsLayout
    tiles: ResponseTiles
    bits: ResponseBitsets
    sets: Booleans
    pairs: Integers
    collapsed_steps: Integers


class GibbsParameters(NamedTuple):
    """The free parameters, in the forms that the moves use."""

    values: Floats
    probits: Floats
    """Skills × 2: of the share ready, and of the loading over its top."""
    structure: StructureTables


class SweepWorkspace(NamedTuple):
    workspace: TileWorkspace
    count_workspace: CountWorkspace
    pair: SwapWorkspace
    residual: Singles
    """Tiles × residual nodes × lanes."""


@dataclass
class GibbsChainState:
    draw: GibbsParameters
    students: GibbsLatents
    rng: np.random.Generator


def build_problem(model: MixtureModel, steps: Points) -> GibbsProblem:
    layout = build_layout(model)
    tiles = build_tiles(steps[sort_by_booklet(steps)])
    return GibbsProblem(
        layout,
        tiles,
        build_response_bitsets(tiles),
        build_independent_sets(layout),
        build_swap_proposals(model.design),
        list_collapsed_steps(layout, tiles),
    )


def build_parameters(layout: GibbsLayout, free: Floats) -> GibbsParameters:
    share, loading = free[layout.structure :][: 2 * len(layout.touches)].reshape(2, -1)
    return GibbsParameters(
        free.copy(),
        ndtri(np.column_stack([share, loading / MAX_LOADING])),
        build_structure_tables(layout, free),
    )


def initialize_state(problem: GibbsProblem, free: Floats, rng: np.random.Generator) -> GibbsChainState:
    return GibbsChainState(
        build_parameters(problem.layout, free), allocate_latents(problem.layout, len(problem.tiles.seen)), rng
    )


@njit_without_refcounts
def _get_power(mode: int) -> float:
    """The exponent on the likelihood in the moves of the item parameters."""
    return MAXIMIZATION_POWER if mode == MAXIMIZE else 1.0


def run_sweeps(problem: GibbsProblem, state: GibbsChainState, draws: int, thin: int, mode: int) -> Floats:
    """Take `draws * thin` steps, and return the free parameters after every `thin`."""
    layout, tiles, bits, *_ = problem
    residual = allocate_aligned((len(tiles.seen), len(layout.theta), LANES), np.float32)
    buffers = SweepWorkspace(
        allocate_tile_workspace(layout),
        allocate_count_workspace(layout, bits),
        allocate_swap_workspace(layout, len(tiles.seen)),
        residual,
    )
    stored = np.empty((draws, len(state.draw.values)))

    def sweep(count: int, rows: Floats) -> None:
        _run_sweep_kernel(problem, state.draw, state.students, buffers, mode, count, rows, state.rng)

    # The moves that only some fits make are kernels of their own, so that the other fits do not compile them.
    if len(layout.d):
        unified_workspace, power = allocate_unified_workspace(layout), _get_power(mode)
        for index in np.arange(draws).repeat(thin * SWEEPS_PER_STEP):
            sweep(1, stored[index : index + 1])
            workspaces = buffers.count_workspace, unified_workspace
            draw_unified_parameters(
                layout, state.draw.values, tiles, bits, state.students, *workspaces, power, state.rng
            )
        return stored
    if mode != SAMPLE or not len(problem.collapsed_steps):
        sweep(thin * SWEEPS_PER_STEP, stored)
        return stored
    collapsed_workspace = allocate_collapsed_workspace(len(tiles.seen))
    for index in np.arange(draws).repeat(thin * SWEEPS_PER_STEP // _SWEEPS_PER_COLLAPSED_UPDATE):
        _update_collapsed_steps(
            problem, state.draw, state.students, buffers.workspace, collapsed_workspace, state.rng
        )
        sweep(_SWEEPS_PER_COLLAPSED_UPDATE, stored[index : index + 1])
    return stored


@njit_without_refcounts
def _update_collapsed_steps(
    problem: GibbsProblem,
    draw: GibbsParameters,
    students: GibbsLatents,
    tile_workspace: TileWorkspace,
    workspace: CollapsedWorkspace,
    rng: np.random.Generator,
) -> None:
    layout, tiles, coefficients = problem.layout, problem.tiles, draw.structure.coefficients
    for row in problem.collapsed_steps:
        update_collapsed_step(
            layout, draw.values, coefficients, tiles, row, students, tile_workspace, workspace, rng
        )


@njit_without_refcounts
def _run_sweep_kernel(
    problem: GibbsProblem,
    draw: GibbsParameters,
    students: GibbsLatents,
    buffers: SweepWorkspace,
    mode: int,
    sweeps_per_row: int,
    stored: Floats,
    rng: np.random.Generator,
) -> None:
    layout, tiles, bits, sets, pairs, _ = problem
    values, probits, structure = draw
    workspace, count_workspace, swap_workspace, residual = buffers
    skills, power = len(probits), _get_power(mode)
    for sweep in range(len(stored) * sweeps_per_row):
        # The traits of one set go last, after a draw of the factor in which they are marginalized.
        marginalized = sets[int(rng.random() * len(sets))]
        for turn in range(2 * skills):
            skill = turn % skills
            if turn == skills:
                for tile in range(len(tiles.seen)):
                    for other in range(skills):
                        if marginalized[other]:
                            compute_attribute_conditional(
                                layout, values, tiles, tile, other, students, workspace
                            )
                    compute_factor_weights(structure, marginalized, students, tile, workspace)
                    accumulate_weights(workspace.weights, workspace.with_skill)
                    fill_uniform(rng.random(), workspace.uniform)
                    draw_factor(workspace.weights, workspace.uniform, students.factor[tile])
            if marginalized[skill] != (turn >= skills):
                continue
            for tile in range(0 if marginalized[skill] else len(tiles.seen)):
                compute_attribute_conditional(layout, values, tiles, tile, skill, students, workspace)
            update_threshold(students, skill, probits, mode, workspace.odds, rng)
            set_probit_coefficients(
                structure.coefficients, skill, probits[skill, 0], MAX_LOADING * normal_cdf(probits[skill, 1])
            )
            for tile in range(len(tiles.seen)):
                fill_uniform(rng.random(), workspace.uniform)
                draw_trait(structure.coefficients, skill, students, tile, workspace)
        if len(layout.theta) > 1:
            for tile in range(len(tiles.seen)):
                compute_likelihoods(
                    layout, values, tiles, tile, layout.every_step, students.ready[tile], workspace
                )
                store_normalized_likelihood(workspace, residual[tile])
            values[-1] = update_residual_loading(
                layout, values[-1], structure.joint, residual, students, workspace, rng
            )
        if not len(layout.d):
            draw_item_parameters(layout, values, tiles, bits, students, count_workspace, power, rng)
        if len(pairs) and mode != MAXIMIZE:
            pair = pairs[int(rng.random() * len(pairs))]
            propose_label_swap(
                layout,
                values,
                probits,
                structure.coefficients,
                tiles,
                pair,
                students,
                workspace,
                swap_workspace,
                rng,
            )
        if (sweep + 1) % sweeps_per_row == 0:
            for skill in range(skills):
                values[layout.structure + skill] = normal_cdf(probits[skill, 0])
                values[layout.structure + skills + skill] = MAX_LOADING * normal_cdf(probits[skill, 1])
            for index in range(len(values)):
                stored[sweep // sweeps_per_row, index] = values[index]
