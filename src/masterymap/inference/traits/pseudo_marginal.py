"""The likelihood of higher-order IRT by importance sampling, for items with several skills.

The weighted mean over a student's few points (f, e) is an unbiased estimate of their likelihood. A chain that
treats the points as part of its state has the exact posterior as its marginal (Andrieu & Roberts 2009),
however few they are. The points' spread in each factor follows the parameters as the students' posteriors do,
which cancels most second-order terms of the estimate's noise.

The kernels take a block of two sets of one student's points at a time, as lanes.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from masterymap.inference.adaptation import TransitionInputs, TransitionTrace
from masterymap.inference.hamiltonian import HMCMetric, IntegratorState
from masterymap.inference.hmc_chain import run_transition_loop
from masterymap.inference.traits.proposals import SET_SIZE, PointSets, Proposals, redraw_point_sets
from masterymap.inference.traits.response_lists import ResponseLists
from masterymap.inference.traits.target import (
    GENERAL,
    GUESS,
    INTERCEPT,
    MEAN,
    SLOPE,
    SPECIFIC,
    TraitTarget,
    compute_trait_log_density,
)
from masterymap.numerics.arrays import Floats, Integers, Singles, allocate_aligned
from masterymap.numerics.elementary import LOG_2, approximate_log
from masterymap.numerics.jit import njit_internal, njit_without_refcounts
from masterymap.numerics.lane_functions import (
    clip_lanes,
    exponentiate_lanes,
    find_greatest_lane,
    multiply_add,
    split_exponents,
)
from masterymap.numerics.lanes import clear_lanes, load_lanes, store_lanes, sum_lanes
from masterymap.numerics.single_precision import ONE, ZERO

BLOCK_SIZE = 2 * SET_SIZE
_MAX_LOG2_ODDS = 16 / LOG_2
_RESCALE_INTERVAL = 4
"""This many of the least probabilities have a product within float32's range."""
_SET_PATTERNS = np.array(
    [
        np.kron(selector, signs)
        for signs in ([-1, 1, -1, 1], [-1, -1, 1, 1], [1] * 4)
        for selector in np.eye(2)
    ],
    np.float32,
)
_MIRROR_GENERAL, _MIRROR_SPECIFIC, _REPEAT = 0, 2, 4
"""The first of two rows of `_SET_PATTERNS`, which have the signs of a block's two sets."""
_ODDS_SLOPE, _ODDS_INTERCEPT, _BASE, _PER_ODDS, _TRAIT_FACTOR = range(5)
"""With the odds against knowing, an outcome's probability is ±(BASE + PER_ODDS × odds) / (1 + odds). It is
negative for a failure, which gives the derivatives their signs.
"""
_SCALE = 3
"""The column of `factor_sums` after MEAN, GENERAL and SPECIFIC."""


class SpreadControl(NamedTuple):
    """The displacements of factor d are multiplied by `exp(coefficients[d] @ (point - center))`."""

    center: Floats
    coefficients: Floats


class ImportanceWorkspace(NamedTuple):
    """Where the last axis is not described, it has a block of lanes for each of the kinds that are named."""

    scales: Singles
    scale_gradient: Floats
    """Of the log-likelihood, in the log of each of `scales`."""
    normals: Floats
    skills: Singles
    """As in `TraitTarget`."""
    coefficients: Singles
    """Outcomes × the five numbers from `_ODDS_SLOPE` on."""
    weights: Singles
    """Students' normalized weights at the start of a trajectory, then as many rows for its end."""
    first_weight_row: Integers
    """One number: where the next evaluation writes `weights`."""
    student_log_likelihood: Floats
    """Without the Jacobian of `scales`."""
    blocks: Singles
    """A row for each block: the likelihood's mantissa, and the rest of the weight's binary log."""
    factors: Singles
    """A row for each block and factor: its value and its displacement."""
    traits: Singles
    """A row for each block and sum of traits."""
    trait_gradient: Singles
    scores: Singles
    """A row for each block and response: the derivative in the logit over 1 - c, and 1 + odds."""
    step_sums: Singles
    """A row for each step: sums for SLOPE, INTERCEPT and GUESS."""
    factor_sums: Singles
    """A row for each factor: sums for MEAN, GENERAL, SPECIFIC and `_SCALE`."""


class ImportanceData(NamedTuple):
    responses: ResponseLists
    proposals: Proposals
    control: SpreadControl
    sets: PointSets
    workspace: ImportanceWorkspace


def allocate_importance_workspace(responses: ResponseLists, sets: PointSets) -> ImportanceWorkspace:
    """One thread's working memory for `responses`, with as many points as `sets` has."""
    student_count, set_count, size = sets.displacements.shape
    block_count, step_count = set_count // 2, len(responses.step_row)
    sum_count = size - 1 + len(responses.addends)

    def allocate(row_count: int, kind_count: int) -> Singles:
        return allocate_aligned((row_count, kind_count * BLOCK_SIZE), np.float32)

    return ImportanceWorkspace(
        scales=np.ones(size, np.float32),
        scale_gradient=np.zeros(size),
        normals=np.zeros(size),
        skills=np.zeros((3, size - 1), np.float32),
        coefficients=np.zeros((2 * step_count, 5), np.float32),
        weights=allocate(2 * student_count, block_count),
        first_weight_row=np.zeros(1, np.int64),
        student_log_likelihood=np.zeros(student_count),
        blocks=allocate(block_count, 2),
        factors=allocate(block_count * size, 2),
        traits=allocate(block_count * sum_count, 1),
        trait_gradient=allocate(sum_count, 1),
        scores=allocate(block_count * step_count, 2),
        step_sums=allocate(step_count, 3),
        factor_sums=allocate(size, 4),
    )


@njit_internal
def _load(array: Singles, row: int | np.integer, kind: int) -> Any:
    return load_lanes(array, row, kind * BLOCK_SIZE, BLOCK_SIZE)


@njit_internal
def _store(array: Singles, row: int | np.integer, kind: int, lanes: Any) -> None:
    store_lanes(array, row, kind * BLOCK_SIZE, lanes)


@njit_internal
def _accumulate(array: Singles, row: int | np.integer, kind: int, lanes: Any, factor: Any) -> None:
    _store(array, row, kind, multiply_add(lanes, factor, _load(array, row, kind)))


@njit_internal
def _expand_sets(pattern: int, first: np.float32, second: np.float32) -> Any:
    """The lanes of a block whose two sets have the numbers `first` and `second`."""
    return multiply_add(
        _load(_SET_PATTERNS, pattern, 0), first, _load(_SET_PATTERNS, pattern + 1, 0) * second
    )


@njit_internal
def _fill_coefficients(data: ImportanceData, target: TraitTarget) -> None:
    coefficients, skills = data.workspace.coefficients, data.workspace.skills
    for outcome in range(len(coefficients)):
        step, row = outcome >> 1, coefficients[outcome]
        slope, guess = target.items[SLOPE, step] * data.responses.step_weight[step], target.items[GUESS, step]
        row[_ODDS_SLOPE], row[_ODDS_INTERCEPT] = -slope / LOG_2, -target.items[INTERCEPT, step] / LOG_2
        row[_BASE], row[_PER_ODDS] = outcome & 1, guess - 1 + (outcome & 1)
        row[_TRAIT_FACTOR] = slope * (1 - guess)
    for kind in range(len(skills)):
        for k in range(skills.shape[1]):
            skills[kind, k] = target.skills[kind, k]


@njit_internal
def _evaluate_block(data: ImportanceData, student: int, block: int) -> np.float32:
    """Fill in the block's rows of the workspace. Returns the greatest of its binary logs."""
    responses, workspace = data.responses, data.workspace
    scales, skills, coefficients = workspace.scales, workspace.skills, workspace.coefficients
    mean, direction = data.proposals.mean[student], data.proposals.general[student]
    first, second = (
        data.sets.displacements[student, 2 * block],
        data.sets.displacements[student, 2 * block + 1],
    )
    factors, scores = (
        workspace.factors[block * len(scales) :],
        workspace.scores[block * len(coefficients) // 2 :],
    )
    traits = workspace.traits[block * len(workspace.trait_gradient) :]
    common = _expand_sets(_MIRROR_GENERAL, first[0], second[0]) * scales[0]
    general = multiply_add(common, direction[0], mean[0])
    _store(factors, 0, 0, general)
    _store(factors, 0, 1, common)
    squares = general * general
    for k in range(len(scales) - 1):
        displacement = _expand_sets(_MIRROR_SPECIFIC, first[k + 1], second[k + 1]) * scales[k + 1]
        specific = multiply_add(common, direction[k + 1], mean[k + 1]) + displacement
        _store(factors, k + 1, 0, specific)
        _store(factors, k + 1, 1, displacement)
        squares = multiply_add(specific, specific, squares)
        shared = multiply_add(general, skills[GENERAL, k], skills[MEAN, k])
        _store(traits, k, 0, multiply_add(specific, skills[SPECIFIC, k], shared))
    for index in range(len(responses.addends)):
        total = _load(traits, responses.addends[index, 0], 0) + _load(traits, responses.addends[index, 1], 0)
        _store(traits, len(scales) - 1 + index, 0, total)
    log_densities = data.sets.log_densities[student]
    log_density = _expand_sets(_REPEAT, log_densities[2 * block], log_densities[2 * block + 1])
    log_weight = multiply_add(squares, 0.5, log_density) * (-1 / LOG_2)
    likelihood = clear_lanes(log_weight) + ONE
    outcomes = responses.outcomes[responses.starts[student] : responses.starts[student + 1]]
    # In one loop the chain of dependent operations is too long for the processor to overlap the responses.
    for index in range(len(outcomes)):
        row = coefficients[outcomes[index]]
        trait = _load(traits, responses.step_row[np.uint32(outcomes[index] >> 1)], 0)
        log_odds = multiply_add(trait, row[_ODDS_SLOPE], row[_ODDS_INTERCEPT])
        _store(scores, index, 0, clip_lanes(log_odds, -_MAX_LOG2_ODDS, _MAX_LOG2_ODDS))
    for index in range(len(outcomes)):
        _store(scores, index, 0, exponentiate_lanes(_load(scores, index, 0)))
    for index in range(len(outcomes)):
        row, odds = coefficients[outcomes[index]], _load(scores, index, 0)
        numerator, denominator = multiply_add(odds, row[_PER_ODDS], row[_BASE]), odds + ONE
        inverse = ONE / (numerator * denominator)
        _store(scores, index, 0, odds * inverse)
        _store(scores, index, 1, denominator)
        likelihood = likelihood * (numerator * numerator * inverse)
        if index & _RESCALE_INTERVAL - 1 == _RESCALE_INTERVAL - 1:
            likelihood, exponent = split_exponents(likelihood)
            log_weight = log_weight + exponent
    likelihood, exponent = split_exponents(likelihood)
    _store(workspace.blocks, block, 0, likelihood)
    _store(workspace.blocks, block, 1, log_weight + exponent)
    return find_greatest_lane(log_weight + exponent)


@njit_internal
def _add_block_gradient(data: ImportanceData, student: int, block: int, weights: Any, guessing: bool) -> None:
    responses, workspace = data.responses, data.workspace
    skills, coefficients, gradient = workspace.skills, workspace.coefficients, workspace.trait_gradient
    step_sums, factor_sums, size = workspace.step_sums, workspace.factor_sums, len(workspace.scales)
    factors, scores = workspace.factors[block * size :], workspace.scores[block * len(step_sums) :]
    traits, direction = workspace.traits[block * len(gradient) :], data.proposals.general[student]
    outcomes = responses.outcomes[responses.starts[student] : responses.starts[student + 1]]
    for index in range(len(outcomes)):
        step, score = np.uint32(outcomes[index] >> 1), _load(scores, index, 0) * weights
        row = responses.step_row[step]
        _accumulate(step_sums, step, SLOPE, score, _load(traits, row, 0))
        _accumulate(step_sums, step, INTERCEPT, score, ONE)
        if guessing:
            _accumulate(step_sums, step, GUESS, score, _load(scores, index, 1))
        _accumulate(gradient, row, 0, score, coefficients[outcomes[index], _TRAIT_FACTOR])
    for index in range(len(responses.addends) - 1, -1, -1):
        by_sum = _load(gradient, size - 1 + index, 0)
        _store(gradient, size - 1 + index, 0, clear_lanes(by_sum))
        _accumulate(gradient, responses.addends[index, 0], 0, by_sum, ONE)
        _accumulate(gradient, responses.addends[index, 1], 0, by_sum, ONE)
    general, negated = _load(factors, 0, 0), ZERO - weights
    by_general, by_common = negated * general, clear_lanes(general)
    for k in range(size - 1):
        by_trait, specific = _load(gradient, k, 0), _load(factors, k + 1, 0)
        _store(gradient, k, 0, clear_lanes(by_trait))
        by_specific = multiply_add(by_trait, skills[SPECIFIC, k], negated * specific)
        _accumulate(factor_sums, k + 1, MEAN, by_trait, ONE)
        _accumulate(factor_sums, k + 1, GENERAL, by_trait, general)
        _accumulate(factor_sums, k + 1, SPECIFIC, by_trait, specific)
        _accumulate(factor_sums, k + 1, _SCALE, by_specific, _load(factors, k + 1, 1))
        by_general = multiply_add(by_trait, skills[GENERAL, k], by_general)
        by_common = multiply_add(by_specific, direction[k + 1], by_common)
    _accumulate(
        factor_sums, 0, _SCALE, multiply_add(by_general, direction[0], by_common), _load(factors, 0, 1)
    )


@njit_internal
def _collect_gradient(data: ImportanceData, target: TraitTarget) -> None:
    """Add up the lanes of the workspace's sums."""
    workspace = data.workspace
    for step in range(len(workspace.step_sums)):
        for kind in range(3):
            target.item_gradient[kind, step] = sum_lanes(_load(workspace.step_sums, step, kind))
        target.item_gradient[INTERCEPT, step] *= 1 - target.items[GUESS, step]
        target.item_gradient[SLOPE, step] *= (1 - target.items[GUESS, step]) * data.responses.step_weight[
            step
        ]
    for factor in range(len(workspace.scales)):
        by_scale = sum_lanes(_load(workspace.factor_sums, factor, _SCALE))
        workspace.scale_gradient[factor] = len(workspace.student_log_likelihood) + by_scale
        for kind in range(3 if factor else 0):
            target.skill_gradient[kind, factor - 1] = sum_lanes(_load(workspace.factor_sums, factor, kind))


@njit_internal
def _compute_log_likelihood(data: ImportanceData, target: TraitTarget) -> float:
    workspace, guessing = data.workspace, len(target.coordinates.anchor_mean) > GUESS
    blocks, student_count = workspace.blocks, len(workspace.student_log_likelihood)
    weights = workspace.weights[workspace.first_weight_row[0] :]
    workspace.first_weight_row[0] = student_count
    _fill_coefficients(data, target)
    workspace.step_sums.fill(ZERO)
    workspace.factor_sums.fill(ZERO)
    log_likelihood, log_point_count = 0.0, math.log(weights.shape[1])
    for student in range(student_count):
        greatest, total = np.float32(-np.inf), ZERO
        for block in range(len(blocks)):
            greatest = max(greatest, _evaluate_block(data, student, block))
        for block in range(len(blocks)):
            log_ratio = clip_lanes(_load(blocks, block, 1) - greatest, -40.0, 0.0)
            weight = _load(blocks, block, 0) * exponentiate_lanes(log_ratio)
            _store(blocks, block, 0, weight)
            total += sum_lanes(weight)
        for block in range(len(blocks)):
            weight = _load(blocks, block, 0) / total
            _store(weights, student, block, weight)
            _add_block_gradient(data, student, block, weight, guessing)
        workspace.student_log_likelihood[student] = (
            approximate_log(float(total)) + greatest * LOG_2 - log_point_count
        )
        log_likelihood += workspace.student_log_likelihood[student]
    _collect_gradient(data, target)
    for factor in range(len(workspace.scales)):
        log_likelihood += student_count * math.log(np.float64(workspace.scales[factor]))
    return log_likelihood


@njit_without_refcounts
def compute_log_density(
    data: ImportanceData, target: TraitTarget, point: Floats, prior_weight: float, gradient: Floats
) -> tuple[float, float]:
    """See `compute_trait_log_density`."""
    center, coefficients = data.control
    for factor in range(len(coefficients)):
        log_scale = 0.0
        for index in range(len(point)):
            log_scale += coefficients[factor, index] * (point[index] - center[index])
        data.workspace.scales[factor] = math.exp(min(max(log_scale, -2.0), 2.0))
    result = compute_trait_log_density(_compute_log_likelihood, data, target, point, prior_weight, gradient)
    for factor in range(len(coefficients)):
        for index in range(len(point)):
            gradient[index] += coefficients[factor, index] * data.workspace.scale_gradient[factor]
    return result


@njit_internal
def _select_point_sets(weights: Singles, retained: Integers, rng: Generator) -> None:
    """Retain one of each student's sets, drawn by the `weights` of its points."""
    for student in range(len(retained)):
        remainder, point = rng.random(), 0
        for index in range(weights.shape[1] - 1):
            remainder -= weights[student, index]
            point += remainder > 0
        retained[student] = point // SET_SIZE


@njit_without_refcounts
def run_transitions(
    data: ImportanceData,
    target: TraitTarget,
    rng: Generator,
    metric: HMCMetric,
    current: IntegratorState,
    proposal: IntegratorState,
    inputs: TransitionInputs,
    trace: TransitionTrace,
) -> None:
    """Alternate `run_transition_loop`, given the points, with a Gibbs update of the points.

    The update keeps one set of each student's points, drawn by its weight, and draws the others anew.
    """
    workspace, retained = data.workspace, data.sets.retained
    for n in range(len(inputs.step_counts)):
        redraw_point_sets(data.proposals, data.sets, workspace.normals, rng)
        workspace.first_weight_row[0], one = 0, slice(n, n + 1)
        run_transition_loop(
            compute_log_density,
            data,
            target,
            metric,
            current,
            proposal,
            TransitionInputs(
                inputs.momenta[one], inputs.step_counts[one], inputs.step_sizes[one], inputs.max_errors[one]
            ),
            TransitionTrace(
                trace.points[one], trace.gradients[one], trace.log_likelihood[one], trace.errors[one]
            ),
        )
        is_accepted = trace.errors[n] < inputs.max_errors[n]
        _select_point_sets(workspace.weights[is_accepted * len(retained) :], retained, rng)
