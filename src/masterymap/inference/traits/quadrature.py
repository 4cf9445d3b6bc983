"""The likelihood of higher-order IRT by nested quadrature, where every item has one skill.

Given the common factor f the skills are independent. So each skill's distinct patterns are integrated over
its specific factor e at each node of f, and a student's likelihood is a product of one row for each skill.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial.hermite_e import hermegauss

from masterymap.inference.adaptation import TransitionInputs, TransitionTrace
from masterymap.inference.hamiltonian import HMCMetric, IntegratorState
from masterymap.inference.hmc_chain import run_transition_loop
from masterymap.inference.traits.prefix_trees import PrefixTrees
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
from masterymap.numerics.elementary import approximate_log
from masterymap.numerics.jit import njit_inline, njit_internal, njit_without_refcounts
from masterymap.numerics.lanes import (
    clear_lanes,
    load_lanes,
    store_lanes,
    sum_lanes,
)
from masterymap.numerics.single_precision import ONE, ZERO, approximate_odds_against, find_maximum

VECTOR_WIDTH = 8
"""The number of nodes of f is a multiple of this."""
FACTOR_RANGE = 4.6
# Products start near the top of float32's range, and those of a tree are rescaled at intervals of depth.
_TREE_SCALE, _STUDENT_SCALE, _RESCALE_INTERVAL = 2.0**90, 2.0**120, 12
_TINY = np.float32(1e-30)
_BATCH_SIZE = 32


class QuadratureSize(NamedTuple):
    general: int
    """The number of equally spaced nodes of f."""
    specific: int
    """The number of Gauss-Hermite nodes of e."""


class QuadratureData(NamedTuple):
    """The responses and one thread's working memory. A row of joint nodes runs over f within e."""

    trees: PrefixTrees
    step_skill: Integers
    general: Singles
    """f at each joint node."""
    specific: Singles
    prior: Singles
    """One row: the weight of each node of f."""
    probabilities: Singles
    """Outcomes × joint nodes."""
    counts: Singles
    """Outcomes × joint nodes: the expected number of students."""
    products: Singles
    """Depths × joint nodes: the likelihood of the current path of the tree. Row 0 has the weights of e."""
    log_scales: Floats
    path_counts: Singles
    path_outcomes: Integers
    marginals: Singles
    """Patterns × nodes of f: the likelihood with e integrated out, scaled to a maximum of 1."""
    marginal_maxima: Singles
    pattern_counts: Singles
    """Patterns × nodes of f: the expected number of students."""
    batch: Singles
    totals: Singles


def allocate_quadrature(trees: PrefixTrees, step_skill: Integers, size: QuadratureSize) -> QuadratureData:
    """Working memory for `trees`, with `step_skill` as they were built and `size` nodes."""
    general = np.linspace(-FACTOR_RANGE, FACTOR_RANGE, size.general)
    specific, specific_weights = hermegauss(size.specific)
    prior, width = np.exp(-0.5 * general**2), size.general * size.specific
    depth_count, pattern_count = int(trees.depth.max(initial=0)) + 1, len(trees.pattern_count)

    def allocate(row_count: int, column_count: int) -> Singles:
        return allocate_aligned((row_count, column_count), np.float32)

    data = QuadratureData(
        trees,
        step_skill,
        general=np.tile(general, size.specific).astype(np.float32),
        specific=np.repeat(specific, size.general).astype(np.float32),
        prior=(_STUDENT_SCALE * prior / prior.sum()).astype(np.float32)[None],
        probabilities=allocate(2 * len(step_skill), width),
        counts=allocate(2 * len(step_skill), width),
        products=allocate(depth_count, width),
        log_scales=np.full(depth_count, -math.log(_TREE_SCALE)),
        path_counts=allocate(depth_count, width),
        path_outcomes=np.zeros(depth_count, np.int64),
        marginals=allocate(pattern_count, size.general),
        marginal_maxima=np.ones(pattern_count, np.float32),
        pattern_counts=allocate(pattern_count, size.general),
        batch=allocate(_BATCH_SIZE, size.general),
        totals=np.ones(_BATCH_SIZE, np.float32),
    )
    data.products[0] = np.repeat(_TREE_SCALE * specific_weights / specific_weights.sum(), size.general)
    data.marginals[0] = 1
    return data


_as_index: Callable[[Any], int] = np.int64  # type: ignore[assignment]
"""In a kernel `int` keeps an unsigned type, whose arithmetic with signed integers gives floats."""


@njit_internal
def _fill_probabilities(data: QuadratureData, target: TraitTarget) -> None:
    general, specific = data.general, data.specific
    for step in range(len(data.step_skill)):
        k, slope, guess = (
            data.step_skill[step],
            target.items[SLOPE, step],
            np.float32(target.items[GUESS, step]),
        )
        base = np.float32(slope * target.skills[MEAN, k] + target.items[INTERCEPT, step])
        by_general = np.float32(slope * target.skills[GENERAL, k])
        by_specific = np.float32(slope * target.skills[SPECIFIC, k])
        failing, passing = data.probabilities[2 * step], data.probabilities[2 * step + 1]
        for node in range(len(general)):
            odds = approximate_odds_against(base + by_general * general[node] + by_specific * specific[node])
            knowing = ONE / (ONE + odds)
            failing[node], passing[node] = (ONE - guess) * odds * knowing, guess + (ONE - guess) * knowing


@njit_inline
def _extend_path(data: QuadratureData, depth: int, outcome: int) -> None:
    """Fill row `depth` of the products from its parent's."""
    products = data.products
    for column in range(0, products.shape[1], VECTOR_WIDTH):
        parent = load_lanes(products, depth - 1, column, VECTOR_WIDTH)
        factor = load_lanes(data.probabilities, outcome, column, VECTOR_WIDTH)
        store_lanes(products, depth, column, parent * factor)
    data.log_scales[depth] = data.log_scales[depth - 1]
    if depth % _RESCALE_INTERVAL == 0:
        row = products[depth]
        maximum = max(find_maximum(row), np.float32(1e-10))
        scale = np.float32(_TREE_SCALE / maximum)
        for node in range(len(row)):
            row[node] = row[node] * scale + ONE
        data.log_scales[depth] -= math.log(scale * 1.0)


@njit_internal
def _integrate_patterns(data: QuadratureData) -> float:
    """Fill in the marginals. Returns the log of their scales, summed over students."""
    trees, products, marginals = data.trees, data.products, data.marginals
    general_count, log_likelihood = marginals.shape[1], 0.0
    for node in range(len(trees.outcome)):
        depth, pattern = _as_index(trees.depth[node]), _as_index(trees.pattern[node])
        _extend_path(data, depth, _as_index(trees.outcome[node]))
        if pattern:
            for first in range(0, general_count, VECTOR_WIDTH):
                total = load_lanes(products, depth, first, VECTOR_WIDTH)
                for column in range(first + general_count, products.shape[1], general_count):
                    total = total + load_lanes(products, depth, column, VECTOR_WIDTH)
                store_lanes(marginals, pattern, first, total)
            maximum = max(find_maximum(marginals[pattern]), _TINY)
            data.marginal_maxima[pattern] = maximum
            for first in range(0, general_count, VECTOR_WIDTH):
                row = load_lanes(marginals, pattern, first, VECTOR_WIDTH)
                store_lanes(marginals, pattern, first, row * (ONE / maximum))
            log_likelihood += trees.pattern_count[pattern] * data.log_scales[depth]
    for pattern in range(len(marginals)):
        log_likelihood += trees.pattern_count[pattern] * approximate_log(data.marginal_maxima[pattern])
    return log_likelihood


@njit_internal
def _count_students(data: QuadratureData) -> float:
    """Fill in the pattern counts. Returns the rest of the log-likelihood."""
    patterns, batch, totals, counts = data.trees.student_pattern, data.batch, data.totals, data.pattern_counts
    counts.fill(ZERO)
    log_likelihood = -len(patterns) * math.log(_STUDENT_SCALE)
    for start in range(0, len(patterns), _BATCH_SIZE):
        rows = patterns[start : start + _BATCH_SIZE]
        for i in range(len(rows)):
            total = clear_lanes(load_lanes(batch, i, 0, VECTOR_WIDTH))
            for column in range(0, batch.shape[1], VECTOR_WIDTH):
                product = load_lanes(data.prior, 0, column, VECTOR_WIDTH)
                for k in range(rows.shape[1]):
                    product = product * load_lanes(data.marginals, rows[i, k], column, VECTOR_WIDTH)
                store_lanes(batch, i, column, product)
                total = total + product
            totals[i] = sum_lanes(total) + _TINY
        for i in range(len(rows)):
            log_likelihood += approximate_log(totals[i])
            totals[i] = ONE / totals[i]
        for column in range(0, batch.shape[1], VECTOR_WIDTH):
            for i in range(len(rows)):
                posterior = load_lanes(batch, i, column, VECTOR_WIDTH) * totals[i]
                for k in range(rows.shape[1]):
                    count = load_lanes(counts, rows[i, k], column, VECTOR_WIDTH)
                    store_lanes(counts, rows[i, k], column, count + posterior)
    return log_likelihood


@njit_inline
def _retract_path(data: QuadratureData, depth: int) -> None:
    """Add the count of the path's node at `depth` to its outcome and its parent, and clear it."""
    path_counts, counts, outcome = data.path_counts, data.counts, data.path_outcomes[depth]
    for column in range(0, counts.shape[1], VECTOR_WIDTH):
        count = load_lanes(path_counts, depth, column, VECTOR_WIDTH)
        store_lanes(counts, outcome, column, load_lanes(counts, outcome, column, VECTOR_WIDTH) + count)
        parent = load_lanes(path_counts, depth - 1, column, VECTOR_WIDTH)
        store_lanes(path_counts, depth - 1, column, parent + count)
        store_lanes(path_counts, depth, column, clear_lanes(count))


@njit_internal
def _count_outcomes(data: QuadratureData) -> None:
    """Apportion each pattern's students among the nodes of e, and add them to the outcomes on its path."""
    trees, products, path_counts = data.trees, data.products, data.path_counts
    weights, marginals = data.pattern_counts, data.marginals
    for pattern in range(len(weights)):
        for node in range(weights.shape[1]):
            weights[pattern, node] /= marginals[pattern, node] + _TINY
    data.counts.fill(ZERO)
    path_counts.fill(ZERO)
    path_length, general_count = 0, weights.shape[1]
    for node in range(len(trees.outcome) + 1):
        depth = _as_index(trees.depth[node]) if node < len(trees.outcome) else 1
        for level in range(path_length, depth - 1, -1):
            _retract_path(data, level)
        if node == len(trees.outcome):
            break
        path_length, pattern, outcome = depth, _as_index(trees.pattern[node]), _as_index(trees.outcome[node])
        data.path_outcomes[depth] = outcome
        _extend_path(data, depth, outcome)
        for first in range(0, general_count if pattern else 0, VECTOR_WIDTH):
            weight, scale = (
                load_lanes(weights, pattern, first, VECTOR_WIDTH),
                ONE / data.marginal_maxima[pattern],
            )
            for column in range(first, products.shape[1], general_count):
                product = load_lanes(products, depth, column, VECTOR_WIDTH) * scale
                store_lanes(path_counts, depth, column, product * weight)


@njit_internal
def _fill_gradient(data: QuadratureData, target: TraitTarget) -> None:
    general, specific, skills = data.general, data.specific, target.skills
    for step in range(len(data.step_skill)):
        k, slope, guess = (
            data.step_skill[step],
            target.items[SLOPE, step],
            np.float32(target.items[GUESS, step]),
        )
        failing, passing = data.probabilities[2 * step], data.probabilities[2 * step + 1]
        failures, passes = data.counts[2 * step], data.counts[2 * step + 1]
        scale = ONE / (ONE - guess)
        by_logit = by_general = by_specific = by_guess = ZERO
        for node in range(len(general)):
            residual = (passes[node] * failing[node] / passing[node] - failures[node]) * scale
            by_guess += residual
            residual *= passing[node] - guess
            by_logit += residual
            by_general += residual * general[node]
            by_specific += residual * specific[node]
        target.item_gradient[INTERCEPT, step], target.item_gradient[GUESS, step] = by_logit, by_guess
        target.item_gradient[SLOPE, step] = (
            skills[MEAN, k] * by_logit + skills[GENERAL, k] * by_general + skills[SPECIFIC, k] * by_specific
        )
        target.skill_gradient[MEAN, k] += slope * by_logit
        target.skill_gradient[GENERAL, k] += slope * by_general
        target.skill_gradient[SPECIFIC, k] += slope * by_specific


@njit_internal
def _compute_log_likelihood(data: QuadratureData, target: TraitTarget) -> float:
    _fill_probabilities(data, target)
    log_likelihood = _integrate_patterns(data)
    log_likelihood += _count_students(data)
    _count_outcomes(data)
    _fill_gradient(data, target)
    return log_likelihood


@njit_without_refcounts
def compute_log_density(
    data: QuadratureData, target: TraitTarget, point: Floats, prior_weight: float, gradient: Floats
) -> tuple[float, float]:
    """See `compute_trait_log_density`."""
    return compute_trait_log_density(_compute_log_likelihood, data, target, point, prior_weight, gradient)


@njit_without_refcounts
def run_transitions(
    data: QuadratureData,
    target: TraitTarget,
    metric: HMCMetric,
    current: IntegratorState,
    proposal: IntegratorState,
    inputs: TransitionInputs,
    trace: TransitionTrace,
) -> None:
    """See `run_transition_loop`."""
    run_transition_loop(compute_log_density, data, target, metric, current, proposal, inputs, trace)
