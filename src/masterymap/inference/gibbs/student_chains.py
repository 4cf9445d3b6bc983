"""Students' own chains under fixed parameters: the basis of both scores and the likelihood."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from masterymap.inference.gibbs.arithmetic import ONE, ZERO, convert_to_uniform, hash_uint32
from masterymap.inference.gibbs.layout import (
    LANES,
    NODES,
    GibbsLatents,
    GibbsLayout,
    ResponseTiles,
    TileWorkspace,
)
from masterymap.inference.gibbs.likelihood import compute_attribute_conditional, compute_likelihoods
from masterymap.inference.gibbs.residual import accumulate_theta, draw_theta
from masterymap.inference.gibbs.students import (
    StructureTables,
    accumulate_weights,
    compute_factor_weights,
    draw_factor,
    draw_trait,
)
from masterymap.models.shares import FACTOR_NODES
from masterymap.numerics.arrays import Booleans, Floats, Integers, PatternCodes, Singles
from masterymap.numerics.jit import njit_internal, njit_without_refcounts
from masterymap.numerics.special import normal_cdf

UNCOUNTED, COUNTED = -2, -1


class SweepSchedule(NamedTuple):
    """What `sample_student_posteriors` does. The first three arrays have a row for each sweep."""

    draw: Integers
    column: Integers
    """UNCOUNTED, COUNTED, or counted and kept as this row of the accumulators' patterns."""
    keys: PatternCodes
    """The random numbers for each trait, then the factor, then residual ability."""
    sets: Booleans
    prerequisite_closure: PatternCodes
    exact: bool


class ChainAccumulators(NamedTuple):
    """Sums over the counted sweeps, each skills × lanes, and a sample of patterns × lanes."""

    probability: Floats
    """Of mastery."""
    square: Floats
    """Of that probability."""
    change: Floats
    """Of the square of its change from the sweep before."""
    last: Floats
    evidence: Singles
    patterns: PatternCodes
    theta: NDArray[np.int8]
    """The node of residual ability that went with each pattern."""


def is_exact(layout: GibbsLayout, sets: Booleans) -> bool:
    """Whether every trait can be marginalized at once."""
    return len(sets) == 1 and len(layout.theta) == 1


def allocate_accumulators(layout: GibbsLayout, patterns: int) -> ChainAccumulators:
    probability, square, change, last = np.zeros((4, len(layout.touches), LANES))
    return ChainAccumulators(
        probability,
        square,
        change,
        last,
        np.zeros(probability.shape, np.float32),
        np.empty((patterns, LANES), np.uint32),
        np.empty((patterns, LANES), np.int8),
    )


def build_stratified_keys(column: Integers, skills: int) -> PatternCodes:
    """The counted sweeps' keys are a Latin hypercube, which errs less than independent numbers."""
    rng, counted = np.random.default_rng(0), column != UNCOUNTED
    keys = rng.random((len(counted), skills + 2))
    strata = rng.permuted(np.tile(np.arange(counted.sum())[:, None], skills + 2), axis=0)
    keys[counted] = (strata + keys[counted]) / counted.sum()
    return (keys * 2**32).astype(np.uint32)


@njit_internal
def _hash_responses(tiles: ResponseTiles, salt: PatternCodes) -> None:
    """A hash of each student's responses in the first tile."""
    for lane in range(LANES):
        salt[lane] = 0
    for step in range(tiles.answers.shape[1]):
        for lane in range(LANES):
            salt[lane] = hash_uint32(np.uint32(salt[lane] + tiles.answers[0, step, lane] + 2))


@njit_without_refcounts
def _fill_shifted_uniform(key: int, salt: PatternCodes, uniform: Singles) -> None:
    """One key turned by each student's salt: students err independently, and each keeps the strata."""
    for lane in range(LANES):
        uniform[lane] = convert_to_uniform(np.uint32(key + salt[lane]))


@njit_without_refcounts
def _accumulate_exact(
    coefficients: Singles, evidence: Singles, weights: Singles, workspace: TileWorkspace, mastery: Floats
) -> None:
    """Add each skill's probability with the factor marginalized too."""
    total, part = workspace.with_skill, workspace.without_skill
    for lane in range(LANES):
        total[lane] = ZERO
    for node in range(NODES):
        for lane in range(LANES):
            total[lane] += weights[node, lane]
    for skill in range(len(coefficients)):
        for lane in range(LANES):
            part[lane] = ZERO
        for node in range(NODES):
            prior = normal_cdf(
                coefficients[skill, 0] + coefficients[skill, 1] * np.float32(FACTOR_NODES[node])
            )
            for lane in range(LANES):
                with_skill = prior * evidence[skill, lane]
                part[lane] += weights[node, lane] * (
                    with_skill / (with_skill + (ONE - prior) * (ONE - evidence[skill, lane]))
                )
        for lane in range(LANES):
            mastery[skill, lane] += part[lane] / total[lane]


@njit_internal
def _accumulate_sweep(
    skill: int,
    rests_on: int,
    ready: PatternCodes,
    probability: Singles,
    evidence: Singles,
    accumulators: ChainAccumulators,
) -> None:
    prerequisites = np.uint32(rests_on & ~(1 << skill))
    for lane in range(LANES):
        probability[lane] = ZERO if np.uint32(~ready[lane] & prerequisites) else probability[lane]
        accumulators.evidence[skill, lane] += evidence[skill, lane]
    for lane in range(LANES):
        accumulators.probability[skill, lane] += probability[lane]
        accumulators.square[skill, lane] += probability[lane] * probability[lane]
    for lane in range(LANES):
        accumulators.change[skill, lane] += (probability[lane] - accumulators.last[skill, lane]) ** 2
        accumulators.last[skill, lane] = probability[lane]


@njit_without_refcounts
def sample_student_posteriors(
    layout: GibbsLayout,
    free: Floats,
    coefficients: Singles,
    joints: Floats,
    tiles: ResponseTiles,
    schedule: SweepSchedule,
    students: GibbsLatents,
    workspace: TileWorkspace,
    accumulators: ChainAccumulators,
) -> None:
    """Run one tile's chains. The sweep is that of `sweep.py`, without the moves of parameters."""
    skills, tile, salt = len(layout.touches), len(tiles.seen) - 1, workspace.codes
    _hash_responses(tiles, salt)
    ready, evidence = students.ready[tile], students.evidence[tile]
    for sweep in range(len(schedule.draw)):
        draw, marginalized, counted = (
            schedule.draw[sweep],
            schedule.sets[sweep % len(schedule.sets)],
            schedule.column[sweep] != UNCOUNTED,
        )
        values, structure = free[draw], StructureTables(coefficients[draw], joints[draw])
        for turn in range(2 * skills):
            skill = turn % skills
            if turn == skills:
                for other in range(skills):
                    if marginalized[other]:
                        compute_attribute_conditional(layout, values, tiles, tile, other, students, workspace)
                compute_factor_weights(structure, marginalized, students, tile, workspace)
                if schedule.exact:
                    _accumulate_exact(
                        structure.coefficients,
                        evidence,
                        workspace.weights,
                        workspace,
                        accumulators.probability,
                    )
                accumulate_weights(workspace.weights, workspace.with_skill)
                _fill_shifted_uniform(schedule.keys[sweep, skills], salt, workspace.uniform)
                draw_factor(workspace.weights, workspace.uniform, students.factor[tile])
            if marginalized[skill] != (turn >= skills):
                continue
            if not marginalized[skill]:
                compute_attribute_conditional(layout, values, tiles, tile, skill, students, workspace)
            _fill_shifted_uniform(schedule.keys[sweep, skill], salt, workspace.uniform)
            draw_trait(structure.coefficients, skill, students, tile, workspace)
            if counted and not schedule.exact:
                _accumulate_sweep(
                    skill, schedule.prerequisite_closure[skill], ready, workspace.odds, evidence, accumulators
                )
        if len(layout.theta) > 1:
            compute_likelihoods(layout, values, tiles, tile, layout.every_step, ready, workspace)
            _fill_shifted_uniform(schedule.keys[sweep, skills + 1], salt, workspace.uniform)
            accumulate_theta(structure.joint, workspace.likelihood, students.factor[tile], workspace)
            draw_theta(layout, students, tile, workspace)
        for lane in range(LANES if schedule.column[sweep] >= 0 else 0):
            accumulators.patterns[schedule.column[sweep], lane] = ready[lane]
            accumulators.theta[schedule.column[sweep], lane] = students.theta[tile, lane]
