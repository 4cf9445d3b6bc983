"""Gibbs moves of one block's levels, with the speeds and the gain integrated out.

The state is the level of each skill's *trait*. A skill has that level where its prerequisites' traits are at
1 or more, and is otherwise at 0. The last axis of every array is the block's lanes.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from masterymap.inference.fluency.layout import LANES, FluencyLayout
from masterymap.inference.fluency.likelihood import (
    PRECISION,
    TO_FLUENT,
    TO_SLOW,
    integrate_own_gain,
    integrate_speeds,
)
from masterymap.inference.gibbs.arithmetic import convert_to_uniform, hash_uint32
from masterymap.inference.gibbs.layout import list_true_columns
from masterymap.models.design import AssessmentDesign
from masterymap.models.fluency import FluencyParameters
from masterymap.models.fluency_levels import LEVEL_FACTOR_WEIGHTS, Levels
from masterymap.numerics.arrays import Floats, Integers, allocate_aligned
from masterymap.numerics.elementary import approximate_exp
from masterymap.numerics.jit import njit_internal

MASTERED_PRECISION, MASTERED_RESIDUAL, GAIN_OVERLAP, GAIN_CURVATURE, GAIN_SLOPE, ACCURACY = range(6)
"""A pattern's sums over items: of a² and a² y where eta ≥ 1; of a² G, a² G² and a² G y; and the responses'
log-likelihood less that at eta 0."""
ROW_MASTERED, ROW_FLUENT, ROW_GAIN = range(3)
"""In `SkillwiseWorkspace.row_state`: [eta ≥ 1], [eta = 2] and G."""
CURRENT: Any = np.int64(0)
"""The first candidate. It is not a plain 0, for which Numba would compile each callee once more."""
MIN_LEVEL_PROBABILITY = 1e-12
_SUM_COUNT, _NODE_COUNT = 6, len(LEVEL_FACTOR_WEIGHTS)


class SkillIndex(NamedTuple):
    """Lists that are padded with -1. A row is a distinct row of the Q-matrix."""

    row_skills: Integers
    row_traits: Integers
    """A row's skills and their prerequisites."""
    trait_rows: Integers
    """The inverse of `row_traits`."""
    prerequisites: Integers


class SkillwiseWorkspace(NamedTuple):
    rows: Floats
    """Rows × the four sums of `likelihood.py`."""
    totals: Floats
    """The first two of those, over all rows."""
    log_likelihood: Floats
    """The terms that do not depend on the pattern."""
    ready: Floats
    """Skills: 1 where the trait is at level 1 or 2."""
    fluent: Floats
    sums: Floats
    """Three candidates × their sums. Between moves, the first is the current pattern."""
    scores: Floats
    weights: Floats
    """Three candidates: each one's likelihood is `weights` × exp(`scores`)."""
    conditionals: Floats
    """Skills × levels: the distribution from which each was last drawn."""
    factor_weights: Floats
    """Two candidates × factor nodes: the cumulative joint prior of the pattern and the factor."""
    node: Integers
    row_state: Floats
    uniform: Floats


def build_skill_index(design: AssessmentDesign, layout: FluencyLayout) -> SkillIndex:
    """The index of the rows of `layout`, which is that of `design`."""
    skills = design.decode_patterns(layout.row_set.astype(np.uint32))
    traits, prerequisites = (
        skills @ design.prerequisite_closure,
        design.prerequisite_closure & ~np.eye(skills.shape[1], dtype=bool),
    )
    return SkillIndex(*map(list_true_columns, (skills, traits, traits.T, prerequisites)))


def allocate_skillwise_workspace(layout: FluencyLayout) -> SkillwiseWorkspace:
    """The workspace for one block of a test with `layout`."""

    def allocate(*shape: int) -> Floats:
        return allocate_aligned((*shape, LANES))

    return SkillwiseWorkspace(
        rows=allocate(len(layout.row_set), 4),
        totals=allocate(2),
        log_likelihood=allocate(),
        ready=allocate(layout.skill_count),
        fluent=allocate(layout.skill_count),
        sums=allocate(3, _SUM_COUNT),
        scores=allocate(3),
        weights=allocate(3),
        conditionals=allocate(layout.skill_count, 3),
        factor_weights=allocate(2, _NODE_COUNT),
        node=np.zeros(LANES, np.intp),
        row_state=allocate(3),
        uniform=allocate(),
    )


@njit_internal
def load_levels(levels: Levels, work: SkillwiseWorkspace) -> None:
    """Make skills × lanes `levels` the current patterns of `work`, whose `rows` must be filled."""
    for skill in range(len(levels)):
        for i in range(LANES):
            work.ready[skill, i] = 1.0 if levels[skill, i] >= 1 else 0.0
            work.fluent[skill, i] = 1.0 if levels[skill, i] == 2 else 0.0
    work.totals.fill(0.0)
    for row in range(len(work.rows)):
        for term in range(2):
            for i in range(LANES):
                work.totals[term, i] += work.rows[row, term, i]


@njit_internal
def store_levels(work: SkillwiseWorkspace, levels: Levels) -> None:
    """Write the current patterns of `work` into skills × lanes `levels`."""
    for skill in range(len(levels)):
        for i in range(LANES):
            levels[skill, i] = int(work.ready[skill, i] + work.fluent[skill, i])


@njit_internal
def fill_row_state(index: SkillIndex, row: int, graded: bool, work: SkillwiseWorkspace) -> None:
    """Fill `work.row_state` for `row` under the current patterns. With `graded`, G may be fractional."""
    mastered, fluent, gain = (
        work.row_state[ROW_MASTERED],
        work.row_state[ROW_FLUENT],
        work.row_state[ROW_GAIN],
    )
    mastered.fill(1.0)
    gain.fill(0.0)
    for trait in index.row_traits[row]:
        for i in range(LANES if trait >= 0 else 0):
            mastered[i] *= work.ready[trait, i]
    skill_count = 0
    for skill in index.row_skills[row]:
        skill_count += skill >= 0
        for i in range(LANES if skill >= 0 else 0):
            gain[i] += work.fluent[skill, i]
    for i in range(LANES):
        fluent[i] = mastered[i] if gain[i] == skill_count else 0.0
        gain[i] = mastered[i] * gain[i] * (1 / skill_count) if graded else fluent[i]


@njit_internal
def _add_row(row: int, sign: float, work: SkillwiseWorkspace, sums: Floats) -> None:
    terms, mastered, fluent, gain = work.rows[row], work.row_state[0], work.row_state[1], work.row_state[2]
    for term in range(2):
        source, on_mastered = terms[term], sums[MASTERED_PRECISION + term]
        on_gain = sums[GAIN_OVERLAP if term == PRECISION else GAIN_SLOPE]
        for i in range(LANES):
            on_mastered[i] += sign * source[i] * mastered[i]
            on_gain[i] += sign * source[i] * gain[i]
    for i in range(LANES):
        sums[GAIN_CURVATURE, i] += sign * terms[PRECISION, i] * gain[i] * gain[i]
    for i in range(LANES):
        sums[ACCURACY, i] += sign * (terms[TO_SLOW, i] * mastered[i] + terms[TO_FLUENT, i] * fluent[i])


@njit_internal
def sum_pattern(index: SkillIndex, graded: bool, work: SkillwiseWorkspace, sums: Floats) -> None:
    """Write the sums of the current patterns of `work` into `sums`."""
    sums.fill(0.0)
    for row in range(len(work.rows)):
        fill_row_state(index, row, graded, work)
        _add_row(row, 1.0, work, sums)


@njit_internal
def integrate_candidate(
    layout: FluencyLayout, parameters: FluencyParameters, candidate: int, work: SkillwiseWorkspace
) -> None:
    """Fill the `scores` and `weights` of `candidate` from its sums.

    The curvature and slope of phi's likelihood are left in the first two rows of `work.row_state`.
    """
    sums, scores, weights = work.sums[candidate], work.scores[candidate], work.weights[candidate]
    curvature, slope, second = work.row_state[0], work.row_state[1], 1.0 if layout.two_speeds else 0.0
    covariance, totals = parameters.covariance, work.totals
    sigma = (covariance[0], covariance[1], covariance[2])
    location, scale = parameters.gain[0], parameters.gain[1]
    for i in range(LANES):
        # Two outputs at a time: with more, the loop needs too many aliasing checks to vectorize.
        variance, mean, _, _ = integrate_speeds(
            sigma, second, totals[0, i], totals[1, i], sums[MASTERED_PRECISION, i], sums[MASTERED_RESIDUAL, i]
        )
        curvature[i] = sums[GAIN_CURVATURE, i] - sums[GAIN_OVERLAP, i] * sums[GAIN_OVERLAP, i] * variance
        slope[i] = sums[GAIN_SLOPE, i] - sums[GAIN_OVERLAP, i] * mean
    for i in range(LANES):
        _, _, exponent, factor = integrate_speeds(
            sigma, second, totals[0, i], totals[1, i], sums[MASTERED_PRECISION, i], sums[MASTERED_RESIDUAL, i]
        )
        scores[i], weights[i] = exponent + sums[ACCURACY, i], factor
    if layout.shared_gain:
        for i in range(LANES):
            scores[i] += location * (slope[i] - 0.5 * location * curvature[i])
    else:
        for i in range(LANES):
            exponent, factor = integrate_own_gain(slope[i], curvature[i], location, scale)
            scores[i] += exponent
            weights[i] *= factor


@njit_internal
def accumulate_factor_weights(probabilities: Floats, work: SkillwiseWorkspace, cumulative: Floats) -> None:
    """Fill `cumulative` for the current patterns. `probabilities` is skills × levels × nodes."""
    for node in range(_NODE_COUNT):
        weights = cumulative[node]
        weights.fill(LEVEL_FACTOR_WEIGHTS[node])
        for skill in range(len(probabilities)):
            p0, p1, p2 = (
                probabilities[skill, 0, node],
                probabilities[skill, 1, node],
                probabilities[skill, 2, node],
            )
            ready, fluent = work.ready[skill], work.fluent[skill]
            for i in range(LANES):
                weights[i] *= p0 + (p1 - p0) * ready[i] + (p2 - p1) * fluent[i] + MIN_LEVEL_PROBABILITY
        previous = cumulative[max(node - 1, 0)]
        for i in range(LANES if node else 0):
            weights[i] += previous[i]


@njit_internal
def _draw_uniforms(streams: NDArray[np.uint32], uniform: Floats) -> None:
    for i in range(LANES):
        streams[i] += np.uint32(0x9E3779B9)
        uniform[i] = convert_to_uniform(hash_uint32(streams[i]))


@njit_internal
def _flip_fluency(work: SkillwiseWorkspace, flipped: Floats) -> None:
    for skill in range(len(work.ready)):
        ready, fluent = work.ready[skill], work.fluent[skill]
        for i in range(LANES):
            fluent[i] = ready[i] - fluent[i] if flipped[i] > 0 else fluent[i]


@njit_internal
def _draw_flip_and_factor(
    layout: FluencyLayout,
    index: SkillIndex,
    parameters: FluencyParameters,
    probabilities: Floats,
    streams: NDArray[np.uint32],
    work: SkillwiseWorkspace,
) -> None:
    """Choose between each pattern and its flip, in which slow and fluent are exchanged; then draw the factor.

    Slow on every skill looks like fluent on every skill at a lower speed, and no path of single changes joins
    them.
    """
    scores, weights, cumulative, uniform = work.scores, work.weights, work.factor_weights, work.uniform
    flipped = work.scores[2]
    flipped.fill(1.0)
    for candidate in range(2):
        sum_pattern(index, layout.graded, work, work.sums[candidate])
        integrate_candidate(layout, parameters, candidate, work)
        accumulate_factor_weights(probabilities, work, cumulative[candidate])
        _flip_fluency(work, flipped)
    _draw_uniforms(streams, uniform)
    for i in range(LANES):
        odds = math.exp(min(scores[1, i] - scores[0, i], 200.0)) * weights[1, i] / weights[0, i]
        odds *= cumulative[1, _NODE_COUNT - 1, i] / cumulative[0, _NODE_COUNT - 1, i]
        flipped[i] = 1.0 if uniform[i] * (1 + odds) < odds else 0.0
    _flip_fluency(work, flipped)
    _draw_uniforms(streams, uniform)
    for i in range(LANES):
        chosen, node = int(flipped[i]), 0
        for term in range(_SUM_COUNT):
            work.sums[0, term, i] = work.sums[chosen, term, i]
        target = uniform[i] * cumulative[chosen, _NODE_COUNT - 1, i]
        for stride in (32, 16, 8, 4, 2, 1):
            probe = min(node + stride, _NODE_COUNT) - 1
            node += stride * (cumulative[chosen, probe, i] < target)
        work.node[i] = node


@njit_internal
def sweep_levels(
    layout: FluencyLayout,
    index: SkillIndex,
    parameters: FluencyParameters,
    probabilities: Floats,
    streams: NDArray[np.uint32],
    work: SkillwiseWorkspace,
) -> None:
    """Update the current patterns of `work` under `parameters`, with each lane's random `streams`.

    `probabilities` is skills × levels × factor nodes.
    """
    _draw_flip_and_factor(layout, index, parameters, probabilities, streams, work)
    sums, scores, weights, uniform = work.sums, work.scores, work.weights, work.uniform
    for skill in range(layout.skill_count):
        ready, fluent, conditional = work.ready[skill], work.fluent[skill], work.conditionals[skill]
        # The first turn removes the trait's rows, which leaves the sums at level 0. The others add them back.
        for level in range(3):
            if level:
                ready.fill(1.0)
                fluent.fill(level - 1.0)
                for term in range(_SUM_COUNT):
                    for i in range(LANES):
                        sums[level, term, i] = sums[0, term, i]
            for row in index.trait_rows[skill]:
                if row < 0:
                    break
                fill_row_state(index, row, layout.graded, work)
                _add_row(row, 1.0 if level else -1.0, work, sums[level])
            integrate_candidate(layout, parameters, level, work)
            for i in range(LANES):
                weights[level, i] *= (
                    probabilities[skill, level, np.uintp(work.node[i])] + MIN_LEVEL_PROBABILITY
                )
        for level in range(3):
            for i in range(LANES):
                peak = max(scores[0, i], scores[1, i], scores[2, i])
                conditional[level, i] = weights[level, i] * approximate_exp(scores[level, i] - peak)
        _draw_uniforms(streams, uniform)
        for i in range(LANES):
            scale = 1 / (conditional[0, i] + conditional[1, i] + conditional[2, i])
            conditional[0, i] *= scale
            conditional[1, i] *= scale
            conditional[2, i] *= scale
        for i in range(LANES):
            ready[i] = 1.0 if uniform[i] > conditional[0, i] else 0.0
            fluent[i] = 1.0 if uniform[i] > conditional[0, i] + conditional[1, i] else 0.0
        for term in range(_SUM_COUNT):
            for i in range(LANES):
                mastered = sums[2, term, i] if fluent[i] > 0 else sums[1, term, i]
                sums[0, term, i] = mastered if ready[i] > 0 else sums[0, term, i]
