"""The log-likelihood with students marginalized, by importance sampling.

A short chain finds the mean evidence on each of a student's traits. Were that evidence all that the
answers said, the traits would be independent given the factor and could be marginalized exactly. Patterns are
drawn from that simpler posterior, and weighted by how much better or worse they really explain the answers.
"""

import math

import numpy as np

from masterymap.inference.gibbs.arithmetic import ONE, fill_uniform
from masterymap.inference.gibbs.layout import (
    LANES,
    RESCALE_FACTOR,
    GibbsLatents,
    GibbsLayout,
    ResponseTiles,
    TileWorkspace,
    allocate_latents,
    allocate_tile_workspace,
)
from masterymap.inference.gibbs.likelihood import compute_likelihoods
from masterymap.inference.gibbs.residual import accumulate_theta
from masterymap.inference.gibbs.student_chains import (
    COUNTED,
    UNCOUNTED,
    SweepSchedule,
    allocate_accumulators,
    build_stratified_keys,
    is_exact,
    sample_student_posteriors,
)
from masterymap.inference.gibbs.students import (
    WEIGHT_SCALE,
    StructureTables,
    accumulate_weights,
    build_structure_tables,
    compute_factor_weights,
    draw_factor,
    draw_trait,
)
from masterymap.inference.gibbs.sweep import GibbsProblem
from masterymap.numerics.arrays import Floats
from masterymap.numerics.jit import map_in_threads, njit_without_refcounts

MIN_EVIDENCE = 0.003
"""The least evidence that the proposal allows either way, which bounds the weights."""


def estimate_log_likelihood(problem: GibbsProblem, free: Floats, samples: int, threads: int = 1) -> float:
    """At one draw of the free parameters, from `samples` patterns for each student."""
    layout, skills = problem.layout, len(problem.layout.touches)
    exact = is_exact(layout, problem.sets)
    burn_in, counted, samples = (0, 1, 1) if exact else (8, 8 + samples // 8, samples)
    column = np.repeat([UNCOUNTED, COUNTED], [burn_in, counted])
    schedule = SweepSchedule(
        np.zeros_like(column),
        column,
        build_stratified_keys(column, skills),
        problem.sets,
        np.zeros(skills, np.uint32),
        False,
    )
    coefficients, joint = build_structure_tables(layout, free)
    factor_alone = StructureTables(coefficients, joint.sum(axis=0, keepdims=True))
    given_factor = joint / factor_alone.joint
    min_evidence = 1e-7 if exact else MIN_EVIDENCE

    def estimate_tile(tile: int) -> float:
        tiles = ResponseTiles(problem.tiles.answers[tile : tile + 1], problem.tiles.seen[tile : tile + 1])
        students, workspace, accumulators = (
            allocate_latents(layout, 1),
            allocate_tile_workspace(layout),
            allocate_accumulators(layout, 0),
        )
        sample_student_posteriors(
            layout,
            free[None],
            coefficients[None],
            joint[None],
            tiles,
            schedule,
            students,
            workspace,
            accumulators,
        )
        students.evidence[0, :skills] = (accumulators.evidence / counted).clip(min_evidence, 1 - min_evidence)
        compute_factor_weights(factor_alone, np.ones(skills, dtype=bool), students, 0, workspace)
        accumulate_weights(workspace.weights, workspace.with_skill)
        weights, rescale_counts = np.empty((2, samples, LANES))
        rng = np.random.default_rng(tile)
        _compute_importance_weights(
            layout, free, factor_alone, given_factor, tiles, students, workspace, weights, rescale_counts, rng
        )
        log_proposal = np.log(workspace.weights[-1].astype(float) / WEIGHT_SCALE)
        return float(
            (
                log_proposal
                + compute_log_mean(np.log(weights + 1e-320) - rescale_counts * math.log(RESCALE_FACTOR))
            ).sum()
        )

    return math.fsum(map_in_threads(estimate_tile, range(len(problem.tiles.seen)), threads))


def compute_log_mean(logs: Floats) -> Floats:
    """Of each column. The log of an unbiased mean falls short by half its relative variance."""
    top = logs.max(axis=0)
    weights = np.exp(logs - top)
    mean = weights.mean(axis=0)
    return top + np.log(mean) + weights.var(axis=0) / (2 * len(logs) * mean**2)


@njit_without_refcounts
def _compute_importance_weights(
    layout: GibbsLayout,
    values: Floats,
    structure: StructureTables,
    given_factor: Floats,
    tiles: ResponseTiles,
    students: GibbsLatents,
    workspace: TileWorkspace,
    weights: Floats,
    rescale_counts: Floats,
    rng: np.random.Generator,
) -> None:
    skills, tile = len(layout.touches), len(tiles.seen) - 1
    ready, factor, evidence = students.ready[tile], students.factor[tile], students.evidence[tile]
    likelihood = workspace.likelihood
    for sample in range(len(weights)):
        weight = weights[sample]
        fill_uniform(rng.random(), workspace.uniform)
        draw_factor(workspace.weights, workspace.uniform, factor)
        for skill in range(skills):
            fill_uniform(rng.random(), workspace.uniform)
            draw_trait(structure.coefficients, skill, students, tile, workspace)
        compute_likelihoods(layout, values, tiles, tile, layout.every_step, ready, workspace)
        if len(given_factor) > 1:
            accumulate_theta(given_factor, likelihood, factor, workspace)
        for lane in range(LANES):
            weight[lane] = likelihood[len(likelihood) - 1, lane]
        for skill in range(skills):
            for lane in range(LANES):
                weight[lane] /= (
                    evidence[skill, lane] if ready[lane] >> skill & 1 else ONE - evidence[skill, lane]
                )
        for lane in range(LANES):
            rescale_counts[sample, lane] = workspace.rescale_counts[lane]
